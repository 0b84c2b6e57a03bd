/*
 * Reaching a running thread through perf's task clock. The clock is set to fire only in user mode,
 * so nothing here can cut a system call short. The kernel removes it when we die.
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

/* One sample of a thread that goes on running. */
struct profile {
    int clock; /* readable once the sample is there */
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
 * mode, and without a tracer nothing happens. -1 where perf is forbidden, or with EBUSY if the
 * thread has a use for every such signal. The caller closes it.
 */
int stop_timer_open(pid_t pid, pid_t tid);
/* A traced thread is interrupted even by signals that it ignores, so we do not wait long. */
enum { STOP_TIMER_PATIENCE_NS = 3 * 1000 * 1000 };
