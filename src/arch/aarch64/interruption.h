/* What machine.c and interruption.c share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#define INSTRUCTION_SVC UINT32_C(0xd4000001)
enum { INSTRUCTION_BYTES = 4 };

/* PTRACE_GETREGSET or PTRACE_SETREGSET. False if the thread has been killed. */
static inline bool register_set(enum __ptrace_request request, pid_t tid, long note, void *bytes,
                                size_t size)
{
    return ptrace(request, tid, note, &(struct iovec){bytes, size}) == 0;
}
