#include "sampler/capture/profile.h"

#include "base/clock.h"
#include "sampler/capture/peek.h"
#include "sampler/capture/perf.h"

#include <poll.h>

enum {
    PEEK_INTERVAL_NS = 500 * 1000,
    PATIENCE_CPU_NS = 200 * 1000 * 1000,
    /* Without any thread being read. A thread needs a core, and may be far down the queue. */
    PATIENCE_MS = 1500,
};

struct runner {
    struct thread *thread;
    enum thread_obstacle obstacle; /* as it came */
    struct profile profile;
};

typedef ARRAY(struct runner) runner_list;

static bool take_sample(struct runner *runner)
{
    struct thread *thread = runner->thread;
    struct snapshot *snapshot = &thread->snapshot;
    struct profile_sample sample;
    if (!profile_read(&runner->profile, &sample))
        return false;
    snapshot->source = SNAPSHOT_PROFILED;
    snapshot_set_registers(snapshot, &sample.registers);
    collectors_capture(snapshot);
    thread_set_stack(thread, sample.stack, sample.stack_size);
    if (machine_has_left_syscall(process_read, snapshot->process, &sample.registers))
        snapshot->finished_syscall = syscall_from_code(snapshot);
    thread->obstacle = OBSTACLE_NONE;
    return true;
}

/* Whether there is nothing more to wait for. */
static bool is_done(struct runner *runner, bool peeks)
{
    struct thread *thread = runner->thread;
    if (runner->profile.ring && take_sample(runner))
        return true;
    if (peeks && thread_peek(thread) != PEEK_RUNNING)
        return true;
    bool is_stuck =
        runner->profile.ring && !task_clock_pace(runner->profile.clock, PATIENCE_CPU_NS);
    thread->obstacle = is_stuck ? OBSTACLE_IN_KERNEL : OBSTACLE_LATE;
    return is_stuck;
}

static void await_any(const runner_list *runners)
{
    AUTO_FREE struct pollfd *clocks = xcalloc(runners->count, sizeof *clocks);
    size_t count = 0;
    array_each (runner, runners)
        if (runner->profile.ring)
            clocks[count++] = (struct pollfd){.fd = runner->profile.clock, .events = POLLIN};
    ppoll(clocks, count, &(struct timespec){.tv_nsec = PEEK_INTERVAL_NS}, NULL);
}

/* A thread that naps is better read in its sleep. False if perf is refused, and no other profile
 * can end and make room for this one. */
static bool begin_when_due(struct runner *runner, size_t *open_count)
{
    struct thread *thread = runner->thread;
    if (runner->profile.ring || guard_expects_nap(&thread->guard))
        return true;
    *open_count += profile_begin(&runner->profile, thread->snapshot.tid);
    return *open_count > 0;
}

void profile_threads(thread_list *threads)
{
    runner_list runners = {0};
    array_each (thread, threads)
        array_push(&runners, (struct runner){.thread = *thread, .obstacle = (*thread)->obstacle});
    threads->count = 0;
    size_t open_count = 0;
    int64_t deadline = clock_ms() + PATIENCE_MS;
    for (bool peeks = false; runners.count; peeks = true) {
        bool is_late = clock_ms() > deadline;
        size_t kept = 0;
        array_each (runner, &runners) {
            if (is_done(runner, peeks) || is_late) {
                deadline = clock_ms() + PATIENCE_MS;
            } else if (begin_when_due(runner, &open_count)) {
                runners.items[kept++] = *runner;
                continue;
            } else {
                runner->thread->obstacle = runner->obstacle;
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
    array_free(&runners);
}
