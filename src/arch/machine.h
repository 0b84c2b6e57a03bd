/* A thread's state as ptrace and core files give it, and what its registers and code tell. */
#pragma once

#include "arch/abi.h"
#include "arch/registers.h"
#include "arch/syscalls.h"

#include <elf.h>
#include <stddef.h>
#include <sys/procfs.h>
#include <sys/types.h>

struct machine_state {
    struct registers registers;
    uint64_t thread_pointer;
    unsigned char vectors[VECTOR_REGISTER_COUNT][16];
    uint64_t extended_hash; /* of all floating-point, vector and mask registers; 0 in a core */
    long syscall;           /* the call that the stop interrupted, or NO_SYSCALL */
    long finished_syscall;  /* the one that had just returned, or NO_SYSCALL */
    bool is_rewound;        /* see machine_hide_interruption */
    bool is_stepping;       /* the kernel is about to step it over a hardware breakpoint */
};

/* From a thread in a ptrace stop. False if it has been killed. */
bool machine_read(pid_t tid, struct machine_state *state);
/*
 * If the stop made `state->syscall` fail with EINTR, has it repeated. A timeout starts again. If a
 * signal handler runs first, the call must still fail. The kernel sees to that, unless this sets
 * `is_rewound`: then the second function does, called once before the thread is let go.
 */
void machine_hide_interruption(pid_t tid, struct machine_state *state);
void machine_show_interruption(pid_t tid);

/* By its number in an ELF header. NULL for one that ranktree does not run on. */
static inline const char *cpu_name(unsigned elf_machine)
{
    return elf_machine == EM_X86_64 ? "x86-64" : elf_machine == EM_AARCH64 ? "aarch64" : NULL;
}

/* From a core's NT_PRSTATUS. Each note that follows may add to it; others are ignored. */
struct machine_state machine_from_core(const struct elf_prstatus *status);
void machine_add_core_note(struct machine_state *state, uint32_t type, const void *bytes,
                           size_t size);
/* After the last note, once the core's memory can be read. */
void machine_finish_core(memory_reader *reader, struct process *process,
                         struct machine_state *state);

/* The registers that carry the arguments of a system call. */
extern const unsigned machine_syscall_registers[SYSCALL_ARGUMENT_COUNT];
/* Whether a perf sample fell on the very next instruction after a system call. */
bool machine_has_left_syscall(memory_reader *reader, struct process *process,
                              const struct registers *registers);
/* The known call that the instructions before `pc` set up, or NO_SYSCALL. */
long machine_syscall_before(memory_reader *reader, struct process *process, uint64_t pc,
                            bool (*is_known)(long number));

/* Whether the instruction is a string move or works on vectors, as a copying loop's do. */
bool machine_is_bulk_move(memory_reader *reader, struct process *process, uint64_t pc);

/* If the pc is where a signal handler returns to, and the tables cannot be trusted there: replaces
 * `registers` by those of the interrupted code. */
bool machine_leave_signal_frame(memory_reader *reader, struct process *process,
                                struct registers *registers);
