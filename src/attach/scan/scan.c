#include "attach/scan/scan.h"

#include "attach/scan/proc.h"
#include "attach/schedulers/schedulers.h"
#include "base/parallel.h"
#include "base/text.h"
#include "runtimes/programs.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Processes come and go during a scan, so a chain of parents could form a loop. */
enum { DEPTH_LIMIT = 256 };

/* Formats a string that lives as long as the scan. */
__attribute__((format(printf, 2, 3))) static const char *scan_text(struct scan *scan,
                                                                   const char *format, ...)
{
    AUTO_BUFFER text = {0};
    buffer_print_arguments(&text, format);
    return intern_bytes(&scan->strings, intern_add(&scan->strings, text.data, text.length));
}

const struct launcher_type *launcher_of_runtime(pid_t pid)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        if ((*type)->is_runtime_file && proc_maps_file(pid, (*type)->is_runtime_file))
            return *type;
    return NULL;
}

static void identify_by_program(struct scanned *process)
{
    static const char *const ours[] = {"ranktree", "ranktree-agent", "ranktree-pmix"};
    const char *program = process->program;
    const struct launcher_type *of_daemon = launcher_of_daemon(program);
    const struct launcher_type *launcher = of_daemon ? of_daemon : launcher_of_program(program);
    if (!launcher && program_is_mpiexec(program))
        launcher = launcher_of_runtime(process->pid);
    if (launcher) {
        /* A launcher's copy of itself: on its way to exec, or srun's helper. */
        bool is_copy = process->forked && process->parent != 1;
        process->kind = of_daemon || is_copy ? KIND_DAEMON : KIND_LAUNCHER;
        process->launcher = launcher;
    }
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (text_equal(program, ours[i]))
            process->kind = KIND_OURS;
}

/* What /proc says of a process. Many are read at once. */
struct entry {
    pid_t pid;
    bool exists, has_program, has_environment;
    struct proc_stat facts;
    char program[NAME_MAX + 1];
    struct buffer environment;
};

typedef ARRAY(struct entry) entry_list;

static void read_entry(void *entries, size_t index)
{
    struct entry *entry = &((struct entry *)entries)[index];
    entry->exists = proc_stat_read(entry->pid, 0, &entry->facts);
    entry->has_program =
        entry->exists && proc_program(entry->pid, entry->program, sizeof entry->program);
    entry->has_environment =
        entry->has_program &&
        proc_load_in_state(entry->pid, entry->facts.state, "environ", &entry->environment);
}

static void add_process(struct scan *scan, const struct entry *entry)
{
    const struct proc_stat *facts = &entry->facts;
    struct scanned process = {
        .pid = entry->pid,
        .parent = facts->parent,
        .state = facts->state,
        .forked = facts->forked,
        .start_ticks = facts->start_ticks,
        .program = scan_text(scan, "%s", entry->has_program ? entry->program : facts->name),
        .kind = entry->has_program ? KIND_OTHER : KIND_HIDDEN,
        .launcher = &launcher_none,
        .key = "",
        .alias = "",
        .batch_id = "",
        .step = "",
        .run_mark = ""};
    if (entry->has_program)
        identify_by_program(&process);
    array_push(&scan->processes, process);
}

static int compare_pids(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)a)->pid, ((const struct entry *)b)->pid);
}

/* The user's processes, in the order of their pids. */
static entry_list read_entries(void)
{
    entry_list entries = {0};
    DIR *proc = opendir("/proc");
    if (!proc)
        return entries;
    uid_t user = geteuid();
    for (struct dirent *found; (found = readdir(proc));) {
        uint64_t pid;
        struct stat status;
        if (text_to_number(found->d_name, INT_MAX, &pid) &&
            fstatat(dirfd(proc), found->d_name, &status, 0) == 0 && status.st_uid == user)
            array_push(&entries, (struct entry){.pid = (pid_t)pid});
    }
    closedir(proc);
    array_sort(&entries, compare_pids);
    parallel_each(entries.count, read_entry, entries.items);
    size_t kept = 0;
    array_each (entry, &entries)
        if (entry->exists)
            entries.items[kept++] = *entry;
    entries.count = kept;
    return entries;
}

/* A process that hides its environment has most likely inherited its parent's. */
static void inherit_identity(const struct scan *scan, struct scanned *process)
{
    const struct scanned *parent = scan_find(scan, process->parent);
    if (!parent || parent->kind != KIND_RANK || process->state == 'Z')
        return;
    struct scanned own = *process;
    *process = *parent;
    process->pid = own.pid;
    process->parent = own.parent;
    process->state = own.state;
    process->forked = own.forked;
    process->start_ticks = own.start_ticks;
    process->program = own.program;
}

/* Takes over a string, which may be NULL, for as long as the scan lives. */
static const char *keep_text(struct scan *scan, char *text)
{
    const char *kept = scan_text(scan, "%s", text ? text : "");
    free(text);
    return kept;
}

/* Takes the batch job from the topmost daemon that hides it. */
static void inherit_batch_job(const struct scan *scan, struct scanned *process)
{
    const struct scanned *above = scan_ancestor(scan, process, KIND_DAEMON);
    for (int depth = 0; above && depth < DEPTH_LIMIT; depth++) {
        if (above->launcher->hides_batch_job && above->scheduler) {
            process->scheduler = above->scheduler;
            process->batch_id = above->batch_id;
            process->step = above->step;
        }
        above = scan_ancestor(scan, above, KIND_DAEMON);
    }
}

static void read_batch_job(struct scan *scan, struct scanned *process,
                           const struct buffer *environment)
{
    inherit_batch_job(scan, process);
    for (size_t i = 0; scheduler_types[i] && !process->scheduler; i++) {
        char *id = scheduler_types[i]->job_of_process(environment);
        if (!id)
            continue;
        process->scheduler = scheduler_types[i];
        process->batch_id = keep_text(scan, id);
        if (process->scheduler->step_of_process)
            process->step = keep_text(scan, process->scheduler->step_of_process(environment));
    }
}

static const char *key_of_daemon_above(struct scan *scan, const struct scanned *process,
                                       const struct launcher_type *launcher)
{
    struct scanned *daemon = scan_ancestor(scan, process, KIND_DAEMON);
    for (; daemon && daemon->launcher == launcher;
         daemon = scan_ancestor(scan, daemon, KIND_DAEMON)) {
        if (!*daemon->key) {
            AUTO_STRING_LIST words = proc_words(daemon->pid);
            daemon->key = keep_text(scan, launcher->key_of_daemon(&words));
        }
        if (*daemon->key)
            return daemon->key;
    }
    return "";
}

/* With the daemon dead, like ranks are told apart only by age: the nth process with a given rank
 * number goes with the nth of every other. */
static const char *key_of_orphan(struct scan *scan, const struct scanned *process,
                                 const struct buffer *environment)
{
    const struct scanned *above = scan_ancestor(scan, process, KIND_RANK);
    if (above && above->rank == process->rank)
        return above->key;
    const char *prefix = scan_text(scan, "orphans:%s:%u:%s:", process->batch_id, process->size,
                                   environment_text(environment, "PWD"));
    unsigned earlier = 0;
    for (const struct scanned *other = scan->processes.items; other < process; other++)
        earlier += other->rank == process->rank && text_starts_with(other->key, prefix) &&
                   !scan_ancestor(scan, other, KIND_RANK);
    return scan_text(scan, "%s%u", prefix, earlier);
}

static bool read_rank(struct scan *scan, struct scanned *process,
                      const struct launcher_type *launcher, const struct buffer *environment)
{
    if (launcher->marker_variable && !environment_get(environment, launcher->marker_variable))
        return false;
    bool has_rank = false;
    for (size_t i = 0; i < LAUNCHER_LIST_SIZE && !has_rank; i++)
        has_rank = environment_number(environment, launcher->rank_variables[i], JOB_SIZE_LIMIT,
                                      &process->rank);
    if (!has_rank)
        return false;
    const struct rank_clues clues = {
        environment, process->batch_id, process->step,
        launcher->keyed_by_daemon ? key_of_daemon_above(scan, process, launcher) : ""};
    AUTO_FREE char *key = launcher->key_of_rank(&clues);
    if (!key)
        return false;
    if (!environment_number(environment, launcher->size_variable, JOB_SIZE_LIMIT, &process->size))
        environment_number(environment, launcher->loose_size_variable, JOB_SIZE_LIMIT,
                           &process->size);
    environment_number(environment, launcher->local_size_variable, JOB_SIZE_LIMIT,
                       &process->local_size);
    environment_number(environment, launcher->copies_variable, JOB_SIZE_LIMIT, &process->copies);
    process->world = launcher->world_of_rank ? launcher->world_of_rank(environment) : 0;
    process->launcher = launcher;
    process->alias = clues.daemon_key;
    process->key = *key ? scan_text(scan, "%s", key) : key_of_orphan(scan, process, environment);
    return true;
}

/* Its ancestors must have been identified. */
static void identify_by_environment(struct scan *scan, struct scanned *process,
                                    const struct buffer *environment)
{
    if (environment_get(environment, HELPER_MARK)) {
        process->kind = KIND_OURS;
        return;
    }
    read_batch_job(scan, process, environment);
    process->run_mark = scan_text(scan, "%s", environment_text(environment, RUN_MARK));
    for (size_t i = 0; launcher_types[i] && process->kind == KIND_OTHER; i++)
        if (read_rank(scan, process, launcher_types[i], environment))
            process->kind = KIND_RANK;
}

static void identify(struct scan *scan, struct scanned *process, const struct entry *entry)
{
    if (entry->has_environment)
        identify_by_environment(scan, process, &entry->environment);
    else if (process->kind == KIND_OTHER)
        process->kind = KIND_HIDDEN;
}

struct scan scan_take(void)
{
    struct scan scan = {0};
    AUTO_ARRAY entry_list entries = read_entries();
    array_each (entry, &entries)
        add_process(&scan, entry);
    /* These first: once pids have wrapped, a rank's may be lower than its daemon's. */
    for (size_t i = 0; i < entries.count; i++) {
        struct scanned *process = &scan.processes.items[i];
        if (process->kind == KIND_LAUNCHER || process->kind == KIND_DAEMON)
            identify(&scan, process, &entries.items[i]);
    }
    for (size_t i = 0; i < entries.count; i++) {
        struct scanned *process = &scan.processes.items[i];
        if (process->kind == KIND_HIDDEN)
            inherit_identity(&scan, process);
        else if (process->kind == KIND_OTHER)
            identify(&scan, process, &entries.items[i]);
        buffer_free(&entries.items[i].environment);
    }
    scan_find_scripts(&scan);
    scan_settle_worlds(&scan);
    return scan;
}

void scan_free(struct scan *scan)
{
    array_free(&scan->processes);
    intern_free(&scan->strings);
}

struct scanned *scan_find(const struct scan *scan, pid_t pid)
{
    struct scanned *all = scan->processes.items;
    size_t at = binary_search(i, scan->processes.count, all[i].pid < pid);
    return at < scan->processes.count && all[at].pid == pid ? &all[at] : NULL;
}

struct scanned *scan_ancestor(const struct scan *scan, const struct scanned *process,
                              enum process_kind kind)
{
    struct scanned *at = scan_find(scan, process->parent);
    for (int depth = 0; at && depth < DEPTH_LIMIT; depth++, at = scan_find(scan, at->parent))
        if (at->kind == kind)
            return at;
    return NULL;
}

bool scan_descends_from(const struct scan *scan, const struct scanned *process, pid_t ancestor)
{
    for (int depth = 0; process && depth < DEPTH_LIMIT; depth++) {
        if (process->parent == ancestor)
            return true;
        process = scan_find(scan, process->parent);
    }
    return false;
}
