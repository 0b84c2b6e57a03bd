/* A thread's state as ptrace and core files give it, and what its registers and code tell. */
#pragma once

#include "arch/registers.h"
#include "arch/syscalls.h"

#include <stddef.h>
#include <sys/procfs.h>
#include <sys/types.h>

/* All `size` bytes of a process's memory, or false. */
struct process;
typedef bool memory_reader(struct process *process, uint64_t address, void *buffer, size_t size);

struct machine_state {
    struct registers registers;
    uint64_t thread_pointer;
    unsigned char vectors[VECTOR_REGISTER_COUNT][16];
    uint64_t extended_hash; /* of all floating-point, vector and mask registers; 0 in a core */
    long syscall;           /* the call that the stop interrupted, or NO_SYSCALL */
    long finished_syscall;  /* the one that had just returned, or NO_SYSCALL */
};

/* From a thread in a ptrace stop. False if it has been killed. */
bool machine_read(pid_t tid, struct machine_state *state);
/*
 * If the stop made `state->syscall` fail with EINTR, has the kernel repeat it. A signal handler
 * that runs first still gets its EINTR. A timeout starts again.
 */
void machine_hide_interruption(pid_t tid, struct machine_state *state);

/* From a core's NT_PRSTATUS. Each note that follows may add to it; others are ignored. */
struct machine_state machine_from_core(const struct elf_prstatus *status);
void machine_add_core_note(struct machine_state *state, uint32_t type, const void *bytes,
                           size_t size);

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

/* From the address of a thread's robust list, which glibc keeps in its control block; or 0. */
uint64_t machine_find_thread_pointer(memory_reader *reader, struct process *process,
                                     uint64_t robust_list);
