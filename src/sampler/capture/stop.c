#include "sampler/capture/stop.h"

#include "sampler/capture/peek.h"
#include "sampler/capture/tracer.h"
#include "sampler/python/python.h"

#include <string.h>

void thread_take_stopped(struct thread *thread, const struct machine_state *state)
{
    struct snapshot *snapshot = &thread->snapshot;
    machine_fill_snapshot(state, snapshot);
    thread_copy_stack(thread);
    python_capture(snapshot);
    thread->finished_syscall = machine_finished_syscall(state);
    thread->obstacle = OBSTACLE_NONE;
    if (snapshot->state == 'R' || snapshot->state == 'S')
        snapshot->state = snapshot->syscall == NO_SYSCALL ? 'R' : 'S';
}

static void take_stopped(void *owner, const struct machine_state *state)
{
    struct thread *thread = owner;
    thread_take_stopped(thread, state);
    long left = thread->finished_syscall;
    guard_note_stop(&thread->guard, thread->snapshot.syscall != NO_SYSCALL ? PLACE_ASLEEP
                                    : left == NO_SYSCALL                   ? PLACE_OWN_CODE
                                    : syscall_facts(left)->moves_data      ? PLACE_TRANSFER
                                                                           : PLACE_POLLING);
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

static enum peek_result read_sleep(struct thread *thread, struct sleep_state *state)
{
    return sleep_state_read(&thread->syscall_fd, thread->guard.pid, thread->guard.tid, state);
}

static enum stop_way choose_for_runner(void *owner, bool is_polled)
{
    struct thread *thread = owner;
    struct sleep_state state;
    if (read_sleep(thread, &state) != PEEK_RUNNING)
        return thread_peek(thread) == PEEK_RUNNING ? WAY_LATER : WAY_LEAVE;
    return guard_expects_nap(&thread->guard) ? WAY_LATER : guard_runner(&thread->guard, is_polled);
}

/* The sleep is read last, so that the thread has the least time to leave it. */
static enum stop_way choose_for_sleeper(void *owner, bool is_polled)
{
    (void)is_polled;
    struct thread *thread = owner;
    struct stop_guard *guard = &thread->guard;
    bool is_stopped = thread->snapshot.state == 'T';
    enum stop_way way = is_stopped ? WAY_INTERRUPT : guard_sleeper(guard);
    struct sleep_state state;
    struct sleep_state again;
    if (way != WAY_INTERRUPT)
        return way;
    bool is_harmless =
        read_sleep(thread, &state) == PEEK_ASLEEP &&
        (is_stopped || sleep_stop_effect(guard->pid, guard->tid, &state) == STOP_HARMLESS) &&
        read_sleep(thread, &again) == PEEK_ASLEEP && memcmp(&state, &again, sizeof state) == 0;
    return is_harmless ? WAY_INTERRUPT : WAY_LEAVE;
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
