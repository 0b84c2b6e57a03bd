/* Whether a process is still the one that we were given, and which threads it has. */
#include "sampler/process/state.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>

struct thread *process_add_thread(struct process *process, pid_t tid)
{
    struct thread *thread = xmalloc(sizeof *thread);
    *thread = (struct thread){
        .snapshot = {.process = process,
                     .tid = tid,
                     .syscall = NO_SYSCALL,
                     .finished_syscall = NO_SYSCALL},
        .stat_fd = -1,
        .syscall_fd = -1,
        .guard = guard_create(process->pid, tid),
    };
    thread->snapshot.is_main = process->threads.count == 0;
    array_push(&process->threads, thread);
    return thread;
}

void thread_destroy(struct thread *thread)
{
    file_close(&thread->stat_fd);
    file_close(&thread->syscall_fd);
    free(thread->snapshot.stack);
    free(thread->snapshot.frames);
    free(thread->life);
    free(thread);
}

struct thread *process_find_thread(const struct process *process, pid_t tid)
{
    array_each (thread, &process->threads)
        if ((*thread)->snapshot.tid == tid)
            return *thread;
    return NULL;
}

void process_prune_threads(struct process *process)
{
    size_t kept = 0;
    array_each (thread, &process->threads) {
        if ((*thread)->obstacle == OBSTACLE_ENDED) {
            thread_destroy(*thread);
            continue;
        }
        (*thread)->snapshot.is_main = kept == 0;
        process->threads.items[kept++] = *thread;
    }
    process->threads.count = kept;
}

static void mark_all_ended(struct process *process)
{
    array_each (thread, &process->threads)
        (*thread)->obstacle = OBSTACLE_ENDED;
}

static bool process_end(struct process *process, enum process_condition condition)
{
    process->condition = condition;
    mark_all_ended(process);
    process_prune_threads(process);
    return false;
}

static enum process_condition condition_after_failure(const struct process *process)
{
    if (proc_lacked_resources())
        return PROCESS_UNREAD;
    /* A /proc that is mounted with hidepid has no entry for another user's process. */
    bool is_hidden = errno != ESRCH && kill(process->pid, 0) != 0 && errno == EPERM;
    return is_hidden ? PROCESS_DENIED : PROCESS_GONE;
}

bool process_check(struct process *process)
{
    char text[1024];
    struct proc_stat stat;
    if (process->condition == PROCESS_GONE || process->pid <= 0)
        return process_end(process, PROCESS_GONE);
    if (proc_reread(&process->stat_fd, process->pid, 0, "stat", text, sizeof text) <= 0 ||
        !proc_stat_parse(text, &stat))
        return process_end(process, condition_after_failure(process));
    if (process->start_ticks && process->start_ticks != stat.start_ticks)
        return process_end(process, PROCESS_GONE);
    if (stat.stack_start != process->stat.stack_start ||
        stat.code_start != process->stat.code_start) {
        mappings_distrust(process);
        process->program_changed = true;
    }
    process->start_ticks = stat.start_ticks;
    process->stat = stat;
    if (stat.state == 'X' || (stat.state == 'Z' && stat.threads <= 1))
        return process_end(process, PROCESS_ZOMBIE);
    process->condition = PROCESS_READABLE;
    return true;
}

static bool note_thread(int tid, void *context)
{
    struct process *process = context;
    if (tid == process->pid && process->stat.state == 'Z')
        return true; /* the leader has called pthread_exit */
    struct thread *thread = process_find_thread(process, tid);
    if (thread)
        thread->obstacle = OBSTACLE_NONE;
    else
        process_add_thread(process, tid);
    return true;
}

bool process_refresh(struct process *process)
{
    if (!process_check(process))
        return false;
    process->mappings.is_fresh = false;
    /* A thread that replaces another goes unseen only until the capture misses the old one. */
    if (process->threads.count != process->stat.threads || process->stat.state == 'Z') {
        mark_all_ended(process);
        proc_list(process->pid, 0, "task", note_thread, process);
        process_prune_threads(process);
    }
    if (process->threads.count == 0)
        return process_check(process) && process_end(process, PROCESS_UNREAD);
    if (process->reader != process->threads.items[0]->snapshot.tid) {
        process->reader = process->threads.items[0]->snapshot.tid;
        file_close(&process->mappings.query_fd);
    }
    return true;
}
