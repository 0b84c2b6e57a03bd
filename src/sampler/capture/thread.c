#include "sampler/capture/thread.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "sampler/capture/perf.h"
#include "sampler/capture/tracer.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

enum { PEEK_ATTEMPTS = 3, COMPARED_BYTES = 2048 };
enum {
    PEEK_INTERVAL_NS = 500 * 1000,
    PROFILE_PATIENCE_CPU_NS = 200 * 1000 * 1000,
    /* Without any thread being read. A thread needs a core, and may be far down the queue. */
    PROFILE_PATIENCE_MS = 1500,
};

static const char thread_key;

static void thread_destroy(void *slot)
{
    struct thread *thread = slot;
    file_close(&thread->stat_fd);
    file_close(&thread->syscall_fd);
    free(thread);
}

struct thread *thread_adopt(struct snapshot *snapshot)
{
    if (!slot_get(&snapshot->slots, &thread_key)) {
        struct thread thread = {.snapshot = snapshot,
                                .stat_fd = -1,
                                .syscall_fd = -1,
                                .copy_limit = STACK_COPY_USUAL,
                                .guard = guard_create(snapshot->process->pid, snapshot->tid)};
        slot_set(&snapshot->slots, &thread_key, xmemdup(&thread, sizeof thread), thread_destroy);
    }
    return slot_get(&snapshot->slots, &thread_key);
}

struct thread_loop {
    const thread_list *threads;
    void (*work)(struct thread *thread);
    id_array starts; /* of each process in `threads`, and then their count */
};

static void work_on_process(void *context, size_t index)
{
    const struct thread_loop *loop = context;
    for (uint32_t i = loop->starts.items[index]; i < loop->starts.items[index + 1]; i++)
        loop->work(loop->threads->items[i]);
}

void threads_each(const thread_list *threads, void (*work)(struct thread *thread))
{
    struct thread_loop loop = {.threads = threads, .work = work};
    for (uint32_t i = 0; i < threads->count; i++)
        if (i == 0 ||
            threads->items[i]->snapshot->process != threads->items[i - 1]->snapshot->process)
            array_push(&loop.starts, i);
    array_push(&loop.starts, (uint32_t)threads->count);
    parallel_each(loop.starts.count - 1, work_on_process, &loop);
    array_free(&loop.starts);
}

static void take_sleeper(struct thread *thread, const struct sleep_state *state)
{
    struct snapshot *snapshot = thread->snapshot;
    snapshot->syscall = state->syscall;
    memcpy(snapshot->syscall_arguments, state->arguments, sizeof state->arguments);
    snapshot->registers.known = 0;
    registers_set(&snapshot->registers, REGISTER_SP, state->sp);
    registers_set(&snapshot->registers, REGISTER_PC, state->pc);
    for (size_t i = 0; state->syscall != NO_SYSCALL && i < SYSCALL_ARGUMENT_COUNT; i++)
        registers_set(&snapshot->registers, machine_syscall_registers[i], state->arguments[i]);
    snapshot_copy_stack(snapshot, thread->copy_limit);
}

static bool read_figures(struct thread *thread)
{
    struct snapshot *snapshot = thread->snapshot;
    if (!proc_stat_reread(&thread->stat_fd, snapshot->process->pid, snapshot->tid, &snapshot->stat))
        return false;
    snapshot->state = snapshot->stat.state;
    return snapshot->state != 'Z' && snapshot->state != 'X';
}

static void forget_snapshot(struct snapshot *snapshot)
{
    snapshot->source = SNAPSHOT_NONE;
    snapshot->syscall = snapshot->finished_syscall = NO_SYSCALL;
    snapshot->registers.known = 0;
    snapshot->stack_size = snapshot->frame_count = 0;
    snapshot->is_complete = snapshot->is_paused = false;
    snapshot->obstacle = OBSTACLE_NONE;
    snapshot->tracer = 0;
}

static bool stack_is_as_copied(const struct snapshot *snapshot)
{
    unsigned char again[COMPARED_BYTES];
    size_t size = MIN(snapshot->stack_size, sizeof again);
    return size == 0 || (process_read(snapshot->process, snapshot->stack_start, again, size) &&
                         memcmp(again, snapshot->stack, size) == 0);
}

/*
 * The copy is good if the thread is in the same sleep before and after it is made. One that naps
 * may have woken and come back meanwhile, so the innermost frames are read twice.
 */
static enum peek_result peek(struct thread *thread)
{
    struct snapshot *snapshot = thread->snapshot;
    pid_t pid = snapshot->process->pid;
    for (int attempt = 0; attempt < PEEK_ATTEMPTS; attempt++) {
        forget_snapshot(snapshot);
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
            snapshot->obstacle = before.pc ? OBSTACLE_NONE : OBSTACLE_LATE;
            return PEEK_ASLEEP;
        }
    }
    forget_snapshot(snapshot);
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
        thread->snapshot->obstacle = obstacles[result];
    return result;
}

struct runner {
    struct thread *thread;
    enum thread_obstacle obstacle; /* as it came */
    struct profile profile;
};

typedef ARRAY(struct runner) runner_list;

/* Whether there is nothing more to wait for. */
static bool is_done(struct runner *runner, bool peeks)
{
    struct thread *thread = runner->thread;
    if (runner->profile.ring && profile_read(&runner->profile, thread->snapshot))
        return true;
    if (peeks && thread_peek(thread) != PEEK_RUNNING)
        return true;
    /* Only now, since the address takes all of the process's mappings. */
    struct task_clock *clock = &runner->profile.clock;
    if (clock->has_missed)
        clock->trap_address = task_clock_trap_address(thread->snapshot->process);
    const bool is_stuck = clock->is_open && !task_clock_pace(clock, PROFILE_PATIENCE_CPU_NS);
    thread->snapshot->obstacle = is_stuck ? OBSTACLE_IN_KERNEL : OBSTACLE_LATE;
    return is_stuck;
}

static void await_any(const runner_list *runners)
{
    AUTO_FREE struct pollfd *clocks = xcalloc(runners->count, sizeof *clocks);
    size_t count = 0;
    array_each (runner, runners)
        if (runner->profile.ring)
            clocks[count++] = (struct pollfd){.fd = runner->profile.clock.fd, .events = POLLIN};
    ppoll(clocks, count, &(struct timespec){.tv_nsec = PEEK_INTERVAL_NS}, NULL);
}

/* A thread that naps is better read in its sleep. False if perf is refused, and no other profile
 * can end and make room for this one. */
static bool begin_when_due(struct runner *runner, size_t *open_count)
{
    struct thread *thread = runner->thread;
    if (runner->profile.ring || guard_expects_nap(&thread->guard))
        return true;
    *open_count += profile_begin(&runner->profile, thread->snapshot->tid);
    return *open_count > 0;
}

void profile_threads(thread_list *threads)
{
    AUTO_ARRAY runner_list runners = {0};
    array_each (thread, threads)
        array_push(&runners,
                   (struct runner){.thread = *thread, .obstacle = (*thread)->snapshot->obstacle});
    threads->count = 0;
    size_t open_count = 0;
    int64_t deadline = clock_ms() + PROFILE_PATIENCE_MS;
    for (bool peeks = false; runners.count; peeks = true) {
        bool is_late = clock_ms() > deadline;
        size_t kept = 0;
        array_each (runner, &runners) {
            if (is_done(runner, peeks) || is_late) {
                deadline = clock_ms() + PROFILE_PATIENCE_MS;
            } else if (begin_when_due(runner, &open_count)) {
                runners.items[kept++] = *runner;
                continue;
            } else {
                runner->thread->snapshot->obstacle = runner->obstacle;
                array_push(threads, runner->thread);
            }
            open_count -= runner->profile.ring != NULL;
            profile_end(&runner->profile);
            guard_end_attempt(&runner->thread->guard);
        }
        runners.count = kept;
        if (kept)
            await_any(&runners);
    }
}

void thread_take_stopped(struct thread *thread, const struct machine_state *state)
{
    struct snapshot *snapshot = thread->snapshot;
    snapshot_set_state(snapshot, state);
    snapshot_copy_stack(snapshot, thread->copy_limit);
    if (snapshot->state == 'R' || snapshot->state == 'S')
        snapshot->state = snapshot->syscall == NO_SYSCALL ? 'R' : 'S';
}

static enum stop_finding finding_of(const struct thread *thread)
{
    const struct syscall_facts *left = syscall_facts(thread->snapshot->finished_syscall);
    if (thread->snapshot->syscall != NO_SYSCALL)
        return FOUND_ASLEEP;
    if (left->stop_effect == STOP_HARMLESS || left->stop_effect == STOP_RESTARTS)
        return FOUND_POLLING;
    return left->moves_data ? FOUND_TRANSFER : FOUND_OTHER;
}

static void take_stopped(void *owner, const struct machine_state *state)
{
    struct thread *thread = owner;
    thread_take_stopped(thread, state);
    guard_note_stop(&thread->guard, finding_of(thread));
}

/* Looking up its stack now, and reading from it, takes that cost out of the hold. */
static void touch_stack(struct thread *thread)
{
    if (thread->snapshot->source == SNAPSHOT_PEEKED)
        return; /* that has just been done */
    struct process *process = thread->snapshot->process;
    uint64_t word;
    const uint64_t end = thread->snapshot->stack_end;
    const uint64_t address = end ? end - sizeof word : process->stat.stack_start;
    if (process_mapping_at(process, address))
        process_read(process, address, &word, sizeof word);
}

static enum stop_way choose_for_runner(void *owner, bool is_polled)
{
    struct thread *thread = owner;
    struct stop_guard *guard = &thread->guard;
    struct sleep_state state;
    if (sleep_state_read(&thread->syscall_fd, guard->pid, guard->tid, &state) != PEEK_RUNNING)
        return thread_peek(thread) == PEEK_RUNNING ? WAY_LATER : WAY_LEAVE;
    return guard_expects_nap(guard) ? WAY_LATER : guard_runner(guard, is_polled);
}

static enum stop_way choose_for_sleeper(void *owner, bool is_polled)
{
    (void)is_polled;
    struct thread *thread = owner;
    struct stop_guard *guard = &thread->guard;
    bool is_stopped = thread->snapshot->state == 'T';
    enum stop_way way = is_stopped ? WAY_INTERRUPT : guard_sleeper(guard);
    if (way != WAY_INTERRUPT)
        return way;
    enum stop_effect effect;
    enum peek_result result = sleep_examine(&thread->syscall_fd, guard->pid, guard->tid, &effect);
    if (result == PEEK_ASLEEP)
        return is_stopped || effect == STOP_HARMLESS ? WAY_INTERRUPT : WAY_LEAVE;
    return result == PEEK_RUNNING && guard_expects_nap(guard) ? WAY_LATER : WAY_LEAVE;
}

/* The caller frees the outcomes. */
static struct stop *stop_each(const thread_list *threads, const struct stop_handler *handler)
{
    struct stop *stops = xcalloc(threads->count + 1, sizeof *stops);
    for (size_t i = 0; i < threads->count; i++) {
        struct thread *thread = threads->items[i];
        int core = thread->snapshot->state == 'R' ? thread->snapshot->stat.processor : NO_CORE;
        stops[i] = (struct stop){.guard = &thread->guard, .core = core, .owner = thread};
        touch_stack(thread);
    }
    tracer_stop_each(stops, threads->count, handler);
    return stops;
}

static enum thread_obstacle obstacle_after(const struct stop *stop)
{
    if (stop->outcome == STOP_UNTRIED)
        return OBSTACLE_UNREAD;
    /* A debugger is in the way even if no safe moment came to find that out. */
    if (stop->outcome == STOP_REFUSED ||
        (stop->outcome == STOP_DECLINED && proc_tracer(stop->guard->pid, stop->guard->tid)))
        return OBSTACLE_TRACED;
    return stop->outcome == STOP_DECLINED || stop->outcome == STOP_IN_KERNEL ? OBSTACLE_IN_KERNEL
                                                                             : OBSTACLE_LATE;
}

void stop_runners(const thread_list *threads)
{
    array_each (thread, threads) {
        struct stop_guard *guard = &(*thread)->guard;
        struct process *process = (*thread)->snapshot->process;
        guard->has_runtime = guard->has_runtime || process_has_runtime(process);
        guard->trap_address = task_clock_trap_address(process);
    }
    AUTO_FREE struct stop *stops =
        stop_each(threads, &(struct stop_handler){choose_for_runner, take_stopped});
    for (size_t i = 0; i < threads->count; i++) {
        struct thread *thread = threads->items[i];
        if (thread->snapshot->source == SNAPSHOT_NONE && thread_peek(thread) == PEEK_RUNNING)
            thread->snapshot->obstacle = obstacle_after(&stops[i]);
    }
}

void stop_sleepers(thread_list *threads)
{
    AUTO_FREE struct stop *stops =
        stop_each(threads, &(struct stop_handler){choose_for_sleeper, take_stopped});
    size_t kept = 0;
    for (size_t i = 0; i < threads->count; i++)
        if (stops[i].outcome == STOP_TAKEN)
            threads->items[kept++] = threads->items[i];
    threads->count = kept;
}
