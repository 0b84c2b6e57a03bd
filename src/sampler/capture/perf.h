/*
 * Reaching a running thread through perf's task clock. The clock is set to fire only in user mode,
 * so nothing here can cut a system call short. The kernel removes it when we die.
 */
#pragma once

#include "arch/perf.h"

#include <stddef.h>
#include <sys/types.h>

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

struct profile_sample {
    struct registers registers;
    const unsigned char *stack; /* from the stack pointer up, 63 KiB at most; part of the profile */
    size_t stack_size;
};

/* False, with errno set, where perf is forbidden or descriptors or locked memory have run out. */
bool profile_begin(struct profile *profile, pid_t tid);
/* False while there is none. */
bool profile_read(const struct profile *profile, struct profile_sample *sample);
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
