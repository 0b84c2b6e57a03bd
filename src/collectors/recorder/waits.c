/* What the recorder adds to the calls and operations that were read from MPI itself. */
#include "base/text.h"
#include "collectors/recorder/copy.h"
#include "runtimes/mpi_calls.h"

/* The recorder's clock is coarse: a time that it gives may be this much too early. */
enum { CLOCK_TICK_MS = 20 };

struct settling {
    const struct record_copy *copy;
    struct session *session;
    struct sample *sample;
    struct mpi_row *summary;
    operation_list *added;
    bool *claimed; /* for each of the rank's operations in the sample: a request stands for it */
};

static void fill_value(struct mpi_value *value, int32_t recorded)
{
    if (value->state == VALUE_UNKNOWN)
        *value = record_value(recorded);
}

static void fill_arguments(const struct settling *settling, struct call_row *row,
                           const struct record_entry *entry, const struct mpi_call *call)
{
    const struct record_message *message = &entry->message;
    if (!row->comm)
        row->comm = record_copy_comm(settling->copy, message->comm);
    fill_value(mpi_call_is_rooted(call) ? &row->root : &row->peer, message->peer);
    fill_value(&row->tag, message->tag);
    fill_value(&row->source, entry->source);
    fill_value(&row->source_tag, entry->source_tag);
    if (!row->has_bytes && message->bytes >= 0) {
        row->bytes = (uint64_t)message->bytes;
        row->has_bytes = true;
    }
}

/* Without hardware breakpoints, only the recorder can tell one long call from a loop of them. */
static void settle_progress(const struct settling *settling, struct call_row *row,
                            const struct record_entry *entry, bool is_current)
{
    const struct activity_row *activity = rows_find(&settling->sample->activity, row->rank);
    if (row->progress != PROGRESS_UNCHANGED || !activity)
        return;
    if (entry->began_ms > activity->began_ms)
        row->progress = PROGRESS_MOVED;
    else if (is_current && entry->began_ms + CLOCK_TICK_MS < activity->began_ms)
        row->progress = PROGRESS_BLOCKED;
}

static struct operation_row operation_of(const struct settling *settling,
                                         const struct record_request *request)
{
    const struct record_message *message = &request->message;
    struct operation_row row = {.rank = settling->summary->rank,
                                .comm = record_copy_comm(settling->copy, message->comm),
                                .queue = QUEUE_COLLECTIVE};
    if (request->role == ROLE_START_COLLECTIVE)
        return row;
    const bool sends = request->role == ROLE_START_SEND || request->role == ROLE_PREPARE_SEND;
    row.queue = sends ? QUEUE_SEND : QUEUE_RECEIVE;
    row.peer = record_value(message->peer);
    row.tag = record_value(message->tag);
    row.has_bytes = message->bytes >= 0;
    row.bytes = row.has_bytes ? (uint64_t)message->bytes : 0;
    return row;
}

static bool may_be_equal(struct mpi_value a, struct mpi_value b)
{
    return !a.state || !b.state || (a.state == b.state && a.number == b.number);
}

/* The row that MPI itself gave for the same operation, or NULL. */
static struct operation_row *claim_twin(const struct settling *settling,
                                        const struct operation_row *wanted)
{
    struct operation_row *first = rows_find(&settling->sample->operations, wanted->rank);
    size_t index = 0;
    rows_each (row, &settling->sample->operations, wanted->rank) {
        const size_t at = index++;
        if (settling->claimed[at] || row->queue != wanted->queue ||
            (row->comm && wanted->comm && row->comm != wanted->comm) ||
            !may_be_equal(row->peer, wanted->peer) || !may_be_equal(row->tag, wanted->tag))
            continue;
        settling->claimed[at] = true;
        return first + at;
    }
    return NULL;
}

/* Returns the operation as it now stands. */
static struct operation_row merge_request(const struct settling *settling,
                                          const struct record_request *request, uint32_t awaited_by)
{
    struct operation_row row = operation_of(settling, request);
    row.awaited_by = awaited_by;
    struct operation_row *twin = claim_twin(settling, &row);
    if (twin) {
        twin->awaited_by = awaited_by ? awaited_by : twin->awaited_by;
        return row;
    }
    uint8_t *state =
        row.queue < QUEUE_COLLECTIVE ? &settling->summary->queue_state[row.queue] : NULL;
    if (awaited_by || (state && *state != QUEUE_COMPLETE))
        array_push(settling->added, row);
    if (state && *state != QUEUE_COMPLETE) {
        *state = QUEUE_PARTIAL;
        settling->summary->queue_reason[row.queue] = session_add_string(
            settling->session, "the recorder lists the requests that the program has not seen "
                               "finish, and only some of those of blocking calls");
    }
    return row;
}

/* Takes the requests of one wait out of the copy. */
static void settle_requests(const struct settling *settling, struct call_row *row)
{
    struct record_request *requests = settling->copy->requests;
    struct operation_row only = {0};
    size_t count = 0;
    for (size_t i = 0; requests && i < RECORD_REQUESTS; i++) {
        if (requests[i].state != RECORD_PENDING || requests[i].awaited_by != row->tid)
            continue;
        only = merge_request(settling, &requests[i], row->tid);
        requests[i].state = RECORD_FREE;
        count++;
    }
    if (count)
        row->flags |= CALL_AWAITED_COMPLETE;
    if (count == 1) {
        row->comm = only.comm;
        row->peer = only.peer;
        row->tag = only.tag;
    }
}

static void settle_call(const struct settling *settling, struct call_row *row,
                        const struct record_thread *thread)
{
    const struct record_entry *entry = record_thread_entry(thread, 0);
    if (!entry)
        return;
    const struct mpi_call *call = mpi_call_find(recorded_call_name(entry->message.call));
    if (!call || !text_equal(call->name, session_string(settling->session, row->name)))
        return;
    const bool polls = call->kind == CALL_POLL;
    if (!polls)
        settle_progress(settling, row, entry, thread->in_call);
    if (row->progress == PROGRESS_MOVED || !(thread->in_call || polls))
        return;
    if (!polls)
        fill_arguments(settling, row, entry, call);
    if (mpi_call_argument(call, ARGUMENT_REQUESTS) >= 0 && thread->knows_waits &&
        !(row->flags & CALL_AWAITED_COMPLETE))
        settle_requests(settling, row);
}

void record_copy_settle_waits(const struct record_copy *copy, struct session *session,
                              struct sample *sample, operation_list *added)
{
    const uint32_t rank = process_rank(copy->process);
    size_t operation_count = 0;
    rows_each (row, &sample->operations, rank)
        operation_count++;
    AUTO_FREE bool *claimed = xcalloc(operation_count + 1, sizeof *claimed);
    const struct settling settling = {copy,  session, sample, rows_find(&sample->mpi, rank),
                                      added, claimed};
    if (!settling.summary)
        return;
    rows_each (row, &sample->calls, rank)
        for (uint32_t i = 0; i < copy->header.thread_limit; i++)
            if (copy->threads[i].tid == row->tid)
                settle_call(&settling, &sample->calls.items[row - sample->calls.items],
                            &copy->threads[i]);
    for (size_t i = 0; copy->requests && i < RECORD_REQUESTS; i++)
        if (copy->requests[i].state == RECORD_PENDING)
            merge_request(&settling, &copy->requests[i], 0);
}
