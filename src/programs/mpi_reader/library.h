/* The rank's MPI library as the reader sees it, and what a file about one MPI's internals provides.
 * "In a step" means within an attempt, which the function may abandon. */
#pragma once

#include "programs/mpi_reader/sandbox.h"

/* Where a communicator keeps the context that its sends carry, or that its receives match. */
struct context_field {
    uint64_t address;
    size_t size; /* 2 or 4 */
};

/* What the public interface does not tell of communicators. Only `abi` and `comm_at_index` are
 * needed. An ABI without one of these has no context ids, and no communicators can be listed. */
struct comm_reader {
    const struct mpi_abi *abi;
    /* Learns the layouts, in attempts of its own. */
    void (*learn)(void);
    /* At the start of each step: makes a fresh copy safe to call, with no locks and no aborts. */
    void (*prepare)(void);
    /* In a step: whether the handle can be a communicator's, if the library would take anything. */
    bool (*is_comm)(uint64_t comm);
    /* In a step: the context id, or READER_NONE unless it is the same in every member. */
    int64_t (*context)(uint64_t comm);
    /* In a step. Needed to read requests by experiment. */
    struct context_field (*context_field)(uint64_t comm, enum queue_kind kind);
    /* In a step: the communicator whose structure is at `address`. Needed with abi->comm_object. */
    uint64_t (*comm_at)(uint64_t address);
    /* In a step: the group whose structure is at `address`, which may be anything; or 0. */
    uint64_t (*group_at)(uint64_t address);
    /* In a step: who a member of a group is that belongs to another world, as the job numbers
     * it; or READER_NONE. */
    int32_t (*outsider)(uint64_t group, int32_t member);
    /* A handle that may be a communicator's, or 0. From `dense_from` on the lowest free index is
     * handed out first, so a long run of gaps is the end. It makes its own attempts. */
    uint64_t (*comm_at_index)(uint64_t index);
    uint64_t dense_from;
    uint64_t block_length; /* if not 0, such a run ends only a block of so many indices */
};

extern const struct comm_reader open_mpi_comm_reader, mpich_comm_reader;

/* ---- library.c ---- */

/* Sets the world's rank and size. False if the library does not answer. */
bool library_start(void);
/* In a step: the C handle of the lookup's subject. */
uint64_t library_handle(const struct reader_lookup *lookup);
/* Calls `visit` with every handle that may be a communicator; it says whether that was one.
 * False, with no call, if this library's communicators cannot be listed. */
bool library_each_comm(bool (*visit)(uint64_t comm));
/* In a step. */
bool comm_exists(uint64_t comm);
uint32_t comm_context(uint64_t comm, enum queue_kind kind);
/* In a step: as in struct comm_reader, and 0 if that has no such function. */
uint64_t library_group_at(uint64_t address);
/* In a step: changes the context in the copy, and returns what it was. */
uint32_t comm_swap_context(uint64_t comm, enum queue_kind kind, uint32_t context);

/* A step that answers a struct reader_lookup about a subject before SUBJECT_ORIGINS. */
void library_look_up(void *lookup);
/* In a step: an index into exchange->groups. */
int32_t group_of_comm(uint64_t comm);
/* The same, or READER_NONE if the communicator has not been met yet. */
int32_t known_group_of_comm(uint64_t comm);
/* Lists the members of the communicators met so far, where that falls to this rank. */
void groups_list_members(void);

/* ---- requests.c ---- */

/* Answers the lookups of requests, and lists the pending sends and receives. */
void requests_read(void);
/* Its index, or READER_NONE if there is no room. */
int32_t operation_add(const struct reader_operation *operation);

/* ---- origins.c ---- */

/* Answers a lookup with SUBJECT_ORIGINS, in attempts of its own, and leaves a fresh copy. */
void origins_look_up(struct reader_lookup *lookup);

/* ---- unexpected.c ---- */

void unexpected_list(void);

/* ---- fingerprint.c ---- */

/* Sets the fingerprint, unless the library does not number its receives. */
void fingerprint_take(void);
