#include "sampler/capture/stop.h"

#include "sampler/capture/peek.h"
#include "sampler/capture/tracer.h"

void thread_take_stopped(struct thread *thread, const struct machine_state *state)
{
    struct snapshot *snapshot = &thread->snapshot;
    snapshot_set_state(snapshot, state);
    thread_copy_stack(thread);
    collectors_capture(snapshot);
    thread->obstacle = OBSTACLE_NONE;
    if (snapshot->state == 'R' || snapshot->state == 'S')
        snapshot->state = snapshot->syscall == NO_SYSCALL ? 'R' : 'S';
}

static enum stop_place place_of(const struct thread *thread)
{
    const struct syscall_facts *left = syscall_facts(thread->snapshot.finished_syscall);
    if (thread->snapshot.syscall != NO_SYSCALL)
        return PLACE_ASLEEP;
    if (left->stop_effect == STOP_HARMLESS || left->stop_effect == STOP_RESTARTS)
        return PLACE_POLLING;
    return left->moves_data ? PLACE_TRANSFER : PLACE_OTHER;
}

static void take_stopped(void *owner, const struct machine_state *state)
{
    struct thread *thread = owner;
    thread_take_stopped(thread, state);
    guard_note_stop(&thread->guard, place_of(thread));
}

/* Looking up its stack now, and reading from it, takes that cost out of the hold. */
static void touch_stack(struct thread *thread)
{
    struct process *process = thread->snapshot.process;
    uint64_t word;
    process_read(process,
                 thread->stack_end ? thread->stack_end - sizeof word : process->stat.stack_start,
                 &word, sizeof word);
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
    bool is_stopped = thread->snapshot.state == 'T';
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
        int core = thread->snapshot.state == 'R' ? thread->stat.processor : NO_CORE;
        stops[i] = (struct stop){.guard = &thread->guard, .core = core, .owner = thread};
        touch_stack(thread);
    }
    tracer_stop_each(stops, threads->count, handler);
    return stops;
}

static enum thread_obstacle obstacle_after(enum stop_outcome outcome)
{
    return outcome == STOP_REFUSED                                 ? OBSTACLE_TRACED
           : outcome == STOP_DECLINED || outcome == STOP_IN_KERNEL ? OBSTACLE_IN_KERNEL
                                                                   : OBSTACLE_LATE;
}

void stop_runners(const thread_list *threads)
{
    array_each (thread, threads)
        if (!(*thread)->guard.has_runtime)
            (*thread)->guard.has_runtime = process_has_runtime((*thread)->snapshot.process);
    AUTO_FREE struct stop *stops =
        stop_each(threads, &(struct stop_handler){choose_for_runner, take_stopped});
    for (size_t i = 0; i < threads->count; i++) {
        struct thread *thread = threads->items[i];
        if (thread->snapshot.source == SNAPSHOT_NONE && thread_peek(thread) == PEEK_RUNNING)
            thread->obstacle = obstacle_after(stops[i].outcome);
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
