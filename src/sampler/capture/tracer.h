/*
 * Stops threads with ptrace for as short a time as possible.
 *
 * All ptrace calls are made on a thread that then ends. A tracee that has not stopped cannot be
 * detached, and would freeze when it woke; the end of its tracer is the only way to let it go.
 */
#pragma once

#include "arch/machine.h"
#include "sampler/capture/guard.h"

enum stop_outcome {
    STOP_PENDING,
    STOP_TAKEN,
    STOP_WAITING,  /* for the right instant */
    STOP_DECLINED, /* by the handler */
    STOP_REFUSED,  /* no permission, or another tracer has it */
    STOP_UNTRIED,  /* no thread could be started to trace it */
    STOP_GONE,
    STOP_LATE,      /* asleep, frozen, or given no core in time */
    STOP_IN_KERNEL, /* it ran, but its timer never found it in user mode */
};

enum { NO_CORE = -1 };

struct stop {
    struct stop_guard *guard; /* names the thread, and holds the timer for WAY_TIMER */
    int core;                 /* where it runs, or NO_CORE for a sleeper */
    void *owner;
    enum stop_outcome outcome;
    bool is_polled; /* the tracer's own */
};

/* Both run on the tracer thread while the caller waits. */
struct stop_handler {
    /* Asked until the answer is final. `is_polled` is as for guard_runner. */
    enum stop_way (*choose)(void *owner, bool is_polled);
    /* The thread is held until this returns. */
    void (*take)(void *owner, const struct machine_state *state);
};

/* Sets every outcome and ends the guards' attempts. No thread is traced once it returns. */
void tracer_stop_each(struct stop *stops, size_t count, const struct stop_handler *handler);

/* The threads of any ranktree that hold a tracee: only for an instant, and for a pause. */
#define TRACER_BRIEF_NAME "ranktree-stop"
#define TRACER_PAUSE_NAME "ranktree-pause"
bool tracer_is_named(pid_t tracer, const char *name);

/* The rest serves pausing, which runs a tracer thread of its own. */

/* Waits until the kernel has let go of the tracees of a thread that has been joined. */
void tracer_await_release(pid_t tracer);

/* By WAY_INTERRUPT or WAY_TIMER. STOP_PENDING on success. */
enum stop_outcome tracee_stop(const struct stop_guard *guard, enum stop_way way);
/* For a thread that is traced already, and whose timer has not fired. */
void tracee_interrupt(pid_t tid);
/*
 * Without waiting: STOP_TAKEN with the registers, STOP_PENDING or STOP_GONE. `*signal` is the one
 * that the thread was about to receive, to be passed to tracee_release. `state` starts zeroed,
 * and is kept from one call to the next.
 */
enum stop_outcome tracee_collect(pid_t tid, struct machine_state *state, int *signal);
/* False if the thread stays held until its tracer ends. */
bool tracee_release(pid_t tid, const struct machine_state *state, int signal);
