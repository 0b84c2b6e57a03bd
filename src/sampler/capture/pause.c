#include "sampler/capture/pause.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/file.h"
#include "sampler/capture/perf.h"
#include "sampler/capture/tracer.h"
#include "sampler/process/state.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SETTLE_LIMIT_MS = 3000,
    SWEEP_STOPPING_MS = 1,
    SWEEP_SLEEPERS_MS = 10,
    SWEEP_IDLE_MS = 200,
    REFUSALS_BEFORE_FAILING = 5,
};

struct paused_process {
    pid_t pid;
    uint32_t rank;
    uint64_t start_ticks;
    uint64_t trap_address;
    unsigned refusals;
};

/* Each thread has one, from STOP_WAITING to STOP_TAKEN. */
struct hold {
    struct stop_guard guard;
    enum stop_outcome outcome;
    int signal;
    struct machine_state state;
};

struct pause {
    ARRAY(struct paused_process) processes;
    pthread_t thread;
    pid_t tracer;
    int end_fd;     /* written to end the pause */
    int settled_fd; /* written once all that can be held is */
    struct error failure;

    pthread_mutex_t lock; /* over `holds` and `index_by_tid` */
    ARRAY(struct hold) holds;
    struct map index_by_tid;
};

struct sweep {
    struct pause *pause;
    size_t stopping;
    size_t left_alone;
    pid_t refused;
};

static struct hold *find_hold(const struct pause *pause, pid_t tid)
{
    const uint64_t *index = map_find(&pause->index_by_tid, (uint64_t)tid);
    struct hold *hold = index ? &pause->holds.items[*index] : NULL;
    return hold && hold->outcome != STOP_GONE ? hold : NULL;
}

static struct hold *add_hold(struct pause *pause, const struct paused_process *process, pid_t tid)
{
    *map_slot(&pause->index_by_tid, (uint64_t)tid) = pause->holds.count;
    struct hold hold = {.guard = guard_create(process->pid, tid), .outcome = STOP_WAITING};
    hold.guard.trap_address = process->trap_address;
    /* Whoever asks for a pause wants every thread held that can be. */
    hold.guard.has_runtime = true;
    hold.guard.need = STOP_IS_REQUIRED;
    return array_push(&pause->holds, hold);
}

static enum stop_way choose_way(struct stop_guard *guard, const struct proc_stat *stat)
{
    if (stat->state == 'T' || stat->state == 't')
        return WAY_INTERRUPT;
    AUTO_CLOSE int fd = -1;
    enum stop_way idle = guard_sleeper(guard);
    enum stop_effect effect;
    enum peek_result result = sleep_examine(&fd, guard->pid, guard->tid, &effect);
    /* One that has only just woken is judged when it is seen running, or asleep again. */
    if (result == PEEK_RUNNING)
        return stat->state == 'R' ? guard_runner(guard, true) : WAY_LATER;
    if (result != PEEK_ASLEEP)
        return result == PEEK_FAILED ? WAY_LEAVE : WAY_INTERRUPT;
    if (effect == STOP_SHORTENS || stat->state == 'D') {
        guard_note_transfer(guard);
        return WAY_LEAVE;
    }
    if (effect == STOP_HARMLESS && idle != WAY_LEAVE)
        return idle;
    return guard_open_timer(guard) ? WAY_TIMER : idle;
}

/* For a thread whose stop has been asked for. Returns whether the pause must wait for it. */
static bool follow_pending(struct hold *hold, const struct proc_stat *stat)
{
    struct stop_guard *guard = &hold->guard;
    if (!guard->timer.is_open || stat->state == 't')
        return true;
    /* One that has fallen asleep since might not run long enough for its timer. */
    enum stop_way way = choose_way(guard, stat);
    if (way == WAY_INTERRUPT) {
        task_clock_close(&guard->timer);
        tracee_interrupt(guard->tid);
    }
    if (way == WAY_TIMER)
        return stat->state == 'R' && task_clock_pace(&guard->timer, STOP_TIMER_PATIENCE_NS);
    return way != WAY_LEAVE;
}

/* For one that is not traced yet. Returns whether the pause must wait for it. */
static bool ask_for_stop(struct sweep *sweep, struct hold *hold, const struct proc_stat *stat)
{
    enum stop_way way = choose_way(&hold->guard, stat);
    if (way == WAY_LEAVE)
        guard_end_attempt(&hold->guard);
    if (way < WAY_INTERRUPT)
        return way != WAY_LEAVE;
    enum stop_outcome outcome = tracee_stop(&hold->guard, way);
    if (outcome == STOP_PENDING)
        hold->outcome = outcome;
    if (outcome == STOP_REFUSED)
        sweep->refused = hold->guard.tid;
    return true;
}

static void sweep_thread(struct sweep *sweep, const struct paused_process *process, pid_t tid)
{
    struct hold *hold = find_hold(sweep->pause, tid);
    struct proc_stat stat;
    if ((hold && hold->outcome == STOP_TAKEN) || !proc_stat_read(process->pid, tid, &stat) ||
        strchr("ZX", stat.state))
        return;
    if (!hold)
        hold = add_hold(sweep->pause, process, tid);
    bool is_awaited = hold->outcome == STOP_WAITING ? ask_for_stop(sweep, hold, &stat)
                                                    : follow_pending(hold, &stat);
    sweep->stopping += is_awaited;
    sweep->left_alone += !is_awaited;
}

static void note_refusal(struct pause *pause, struct paused_process *process, pid_t tid)
{
    pid_t tracer = proc_tracer(process->pid, tid);
    if (tracer_is_named(tracer, TRACER_BRIEF_NAME) || ++process->refusals < REFUSALS_BEFORE_FAILING)
        return;
    if (tracer_is_named(tracer, TRACER_PAUSE_NAME))
        error_set(
            &pause->failure, ERROR_FAILED,
            "another ranktree has paused rank %u already; resume it there with P, or quit that one",
            process->rank);
    else if (tracer)
        error_set(&pause->failure, ERROR_FAILED,
                  "cannot pause rank %u: a debugger (pid %d) is attached; detach it first",
                  process->rank, tracer);
    else
        error_set(&pause->failure, ERROR_FAILED,
                  "cannot pause rank %u: it may not be traced; the tree says why", process->rank);
}

/*
 * Also notices a held thread that has been killed, whose parent waits until we have. Returns how
 * many interrupts are still to take effect.
 */
static size_t collect_holds(struct pause *pause)
{
    size_t interrupted = 0;
    array_each (hold, &pause->holds) {
        if (hold->outcome == STOP_PENDING || hold->outcome == STOP_TAKEN)
            hold->outcome = tracee_collect(hold->guard.tid, &hold->state, &hold->signal);
        interrupted += hold->outcome == STOP_PENDING && !hold->guard.timer.is_open;
    }
    return interrupted;
}

/* Returns the time until the next sweep is due. */
static int sweep_all(struct pause *pause)
{
    struct sweep sweep = {.pause = pause};
    pthread_mutex_lock(&pause->lock);
    array_each (process, &pause->processes) {
        struct proc_stat stat;
        if (!proc_stat_read(process->pid, 0, &stat) || stat.start_ticks != process->start_ticks)
            continue;
        sweep.refused = 0;
        AUTO_ARRAY id_array tids = {0};
        proc_numbers(process->pid, "task", &tids);
        array_each (tid, &tids)
            sweep_thread(&sweep, process, (pid_t)*tid);
        if (sweep.refused)
            note_refusal(pause, process, sweep.refused);
    }
    collect_holds(pause);
    pthread_mutex_unlock(&pause->lock);
    if (sweep.stopping)
        return SWEEP_STOPPING_MS;
    return sweep.left_alone ? SWEEP_SLEEPERS_MS : SWEEP_IDLE_MS;
}

/* A thread that stopped after our last sweep could have an EINTR still to be hidden. */
static void release_all(struct pause *pause)
{
    pthread_mutex_lock(&pause->lock);
    for (int waited = 0; collect_holds(pause) && waited < SWEEP_IDLE_MS; waited++)
        usleep(1000);
    array_each (hold, &pause->holds) {
        guard_end_attempt(&hold->guard);
        if (hold->outcome == STOP_TAKEN)
            tracee_release(hold->guard.tid, &hold->state, hold->signal);
    }
    pthread_mutex_unlock(&pause->lock);
}

static void *hold_until_ended(void *argument)
{
    struct pause *pause = argument;
    prctl(PR_SET_NAME, TRACER_PAUSE_NAME);
    pause->tracer = (pid_t)syscall(SYS_gettid);
    int64_t deadline = clock_ms() + SETTLE_LIMIT_MS;
    int delay;
    while ((delay = sweep_all(pause)) == SWEEP_STOPPING_MS && !pause->failure.code &&
           clock_ms() < deadline)
        usleep(SWEEP_STOPPING_MS * 1000);
    bool failed = pause->failure.code != ERROR_NONE;
    eventfd_write(pause->settled_fd, failed ? 2 : 1);
    while (!failed &&
           !wait_for_descriptor(pause->end_fd, POLLIN, clock_ms() + MAX(delay, SWEEP_SLEEPERS_MS)))
        delay = sweep_all(pause);
    release_all(pause);
    return NULL;
}

static void pause_free(struct pause *pause)
{
    file_close(&pause->end_fd);
    file_close(&pause->settled_fd);
    pthread_mutex_destroy(&pause->lock);
    array_free(&pause->processes);
    array_free(&pause->holds);
    map_free(&pause->index_by_tid);
    free(pause);
}

struct pause *pause_begin(struct process *const *processes, size_t count, struct error *err)
{
    struct pause *pause = xcalloc(1, sizeof *pause);
    pthread_mutex_init(&pause->lock, NULL);
    for (size_t i = 0; i < count; i++)
        if (process_check(processes[i]))
            array_push(&pause->processes,
                       (struct paused_process){processes[i]->pid, processes[i]->rank,
                                               processes[i]->start_ticks,
                                               task_clock_trap_address(processes[i]), 0});
    pause->end_fd = eventfd(0, EFD_CLOEXEC);
    pause->settled_fd = eventfd(0, EFD_CLOEXEC);
    if (pause->end_fd < 0 || pause->settled_fd < 0 ||
        thread_start(&pause->thread, hold_until_ended, pause) != 0) {
        error_set(err, ERROR_FAILED, "cannot pause: out of threads or descriptors; see ulimit -a");
        pause_free(pause);
        return NULL;
    }
    eventfd_t outcome = 0;
    while (!outcome)
        eventfd_read(pause->settled_fd, &outcome);
    if (outcome == 1)
        return pause;
    error_set(err, ERROR_FAILED, "%s", pause->failure.message);
    pause_end(pause);
    return NULL;
}

void pause_end(struct pause *pause)
{
    if (!pause)
        return;
    eventfd_write(pause->end_fd, 1);
    pthread_join(pause->thread, NULL);
    tracer_await_release(pause->tracer);
    pause_free(pause);
}

bool pause_registers(struct pause *pause, pid_t tid, struct machine_state *state)
{
    pthread_mutex_lock(&pause->lock);
    const struct hold *hold = find_hold(pause, tid);
    bool is_held = hold && hold->outcome == STOP_TAKEN;
    if (is_held)
        *state = hold->state;
    pthread_mutex_unlock(&pause->lock);
    return is_held;
}
