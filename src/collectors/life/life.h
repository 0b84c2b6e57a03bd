/*
 * Whether a thread gets anywhere, from its snapshots over an observation.
 *
 * A spin-wait and a computation both run through many instructions. What tells them apart is that
 * the spin-wait is in the same state each time that it is at the same place. So snapshots are only
 * compared with others of the same place, and only what belongs to the application is compared.
 */
#pragma once

#include "collectors/life/tcp.h"
#include "collectors/life/waits.h"

enum { MOST_SIGHTINGS = 48, MOST_MASKS = 4, MASK_SIZE = 16 };

struct sighting {
    uint64_t path;  /* the application's calls */
    uint64_t place; /* and where exactly the thread was below them */
    uint64_t stack;
    uint64_t registers;
    uint64_t all_registers; /* of every kind, from a stop outside a runtime; else 0 */
    uint64_t print;         /* the part of the state that does not depend on the instruction */
    bool counts; /* the thread has had the chance to move since the last one that counts */
    bool in_runtime;
    bool is_running;
    bool lacks_vectors; /* it computes, and a perf sample has only the general registers */
};

/* Bytes of the stack in which our own stops make the kernel store the time left of a sleep,
 * or that hold the deadline of a timed wait. Neither is progress. */
struct stack_masks {
    uint64_t addresses[MOST_MASKS];
    size_t count;
};

struct thread_counters {
    struct proc_usage usage;
    uint64_t sleeps;
    uint64_t faults;
};

struct thread_life {
    struct activity_row row; /* the counts of snapshots and the signs so far */
    struct sighting sightings[MOST_SIGHTINGS];
    size_t sighting_count;
    struct stack_masks masks;
    struct thread_counters first;
    struct proc_usage at_last_count;
    struct lock_wait wait;
    uint64_t stack_floor; /* below it lies nothing of the application's but what sightings hash */
    uint16_t lacked_registers; /* sightings of a sleeper that was not stopped */
    uint16_t missed;           /* looks that gave no stack, which the row does not count */
    uint16_t in_long_call;     /* snapshots in a system call that may take long and still get on */
    uint32_t long_call_sign;
    bool wait_lasted;
    bool is_helper;
    bool was_always_halted; /* in state D or T */
    bool was_stopped;       /* by a signal, at some time */
    bool needs_vectors;
    bool in_transfer; /* it was seen sending, receiving or waiting to, outside a runtime */
};

/* Adds the snapshot's mask, if it needs one. */
void stack_masks_update(struct stack_masks *masks, const struct thread *thread);
/* The snapshot must have frames. Leaves `counts` false. */
struct sighting sighting_take(const struct thread *thread, const struct stack_masks *masks);

/* The lowest address of the stack that must be compared besides the sighting. */
uint64_t sighting_stack_floor(const struct snapshot *snapshot);

/* The call that the thread sleeps in or has just left, or NO_SYSCALL. */
long thread_syscall(const struct thread *thread);

/* Whether the snapshot caught it copying or reducing data, which no waiting library does. */
bool thread_moves_data(const struct thread *thread);

/* What a series of sightings shows: LIFE_UNKNOWN while too few count. Adds the signs to `flags`. */
enum life sightings_judge(const struct sighting *sightings, size_t count, uint32_t *flags);
/* Whether more sightings could well change that answer. */
bool sightings_are_unsettled(const struct sighting *sightings, size_t count);
/* Whether the last of them repeats an earlier one, and none shows a change. */
bool sightings_end_in_repeat(const struct sighting *sightings, size_t count);
uint64_t sightings_fingerprint(const struct sighting *sightings, size_t count);

/* Takes in the thread's latest snapshot; the first call starts its observation. */
void life_observe(struct thread *thread);
bool life_is_unsettled(const struct thread *thread);
bool life_is_evident(const struct thread *thread);
bool life_wait_lasted(const struct thread *thread);
/* Sleeps that our own stops have caused are left out. */
struct thread_counters life_read_counters(const struct thread *thread);
/* Whether it has run of its own accord: between two readings, or in this observation. */
bool life_ran_between(const struct thread *thread, const struct thread_counters *before,
                      const struct thread_counters *after);
bool life_has_run(const struct thread *thread);
bool life_was_in_runtime(const struct thread_life *life);
/* The thread's row for the whole observation. `tcp` is the traffic that is put down to it. */
struct activity_row life_conclude(const struct thread *thread, struct tcp_bytes tcp, bool no_stop);
