/* The rank's pending sends and receives, its unexpected messages, and the fingerprint. */
#include "programs/mpi_reader/library.h"

enum { UNUSED_TAG = 32749, TRIALS = 3 };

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

static bool comm_exists(uint64_t comm)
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

static bool is_whole;
static uint64_t request;

static void post_receive(uint64_t comm, int32_t source)
{
    static char buffer;
    CALL(PMPI_Irecv, ADDRESS(&buffer), 0, HANDLE(BYTE), (uint64_t)source, UNUSED_TAG, comm,
         ADDRESS(&request));
}

static void post_if_comm(void *argument)
{
    uint64_t *comm = argument;
    if (comm_exists(*comm))
        post_receive(*comm, (int32_t)abi->any_source);
    else
        *comm = 0;
}

static bool try_to_post(uint64_t comm)
{
    is_whole &= attempt(post_if_comm, &comm);
    return comm && is_whole;
}

/* The first trial may differ for other reasons, such as a pool that grows. */
static void require_numbering(void *unused)
{
    (void)unused;
    uint64_t changes[TRIALS], status[MPI_STATUS_WORDS];
    for (size_t i = 0; i < TRIALS; i++) {
        uint64_t before = memory_changes();
        post_receive(HANDLE(WORLD), exchange->world_rank); /* the path for ranks of this host */
        changes[i] = memory_changes() - before;
        CALL(PMPI_Cancel, ADDRESS(&request));
        CALL(PMPI_Wait, ADDRESS(&request), ADDRESS(status));
    }
    if (changes[TRIALS - 1] == changes[TRIALS - 2])
        attempt_abandon();
}

/*
 * A library that numbers its receives gives a new one the next number. So what posting one changes
 * in the copy tells how many the rank has posted: the only trace that a loop of identical calls
 * leaves. Whether this library does so is tried out each time.
 */
void fingerprint_take(void)
{
    uint64_t before = memory_changes();
    is_whole = true;
    if (!library_each_comm(try_to_post))
        return;
    uint64_t fingerprint = memory_changes() - before;
    if (is_whole && attempt(require_numbering, NULL))
        exchange->fingerprint = fingerprint;
}
