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

/* It fires once. */
void task_clock_start(int clock);
/*
 * Call now and then while a clock has not fired. It slows the clock down, since each try costs the
 * thread some microseconds. False once the thread has run for `patience_ns` in the kernel.
 */
bool task_clock_pace(int clock, uint64_t patience_ns);

/* Of a clock that has not fired: whether the thread has run all the same. */
bool task_clock_has_missed(int clock);

/* One sample of a thread that goes on running. */
struct profile {
    int clock; /* readable once the sample is there */
    int trap;  /* or -1 */
    void *ring;
};

/* False, with errno set, where perf is forbidden or descriptors or locked memory have run out. */
bool profile_begin(struct profile *profile, pid_t tid);
/* At most once. */
void profile_add_trap(struct profile *profile, pid_t tid, uint64_t address);
/* Fills the snapshot, with 63 KiB of its stack at most. False while there is no sample. */
bool profile_read(const struct profile *profile, struct snapshot *snapshot);
/* Accepts a zeroed profile, and leaves one. */
void profile_end(struct profile *profile);

/*
 * A clock that sends the thread a signal that it ignores. A tracer sees that as a stop in user
 * mode, and without a tracer nothing happens. -1 where perf is forbidden, or with EBUSY if the
 * thread has a use for every such signal. The caller closes it.
 */
int stop_timer_open(pid_t pid, pid_t tid);
/* For a timer that was started. Returns -1, or a descriptor for the caller to close. */
int stop_timer_add_trap(int timer, pid_t tid, uint64_t address);
/* A traced thread is interrupted even by signals that it ignores, so we do not wait long. */
enum { STOP_TIMER_PATIENCE_NS = 3 * 1000 * 1000 };
