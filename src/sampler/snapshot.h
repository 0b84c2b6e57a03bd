/*
 * One thread at one instant: its registers, a copy of its stack and its native frames. The thread
 * has been let go by the time anyone reads this. Valid until the process's next snapshot.
 */
#pragma once

#include "arch/registers.h"
#include "arch/syscalls.h"
#include "sampler/process.h"

struct native_frame {
    uint64_t pc;        /* a return address, except in frame 0 and in a frame that a signal cut */
    uint64_t lookup_pc; /* inside the instruction being executed: for lines, scopes and symbols */
    uint64_t sp;
    uint64_t cfa;                       /* the caller's sp; 0 when the unwind ended here early */
    const struct loaded_module *module; /* NULL in generated code */
    /* As in the file; NULL in stripped code. It may be an MPI function's that jumped here. */
    const char *symbol;
    uint64_t symbol_start; /* a run-time address */
    uint64_t symbol_size;
    bool is_guessed;       /* only a frame pointer leads here, so frames before it may be missing */
    bool is_signal_return; /* where a signal handler returns to */
};

enum snapshot_source {
    SNAPSHOT_NONE,     /* /proc's figures only: no registers and no frames */
    SNAPSHOT_PEEKED,   /* asleep: the registers that are known, at least sp and pc */
    SNAPSHOT_PROFILED, /* running: the general registers, and a stack without its red zone */
    SNAPSHOT_STOPPED,  /* every register; also a thread of a core file */
};

/* Why a snapshot has no stack. */
enum thread_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_RUNNING,   /* and may not be stopped */
    OBSTACLE_IN_KERNEL, /* or may be, in a call that a stop would cut short */
    OBSTACLE_TRACED,
    OBSTACLE_REFUSED,
    OBSTACLE_LATE,
    OBSTACLE_UNREAD,
    OBSTACLE_ENDED,
};

struct snapshot {
    struct process *process;
    pid_t tid;
    bool is_main;
    char state; /* as in ps, before any stop of ours */
    struct proc_stat stat;
    enum snapshot_source source;
    enum thread_obstacle obstacle;
    pid_t tracer;   /* another's, where one was met */
    bool is_paused; /* by this ranktree or another */

    long syscall;          /* the call that it sleeps in, or NO_SYSCALL */
    long finished_syscall; /* the call that a running thread had just left, or NO_SYSCALL */
    uint64_t syscall_arguments[SYSCALL_ARGUMENT_COUNT];

    struct registers registers;
    /* Only when source is SNAPSHOT_STOPPED. */
    uint64_t thread_pointer;
    unsigned char vectors[VECTOR_REGISTER_COUNT][16];
    uint64_t extended_hash; /* of all floating-point, vector and mask registers */

    uint64_t stack_start; /* the copy begins at the red zone and may end before the stack does */
    unsigned char *stack;
    size_t stack_size, stack_capacity;
    uint64_t stack_end;     /* of the stack itself */
    uint64_t control_block; /* the sampler's own: an address in it, once that was needed */

    struct native_frame *frames; /* innermost first */
    size_t frame_count;
    size_t frame_capacity;
    bool is_complete; /* the frames reach the thread's entry point */

    slot_list slots; /* kept for as long as the thread lives */
};

/* Reads from the copied stack where that has the bytes, else from the process as it is now. */
bool snapshot_read(const struct snapshot *snapshot, uint64_t address, void *buffer, size_t size);

/* Also of a thread that was not stopped. 0 if it cannot be found. */
uint64_t snapshot_thread_pointer(const struct snapshot *snapshot);
