#include "sampler/capture/tracer.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "sampler/capture/perf.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WAKE_SIGNAL (SIGRTMIN + 1)

/*
 * WNOWAIT matters: once a stop has been waited for, the kernel forgets the signal that caused it,
 * and the thread would lose that signal if we were killed before passing it on.
 */
enum { WAIT_FLAGS = WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD };

enum {
    BRIEF_WAIT_NS = 60 * 1000,
    WAKE_INTERVAL_NS = 4 * 1000 * 1000,
    /* Without any thread stopping. A thread needs a core to stop, and may be far down the queue. */
    PATIENCE_NS = 1500 * 1000 * 1000,
    LATER_NS = 200 * 1000,
    /* More would delay the interrupt of the last. */
    MOST_POLLED = 8,
};

struct batch {
    struct stop *stops;
    size_t count;
    size_t waiting;
    size_t pending;
    int64_t last_event_ns;
    const struct stop_handler *handler;
    pid_t tracer;
    cpu_set_t cores;
    bool abandoned_some;
};

/* Before Linux 4.7 waitid refuses our flags, so a thread that we stopped would stay stopped. */
static bool kernel_reports_stops(void)
{
    static atomic_bool known_to;
    siginfo_t none;
    if (!known_to)
        known_to =
            waitid(P_PID, (id_t)getpid(), &none, WAIT_FLAGS | WNOHANG) == 0 || errno != EINVAL;
    return known_to;
}

void tracee_interrupt(pid_t tid)
{
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

enum stop_outcome tracee_stop(const struct stop_guard *guard, enum stop_way way)
{
    if (!kernel_reports_stops())
        return STOP_REFUSED;
    if (ptrace(PTRACE_SEIZE, guard->tid, NULL, NULL) != 0)
        return errno == ESRCH ? STOP_GONE : STOP_REFUSED;
    /* If the thread has ended in between, waiting for it will say so. */
    if (way == WAY_TIMER)
        task_clock_start(&guard->timer);
    else
        tracee_interrupt(guard->tid);
    return STOP_PENDING;
}

static enum stop_outcome tracee_examine(const siginfo_t *event, struct machine_state *state,
                                        int *signal)
{
    pid_t tid = event->si_pid;
    if (event->si_code != CLD_TRAPPED && event->si_code != CLD_STOPPED) {
        /* This hands the exit status on to the real parent. */
        siginfo_t ignored;
        waitid(P_PID, (id_t)tid, &ignored, WEXITED | WNOHANG | __WALL | __WNOTHREAD);
        return STOP_GONE;
    }
    if (!machine_read(tid, state))
        return STOP_PENDING; /* just killed: its exit comes next */
    int cause = event->si_status & 0xff;
    bool is_event = event->si_status >> 8 == PTRACE_EVENT_STOP;
    *signal = is_event ? 0 : cause;
    /* Only in a group stop was it somebody else who interrupted the call. */
    if ((!is_event || cause == SIGTRAP) && syscall_facts(state->syscall)->repeatable)
        machine_hide_interruption(tid, state);
    return STOP_TAKEN;
}

enum stop_outcome tracee_collect(pid_t tid, struct machine_state *state, int *signal)
{
    siginfo_t event = {0};
    if (waitid(P_PID, (id_t)tid, &event, WAIT_FLAGS | WNOHANG) != 0)
        return errno == ECHILD ? STOP_GONE : STOP_PENDING;
    const bool was_rewound = state->is_rewound;
    enum stop_outcome outcome = event.si_pid ? tracee_examine(&event, state, signal) : STOP_PENDING;
    state->is_rewound |= was_rewound;
    return outcome;
}

/* Whether a handler will run as soon as the thread goes on, for `signal` or a pending one. */
static bool is_handler_due(pid_t tid, int signal)
{
    enum { PENDING, SHARED, CAUGHT, BLOCKED, MASK_COUNT };
    static const char *const fields[MASK_COUNT] = {"SigPnd", "ShdPnd", "SigCgt", "SigBlk"};
    char status[PROC_STATUS_SIZE];
    uint64_t masks[MASK_COUNT];
    proc_read(tid, tid, "status", status, sizeof status);
    for (size_t i = 0; i < MASK_COUNT; i++) {
        const char *text = proc_field(status, fields[i]);
        masks[i] = text ? strtoull(text, NULL, 16) : 0;
    }
    const uint64_t passed = signal ? UINT64_C(1) << (signal - 1) : 0;
    return (passed | masks[PENDING] | masks[SHARED]) & masks[CAUGHT] & ~masks[BLOCKED];
}

bool tracee_release(pid_t tid, const struct machine_state *state, int signal)
{
    /* A detach would cancel the step, and the kernel would never turn the thread's breakpoints on
     * again. Our end does not. Taking the stop out of the queue drops its signal. */
    const bool is_ignored = signal == SIGURG || signal == SIGWINCH || signal == SIGCHLD;
    if (state->is_stepping && (!signal || (is_ignored && !is_handler_due(tid, signal)))) {
        siginfo_t taken;
        waitid(P_PID, (id_t)tid, &taken, (WAIT_FLAGS & ~WNOWAIT) | WNOHANG);
        return false;
    }
    if (state->is_rewound && is_handler_due(tid, signal))
        machine_show_interruption(tid);
    ptrace(PTRACE_DETACH, tid, NULL, (unsigned long)signal);
    return true;
}

static void batch_settle(struct batch *batch, struct stop *stop, enum stop_outcome outcome)
{
    batch->waiting -= stop->outcome == STOP_WAITING;
    batch->pending -= stop->outcome == STOP_PENDING;
    batch->pending += outcome == STOP_PENDING;
    stop->outcome = outcome;
    if (outcome != STOP_PENDING)
        guard_end_attempt(stop->guard);
}

/* Handles one stop or exit. False when there was none, or the wait was cut short. */
static bool batch_serve(struct batch *batch, int flags)
{
    siginfo_t event = {0};
    if (waitid(P_ALL, 0, &event, WAIT_FLAGS | flags) != 0 || !event.si_pid)
        return false;
    struct machine_state state;
    int signal = 0;
    enum stop_outcome outcome = tracee_examine(&event, &state, &signal);
    struct stop *stop = NULL;
    for (size_t i = 0; i < batch->count; i++) {
        batch->stops[i].is_polled = false;
        if (batch->stops[i].guard->tid == event.si_pid)
            stop = &batch->stops[i];
    }
    batch->last_event_ns = clock_ns();
    if (outcome == STOP_TAKEN) {
        if (stop)
            batch->handler->take(stop->owner, &state);
        batch->abandoned_some |= !tracee_release(event.si_pid, &state, signal);
    }
    if (stop && outcome != STOP_PENDING)
        batch_settle(batch, stop, outcome);
    return true;
}

/* STOP_PENDING while a stop can be expected soon. */
static enum stop_outcome prospect_of(struct stop_guard *guard)
{
    struct proc_stat stat;
    if (!proc_stat_read(guard->pid, guard->tid, &stat) || !strchr("Rt", stat.state))
        return STOP_LATE;
    const bool is_stuck =
        guard->timer.is_open && !task_clock_pace(&guard->timer, STOP_TIMER_PATIENCE_NS);
    return is_stuck ? STOP_IN_KERNEL : STOP_PENDING;
}

static void batch_abandon(struct batch *batch, bool all)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct stop *stop = &batch->stops[i];
        if (all && stop->outcome == STOP_WAITING)
            batch_settle(batch, stop, STOP_DECLINED);
        if (stop->outcome != STOP_PENDING)
            continue;
        batch_settle(batch, stop, all ? STOP_LATE : prospect_of(stop->guard));
        batch->abandoned_some |= stop->outcome != STOP_PENDING;
    }
}

/* A thread on another core stops within microseconds; sleeping until then would take longer. */
static void batch_serve_promptly(struct batch *batch, const struct stop *latest)
{
    bool is_elsewhere = latest->core != NO_CORE && latest->core != sched_getcpu();
    int64_t until = clock_ns() + BRIEF_WAIT_NS;
    while (is_elsewhere && latest->outcome == STOP_PENDING && clock_ns() < until)
        batch_serve(batch, WNOHANG);
    while (batch->pending && batch_serve(batch, WNOHANG))
        continue;
}

/* A thread's tick can be seen as it happens only from another core. */
static void batch_avoid_core(const struct batch *batch, int core)
{
    cpu_set_t others = batch->cores;
    if (core != sched_getcpu())
        return;
    CPU_CLR(core, &others);
    sched_setaffinity(0, sizeof others, &others); /* fails if there is no other */
}

/* Asks about each waiting thread once. Returns whether one of them wants to be polled. */
static bool batch_sweep(struct batch *batch)
{
    size_t polled = 0;
    for (size_t i = 0; i < batch->count && polled < MOST_POLLED; i++) {
        struct stop *stop = &batch->stops[i];
        if (stop->outcome != STOP_WAITING)
            continue;
        bool was_polled = stop->is_polled;
        enum stop_way way = batch->handler->choose(stop->owner, was_polled);
        stop->is_polled = way == WAY_POLL;
        polled += stop->is_polled;
        if (stop->is_polled && polled == 1)
            batch_avoid_core(batch, stop->core);
        if (way == WAY_LEAVE) {
            batch_settle(batch, stop, STOP_DECLINED);
        } else if (way >= WAY_INTERRUPT) {
            batch_settle(batch, stop, tracee_stop(stop->guard, way));
            /* Serving at once keeps the hold short, but would make other polled threads miss
             * the tick that they share. */
            if (!was_polled || batch->waiting == 0)
                batch_serve_promptly(batch, stop);
        }
    }
    return polled > 0;
}

static void *batch_run(void *argument)
{
    struct batch *batch = argument;
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, WAKE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
    prctl(PR_SET_NAME, TRACER_BRIEF_NAME);
    batch->tracer = (pid_t)syscall(SYS_gettid);
    sched_getaffinity(0, sizeof batch->cores, &batch->cores);
    int64_t checked_ns = batch->last_event_ns = clock_ns();
    while (batch->waiting || batch->pending) {
        bool polls = batch_sweep(batch);
        while (batch->pending && batch_serve(batch, batch->waiting ? WNOHANG : 0))
            continue;
        if (batch->waiting && !polls)
            nanosleep(&(struct timespec){.tv_nsec = LATER_NS}, NULL);
        if (clock_ns() - checked_ns < WAKE_INTERVAL_NS / 2)
            continue;
        checked_ns = clock_ns();
        batch_abandon(batch, checked_ns - batch->last_event_ns > PATIENCE_NS);
        /* An abandoned thread may have stopped since, with an EINTR to hide. */
        while (batch->abandoned_some && batch_serve(batch, WNOHANG))
            continue;
    }
    while (batch->abandoned_some && batch_serve(batch, WNOHANG))
        continue;
    return NULL;
}

static void on_wake(int signal)
{
    (void)signal;
}

void tracer_await_release(pid_t tracer)
{
    /* A join returns a little before the ended thread's tracees are released. */
    for (int i = 0; i < 1000 && syscall(SYS_tgkill, getpid(), tracer, 0) == 0; i++)
        nanosleep(&(struct timespec){.tv_nsec = 50L * 1000}, NULL);
}

/* waitid has no timeout, so the waiting thread breaks into it at intervals. */
static void join_waking(pthread_t thread)
{
    for (;;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += WAKE_INTERVAL_NS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        if (pthread_timedjoin_np(thread, NULL, &until) != ETIMEDOUT)
            return;
        pthread_kill(thread, WAKE_SIGNAL);
    }
}

void tracer_stop_each(struct stop *stops, size_t count, const struct stop_handler *handler)
{
    for (size_t i = 0; i < count; i++)
        stops[i].outcome = STOP_WAITING;
    if (count == 0)
        return;
    /* Were we suspended now, the held threads would stay stopped with us. */
    sigset_t suspending;
    sigset_t before;
    sigemptyset(&suspending);
    sigaddset(&suspending, SIGTSTP);
    sigaddset(&suspending, SIGTTIN);
    sigaddset(&suspending, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &suspending, &before);

    struct batch batch = {.stops = stops, .count = count, .waiting = count, .handler = handler};
    pthread_t thread;
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = on_wake}, NULL);
    if (thread_start(&thread, batch_run, &batch) == 0)
        join_waking(thread);
    else
        for (size_t i = 0; i < count; i++)
            batch_settle(&batch, &stops[i], STOP_UNTRIED);
    if (batch.abandoned_some)
        tracer_await_release(batch.tracer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool tracer_is_named(pid_t tracer, const char *name)
{
    struct proc_stat stat;
    return proc_stat_read(tracer, tracer, &stat) && strcmp(stat.name, name) == 0;
}
