/*
 * Decides whether, when and how a thread may be stopped. Every stop asks here first.
 *
 * An interrupt that lands in a system call can make it return a short count, and nothing shows
 * whether a running thread is in one. Where perf is allowed, a timer stops the thread in user mode.
 * Elsewhere the evidence is its I/O counters, and the mode in which the kernel's last tick found
 * it. docs/internals/sampling.md gives the risk that remains. Nothing here fails: a thread that
 * cannot be judged is left alone.
 */
#pragma once

#include "arch/syscalls.h"
#include "sampler/capture/perf.h"
#include "sampler/process/procfs.h"

/* What /proc/PID/task/TID/syscall shows. Reading it disturbs the thread in no way. */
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

enum stop_way {
    WAY_LEAVE,     /* not this time */
    WAY_LATER,     /* ask again in a moment */
    WAY_POLL,      /* ask again at once: the right instant is short */
    WAY_INTERRUPT, /* now */
    WAY_TIMER,     /* trace it, and start the guard's timer */
};

/* How well a perf sample would do in place of a stop. */
enum stop_need {
    STOP_IS_UNNEEDED,
    STOP_IS_PREFERRED, /* the stack is deeper than a perf sample holds */
    STOP_IS_REQUIRED,  /* a perf sample is no substitute */
};

/* What is known of one thread's habits. It is kept from one sample to the next. */
struct stop_guard {
    pid_t pid, tid;
    bool has_runtime;      /* its process has MPI or the like, which polls; set by the caller */
    enum stop_need need;   /* likewise */
    uint64_t trap_address; /* likewise: for its timers */
    uint32_t own_sleeps;   /* the voluntary switches that our stops have cost it */

    struct proc_usage last, at_last_nap;
    uint64_t quiet_since_ns; /* its CPU time when it last slept or moved data */
    uint64_t safe_from_ns;   /* and what that must reach after a large transfer */
    int64_t idle_from_ns;    /* when it may be stopped in its sleep */
    bool naps, has_transferred, is_after_transfer;

    /* Of a thread that is much in the kernel, and is stopped on the guess that it polls. */
    bool is_guess, was_polling;
    unsigned wrong_guesses;
    int64_t next_guess_ns;

    /* The process's tick-by-tick accounts when the thread's own CPU time last moved. */
    uint64_t tick_cpu_ns, tick_user_ns, tick_system_ns;
    uint64_t user_since_ns; /* its CPU time at the last tick in the kernel */
    uint64_t kernel_ns;     /* since the last tick in user mode */
    bool was_in_kernel;

    /* One attempt. */
    struct proc_usage at_begin;
    uint64_t user_at_begin_ns;
    int64_t polled_ns;
    bool tried_timer, lacks_signal;
    struct task_clock timer;
    int schedule_fd;
};

struct stop_guard guard_create(pid_t pid, pid_t tid);

/* Sleeps that our own stops have caused are left out. */
struct proc_usage guard_read_usage(const struct stop_guard *guard);

/* An attempt begins with the first call about the thread. This ends it and closes its files. */
void guard_end_attempt(struct stop_guard *guard);

/* Whether a running thread is likely to fall asleep soon, and can then be read where it waits. */
bool guard_expects_nap(struct stop_guard *guard);

/* For a runner. `is_polled`: the last answer was WAY_POLL, and we have done little since. */
enum stop_way guard_runner(struct stop_guard *guard, bool is_polled);

/* For a sleeper whose call resumes unharmed, but who might wake and enter one that does not. */
enum stop_way guard_sleeper(struct stop_guard *guard);

/* Whether it was at work so lately that it would not be stopped even in its sleep. */
bool guard_is_wary(const struct stop_guard *guard);

/* Whether the guard has a timer, which waits for as long as the thread is in the kernel. */
bool guard_open_timer(struct stop_guard *guard);

/* The thread was seen asleep in a call that a stop would cut short. */
void guard_note_transfer(struct stop_guard *guard);

enum stop_finding {
    FOUND_OTHER,
    FOUND_ASLEEP,
    FOUND_POLLING,  /* just out of a call that only waits */
    FOUND_TRANSFER, /* just out of one that does, and that we may have cut short */
};

/* Where a stop found the thread. */
void guard_note_stop(struct stop_guard *guard, enum stop_finding finding);

/* Its stack shows that it waits in a runtime, whatever the stop seemed to find. */
void guard_note_polling(struct stop_guard *guard);
