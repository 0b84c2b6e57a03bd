#include "sampler/capture/peek.h"

#include "base/text.h"
#include "sampler/collector.h"

#include <errno.h>
#include <sys/syscall.h>

enum { PEEK_ATTEMPTS = 3, ABOVE_FIRST_FRAME = 64, COMPARED_BYTES = 2048 };

enum peek_result sleep_state_read(int *fd, pid_t pid, pid_t tid, struct sleep_state *state)
{
    char text[256];
    *state = (struct sleep_state){.syscall = NO_SYSCALL};
    if (proc_reread(fd, pid, tid, "syscall", text, sizeof text) <= 0) {
        if (errno == EACCES || errno == EPERM)
            return PEEK_DENIED;
        if (proc_lacked_resources())
            return PEEK_FAILED;
        /* Some sandboxes have no such file, and then every thread must be stopped. */
        return errno == ESRCH ? PEEK_GONE : PEEK_RUNNING;
    }
    char *at;
    long number = strtol(text, &at, 10);
    if (at == text)
        return PEEK_RUNNING;
    if (number >= 0) {
        state->syscall = number;
        for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
            state->arguments[i] = strtoull(at, &at, 16);
    }
    state->sp = strtoull(at, &at, 16);
    state->pc = strtoull(at, &at, 16);
    return PEEK_ASLEEP;
}

/* A read from a pipe or a socket returns as soon as there is anything, so it is never half done. */
static enum stop_effect read_stop_effect(pid_t pid, pid_t tid, int descriptor)
{
    char name[32];
    char text[64];
    snprintf(name, sizeof name, "fd/%d", descriptor);
    proc_read_link(pid, tid, name, text, sizeof text);
    if (text_starts_with(text, "socket:"))
        return STOP_RESTARTS;
    bool resumes =
        text_starts_with(text, "pipe:") || text_equal(text, "anon_inode:[eventfd]") ||
        text_equal(text, "anon_inode:[timerfd]") ||
        (proc_read(pid, tid, "wchan", text, sizeof text) > 0 && text_ends_with(text, "pipe_read"));
    return resumes ? STOP_HARMLESS : STOP_SHORTENS;
}

static enum stop_effect sleep_stop_effect(pid_t pid, pid_t tid, const struct sleep_state *state)
{
    const struct syscall_facts *facts = syscall_facts(state->syscall);
    if (facts->receive_flags)
        return syscall_waits_for_all(state->syscall, state->arguments) ? STOP_SHORTENS
                                                                       : STOP_RESTARTS;
    if (facts->stop_effect == STOP_BY_OBJECT)
        return read_stop_effect(pid, tid, (int)state->arguments[0]);
    return facts->stop_effect;
}

enum peek_result sleep_examine(int *fd, pid_t pid, pid_t tid, enum stop_effect *effect)
{
    struct sleep_state state;
    struct sleep_state again;
    enum peek_result result = sleep_state_read(fd, pid, tid, &state);
    if (result != PEEK_ASLEEP)
        return result;
    *effect = sleep_stop_effect(pid, tid, &state);
    result = sleep_state_read(fd, pid, tid, &again);
    return result == PEEK_ASLEEP && memcmp(&state, &again, sizeof state) != 0 ? PEEK_RUNNING
                                                                              : result;
}

/* Sets where the copy starts and where the stack ends, and makes room. Returns the copy's size. */
static size_t prepare_stack_copy(struct thread *thread, size_t below_sp)
{
    struct snapshot *snapshot = &thread->snapshot;
    struct process *process = snapshot->process;
    uint64_t sp = snapshot->registers.value[REGISTER_SP];
    const struct mapping *mapping = process_mapping_at(process, sp);
    snapshot->stack_size = 0;
    snapshot->stack_start = thread->stack_end = sp;
    if (!mapping)
        return 0;
    snapshot->stack_start = sp - mapping->start < below_sp ? mapping->start : sp - below_sp;
    /* Above the main thread's first frame lie only its arguments and environment. */
    uint64_t top = process->stat.stack_start + ABOVE_FIRST_FRAME;
    thread->stack_end = top > sp && top < mapping->end ? top : mapping->end;

    size_t size = thread->stack_end - snapshot->stack_start;
    size_t limit = thread->copy_limit ? thread->copy_limit : STACK_COPY_USUAL;
    size = size < limit ? size : limit;
    if (size > thread->stack_capacity) {
        free(snapshot->stack);
        snapshot->stack = xmalloc(thread->stack_capacity = size + 512);
    }
    return size;
}

void thread_copy_stack(struct thread *thread)
{
    struct snapshot *snapshot = &thread->snapshot;
    size_t size = prepare_stack_copy(thread, STACK_RED_ZONE);
    snapshot->stack_size =
        process_read_some(snapshot->process, snapshot->stack_start, snapshot->stack, size);
}

void thread_set_stack(struct thread *thread, const void *bytes, size_t size)
{
    size_t wanted = prepare_stack_copy(thread, 0);
    thread->snapshot.stack_size = size < wanted ? size : wanted;
    if (thread->snapshot.stack_size)
        memcpy(thread->snapshot.stack, bytes, thread->snapshot.stack_size);
}

long syscall_from_code(const struct snapshot *snapshot)
{
    return machine_syscall_before(process_read, snapshot->process,
                                  snapshot->registers.value[REGISTER_PC], syscall_is_known);
}

static long original_syscall(const struct snapshot *snapshot)
{
    long number = syscall_from_code(snapshot);
    if (syscall_facts(number)->is_resumed)
        return number;
    char channel[64] = "";
    if (process_is_live(snapshot->process))
        proc_read(snapshot->process->pid, snapshot->tid, "wchan", channel, sizeof channel);
    return syscall_from_wait_channel(channel, snapshot->syscall_arguments);
}

void thread_resolve_restart(struct thread *thread)
{
    struct snapshot *snapshot = &thread->snapshot;
    if (snapshot->syscall == SYS_restart_syscall)
        snapshot->syscall = original_syscall(snapshot);
    if (snapshot->finished_syscall == SYS_restart_syscall)
        snapshot->finished_syscall = original_syscall(snapshot);
}

void collectors_prepare(struct process *process)
{
    collectors_each (collector, process->host->collectors, prepare)
        (*collector)->prepare(process);
}

void collectors_capture(const struct snapshot *snapshot)
{
    collectors_each (collector, snapshot->process->host->collectors, capture)
        (*collector)->capture(snapshot);
}

static void take_sleeper(struct thread *thread, const struct sleep_state *state)
{
    struct snapshot *snapshot = &thread->snapshot;
    snapshot->syscall = state->syscall;
    memcpy(snapshot->syscall_arguments, state->arguments, sizeof state->arguments);
    snapshot->registers.known = 0;
    registers_set(&snapshot->registers, REGISTER_SP, state->sp);
    registers_set(&snapshot->registers, REGISTER_PC, state->pc);
    for (size_t i = 0; state->syscall != NO_SYSCALL && i < SYSCALL_ARGUMENT_COUNT; i++)
        registers_set(&snapshot->registers, machine_syscall_registers[i], state->arguments[i]);
    thread_copy_stack(thread);
    collectors_capture(snapshot);
}

static bool read_figures(struct thread *thread)
{
    struct snapshot *snapshot = &thread->snapshot;
    char text[1024];
    if (proc_reread(&thread->stat_fd, snapshot->process->pid, snapshot->tid, "stat", text,
                    sizeof text) <= 0 ||
        !proc_stat_parse(text, &thread->stat))
        return false;
    snapshot->state = thread->stat.state;
    return snapshot->state != 'Z' && snapshot->state != 'X';
}

static void forget_snapshot(struct thread *thread)
{
    struct snapshot *snapshot = &thread->snapshot;
    snapshot->source = SNAPSHOT_NONE;
    snapshot->syscall = snapshot->finished_syscall = NO_SYSCALL;
    snapshot->registers.known = 0;
    snapshot->stack_size = snapshot->frame_count = 0;
    snapshot->is_complete = thread->is_paused = false;
    thread->obstacle = OBSTACLE_NONE;
    thread->tracer = 0;
}

static bool stack_is_as_copied(const struct snapshot *snapshot)
{
    unsigned char again[COMPARED_BYTES];
    size_t size = snapshot->stack_size < sizeof again ? snapshot->stack_size : sizeof again;
    return size == 0 || (process_read(snapshot->process, snapshot->stack_start, again, size) &&
                         memcmp(again, snapshot->stack, size) == 0);
}

/*
 * The copy is good if the thread is in the same sleep before and after it is made. One that naps
 * may have woken and come back meanwhile, so the innermost frames are read twice.
 */
static enum peek_result peek(struct thread *thread)
{
    struct snapshot *snapshot = &thread->snapshot;
    pid_t pid = snapshot->process->pid;
    for (int attempt = 0; attempt < PEEK_ATTEMPTS; attempt++) {
        forget_snapshot(thread);
        struct sleep_state before;
        struct sleep_state after;
        enum peek_result result =
            sleep_state_read(&thread->syscall_fd, pid, snapshot->tid, &before);
        if (result == PEEK_ASLEEP)
            take_sleeper(thread, &before);
        errno = 0;
        if (!read_figures(thread))
            return proc_lacked_resources() ? PEEK_FAILED : PEEK_GONE;
        if (result == PEEK_RUNNING)
            snapshot->state = 'R';
        if (result != PEEK_ASLEEP)
            return result;
        if (stack_is_as_copied(snapshot) &&
            sleep_state_read(&thread->syscall_fd, pid, snapshot->tid, &after) == PEEK_ASLEEP &&
            snapshot->state != 'R' && memcmp(&before, &after, sizeof before) == 0) {
            /* A thread that is exiting has no registers left to show. */
            snapshot->source = before.pc ? SNAPSHOT_PEEKED : SNAPSHOT_NONE;
            thread->obstacle = before.pc ? OBSTACLE_NONE : OBSTACLE_LATE;
            return PEEK_ASLEEP;
        }
    }
    forget_snapshot(thread);
    snapshot->state = 'R';
    return PEEK_RUNNING;
}

enum peek_result thread_peek(struct thread *thread)
{
    static const enum thread_obstacle obstacles[] = {
        [PEEK_RUNNING] = OBSTACLE_RUNNING,
        [PEEK_DENIED] = OBSTACLE_REFUSED,
        [PEEK_GONE] = OBSTACLE_ENDED,
        [PEEK_FAILED] = OBSTACLE_UNREAD,
    };
    enum peek_result result = peek(thread);
    if (result != PEEK_ASLEEP)
        thread->obstacle = obstacles[result];
    return result;
}
