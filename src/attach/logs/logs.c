#include "attach/logs/logs.h"

#include "attach/logs/tail.h"
#include "attach/scan/proc.h"
#include "attach/scan/scan.h"
#include "attach/schedulers/batch.h"
#include "base/clock.h"
#include "base/paths.h"
#include "base/text.h"
#include "session/session.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    FILE_WAIT_MS = 400,
    ALL_FILES_WAIT_MS = 1000,
    SCHEDULER_WAIT_MS = 1000,
    SCAN_LIFE_MS = 3000,
    LAUNCHER_TAIL = 64 << 10,
    /* The ranks' own files share the first of these, within the bounds of the other two. */
    ALL_RANK_TAILS = 4 << 20,
    SHORTEST_TAIL = 256,
    LONGEST_TAIL = 16 << 10,
    LONGEST_PIPELINE = 4,
    MOST_DESCRIPTORS = 4096,
    MOST_OWN_LOGS = 4,
};

struct search {
    const struct job *job;
    struct session *session;
    struct scan scan;
    struct map readers; /* of a pipe's inode: the process whose standard input it is */
    struct map rows;    /* of a path's id: 1 + the index of its first row */
    int64_t deadline_ms;
};

/* Whose output a stream carries: the whole job's, one rank's, or with neither, we cannot tell. */
struct writer {
    bool is_launcher, is_rank;
    uint32_t rank;
};

static uint64_t pipe_inode(const char *target)
{
    return text_starts_with(target, "pipe:[") ? strtoull(target + strlen("pipe:["), NULL, 10) : 0;
}

static void find_pipe_readers(struct search *search)
{
    array_each (process, &search->scan.processes) {
        char target[64];
        if (process->kind != KIND_OURS &&
            proc_read_descriptor(process->pid, 0, STDIN_FILENO, target, sizeof target) &&
            pipe_inode(target))
            *map_slot(&search->readers, pipe_inode(target)) = (uint64_t)process->pid;
    }
}

static void add_row(struct search *search, const char *path, struct log_row row,
                    struct writer writer)
{
    struct session *session = search->session;
    AUTO_RANKSET ranks = rankset_from_ranks(&writer.rank, writer.is_rank);
    row.rank = session->ranks.items[0].rank;
    row.ranks = session_add_rankset(session, &ranks);
    row.is_launchers = writer.is_launcher;
    row.path = session_add_string(session, path);
    row.host = session_add_string(session, this_host());
    struct sample *sample = session_last_sample(session);
    array_push(&sample->logs, row);
    *map_slot(&search->rows, row.path) = sample->logs.count;
}

/* A file that is no standard stream counts only if it holds text. Returns whether it counts. */
static bool add_file(struct search *search, pid_t pid, int descriptor, const char *path,
                     struct writer writer)
{
    const uint64_t *known = map_find(&search->rows, session_add_string(search->session, path));
    if (known) {
        const struct log_row row = session_last_sample(search->session)->logs.items[*known - 1];
        add_row(search, path, row, writer);
        return true;
    }
    const int64_t now = clock_ms();
    if (now >= search->deadline_ms)
        return false;
    const size_t share = ALL_RANK_TAILS / MAX(search->job->size, 1);
    const size_t limit =
        writer.is_launcher ? LAUNCHER_TAIL : MIN(MAX(share, SHORTEST_TAIL), LONGEST_TAIL);
    const struct tail tail = tail_read(pid, descriptor, limit, now + FILE_WAIT_MS);
    AUTO_FREE char *text = tail.text;
    if (tail.state == LOG_NOT_A_FILE || (descriptor > STDERR_FILENO && (!text || tail.is_binary)))
        return false;
    add_row(search, path,
            (struct log_row){.tail = session_add_string(search->session, text),
                             .state = (uint8_t)tail.state,
                             .inode = tail.inode,
                             .size = tail.size,
                             .age_ms = tail.age_ms},
            writer);
    return true;
}

static bool has_name_of_log(const char *path)
{
    static const char *const endings[] = {".log", ".out", ".err", "/stdout", "/stderr", "/log"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return text_starts_with(text_basename(path), "log.");
}

/* O_RDONLY if it cannot be read. */
static int access_mode(pid_t pid, int descriptor)
{
    char name[32], details[256];
    snprintf(name, sizeof name, "fdinfo/%d", descriptor);
    const char *flags =
        proc_read(pid, 0, name, details, sizeof details) > 0 ? proc_field(details, "flags") : NULL;
    return flags ? (int)strtol(flags, NULL, 8) & O_ACCMODE : O_RDONLY;
}

static bool is_inherited(const struct scanned *process, int descriptor, const char *path)
{
    char parents[PATH_MAX];
    return proc_read_descriptor(process->parent, 0, descriptor, parents, sizeof parents) &&
           text_equal(parents, path);
}

/* Open MPI names a rank's files "rank.3/stdout" or "NAMESPACE@1.3.out". */
static struct writer writer_by_name(const char *path)
{
    const char *folder = strstr(path, "/rank."), *namespace = strrchr(path, '@');
    const char *dot = folder ? strchr(folder, '.') : namespace ? strchr(namespace, '.') : NULL;
    char *end = NULL;
    const unsigned long rank = dot ? strtoul(dot + 1, &end, 10) : 0;
    const bool is_rank = dot && end > dot + 1 && rank < JOB_SIZE_LIMIT;
    return (struct writer){.is_rank = is_rank, .rank = is_rank ? (uint32_t)rank : 0};
}

/* The files that a process has opened to print to. One that `relays` output, as tee or a launcher
 * does, opens no other text only to write; else only the name can tell. */
static bool add_opened_files(struct search *search, const struct scanned *process, bool relays,
                             struct writer writer)
{
    AUTO_ARRAY id_array descriptors = {0};
    proc_numbers(process->pid, "fd", &descriptors);
    const bool by_name = !writer.is_launcher && !writer.is_rank;
    size_t added = 0;
    for (size_t i = 0; i < descriptors.count && i < MOST_DESCRIPTORS; i++) {
        const int descriptor = (int)descriptors.items[i];
        char path[PATH_MAX];
        if (descriptor <= STDERR_FILENO || (!relays && added == MOST_OWN_LOGS) ||
            !proc_read_descriptor(process->pid, 0, descriptor, path, sizeof path) ||
            !path_is_ordinary(path))
            continue;
        const int mode =
            relays || has_name_of_log(path) ? access_mode(process->pid, descriptor) : O_RDONLY;
        if ((mode == O_WRONLY || (mode == O_RDWR && has_name_of_log(path))) &&
            !is_inherited(process, descriptor, path))
            added += add_file(search, process->pid, descriptor, path,
                              by_name ? writer_by_name(path) : writer);
    }
    return added > 0;
}

/* Standard output and error, followed through pipes to such programs as tee. Returns whether any
 * of it reaches a file. */
static bool add_streams(struct search *search, pid_t pid, struct writer writer, int depth)
{
    bool found = false;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        char target[PATH_MAX];
        if (!proc_read_descriptor(pid, 0, descriptor, target, sizeof target))
            continue;
        const uint64_t *reader = map_find(&search->readers, pipe_inode(target));
        if (path_is_ordinary(target)) {
            found |= add_file(search, pid, descriptor, target, writer);
        } else if (reader && depth < LONGEST_PIPELINE && (depth == 0 || descriptor == 1)) {
            const struct scanned *next = scan_find(&search->scan, (pid_t)*reader);
            if (text_equal(next->program, "tee"))
                found |= add_opened_files(search, next, true, writer);
            found |= add_streams(search, next->pid, writer, depth + 1);
        }
    }
    return found;
}

static void add_launcher(struct search *search, const struct scanned *launcher)
{
    const struct writer writer = {.is_launcher = true};
    char target[PATH_MAX];
    if (!add_streams(search, launcher->pid, writer, 0) &&
        proc_read_descriptor(launcher->pid, 0, STDOUT_FILENO, target, sizeof target))
        add_row(search, target, (struct log_row){.state = LOG_NOT_A_FILE}, writer);
    /* srun opens the file of -o only if all tasks share it. */
    add_opened_files(search, launcher, true,
                     (struct writer){.is_launcher = launcher->launcher->runs_steps});
}

/* Only the batch system knows which of several sruns runs which step. */
static bool runs_step(struct log_finder *finder, const struct job *job,
                      const struct scanned *process, int64_t deadline_ms)
{
    if (process->kind != KIND_LAUNCHER || !process->launcher->runs_steps ||
        (*process->batch_id && !text_equal(process->batch_id, job->batch_id)))
        return false;
    const uint64_t key = map_key((uint32_t)process->pid, (uint32_t)process->start_ticks);
    if (!map_find(&finder->runs_step, key) && clock_ms() < deadline_ms) {
        AUTO_FREE char *step = job->scheduler->step_of_launcher(
            &(struct batch_job){.number = job->batch_id}, this_host(), process->pid,
            (struct wait_limit){deadline_ms, -1});
        *map_slot(&finder->runs_step, key) = step && text_equal(step, job->step);
    }
    const uint64_t *known = map_find(&finder->runs_step, key);
    return known && *known;
}

static bool is_step(const struct job *job)
{
    return job->launcher->runs_steps && job->scheduler && job->scheduler->step_of_launcher;
}

static bool has_local_launcher(const struct job *job)
{
    return job->launcher_pid && host_is_local(job->launcher_host);
}

static const struct scanned *find_launcher(struct log_finder *finder, const struct job *job,
                                           const struct scan *scan)
{
    if (has_local_launcher(job) && proc_is_running(job->launcher_pid, job->launcher_start_ticks))
        return scan_find(scan, job->launcher_pid);
    const int64_t deadline_ms = clock_ms() + SCHEDULER_WAIT_MS;
    array_each (process, &scan->processes)
        if (is_step(job) && runs_step(finder, job, process, deadline_ms))
            return process;
    return NULL;
}

/* The log that a program opens by itself is rank 0's. */
static void add_ranks(struct search *search)
{
    const struct sample *sample = session_last_sample(search->session);
    const struct scanned *daemon = NULL;
    array_each (row, &search->session->ranks) {
        const struct scanned *process = scan_find(&search->scan, (pid_t)row->pid);
        const struct process_row *facts = rows_find(&sample->processes, row->rank);
        if (!process || !facts || facts->problem == PROBLEM_GONE)
            continue;
        const struct writer writer = {.is_rank = true, .rank = row->rank};
        add_streams(search, process->pid, writer, 0);
        if (row->rank == 0)
            add_opened_files(search, process, false, writer);
        if (!daemon)
            daemon = scan_ancestor(&search->scan, process, KIND_DAEMON);
    }
    if (daemon)
        add_opened_files(search, daemon, true, (struct writer){0});
}

void logs_prepare(struct log_finder *finder)
{
    scan_free(&finder->scan);
    finder->scan = scan_take();
    finder->scanned_ms = clock_ms();
}

void logs_add(struct log_finder *finder, const struct job *job, bool has_ranks,
              struct session *session)
{
    if (!has_ranks && !has_local_launcher(job) && !is_step(job))
        return;
    if (!finder->scan.processes.count || clock_ms() > finder->scanned_ms + SCAN_LIFE_MS)
        logs_prepare(finder);
    struct search search = {.job = job, .session = session, .scan = finder->scan};
    finder->scan = (struct scan){0};
    const struct scanned *launcher = find_launcher(finder, job, &search.scan);
    search.deadline_ms = clock_ms() + ALL_FILES_WAIT_MS - FILE_WAIT_MS;
    find_pipe_readers(&search);
    if (launcher)
        add_launcher(&search, launcher);
    if (has_ranks)
        add_ranks(&search);
    map_free(&search.readers);
    map_free(&search.rows);
    scan_free(&search.scan);
}

void log_finder_free(struct log_finder *finder)
{
    map_free(&finder->runs_step);
    scan_free(&finder->scan);
}
