/* What capturing a thread needs to know of the processor and of its system calls. */
#pragma once

#include "sampler/snapshot.h"

#include <sys/user.h>

/* A stopped thread's registers, in the kernel's layout, which core files share. */
struct machine_state {
    struct user_regs_struct general;
    struct user_fpregs_struct floating;
    uint64_t extended_hash; /* see struct snapshot */
};

/* From a thread in a ptrace stop. */
bool machine_read(pid_t tid, struct machine_state *state);
/*
 * If the stop made a system call fail with EINTR where repeating it is right, has the kernel
 * repeat it. A signal handler that runs first still gets its EINTR. A timeout starts again.
 */
void machine_hide_interruption(pid_t tid, struct machine_state *state);
/* Sets the registers, and the system call if the thread was inside one. */
void machine_fill_snapshot(const struct machine_state *state, struct snapshot *snapshot);
/* The system call that the thread had just finished when it stopped, or NO_SYSCALL. */
long machine_finished_syscall(const struct machine_state *state);
/* The same for a perf sample, which shows that only if it fell on the very next instruction. */
long machine_syscall_just_left(const struct snapshot *snapshot);

/* Loads the registers that carry the snapshot's system call arguments, and the reverse. */
void machine_load_syscall_registers(struct snapshot *snapshot);
void machine_read_syscall_arguments(struct snapshot *snapshot);
/* The call that the instructions before the pc set up, or NO_SYSCALL. */
long machine_syscall_from_code(const struct snapshot *snapshot);

/* Whether the next instruction is a string move or works on vectors, as a copying loop's do. */
bool machine_is_at_bulk_move(const struct snapshot *snapshot);

enum stop_effect {
    STOP_HARMLESS,  /* the kernel resumes the call as if nothing had happened */
    STOP_RESTARTS,  /* EINTR, which can be hidden, but the timeout starts again */
    STOP_SHORTENS,  /* may return a short count, which nothing can repair; also unknown calls */
    STOP_BY_OBJECT, /* a read: it depends on the kind of descriptor */
};

enum timeout_form {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS, /* an int; negative means for ever */
    TIMEOUT_TIMESPEC,     /* a pointer; NULL means for ever */
    TIMEOUT_TIMEVAL,
};

struct syscall_facts {
    const char *name; /* NULL for a call that we do not know */
    enum stop_effect stop_effect;
    bool repeatable; /* after EINTR: it has done nothing, unlike close */
    bool moves_data; /* and may do so in parts, between which a stop can end it */
    enum timeout_form timeout_form;
    /* Argument positions from 1; 0 where there is none. */
    unsigned char descriptor;
    unsigned char path;
    unsigned char timeout;
    unsigned char written_back; /* 16 bytes in which an interruption stores the time left */
};

/* Never NULL. */
const struct syscall_facts *syscall_facts(long number);

/* Whether a thread that sleeps in this call may have moved part of its data already. */
static inline bool syscall_is_transfer(long number)
{
    return syscall_facts(number)->moves_data && syscall_facts(number)->stop_effect == STOP_SHORTENS;
}
