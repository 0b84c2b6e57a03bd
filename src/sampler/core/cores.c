#include "sampler/cores.h"

#include "base/argv.h"
#include "base/text.h"
#include "runtimes/launchers/launcher.h"
#include "sampler/core/core_file.h"
#include "sampler/rows/rows.h"
#include "sampler/unwind/unwind.h"

#include <signal.h>
#include <sys/stat.h>

typedef ARRAY(struct core_file *) core_list;

static bool first_number(const struct process *process, const char *(*variable)(size_t index),
                         uint32_t *number)
{
    for (size_t i = 0; variable(i); i++)
        if (environment_get(&process->environment, launcher_marker_of(variable(i))) &&
            environment_number(&process->environment, variable(i), SESSION_MAX_RANKS - 1, number))
            return true;
    return false;
}

/* False if the environments are no use: none has a rank, or two have the same. */
static bool number_ranks(const core_list *cores)
{
    AUTO_RANKSET taken = {0};
    bool usable = true;
    array_each (core, cores) {
        struct process *process = (*core)->process;
        (*core)->lacks_rank = !first_number(process, launcher_rank_variable, &process->rank);
        if ((*core)->lacks_rank)
            continue;
        usable &= !rankset_contains(&taken, process->rank);
        rankset_add(&taken, process->rank);
    }
    usable &= !rankset_is_empty(&taken);
    uint32_t next = 0;
    array_each (core, cores) {
        while (usable && rankset_contains(&taken, next))
            next++;
        if (!usable || (*core)->lacks_rank)
            (*core)->process->rank = next++;
        (*core)->lacks_rank &= usable;
    }
    return usable;
}

struct crash {
    int signal;
    struct rankset ranks;
};

/* The cause before its effects: once one rank has crashed, the launcher aborts all the others. */
static int compare_crashes(const void *left, const void *right)
{
    const struct crash *a = left;
    const struct crash *b = right;
    int order = COMPARE(signal_is_fault(b->signal), signal_is_fault(a->signal));
    order = order ? order : COMPARE(rankset_size(&a->ranks), rankset_size(&b->ranks));
    return order ? order : COMPARE(a->signal, b->signal);
}

static void note_crashes(struct session *session, const core_list *cores)
{
    enum { RANKS_WIDTH = 60 };
    struct crash crashes[NSIG] = {0};
    array_each (core, cores) {
        crashes[(*core)->fatal_signal].signal = (*core)->fatal_signal;
        rankset_add(&crashes[(*core)->fatal_signal].ranks, (*core)->process->rank);
    }
    qsort(crashes, NSIG, sizeof *crashes, compare_crashes);
    for (struct crash *crash = crashes; crash < crashes + NSIG; crash++) {
        if (crash->signal) {
            AUTO_FREE char *ranks = rankset_text(&crash->ranks, RANKS_WIDTH);
            session_add_note(session, "rank%s %s crashed with signal %d (%s)",
                             text_plural(rankset_size(&crash->ranks)), ranks, crash->signal,
                             strsignal(crash->signal));
        }
        rankset_free(&crash->ranks);
    }
}

static void unwind_core(const struct core_file *core)
{
    struct process *process = core->process;
    /* The thread that crashed stands for its rank; without a crash, the first thread does. */
    for (size_t i = 0; i < process->threads.count && !core->fatal_signal; i++)
        if (process->threads.items[i]->tid == process->pid)
            process_make_main(process, i);
    process_prepare(process, false);
    array_each (item, &process->threads) {
        struct snapshot *thread = *item;
        thread->state = thread->syscall == NO_SYSCALL ? 'R' : 'S';
        snapshot_copy_stack(thread, STACK_COPY_USUAL);
        snapshot_resolve_restart(thread);
        unwind_snapshot(thread, SIZE_MAX);
    }
}

static void add_notes(struct session *session, const struct core_file *core)
{
    const struct process *process = core->process;
    if (core->lacks_rank)
        session_add_note(session,
                         "%s does not hold its rank, and is shown under the unused number %u",
                         core->name, process->rank);
    if (core->is_truncated)
        session_add_note(session,
                         "%s is cut short, so its stacks may be too; raise `ulimit -c` and check "
                         "for free disk space",
                         core->name);
    array_each (thread, &process->threads) {
        const struct snapshot *snapshot = *thread;
        const struct loaded_module *last = snapshot->frames[snapshot->frame_count - 1].module;
        if (!core->is_truncated && !snapshot->is_complete && last &&
            (!last->object || !object_mtime(last->object)))
            session_add_note(session,
                             "%s is missing or has been rebuilt since the crash; put the file "
                             "that ran beside the core",
                             last->path);
    }
}

static struct session *build_session(struct host_cache *host, const core_list *cores,
                                     const struct sample_request *request)
{
    AUTO_FREE struct process **processes = xcalloc(cores->count + 1, sizeof(struct process *));
    for (size_t i = 0; i < cores->count; i++)
        processes[i] = cores->items[i]->process;
    struct reply reply = reply_create(host, request, processes, cores->count);
    struct session *session = reply.common.session;
    struct sample *sample = reply.common.sample;
    note_crashes(session, cores);
    array_each (core, cores)
        unwind_core(*core);
    reply_begin(&reply);
    for (size_t i = 0; i < cores->count; i++) {
        const struct core_file *core = cores->items[i];
        struct process_row *row =
            reply_add_process(&reply, i, process_environment(core->process, "PMIX_HOSTNAME"));
        row->fatal_signal = (uint8_t)core->fatal_signal;
        add_notes(session, core);
        struct stat status;
        if (fstat(core->fd, &status) == 0 && status.st_mtime < UINT32_MAX &&
            status.st_mtime > sample->time_ms / 1000)
            sample->time_ms = (int64_t)status.st_mtime * 1000;
    }
    return reply_finish(&reply);
}

struct session *cores_read(const struct core_input *inputs, size_t count,
                           const struct sample_request *request,
                           const struct collector *const *collectors, bool *ranks_from_environment,
                           struct error *err)
{
    struct host_cache host = {.collectors = collectors};
    AUTO_ARRAY core_list cores = {0};
    struct core_file *core;
    while (cores.count < count && (core = core_file_open(&host, &inputs[cores.count], err)))
        array_push(&cores, core);
    struct session *session = NULL;
    if (cores.count == count) {
        *ranks_from_environment = number_ranks(&cores);
        session = build_session(&host, &cores, request);
        uint32_t size;
        array_each (item, &cores)
            if (*ranks_from_environment &&
                first_number((*item)->process, launcher_size_variable, &size) &&
                size >= session_job_size(session))
                session->job.size = size;
    }
    array_each (item, &cores)
        core_file_close(*item);
    host_cache_free(&host);
    return session;
}
