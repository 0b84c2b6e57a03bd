/* What two quick passes over a rank's memory, during one observation, add to its signs of life. */
#pragma once

#include "collectors/life/memory.h"

/* A zeroed one has compared nothing. Free its scan. */
struct memory_signs {
    struct memory_scan scan;
    int64_t cost; /* of the first pass */
    bool has_whole_baseline, is_whole;
};

/*
 * The first pass, if this scope suits the rank: all memory for one that is outside MPI and has
 * shown no life so far, shared memory for one that waits in MPI. It takes from `*budget`.
 */
void memory_signs_begin(struct memory_signs *signs, struct process *process,
                        enum memory_scope scope, int64_t *budget);

/* The second pass, over as much as the first. */
void memory_signs_compare(struct memory_signs *signs, struct process *process);

/* ACTIVITY_MEMORY, ACTIVITY_SAME_MEMORY, ACTIVITY_SHARED_MEMORY or 0. */
uint32_t memory_signs_flags(const struct memory_signs *signs, const struct process *process);
