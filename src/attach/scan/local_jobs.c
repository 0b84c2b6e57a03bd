#include "attach/scan/scan.h"

#include "attach/job_name.h"
#include "attach/scan/proc.h"
#include "base/paths.h"
#include "base/rankset.h"
#include "base/text.h"
#include "runtimes/libraries.h"
#include "runtimes/programs.h"

#include <pwd.h>
#include <unistd.h>

enum { PASSWD_SIZE = 4096 };

typedef ARRAY(const struct scanned *) process_list;

static bool is_mpi_library(const char *path)
{
    return runtime_of_file(path)->role == ROLE_MPI;
}

enum likeness { LIKE_WRAPPER, LIKE_CHILD, LIKE_SCRIPT, LIKE_PROGRAM, LIKE_MPI };

static enum likeness likeness_of(const struct scanned *process, bool read_maps)
{
    if (program_is_wrapper(process->program))
        return LIKE_WRAPPER;
    if (read_maps && proc_maps_file(process->pid, is_mpi_library))
        return LIKE_MPI;
    if (process->forked)
        return LIKE_CHILD;
    return program_is_interpreter(process->program) ? LIKE_SCRIPT : LIKE_PROGRAM;
}

/* A wrapper, the rank and the rank's children all carry one identity. The rank is the topmost of
 * those that look most like one; among wrappers only, the deepest is nearest to it. */
static struct job_rank choose_rank(const struct scan *scan, const struct scanned *const *same,
                                   size_t count)
{
    const struct scanned *best = same[0];
    enum likeness best_likeness = likeness_of(best, count > 1);
    bool wrapped = best_likeness != LIKE_PROGRAM;
    for (size_t i = 1; i < count; i++) {
        enum likeness likeness = likeness_of(same[i], true);
        bool better = likeness == LIKE_WRAPPER ? scan_descends_from(scan, same[i], best->pid)
                                               : scan_descends_from(scan, best, same[i]->pid);
        if (likeness > best_likeness || (likeness == best_likeness && better)) {
            best = same[i];
            best_likeness = likeness;
        }
    }
    /* Under a wrapper, a program without MPI may be only a step of the script. */
    bool settled = best_likeness == LIKE_MPI || (best_likeness == LIKE_PROGRAM && !wrapped);
    settled &= !best->inner; /* so that the agent looks for itself, and reports that launcher */
    return (struct job_rank){best->rank, 0, best->pid, best->start_ticks, settled};
}

static int compare_members(const void *left, const void *right)
{
    const struct scanned *a = *(const struct scanned *const *)left;
    const struct scanned *b = *(const struct scanned *const *)right;
    if (a->key != b->key)
        return strcmp(a->key, b->key);
    if (a->world != b->world)
        return COMPARE(a->world, b->world);
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    return a->start_ticks != b->start_ticks ? COMPARE(a->start_ticks, b->start_ticks)
                                            : COMPARE(a->pid, b->pid);
}

static bool has_runtime_above(const struct scan *scan, const struct scanned *process)
{
    return scan_ancestor(scan, process, KIND_DAEMON) || scan_ancestor(scan, process, KIND_LAUNCHER);
}

/* Whatever a task of srun starts inherits its number, such as mpirun's ssh or the shell around
 * mpirun. So do the services of a Flux instance that is itself a job. Those are not the job that
 * the user means. */
static bool only_serves_launcher(const struct scan *scan, const struct scanned *process)
{
    const char *starter = process->launcher->daemon_of_ranks;
    const struct scanned *daemon = starter ? scan_ancestor(scan, process, KIND_DAEMON) : NULL;
    if (daemon)
        return !text_equal(daemon->program, starter);
    if (!process->launcher->runs_steps)
        return false;
    if (has_runtime_above(scan, process))
        return true;
    if (!program_is_wrapper(process->program))
        return false;
    array_each (other, &scan->processes)
        if ((other->kind == KIND_LAUNCHER || other->kind == KIND_DAEMON) &&
            scan_descends_from(scan, other, process->pid))
            return true;
    return false;
}

/* The task of `srun --pty bash` is a person's shell, and nothing with its identity is a rank. */
static string_list keys_of_prompts(const struct scan *scan)
{
    string_list keys = {0};
    array_each (process, &scan->processes) {
        if (process->kind != KIND_RANK || !program_is_shell(process->program))
            continue;
        const struct scanned *above = scan_ancestor(scan, process, KIND_RANK);
        if ((!above || above->key != process->key) && proc_is_interactive(process->pid))
            argv_add(&keys, process->key, NULL);
    }
    return keys;
}

static process_list sorted_members(const struct scan *scan, const char *key)
{
    process_list members = {0};
    AUTO_STRING_LIST prompts = keys_of_prompts(scan);
    array_each (process, &scan->processes) {
        bool wanted = (!key || text_equal(process->key, key) || text_equal(process->alias, key)) &&
                      !argv_has(&prompts, process->key) && !process->is_superseded;
        if (process->kind == KIND_RANK && wanted && !only_serves_launcher(scan, process))
            array_push(&members, process);
    }
    array_sort(&members, compare_members);
    return members;
}

/* We can read only the processes of our own group. A login elsewhere may get another. */
static void note_own_group(struct job *job)
{
    struct passwd entry;
    struct passwd *user = NULL;
    char strings[PASSWD_SIZE];
    getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user);
    if (!user || user->pw_gid == getegid())
        return;
    AUTO_FREE char *number = xasprintf("%u", getegid());
    job_set(&job->group, number);
}

static void describe_by(struct job *job, const struct scanned *process)
{
    job->launcher = process->launcher;
    job->size = process->world ? 0 : process->size;
    job->scheduler = process->scheduler;
    job->age_seconds = proc_age_seconds(process->start_ticks);
    job_set(&job->batch_id, process->batch_id);
    job_set(&job->step, process->step);
    if (process->scheduler)
        note_own_group(job);
    job_set(&job->key, process->key);
    job_set_pid_id(job, this_host(), process->pid);
}

static void set_launcher(struct job *job, const struct scanned *launcher)
{
    job->launcher_pid = launcher->pid;
    job->launcher_start_ticks = launcher->start_ticks;
    job->age_seconds = proc_age_seconds(launcher->start_ticks);
    job_set(&job->launcher_host, this_host());
    /* The pid of a launcher of many jobs would not say which is meant. */
    if (!*job->key || !job->launcher->is_shared || !job->launcher->is_shared(job->key))
        job_set_pid_id(job, this_host(), launcher->pid);
}

bool local_is_stray(const struct scan *scan, const struct scanned *process)
{
    const struct scanned *parent = scan_find(scan, process->parent);
    /* Such a daemon also runs the batch script. */
    if (parent && parent->launcher->hides_batch_job && process->kind == KIND_OTHER)
        return false;
    return (process->kind == KIND_HIDDEN || process->kind == KIND_OTHER) && parent &&
           (parent->kind == KIND_DAEMON || parent->kind == KIND_LAUNCHER) &&
           !text_equal(process->program, "ssh");
}

/* In a job that is all here, a rank that hides its identity is known by elimination. Hydra forks
 * in rank order; Open MPI does not, and has a table that settles it. */
static void adopt_strays(const struct scan *scan, struct job *job)
{
    AUTO_ARRAY process_list strays = {0};
    bool all_have_ended = true;
    array_each (process, &scan->processes) {
        if (!local_is_stray(scan, process) || !scan_descends_from(scan, process, job->launcher_pid))
            continue;
        array_push(&strays, process);
        all_have_ended &= process->state == 'Z';
    }
    bool certain = strays.count == job->size - job->ranks.count &&
                   (strays.count == 1 || job->launcher->forks_in_rank_order);
    /* A launcher may have reaped only some of the ranks that have ended. */
    job->located = certain || all_have_ended;
    AUTO_RANKSET present = {0};
    array_each (rank, &job->ranks)
        rankset_add(&present, rank->rank);
    size_t next = 0;
    for (uint32_t rank = 0; certain && rank < job->size && next < strays.count; rank++) {
        if (rankset_contains(&present, rank))
            continue;
        const struct scanned *stray = strays.items[next++];
        array_push(&job->ranks,
                   (struct job_rank){rank, 0, stray->pid, stray->start_ticks, !stray->forked});
    }
}

/* What a dead rank leaves behind is adopted by init. Live ranks stay below the runtime, if that
 * is to be seen here: slurmstepd is root's, and a launcher may have died. */
static bool is_left_behind(const struct scan *scan, const struct scanned *process,
                           bool runtime_seen)
{
    if (has_runtime_above(scan, process))
        return false;
    if (process->forked && !scan_ancestor(scan, process, KIND_RANK))
        return true;
    bool adopted = runtime_seen || (process->launcher->runs_steps && process->parent == 1);
    return adopted && (process->forked || !proc_maps_file(process->pid, is_mpi_library));
}

static void name_after(struct job *job, const struct scanned *rank)
{
    AUTO_BUFFER command = {0};
    if (program_is_python(rank->program))
        proc_load_in_state(rank->pid, rank->state, "cmdline", &command);
    for (size_t i = 0; i < command.length; i++)
        if (!command.data[i])
            command.data[i] = ' ';
    AUTO_FREE char *script = job_name_of_script(buffer_text(&command));
    job_set(&job->name, script ? script : rank->program);
}

/* The first that has the job's runtime above it, or NULL. */
static const struct scanned *find_anchor(const struct scan *scan,
                                         const struct scanned *const *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (has_runtime_above(scan, members[i]))
            return members[i];
    return NULL;
}

/* One for each rank of each world, by its number there. */
static job_rank_list choose_ranks(const struct scan *scan, const struct scanned *const *members,
                                  size_t count)
{
    job_rank_list ranks = {0};
    const bool runtime_seen = find_anchor(scan, members, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && members[end]->rank == members[first]->rank &&
               members[end]->world == members[first]->world)
            end++;
        struct job_rank rank = choose_rank(scan, members + first, end - first);
        if (!is_left_behind(scan, scan_find(scan, rank.pid), runtime_seen))
            array_push(&ranks, rank);
    }
    return ranks;
}

static void build_job(const struct scan *scan, const struct scanned *const *members, size_t count,
                      struct job *job)
{
    const struct scanned *anchor = find_anchor(scan, members, count);
    AUTO_ARRAY job_rank_list ranks = choose_ranks(scan, members, count);
    array_each (rank, &ranks) {
        const struct scanned *process = scan_find(scan, rank->pid);
        if (process->world)
            job_add_spawned(job, (struct spawned_world){process->world, process->size, 1});
        else
            array_push(&job->ranks, *rank);
    }
    const struct scanned *first =
        job->ranks.count ? scan_find(scan, job->ranks.items[0].pid) : members[0];
    describe_by(job, first);
    name_after(job, first);
    job_append_host(job, this_host());
    job->located = job->size && (job->ranks.count == job->size || first->local_size == job->size);
    const struct scanned *launcher = anchor ? scan_ancestor(scan, anchor, KIND_LAUNCHER) : NULL;
    if (!launcher || launcher->launcher != job->launcher)
        return;
    set_launcher(job, launcher);
    if (job->located && job->ranks.count < job->size)
        adopt_strays(scan, job);
}

void local_job_of_key(const struct scan *scan, const char *key, struct job *job)
{
    AUTO_ARRAY process_list members = sorted_members(scan, key);
    if (*key && members.count > 0)
        build_job(scan, members.items, members.count, job);
}

bool local_spawned_ranks(const struct scan *scan, const char *key, const world_list *worlds,
                         job_rank_list *ranks)
{
    AUTO_ARRAY process_list members = sorted_members(scan, key);
    if (!*key || members.count == 0 || !(*array_last(&members))->world)
        return false;
    AUTO_ARRAY job_rank_list chosen = choose_ranks(scan, members.items, members.count);
    array_each (rank, &chosen) {
        const uint64_t number = scan_find(scan, rank->pid)->world;
        array_each (world, worlds)
            if (number && world->number == number && rank->rank < world->size)
                array_push(ranks, *rank)->rank += world->rank;
    }
    return true;
}

/* The key that a launcher's children show, or NULL. Its own command line is of no use: Hydra
 * rewrites that. */
static char *key_of_children(const struct scan *scan, pid_t launcher)
{
    char *key = NULL;
    array_each (process, &scan->processes) {
        if (!key && process->parent == launcher) {
            AUTO_STRING_LIST words = proc_words(process->pid);
            key = launcher_key_of_daemon(&words);
        }
    }
    return key;
}

static void add_bare_launchers(const struct scan *scan, struct job_list *jobs)
{
    array_each (process, &scan->processes) {
        bool wanted = process->kind == KIND_LAUNCHER && !process->launcher->runs_steps;
        array_each (job, jobs)
            wanted = wanted && job->launcher_pid != process->pid;
        if (!wanted)
            continue;
        struct job *job = array_push(jobs, job_blank());
        describe_by(job, process);
        set_launcher(job, process);
        AUTO_FREE char *key = key_of_children(scan, process->pid);
        job_set(&job->key, key);
    }
}

static bool is_job_of(const struct scan *scan, const struct job *job, const struct scanned *process)
{
    if (job->launcher_pid == process->pid ||
        (process->kind == KIND_RANK && text_equal(process->key, job->key)))
        return true;
    array_each (rank, &job->ranks) {
        const struct scanned *member = scan_find(scan, rank->pid);
        if (rank->pid == process->pid ||
            ((process->kind == KIND_DAEMON || job->launcher->copies_variable) &&
             scan_descends_from(scan, member, process->pid)))
            return true;
    }
    const struct scanned *launcher = scan_find(scan, job->launcher_pid);
    return launcher &&
           (scan_descends_from(scan, launcher, process->pid) ||
            (process->kind != KIND_RANK && scan_descends_from(scan, process, launcher->pid)));
}

void local_jobs_list(const struct scan *scan, pid_t pid, struct job_list *jobs)
{
    AUTO_ARRAY process_list members = sorted_members(scan, NULL);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count && members.items[end]->key == members.items[first]->key)
            end++;
        build_job(scan, members.items + first, end - first, array_push(jobs, job_blank()));
    }
    add_bare_launchers(scan, jobs);
    const struct scanned *process = scan_find(scan, pid);
    for (size_t i = jobs->count; pid && i-- > 0;)
        if (!process || !is_job_of(scan, &jobs->items[i], process))
            job_list_remove(jobs, i);
}
