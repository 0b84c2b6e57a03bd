/* Messages that have arrived and that no receive has matched: the ghost takes them from its copy
 * one by one with MPI_Improbe. No MPI offers a way to look at more than the first. */
#include "programs/mpi_reader/ghost.h"

union status {
    struct {
        int32_t source, tag, error, cancelled;
        int64_t bytes;
    } open_mpi;
    struct {
        uint32_t bytes_low, bytes_high_and_cancelled;
        int32_t source, tag, error;
    } mpich;
    char room[64];
};

static struct ghost_operation operation_of(const union status *status)
{
    if (exchange->family == FAMILY_OPEN_MPI)
        return (struct ghost_operation){.bytes = status->open_mpi.bytes,
                                        .peer = status->open_mpi.source,
                                        .tag = status->open_mpi.tag};
    int64_t high = status->mpich.bytes_high_and_cancelled >> 1;
    return (struct ghost_operation){.bytes = high << 32 | status->mpich.bytes_low,
                                    .peer = status->mpich.source,
                                    .tag = status->mpich.tag};
}

struct drain {
    uint64_t comm;
    bool exists;
};

static enum ghost_outcome outcome;

static void drain_comm(void *argument)
{
    struct drain *drain = argument;
    struct ghost_queue *queue = &exchange->queues[GHOST_UNEXPECTED];
    int32_t size = 0;
    drain->exists = (int)TRY(PMPI_Comm_size, drain->comm, ADDRESS(&size)) == 0 && size > 0;
    while (drain->exists) {
        union status status = {0};
        uint64_t message;
        int32_t found = 0;
        CALL(PMPI_Improbe, (uint64_t)library.any_source, (uint64_t)library.any_tag, drain->comm,
             ADDRESS(&found), ADDRESS(&message), ADDRESS(&status));
        if (!found)
            return;
        if (queue->count == GHOST_MAX_OPERATIONS) {
            outcome = OUTCOME_TOO_MANY;
            return;
        }
        struct ghost_operation operation = operation_of(&status);
        operation.group = group_of_comm(drain->comm);
        queue->operations[queue->count++] = operation;
    }
}

static bool visit_comm(uint64_t comm)
{
    struct drain drain = {comm, false};
    if (!attempt(drain_comm, &drain) && drain.exists)
        outcome = OUTCOME_FAILED;
    return drain.exists;
}

void unexpected_list(void)
{
    outcome = OUTCOME_COMPLETE;
    library_each_comm(visit_comm);
    exchange->queues[GHOST_UNEXPECTED].outcome = outcome;
}
