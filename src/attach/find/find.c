#include "attach/find/find.h"

#include "attach/fleet/orders.h"
#include "attach/job_name.h"
#include "attach/locate/locate.h"
#include "attach/scan/proc.h"
#include "attach/scan/scan.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"

#include <limits.h>
#include <pwd.h>
#include <unistd.h>

/* Asking a job what it runs takes a step or a login on one of its hosts. So that a long queue does
 * not make a list slow, only some are asked, for a bounded time. */
enum { JOBS_ASKED = 8, ASKING_MS = 3000 };

bool find_parse_process(char *text, const char **host, pid_t *pid, struct error *err)
{
    char *colon = strrchr(text, ':');
    uint64_t number;
    if (!text_to_number(text_trim(colon ? colon + 1 : text), INT_MAX, &number) || number == 0)
        return error_set(err, ERROR_USAGE, "'%s' is not a pid; write PID or HOST:PID", text);
    *pid = (pid_t)number;
    *host = this_host();
    if (!colon)
        return true;
    *colon = '\0';
    *host = text_trim(text);
    return host_is_valid(*host) ||
           error_set(err, ERROR_USAGE, "'%s' is not a host name; write PID or HOST:PID", *host);
}

char *find_user_name(void)
{
    const struct passwd *entry = getpwuid(geteuid());
    return entry ? xstrdup(entry->pw_name) : xasprintf("%u", geteuid());
}

/* A job seen on this host says more than the batch system's entry for it. */
static bool stands_for(const struct job *local, const struct job *listed)
{
    if (!job_is_in_batch(local, listed->scheduler, listed->batch_id))
        return false;
    if (listed->launcher->runs_steps)
        return text_equal(local->step, listed->step) &&
               (local->launcher->runs_steps || listed->size == 1);
    if (local->launcher->runs_steps)
        return listed->launcher == &launcher_unseen && !*listed->step;
    return !*listed->step || text_equal(local->step, listed->step) || local->launcher_pid;
}

static void add_batch_job(const struct batch_job *batch, const char *step, size_t local_count,
                          struct job_list *jobs)
{
    AUTO_JOB_LIST listed = {0};
    batch_job_expand(batch, step, &listed);
    array_each (entry, &listed) {
        struct job *local = NULL;
        size_t matches = 0;
        for (size_t i = 0; i < local_count; i++) {
            if (stands_for(&jobs->items[i], entry)) {
                local = &jobs->items[i];
                matches++;
            }
        }
        if (matches == 1 && !local->id_is_batch &&
            (listed.count == 1 || local->launcher->runs_steps)) {
            job_set(&local->id, entry->id);
            local->id_is_batch = true;
            if (listed.count == 1 && job_name_is_chosen(batch->name))
                job_set(&local->name, batch->name);
            /* Of a job and one nested in it, the listed one is the one that can be asked about. */
            local->scheduler = entry->scheduler;
            job_set(&local->batch_id, entry->batch_id);
            job_set(&local->allocation, entry->allocation);
        }
        if (matches == 0)
            job_copy(array_push(jobs, (struct job){0}), entry);
    }
}

void find_add_batch_jobs(const batch_list *batches, const char *user, const char *id,
                         struct job_list *jobs)
{
    size_t local_count = jobs->count;
    array_each (batch, batches) {
        const char *step = NULL;
        if (batch->running && text_equal(batch->owner, user) &&
            (!id || batch_job_matches(batch, id, &step)))
            add_batch_job(batch, step, local_count, jobs);
    }
}

static bool find_on_hosts(const struct job_target *target, struct job_list *jobs, struct error *err)
{
    AUTO_STRING_LIST hosts = {0};
    return hostlist_parse(&hosts, target->hosts, err) &&
           hosts_list_jobs(&hosts, 0, &target->options, -1, jobs, err);
}

static char *explain_nothing(const char *user, const char *sources, const batch_list *batches)
{
    struct buffer text = {0};
    buffer_printf(&text,
                  "no running job of %s was found. Looked for mpirun, mpiexec and MPI ranks on %s.",
                  user, sources);
    if (batches && batches->count > 0)
        buffer_printf(&text, "\nJob %s is not running: its state is %s.", batches->items[0].id,
                      batches->items[0].state);
    buffer_puts(&text,
                "\nIf the launcher is on another host:  ranktree jobs --hosts HOST"
                "\nFor any processes, MPI or not:       ranktree --processes [HOST:]PID,...");
    if (geteuid() == 0)
        buffer_puts(&text, "\nFor another user's job:              ranktree --user NAME");
    return buffer_take(&text);
}

bool find_all(const struct job_target *target, struct job_list *jobs, char **note,
              struct error *err)
{
    AUTO_SCAN scan = scan_take();
    local_jobs_list(&scan, 0, jobs);
    *note = NULL;
    if (jobs->count > 0 && !schedulers_are_configured())
        return true;
    AUTO_FREE char *user = find_user_name();
    AUTO_BUFFER sources = {0};
    buffer_puts(&sources, this_host());
    AUTO_BATCH_LIST batches = {0};
    struct batch_filter filter = {.user = user, .limit = attach_limit(&target->options, -1)};
    struct error reason;
    bool asked = schedulers_list_jobs(&filter, jobs->count == 0, &batches, &sources, &reason);
    find_add_batch_jobs(&batches, user, NULL, jobs);
    bool listed = jobs->count > 0 || !target->hosts || find_on_hosts(target, jobs, err);
    if (target->hosts)
        buffer_printf(&sources, ", and on %s", target->hosts);
    AUTO_FREE char *nothing =
        jobs->count ? NULL : explain_nothing(user, buffer_text(&sources), &batches);
    if (!asked || nothing)
        *note = xasprintf("%s%s%s", asked ? "" : reason.message, !asked && nothing ? "\n" : "",
                          nothing ? nothing : "");
    return listed;
}

void find_details(struct job_list *jobs, const struct attach_options *options)
{
    int64_t deadline = clock_ms() + ASKING_MS;
    size_t asked = 0;
    array_each (job, jobs) {
        if (!job->located && (!job->launcher_pid || host_is_local(job->launcher_host)))
            job_locate(job, options, attach_limit(options, -1), NULL);
        struct attach_options brief = *options;
        brief.timeout_ms = (uint32_t)clock_remaining_ms(deadline);
        bool incomplete = job_needs_its_hosts(job);
        bool wanted = incomplete || (!job->size && (job->id_is_batch || *job->key));
        if (!wanted || job->host_count == 0 || brief.timeout_ms == 0 || asked++ >= JOBS_ASKED)
            continue;
        AUTO_FLEET *fleet = incomplete ? fleet_create(&brief, -1, NULL) : NULL;
        if (fleet)
            fleet_complete_job(fleet, job, NULL);
        else
            job_ask_one_host(job, &brief);
    }
}

bool jobs_list(const struct job_target *target, struct job_list *jobs, char **note,
               struct error *err)
{
    *note = NULL;
    *jobs = (struct job_list){0};
    bool listed =
        target->hosts ? find_on_hosts(target, jobs, err) : find_all(target, jobs, note, err);
    if (listed && target->hosts && jobs->count == 0) {
        AUTO_FREE char *user = find_user_name();
        *note = explain_nothing(user, target->hosts, NULL);
    }
    find_details(jobs, &target->options);
    return listed;
}

void find_steps_of_launcher(const char *host, pid_t launcher, const char *batch_id,
                            const struct attach_options *options, struct job_list *jobs)
{
    AUTO_FREE char *user = find_user_name();
    AUTO_BATCH_LIST batches = {0};
    struct batch_filter filter = {user, job_id_is_plausible(batch_id) ? batch_id : NULL,
                                  attach_limit(options, -1)};
    schedulers_list_jobs(&filter, host_is_local(host), &batches, NULL, NULL);
    array_each (batch, &batches) {
        AUTO_FREE char *step = NULL;
        if (batch->steps.count > 0)
            step = batch->scheduler->step_of_launcher(batch, host, launcher, filter.limit);
        if (step) {
            batch_job_expand(batch, step, jobs);
            return;
        }
    }
}

static char *run_mark(pid_t command)
{
    struct proc_stat facts = {0};
    proc_stat_read(command, 0, &facts);
    return xasprintf("%s:%d:%llu", this_host(), command, (unsigned long long)facts.start_ticks);
}

void jobs_mark_command(void)
{
    /* PALS comes with PBS. Elsewhere the command's environment stays exactly as it was. */
    AUTO_FREE char *mark = getenv("PBS_JOBID") ? run_mark(getpid()) : NULL;
    if (mark)
        setenv(RUN_MARK, mark, 1);
}

static void find_listed_job(const char *id, const struct attach_options *options,
                            struct job_list *jobs)
{
    AUTO_FREE char *user = find_user_name();
    AUTO_BATCH_LIST batches = {0};
    AUTO_JOB_LIST listed = {0};
    struct batch_filter filter = {user, id, attach_limit(options, -1)};
    schedulers_list_jobs(&filter, false, &batches, NULL, NULL);
    find_add_batch_jobs(&batches, user, id, &listed);
    array_each (job, &listed)
        job_list_merge(jobs, job);
}

/* The jobs of that launcher whose ranks here were started under `ranktree run -- COMMAND`. */
static void find_marked_jobs(const struct scan *scan, const struct launcher_type *launcher,
                             pid_t command, struct job_list *jobs)
{
    AUTO_FREE char *mark = run_mark(command);
    AUTO_JOB_LIST all = {0};
    local_jobs_list(scan, 0, &all);
    array_each (job, &all)
        if (job->launcher == launcher && job->ranks.count > 0 &&
            text_equal(scan_find(scan, job->ranks.items[0].pid)->run_mark, mark))
            job_list_merge(jobs, job);
}

/* `pid` is the client, or a process above it. */
static void find_jobs_of_client(const struct scan *scan, const struct scanned *client, pid_t pid,
                                const struct attach_options *options, struct job_list *jobs)
{
    const struct launcher_type *launcher = launcher_of_client(client->program);
    if (!launcher->job_of_client) {
        find_marked_jobs(scan, launcher, pid, jobs);
        return;
    }
    AUTO_STRING_LIST words = proc_words(client->pid);
    const char *id = launcher->job_of_client(&words);
    if (id)
        find_listed_job(id, options, jobs);
}

static bool is_client(const struct scanned *process)
{
    return process->kind == KIND_OTHER && launcher_of_client(process->program);
}

void find_jobs_of_process(pid_t pid, const struct attach_options *options, struct job_list *jobs)
{
    if (pid == 0) /* which would mean every job */
        return;
    AUTO_SCAN scan = scan_take();
    local_jobs_list(&scan, pid, jobs);
    if (jobs->count > 0)
        return;
    array_each (process, &scan.processes) {
        if (process->pid != pid && !scan_descends_from(&scan, process, pid))
            continue;
        if (process->kind == KIND_LAUNCHER && process->launcher->runs_steps)
            find_steps_of_launcher(this_host(), process->pid, process->batch_id, options, jobs);
        else if (is_client(process))
            find_jobs_of_client(&scan, process, pid, options, jobs);
    }
}

bool jobs_find_below(pid_t ancestor, const struct attach_options *options, struct job *job,
                     struct error *err)
{
    AUTO_JOB_LIST jobs = {0};
    find_jobs_of_process(ancestor, options, &jobs);
    array_each (candidate, &jobs) {
        if (*candidate->key || candidate->id_is_batch) {
            job_copy(job, candidate);
            return true;
        }
    }
    return error_set(err, ERROR_NOT_FOUND, "process %d has not started an MPI job", ancestor);
}

size_t launchers_count_below(pid_t ancestor)
{
    size_t count = 0;
    AUTO_SCAN scan = scan_take();
    array_each (process, &scan.processes) {
        if ((process->kind != KIND_LAUNCHER && !is_client(process)) ||
            !scan_descends_from(&scan, process, ancestor))
            continue;
        bool is_nested = false;
        array_each (other, &scan.processes)
            is_nested |= other != process && other->kind == KIND_LAUNCHER &&
                         scan_descends_from(&scan, other, ancestor) &&
                         scan_descends_from(&scan, process, other->pid);
        count += !is_nested;
    }
    return count;
}
