/* The rank's pending sends and receives, and its unexpected messages. */
#include "programs/mpi_reader/library.h"

static const struct request_reader *const request_readers[] = {&ob1_request_reader};
static size_t readers_tried;
static const struct request_reader *layer_in_use;

void requests_learn(void)
{
    while (!layer_in_use && readers_tried < COUNT_OF(request_readers)) {
        const struct request_reader *reader = request_readers[readers_tried++];
        if (reader->abi == abi && reader->learn())
            layer_in_use = reader;
    }
}

void request_look_up(void *argument)
{
    struct reader_lookup *lookup = argument;
    for (size_t i = 0; i < readers_tried && lookup->request_state == REQUEST_UNREADABLE; i++)
        if (request_readers[i]->abi == abi)
            request_readers[i]->look_up(lookup);
}

static void list_requests(void *kind)
{
    layer_in_use->list(*(const enum queue_kind *)kind);
}

bool comm_exists(uint64_t comm)
{
    int32_t size = 0;
    return (int)TRY(PMPI_Comm_size, comm, ADDRESS(&size)) == 0 && size > 0;
}

struct drain {
    uint64_t comm;
    bool exists;
};

static enum reader_outcome drain_outcome;

/* Messages that have arrived and that no receive has matched: the reader takes them from its copy
 * one by one with MPI_Improbe. No MPI offers a way to see more than the first. */
static void drain_comm(void *argument)
{
    struct drain *drain = argument;
    struct reader_queue *queue = &exchange->queues[QUEUE_UNEXPECTED];
    drain->exists = comm_exists(drain->comm);
    while (drain->exists) {
        uint64_t message, status[MPI_STATUS_WORDS] = {0};
        int32_t found = 0;
        CALL(PMPI_Improbe, (uint64_t)abi->any_source, (uint64_t)abi->any_tag, drain->comm,
             ADDRESS(&found), ADDRESS(&message), ADDRESS(status));
        if (!found)
            return;
        if (queue->count == READER_MAX_OPERATIONS) {
            drain_outcome = OUTCOME_TOO_MANY;
            return;
        }
        struct mpi_status from = abi->read_status(status);
        struct reader_operation operation = {.bytes = from.bytes,
                                             .group = group_of_comm(drain->comm),
                                             .peer = from.source,
                                             .tag = from.tag};
        queue->operations[queue->count++] = operation;
    }
}

static bool try_to_drain(uint64_t comm)
{
    struct drain drain = {comm, false};
    if (!attempt(drain_comm, &drain) && drain.exists)
        drain_outcome = OUTCOME_FAILED;
    return drain.exists;
}

void queues_list(void)
{
    for (enum queue_kind kind = QUEUE_SEND; kind <= QUEUE_RECEIVE; kind++) {
        struct reader_queue *queue = &exchange->queues[kind];
        if (!layer_in_use)
            queue->outcome = OUTCOME_UNSUPPORTED;
        else if (!attempt(list_requests, &kind))
            queue->outcome = OUTCOME_FAILED;
        else if (queue->outcome != OUTCOME_TOO_MANY)
            queue->outcome = OUTCOME_COMPLETE;
    }
    drain_outcome = OUTCOME_COMPLETE;
    bool is_listed = library_each_comm(try_to_drain);
    exchange->queues[QUEUE_UNEXPECTED].outcome = is_listed ? drain_outcome : OUTCOME_UNSUPPORTED;
}
