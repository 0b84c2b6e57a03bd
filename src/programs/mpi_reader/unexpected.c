/* Messages that have arrived and that no receive has matched. The reader takes them from its copy
 * one by one with MPI_Improbe, since no MPI offers a way to see more than the first. */
#include "programs/mpi_reader/library.h"

struct drain {
    uint64_t comm;
    bool exists;
};

static enum reader_outcome outcome;
static uint32_t counts[2]; /* of the program's messages, and of steps */

/* False if there are too many. */
static bool take_all(uint64_t comm, int64_t tag, bool are_steps)
{
    for (;; counts[are_steps]++) {
        uint64_t message, status[MPI_STATUS_WORDS] = {0};
        int32_t found = 0;
        CALL(PMPI_Improbe, (uint64_t)abi->any_source, (uint64_t)tag, comm, ADDRESS(&found),
             ADDRESS(&message), ADDRESS(status));
        if (!found || counts[are_steps] == READER_QUEUE_LENGTH)
            return !found;
        struct mpi_status from = abi->read_status(status);
        operation_add(&(struct reader_operation){.bytes = from.bytes,
                                                 .group = group_of_comm(comm),
                                                 .peer = from.source,
                                                 .tag = from.tag < 0 ? -from.tag : from.tag,
                                                 .queue = QUEUE_UNEXPECTED,
                                                 .is_step = are_steps});
    }
}

static void drain_comm(void *argument)
{
    struct drain *drain = argument;
    drain->exists = comm_exists(drain->comm);
    if (drain->exists && !take_all(drain->comm, abi->any_tag, false))
        outcome = OUTCOME_TOO_MANY;
}

static bool try_to_drain(uint64_t comm)
{
    struct drain drain = {comm, false};
    if (!attempt(drain_comm, &drain) && drain.exists)
        outcome = OUTCOME_FAILED;
    return drain.exists;
}

static void drain_steps(void *argument)
{
    const uint64_t comm = *(const uint64_t *)argument;
    if (abi->step_context_bit) {
        uint32_t context = comm_context(comm, QUEUE_RECEIVE);
        comm_swap_context(comm, QUEUE_RECEIVE, context | abi->step_context_bit);
        take_all(comm, abi->any_tag, true);
        comm_swap_context(comm, QUEUE_RECEIVE, context);
        return;
    }
    for (int64_t tag = abi->any_tag - 1; tag >= -(int64_t)abi->last_blocking_tag; tag--)
        take_all(comm, tag, true);
}

/* Only on the communicators of the rank's calls, as it can take a probe for each tag. */
static void list_steps(void)
{
    for (uint32_t i = 0; i < exchange->lookup_count; i++) {
        const struct reader_lookup *lookup = &exchange->lookups[i];
        bool is_comm = lookup->subject == SUBJECT_COMM || lookup->subject == SUBJECT_COMM_OBJECT;
        if (is_comm && lookup->result != READER_NONE)
            attempt(drain_steps, &exchange->groups[lookup->result].handle);
    }
}

void unexpected_list(void)
{
    outcome = OUTCOME_COMPLETE;
    bool is_listed = library_each_comm(try_to_drain);
    exchange->outcomes[QUEUE_UNEXPECTED] = is_listed ? outcome : OUTCOME_UNSUPPORTED;
    list_steps();
}
