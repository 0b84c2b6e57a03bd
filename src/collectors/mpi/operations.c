#include "collectors/mpi/operations.h"

static const char *queue_reason(const struct rank_reading *reading, enum queue_kind kind,
                                enum reader_outcome outcome)
{
    switch (outcome) {
    case OUTCOME_COMPLETE:
        if (reading->has_moved)
            return "the rank was communicating while it was read";
        if (kind == QUEUE_UNEXPECTED && !reading->calls.count)
            return "the rank is outside MPI, so it has not taken in what was sent to it since";
        return NULL;
    case OUTCOME_TOO_MANY:
        return "of so long a queue, only the start is read, and what a call waits for";
    case OUTCOME_SOME_UNREADABLE:
        return "some of the MPI library's requests do not show their peer and tag";
    case OUTCOME_UNSUPPORTED:
        return "ranktree cannot list them in this build or messaging layer of the MPI library";
    case OUTCOME_NOT_REACHED:
        return "reading the MPI library ended early";
    default:
        return "the MPI library's state could not be followed; sample again";
    }
}

/* Keeps the first reason. */
static void mark_partial(struct row_builder *rows, enum queue_kind kind, const char *reason)
{
    rows->summary->queue_state[kind] = QUEUE_PARTIAL;
    if (!rows->summary->queue_reason[kind])
        rows->summary->queue_reason[kind] = session_add_string(rows->session, reason);
}

static struct mpi_value listed_tag(int32_t tag)
{
    if (tag == READER_ANY)
        return (struct mpi_value){.state = VALUE_ANY};
    return tag >= 0 ? mpi_value_of((uint32_t)tag) : (struct mpi_value){0};
}

static struct pending pending_of(struct row_builder *rows, const struct reader_operation *from)
{
    struct group_view view = view_of_group(rows, from->group);
    /* A rank that moves may by now keep a message's size where the receive had its count. */
    const bool has_bytes =
        from->bytes >= 0 && !(rows->reading->has_moved && from->queue == QUEUE_RECEIVE);
    struct operation_row row = {.rank = rows->summary->rank,
                                .queue = from->queue,
                                .comm = view.comm,
                                .peer = group_view_world_rank(&view, from->peer),
                                .tag = listed_tag(from->tag),
                                .bytes = has_bytes ? (uint64_t)from->bytes : 0,
                                .has_bytes = has_bytes,
                                .is_matched = from->is_matched};
    if (from->peer == READER_ANY)
        row.peer.state = VALUE_ANY;
    return (struct pending){row, from->address, from->waiter, from->is_step};
}

void operations_gather(struct row_builder *rows)
{
    const struct reader_exchange *answer = rows->answer;
    for (uint32_t i = 0; answer && i < answer->operation_count; i++)
        array_push(&rows->operations, pending_of(rows, &answer->operations[i]));
    for (enum queue_kind kind = 0; kind < QUEUE_COLLECTIVE; kind++) {
        const char *reason = answer ? queue_reason(rows->reading, kind, answer->outcomes[kind])
                                    : rows->query->failure;
        rows->summary->queue_reason[kind] = session_add_string(rows->session, reason);
        if (answer && answer->outcomes[kind] == OUTCOME_COMPLETE)
            rows->summary->queue_state[kind] = reason ? QUEUE_PARTIAL : QUEUE_COMPLETE;
    }
}

static bool is_waited_on(const struct pending *pending, const struct call_arguments *arguments)
{
    return pending->waiter >= arguments->stack_low && pending->waiter < arguments->stack_high;
}

static bool value_allows(struct mpi_value argument, struct mpi_value actual)
{
    return argument.state == VALUE_UNKNOWN ||
           (argument.state == actual.state && argument.number == actual.number);
}

/* One direction of a blocking point-to-point call. */
struct transfer {
    enum queue_kind queue;
    struct mpi_value *peer, *tag;
};

static bool may_be_own(const struct pending *pending, const struct call_row *row,
                       struct transfer transfer)
{
    const struct operation_row *operation = &pending->row;
    return !pending->is_step && operation->queue == transfer.queue && !operation->awaited_by &&
           (!row->comm || operation->comm == row->comm) &&
           (!operation->peer.state || value_allows(*transfer.peer, operation->peer)) &&
           value_allows(*transfer.tag, operation->tag);
}

/* The pending operation that is the call's own. It must agree with every argument that is known,
 * and unless all are, the call's frames must be seen to hold it and no other. */
static struct pending *own_operation(struct row_builder *rows, const struct asked_call *asked,
                                     const struct call_row *row, struct transfer transfer)
{
    const struct call_arguments *arguments = &asked->thread.arguments;
    struct pending *held = NULL, *alike = NULL;
    size_t held_count = 0;
    array_each (pending, &rows->operations) {
        if (!may_be_own(pending, row, transfer))
            continue;
        alike = pending;
        if (is_waited_on(pending, arguments) ||
            words_contain(&arguments->inner_registers, pending->address)) {
            held = pending;
            held_count++;
        }
    }
    if (held_count == 1)
        return held;
    return row->comm && transfer.peer->state && transfer.tag->state ? alike : NULL;
}

/* Whether it is now certain that the transfer is marked as awaited, or is over. */
static bool settle_transfer(struct row_builder *rows, const struct asked_call *asked,
                            struct call_row *row, struct transfer transfer)
{
    struct pending *own = own_operation(rows, asked, row, transfer);
    if (!own) {
        const bool is_whole = rows->summary->queue_state[transfer.queue] == QUEUE_COMPLETE;
        /* MPI_Sendrecv has to post its receive before it can block in the send. */
        if (is_whole && !rows->answer->lists_blocking_calls && transfer.peer != &row->source &&
            transfer.peer->state != VALUE_NONE)
            mark_partial(rows, transfer.queue, "this MPI keeps no request for a blocking call");
        return rows->summary->queue_state[transfer.queue] == QUEUE_COMPLETE && row->comm &&
               transfer.peer->state && transfer.tag->state;
    }
    own->row.awaited_by = row->tid;
    row->comm = own->row.comm;
    if (!own->row.peer.state)
        own->row.peer = *transfer.peer;
    *transfer.peer = own->row.peer;
    *transfer.tag = own->row.tag;
    if (transfer.peer == &row->peer && own->row.has_bytes) {
        row->bytes = own->row.bytes;
        row->has_bytes = own->row.has_bytes;
    }
    return true;
}

static bool awaits_any(const struct row_builder *rows, const struct call_row *row)
{
    array_each (pending, &rows->operations)
        if (pending->row.awaited_by == row->tid)
            return true;
    return false;
}

/* Where a queue lacks it, a blocking call is still known to be in it. */
static void settle_single_transfer(struct row_builder *rows, const struct asked_call *asked,
                                   struct call_row *row, enum queue_kind queue)
{
    settle_transfer(rows, asked, row, (struct transfer){queue, &row->peer, &row->tag});
    bool may_be_listed = false;
    array_each (pending, &rows->operations)
        may_be_listed |= may_be_own(pending, row, (struct transfer){queue, &row->peer, &row->tag});
    if (awaits_any(rows, row))
        row->flags |= CALL_AWAITED_COMPLETE;
    /* A send without a peer can still be traced from its other end. */
    if (may_be_listed || row->flags & CALL_AWAITED_COMPLETE ||
        (!row->peer.state && queue != QUEUE_SEND) ||
        rows->summary->queue_state[queue] == QUEUE_COMPLETE)
        return;
    struct operation_row operation = {.rank = row->rank,
                                      .awaited_by = row->tid,
                                      .comm = row->comm,
                                      .peer = row->peer,
                                      .tag = row->tag,
                                      .bytes = row->bytes,
                                      .has_bytes = row->has_bytes,
                                      .queue = (uint8_t)queue};
    array_push(&rows->operations, (struct pending){.row = operation});
    rows->summary->queue_state[queue] = QUEUE_PARTIAL;
    row->flags |= CALL_AWAITED_COMPLETE;
}

/* Whether the request is accounted for. */
static bool await_request(struct row_builder *rows, int32_t index, const struct call_row *row)
{
    const struct reader_lookup *lookup = query_lookup(rows->query, index);
    if (!lookup)
        return false;
    if (lookup->request_state == REQUEST_COLLECTIVE) {
        struct operation_row operation = {.rank = row->rank,
                                          .awaited_by = row->tid,
                                          .comm = view_of_group(rows, lookup->result).comm,
                                          .queue = QUEUE_COLLECTIVE};
        array_push(&rows->operations, (struct pending){.row = operation});
        return true;
    }
    if (lookup->request_state == REQUEST_TRANSFER &&
        (uint64_t)lookup->result < rows->answer->operation_count) {
        rows->operations.items[lookup->result].row.awaited_by = row->tid;
        return true;
    }
    return lookup->request_state == REQUEST_DONE;
}

static void settle_requests(struct row_builder *rows, const struct asked_call *asked,
                            struct call_row *row)
{
    const struct call_arguments *arguments = &asked->thread.arguments;
    bool complete =
        arguments->has_all_requests && (size_t)asked->requests.count == arguments->requests.count;
    for (int32_t i = 0; i < asked->requests.count; i++)
        complete &= await_request(rows, asked->requests.first + i, row);
    array_each (pending, &rows->operations)
        if (!pending->is_step && is_waited_on(pending, arguments))
            pending->row.awaited_by = row->tid;
    if (complete)
        row->flags |= CALL_AWAITED_COMPLETE;
}

static bool is_in_collective(const struct asked_call *asked)
{
    return asked->thread.flags & CALL_IS_CURRENT && mpi_call_is_collective(asked->thread.call);
}

/* A step does not say which thread made it, so none is claimed while two are in collectives. */
static void settle_steps(struct row_builder *rows, const struct asked_call *asked,
                         const struct call_row *row)
{
    array_each (other, &rows->reading->calls)
        if (other != asked && is_in_collective(other))
            return;
    bool has_any = false;
    array_each (pending, &rows->operations) {
        struct operation_row *step = &pending->row;
        if (pending->is_step && step->queue != QUEUE_UNEXPECTED && step->tag.state == VALUE_KNOWN &&
            step->tag.number <= rows->library->abi->last_blocking_tag) {
            step->awaited_by = row->tid;
            has_any = true;
        }
    }
    /* With no step at all, it works through shared memory or in the network. */
    const uint8_t *states = rows->summary->queue_state;
    rows->summary->has_all_steps = has_any && rows->answer->lists_blocking_calls &&
                                   states[QUEUE_SEND] == QUEUE_COMPLETE &&
                                   states[QUEUE_RECEIVE] == QUEUE_COMPLETE;
}

void operations_settle(struct row_builder *rows, const struct asked_call *asked,
                       struct call_row *row)
{
    enum call_kind kind = asked->thread.call->kind;
    if (kind == CALL_SEND || kind == CALL_SYNCHRONOUS_SEND || kind == CALL_RECEIVE) {
        settle_single_transfer(rows, asked, row, kind == CALL_RECEIVE ? QUEUE_RECEIVE : QUEUE_SEND);
    } else if (kind == CALL_SENDRECV) {
        struct transfer send = {QUEUE_SEND, &row->peer, &row->tag};
        struct transfer receive = {QUEUE_RECEIVE, &row->source, &row->source_tag};
        const bool sent = settle_transfer(rows, asked, row, send);
        const bool received = settle_transfer(rows, asked, row, receive);
        if (received && sent)
            row->flags |= CALL_AWAITED_COMPLETE;
        else if (received && !awaits_any(rows, row))
            settle_single_transfer(rows, asked, row, QUEUE_SEND);
    } else if (mpi_call_takes_requests(asked->thread.call)) {
        settle_requests(rows, asked, row);
    } else if (is_in_collective(asked)) {
        settle_steps(rows, asked, row);
    }
}

void operations_add_rows(struct row_builder *rows, struct sample *sample)
{
    size_t lengths[MESSAGE_QUEUE_COUNT] = {0};
    array_each (pending, &rows->operations) {
        const enum queue_kind kind = pending->row.queue;
        if (pending->is_step)
            array_push(&sample->steps, pending->row);
        else if (pending->row.awaited_by || lengths[kind]++ < READER_QUEUE_LENGTH)
            array_push(&sample->operations, pending->row);
        else
            mark_partial(rows, kind, queue_reason(rows->reading, kind, OUTCOME_TOO_MANY));
        if (!pending->is_step && kind != QUEUE_COLLECTIVE && !rows->summary->queue_state[kind])
            rows->summary->queue_state[kind] = QUEUE_PARTIAL;
    }
    array_free(&rows->operations);
}
