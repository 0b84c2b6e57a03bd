/* Opening a perf event, and the registers in its samples. */
#pragma once

#include "cpu_calls.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* On one thread: a descriptor, or -1 with errno set. RANKTREE_NO_PERF makes it fail as it does
 * where perf is forbidden. */
static inline int perf_open(struct perf_event_attr *attributes, pid_t tid)
{
    if (getenv("RANKTREE_NO_PERF")) {
        errno = EACCES;
        return -1;
    }
    return (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* A hardware breakpoint on the execution of `address`. It starts disabled. */
struct perf_event_attr breakpoint_event(uint64_t address);

/* For sample_regs_user: the REGISTER_COUNT general registers. */
extern const uint64_t perf_register_mask;
/* From the values of a sample with that mask. */
struct registers perf_registers(const uint64_t values[REGISTER_COUNT]);

/* The same for a function's entry: only the arguments, and the stack pointer, which it returns. */
enum { PERF_CALL_REGISTERS = REGISTER_ARGUMENTS + 1 };
extern const uint64_t perf_call_mask;
uint64_t perf_call_registers(const uint64_t values[PERF_CALL_REGISTERS],
                             uint64_t arguments[REGISTER_ARGUMENTS]);
