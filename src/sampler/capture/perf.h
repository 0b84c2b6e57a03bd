/*
 * Reaching a running thread through perf's task clock. The clock is set to fire only in user mode,
 * so nothing here can cut a system call short. The kernel removes it when we die.
 *
 * A thread that yields on a crowded core runs for microseconds at a time, nearly all in the kernel,
 * and the clock can miss it for seconds. A trap, which is a hardware breakpoint, then fires in the
 * clock's place when the thread next comes to an address. Where none can be had, the clock goes on.
 */
#pragma once

#include "sampler/snapshot.h"

/* A zeroed one is closed. */
struct task_clock {
    bool is_open;
    int fd; /* readable once a profile's sample is there */
    pid_t tid;
    uint64_t trap_address; /* the caller's to set, at any time; 0 for no trap */
    bool has_missed;       /* the thread has run, and the clock has not fired */
    bool tried_trap;
    int trap;
};

/* That of sched_yield. 0 if it is not found, or if hardware breakpoints are not to be used. */
uint64_t task_clock_trap_address(struct process *process);

/* It fires once. */
void task_clock_start(const struct task_clock *clock);
/*
 * Call now and then while a clock has not fired. It adds the trap, and slows the clock down, since
 * each try costs the thread some microseconds. False once the thread has run for `patience_ns` in
 * the kernel.
 */
bool task_clock_pace(struct task_clock *clock, uint64_t patience_ns);
/* Accepts a closed one. */
void task_clock_close(struct task_clock *clock);

/* One sample of a thread that goes on running. */
struct profile {
    struct task_clock clock;
    void *ring;
};

/* False, with errno set, where perf is forbidden or descriptors or locked memory have run out. */
bool profile_begin(struct profile *profile, pid_t tid);
/* Fills the snapshot, with 63 KiB of its stack at most. False while there is no sample. */
bool profile_read(const struct profile *profile, struct snapshot *snapshot);
/* Accepts a zeroed profile, and leaves one. */
void profile_end(struct profile *profile);

/*
 * A clock that sends the thread a signal that it ignores. A tracer sees that as a stop in user
 * mode, and without a tracer nothing happens. It is closed, with errno set, where perf is
 * forbidden; EBUSY says that the thread has a use for every such signal.
 */
struct task_clock stop_timer_open(pid_t pid, pid_t tid);
/* A traced thread is interrupted even by signals that it ignores, so we do not wait long. */
enum { STOP_TIMER_PATIENCE_NS = 3 * 1000 * 1000 };
