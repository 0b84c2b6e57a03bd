/* Whether a thread gets anywhere, from its snapshots over an observation. */
#pragma once

#include "collectors/life/digest.h"
#include "collectors/life/io.h"
#include "collectors/waits/locks.h"
#include "sampler/capture/guard.h"

enum { MOST_DIGESTS = 48 };

struct thread_life {
    const struct snapshot *snapshot; /* its latest */
    struct stop_guard *guard;
    struct activity_row row; /* the counts of snapshots so far */
    struct digest digests[MOST_DIGESTS];
    size_t digest_count;
    struct stack_masks masks;
    struct proc_usage first;
    uint64_t first_faults;
    struct proc_usage at_last_count;
    struct lock_wait wait;
    uint64_t stack_floor; /* below it lies nothing of the application's but what digests hash */
    uint16_t lacked_registers; /* digests of a sleeper that was not stopped */
    uint16_t missed;           /* snapshots that gave no stack, which the row does not count */
    uint16_t in_long_call;     /* snapshots in a system call that may take long and still get on */
    uint32_t long_call_sign;
    bool wait_lasted;
    bool is_helper;
    bool communicated;      /* it was seen in MPI or another communication library */
    bool was_always_halted; /* in state D or T */
    bool was_stopped;       /* by a signal, at some time */
    bool in_transfer;       /* it was seen sending, receiving or waiting to, outside a runtime */
};

/* Takes in the thread's latest snapshot; the first call starts its observation. */
const struct thread_life *life_observe(struct snapshot *snapshot);
/* NULL outside an observation. */
const struct thread_life *life_of(const struct snapshot *snapshot);
/* Adds a sign of life that another collector has found. Does nothing outside an observation. */
void life_add_sign(const struct snapshot *snapshot, enum activity_flags sign);
/* Ends the thread's observation. */
void life_forget(struct snapshot *snapshot);

/* Declares `life` for each thread of a process that is under observation. Not for `break`. */
#define lives_each(life, process)                                                                  \
    for (size_t index_ = 0; index_ < process_thread_count(process); index_++)                      \
        for (const struct thread_life *life = life_of(process_thread(process, index_)); life;      \
             life = NULL)

bool life_is_unsettled(const struct thread_life *life);
bool life_is_evident(const struct thread_life *life);
bool life_was_in_runtime(const struct thread_life *life);
/* Sleeps that our own stops have caused are left out. */
struct proc_usage life_read_usage(const struct thread_life *life);
/* Whether it has run of its own accord: between two readings, or in this observation. */
bool life_ran_between(const struct thread_life *life, const struct proc_usage *before,
                      const struct proc_usage *after);
bool life_has_run(const struct thread_life *life);
/* The thread's row for the whole observation. `tcp` is the traffic that is put down to it. */
struct activity_row life_conclude(const struct thread_life *life, struct tcp_bytes tcp,
                                  bool no_stop);
