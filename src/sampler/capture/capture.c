#include "sampler/capture/capture.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "sampler/capture/pause.h"
#include "sampler/capture/thread.h"
#include "sampler/capture/tracer.h"

#include <unistd.h>

enum {
    RETRY_WINDOW_MS = 2000, /* for a thread that another ranktree holds, or that keeps waking */
    RETRY_PAUSE_US = 500,
    LEAST_ATTEMPTS = 4,
    LARGE_COPIES_BUDGET = 24 << 20,
    WHOLE_COPY_WHILE_RUNNING = 16 << 20,
    STACK_COPY_MOST = 64 << 20,
    /* Past this many single reads, the unwind gives up so that more of the stack can be copied. */
    READS_PAST_COPY_LIMIT = 512,
};

static bool tracer_will_leave(struct snapshot *snapshot)
{
    snapshot->tracer = proc_tracer(snapshot->process->pid, snapshot->tid);
    /* A tracer that has gone by now was a brief one too. */
    struct proc_stat stat;
    return !snapshot->tracer || tracer_is_named(snapshot->tracer, TRACER_BRIEF_NAME) ||
           !proc_stat_read(snapshot->tracer, 0, &stat);
}

static bool is_stopped_first(const struct thread *thread, const struct capture_options *options)
{
    struct process *process = thread->snapshot->process;
    bool needs_stop =
        thread->guard.need != STOP_IS_UNNEEDED || options->registers == NEEDS_ALL_REGISTERS;
    collectors_each (collector, process->host->collectors, needs_stop)
        needs_stop |= (*collector)->needs_stop(process);
    return needs_stop && !options->no_stop;
}

/* Each way of reading a runner is the other's second choice. */
static void read_runners(const thread_list *threads, const struct capture_options *options)
{
    AUTO_ARRAY thread_list to_profile = {0};
    AUTO_ARRAY thread_list to_stop = {0};
    array_each (thread, threads)
        if ((*thread)->snapshot->obstacle == OBSTACLE_RUNNING)
            array_push(is_stopped_first(*thread, options) ? &to_stop : &to_profile, *thread);
    size_t stopped_first = to_stop.count;
    profile_threads(&to_profile);
    array_each (refused, &to_profile)
        if (!options->no_stop)
            array_push(&to_stop, *refused);
    stop_runners(&to_stop);

    to_profile.count = 0;
    for (size_t i = 0; i < stopped_first; i++) {
        struct thread *thread = to_stop.items[i];
        if (thread->snapshot->obstacle == OBSTACLE_IN_KERNEL ||
            (thread->snapshot->obstacle == OBSTACLE_TRACED && !tracer_will_leave(thread->snapshot)))
            array_push(&to_profile, thread);
    }
    profile_threads(&to_profile);
}

/* Whether another attempt could do better. Notes who else traces the thread. */
static bool is_worth_retrying(struct snapshot *snapshot, int attempt)
{
    if (snapshot->obstacle == OBSTACLE_TRACED) {
        bool passing = tracer_will_leave(snapshot);
        snapshot->obstacle = snapshot->tracer ? OBSTACLE_TRACED : OBSTACLE_REFUSED;
        return passing && (snapshot->tracer || attempt < LEAST_ATTEMPTS);
    }
    if (snapshot->state != 't' || snapshot->is_paused)
        return snapshot->obstacle == OBSTACLE_LATE && snapshot->state == 'R';
    /* Another ranktree's stop must not be reported as the state of the rank. */
    if (tracer_will_leave(snapshot))
        return true;
    snapshot->is_paused = tracer_is_named(snapshot->tracer, TRACER_PAUSE_NAME);
    return false;
}

static void peek(struct thread *thread)
{
    thread_peek(thread);
}

/* Leaves in `threads` those that are worth another attempt. */
static void capture_attempt(thread_list *threads, const struct capture_options *options,
                            int attempt)
{
    threads_each(threads, peek);
    array_each (thread, threads) {
        struct machine_state state;
        const enum thread_obstacle obstacle = (*thread)->snapshot->obstacle;
        if (options->pause && obstacle != OBSTACLE_REFUSED && obstacle != OBSTACLE_ENDED &&
            obstacle != OBSTACLE_UNREAD &&
            pause_registers(options->pause, (*thread)->snapshot->tid, &state)) {
            thread_take_stopped(*thread, &state);
            (*thread)->snapshot->is_paused = true;
        }
    }
    read_runners(threads, options);
    size_t kept = 0;
    array_each (thread, threads)
        if (is_worth_retrying((*thread)->snapshot, attempt))
            threads->items[kept++] = *thread;
    threads->count = kept;
}

static void unwind(struct thread *thread)
{
    snapshot_resolve_restart(thread->snapshot);
    bool may_copy_more = thread->copy_limit < STACK_COPY_MOST;
    thread->unwound =
        unwind_snapshot(thread->snapshot, may_copy_more ? READS_PAST_COPY_LIMIT : SIZE_MAX);
    if (thread->snapshot->state == 'R' && thread_position(thread->snapshot).in_runtime)
        guard_note_polling(&thread->guard);
    if (syscall_is_transfer(thread->snapshot->syscall))
        guard_note_transfer(&thread->guard);
}

static void capture_threads(const thread_list *threads, const struct capture_options *options)
{
    AUTO_ARRAY thread_list left = {0};
    array_each (thread, threads)
        array_push(&left, *thread);
    int64_t deadline = clock_ms() + RETRY_WINDOW_MS;
    for (int attempt = 0; left.count && (attempt == 0 || clock_ms() < deadline); attempt++) {
        if (attempt > 1)
            usleep(RETRY_PAUSE_US);
        capture_attempt(&left, options, attempt);
    }
    threads_each(threads, unwind);
}

/* A perf sample holds only the top of a stack, and the rest may have changed since. */
static void complete_runners(const thread_list *threads, const struct capture_options *options)
{
    AUTO_ARRAY thread_list wanted = {0};
    array_each (item, threads) {
        struct thread *thread = *item;
        if (!options->no_stop && thread->guard.need == STOP_IS_UNNEEDED &&
            thread->snapshot->source == SNAPSHOT_PROFILED && thread->unwound.reads_past_copy) {
            thread->guard.need = STOP_IS_PREFERRED;
            array_push(&wanted, thread);
        }
    }
    capture_threads(&wanted, options);
}

static bool is_worth_stopping(const struct thread *thread, const struct capture_options *options)
{
    const struct snapshot *snapshot = thread->snapshot;
    bool is_asleep = snapshot->state == 'S';
    if (snapshot->source != SNAPSHOT_PEEKED || !(is_asleep || snapshot->state == 'T'))
        return false;
    enum stop_effect effect = syscall_facts(snapshot->syscall)->stop_effect;
    if (is_asleep && effect != STOP_HARMLESS && effect != STOP_BY_OBJECT)
        return false;
    /* A stop makes even a stopped thread run a little, and then it cannot be proved not to have. */
    if (thread->unwound.lacked_register && (is_asleep || !snapshot->is_complete))
        return true;
    if (options->registers < (is_asleep ? NEEDS_SAVED_REGISTERS : NEEDS_ALL_REGISTERS))
        return false;
    struct thread_position position = thread_position(snapshot);
    return !position.is_helper && position.first_own < snapshot->frame_count;
}

static void complete_sleepers(const thread_list *threads, const struct capture_options *options)
{
    AUTO_ARRAY thread_list wanted = {0};
    array_each (thread, threads)
        if (!options->no_stop && is_worth_stopping(*thread, options))
            array_push(&wanted, *thread);
    stop_sleepers(&wanted);
    threads_each(&wanted, unwind);
}

/* A few reads past the copy are sound for a sleeper, but a runner's frames may be gone by then. */
static bool needs_whole_stack(const struct thread *thread)
{
    const struct snapshot *snapshot = thread->snapshot;
    return thread->unwound.reads_past_copy > READS_PAST_COPY_LIMIT ||
           (thread->unwound.reads_past_copy && snapshot->state == 'R' &&
            snapshot->stack_end - snapshot->stack_start <= WHOLE_COPY_WHILE_RUNNING);
}

/* One at a time, so that the copies need not all be in memory at once. */
static void capture_large_stacks(const thread_list *threads, const struct capture_options *options)
{
    size_t kept = 0;
    array_each (item, threads) {
        struct thread *thread = *item;
        struct snapshot *snapshot = thread->snapshot;
        if (!needs_whole_stack(thread))
            continue;
        thread_list one = {.items = &thread, .count = 1};
        thread->copy_limit = STACK_COPY_MOST;
        capture_threads(&one, options);
        complete_sleepers(&one, options);
        kept += snapshot->stack_size;
        if (kept > LARGE_COPIES_BUDGET && snapshot->stack_size > STACK_COPY_USUAL) {
            snapshot->stack_size = snapshot->stack_capacity = STACK_COPY_USUAL;
            snapshot->stack = xreallocarray(snapshot->stack, STACK_COPY_USUAL, 1);
        }
    }
}

struct preparation {
    struct process *const *processes;
    bool begins_sample;
};

static void prepare_process(void *context, size_t index)
{
    const struct preparation *preparation = context;
    if (process_refresh(preparation->processes[index]))
        process_prepare(preparation->processes[index], preparation->begins_sample);
}

static void add_threads(struct process *process, const struct capture_options *options,
                        thread_list *threads)
{
    if (process->threads.count == 0)
        return;
    collectors_each (collector, process->host->collectors, prepare)
        (*collector)->prepare(process);
    array_each (snapshot, &process->threads) {
        struct thread *thread = thread_adopt(*snapshot);
        thread->copy_limit = STACK_COPY_USUAL;
        if (options->begins_sample)
            thread->guard.need = STOP_IS_UNNEEDED;
        array_push(threads, thread);
    }
}

/* False if the process should be read again, because a thread may have replaced one that ended. */
static bool finish_process(struct process *process, const struct capture_options *options)
{
    size_t before = process->threads.count;
    if (before == 0)
        return true;
    const struct snapshot *first = process->threads.items[0];
    bool lost_reader = first->obstacle == OBSTACLE_ENDED;
    if (first->obstacle == OBSTACLE_REFUSED)
        process->condition = PROCESS_DENIED;
    process_prune_threads(process);
    return !lost_reader && (process->threads.count == before || !options->begins_sample);
}

static void capture_all(struct process *const *processes, size_t count,
                        const struct capture_options *options)
{
    AUTO_ARRAY thread_list threads = {0};
    parallel_each(count, prepare_process, &(struct preparation){processes, options->begins_sample});
    for (size_t i = 0; i < count; i++)
        add_threads(processes[i], options, &threads);
    capture_threads(&threads, options);
    complete_runners(&threads, options);
    complete_sleepers(&threads, options);
    capture_large_stacks(&threads, options);
}

void capture_round(struct process *const *processes, size_t count,
                   const struct capture_options *options)
{
    capture_all(processes, count, options);
    for (size_t i = 0; i < count; i++) {
        if (finish_process(processes[i], options))
            continue;
        capture_all(&processes[i], 1, options);
        if (!finish_process(processes[i], options) && processes[i]->threads.count == 0)
            process_check(processes[i]);
    }
}

struct stop_guard *capture_guard(struct snapshot *snapshot)
{
    return &thread_adopt(snapshot)->guard;
}
