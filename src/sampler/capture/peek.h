/* Reading a sleeping thread from /proc/PID/task/TID/syscall, which disturbs it in no way. */
#pragma once

#include "arch/machine.h"
#include "sampler/process/state.h"

/* How much of a stack is copied unless it proves to need more. */
enum { STACK_COPY_USUAL = 256 << 10, STACK_COPY_MOST = 64 << 20 };

enum peek_result {
    PEEK_ASLEEP,
    PEEK_RUNNING,
    PEEK_DENIED,
    PEEK_GONE,
    PEEK_FAILED, /* for want of descriptors or memory: a stop could do anything */
};

struct sleep_state {
    long syscall;
    uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
    uint64_t sp;
    uint64_t pc;
};

/* `*fd` is as for proc_reread. */
enum peek_result sleep_state_read(int *fd, pid_t pid, pid_t tid, struct sleep_state *state);

/* What a stop would do to the thread's sleep; never STOP_BY_OBJECT. The sleep is read last, so that
 * an interrupt can follow at once. PEEK_RUNNING if the thread woke meanwhile. */
enum peek_result sleep_examine(int *fd, pid_t pid, pid_t tid, enum stop_effect *effect);

/* Starts a new snapshot: its figures, and for a sleeper its stack. Any other gets an obstacle. */
enum peek_result thread_peek(struct thread *thread);
/* Copies the stack above the snapshot's stack pointer. */
void thread_copy_stack(struct thread *thread);
/* The same from bytes that were copied already, from the stack pointer up. */
void thread_set_stack(struct thread *thread, const void *bytes, size_t size);
/* The call that the instructions before the pc set up, or NO_SYSCALL. */
long syscall_from_code(const struct snapshot *snapshot);
/* After a stop, a sleep goes on as restart_syscall; this puts the original call back. */
void thread_resolve_restart(struct thread *thread);

/* Call these hooks of every collector. */
void collectors_prepare(struct process *process);
void collectors_capture(const struct snapshot *snapshot);
