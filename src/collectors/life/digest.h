/*
 * A snapshot reduced to hashes of where the application is and of what state it is in.
 *
 * A spin-wait and a computation both run through many instructions. What tells them apart is that
 * the spin-wait is in the same state each time that it is at the same position. So snapshots are
 * only compared with others of the same position, and only what belongs to the application is
 * compared.
 */
#pragma once

#include "sampler/snapshot.h"
#include "session/process_rows.h"

enum { MOST_MASKS = 4, MASK_SIZE = 16 };

struct digest {
    uint64_t path;     /* the application's calls */
    uint64_t position; /* and where exactly the thread was below them */
    uint64_t stack;
    uint64_t registers;
    uint64_t all_registers; /* of every kind, from a stop outside a runtime; else 0 */
    uint64_t fingerprint;   /* the part of the state that does not depend on the instruction */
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

/* Adds the snapshot's mask, if it needs one. */
void stack_masks_update(struct stack_masks *masks, const struct snapshot *snapshot);
/* The snapshot must have frames. Leaves `counts` false. */
struct digest digest_of(const struct snapshot *snapshot, const struct stack_masks *masks);

/* The lowest address of the stack that must be compared besides the digest. */
uint64_t digest_stack_floor(const struct snapshot *snapshot);

/* The call that the thread sleeps in or has just left, or NO_SYSCALL. */
long snapshot_syscall(const struct snapshot *snapshot);

/* Whether the snapshot caught it copying or reducing data, which no waiting library does. */
bool snapshot_moves_data(const struct snapshot *snapshot);

/* What a series of digests shows: LIFE_UNKNOWN while too few count. Adds the signs to `flags`. */
enum life digests_judge(const struct digest *digests, size_t count, uint32_t *flags);
/* Whether more digests could well change that answer. */
bool digests_are_unsettled(const struct digest *digests, size_t count);
/* Whether the last of them repeats an earlier one, and none shows a change. */
bool digests_end_in_repeat(const struct digest *digests, size_t count);
uint64_t digests_fingerprint(const struct digest *digests, size_t count);
