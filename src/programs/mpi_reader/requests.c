/*
 * The rank's pending requests: those that its calls hold, then the others in the library's pools.
 * The reader gathers them, learns their shapes, cancels the receives in its copy to see which are
 * still unmatched, and reads their envelopes on a fresh copy.
 */
#include "programs/mpi_reader/envelope.h"
#include "programs/mpi_reader/map.h"

enum { FAILURES_ALLOWED = 48 }; /* each costs a new copy */
/* The CPU time for one run through the transfers: some libraries search their queue for each. */
enum { PART_MS = 500 };

enum match { MATCH_UNKNOWN, MATCH_NONE, MATCH_MADE, MATCH_GONE };

struct transfer {
    struct request request;
    enum match match;
    bool is_awaited;
    int32_t operation; /* its index, or READER_NONE */
};

static const struct request_reader *const readers[] = {
    &ob1_request_reader, &open_mpi_request_reader, &mpich_request_reader};
const struct request_reader *layer;

static struct transfer *transfers;
static uint32_t transfer_count, failures;
static struct map numbers; /* from 1, by the address of the request that does the work */
static enum reader_outcome outcomes[2]; /* of the sends and of the receives */

int32_t operation_add(const struct reader_operation *operation)
{
    if (exchange->operation_count == READER_MAX_OPERATIONS)
        return READER_NONE;
    exchange->operations[exchange->operation_count] = *operation;
    return (int32_t)exchange->operation_count++;
}

static bool may_send(const struct request *request)
{
    return request->kind != KIND_RECEIVE;
}

static bool may_receive(const struct request *request)
{
    return request->kind == KIND_RECEIVE || request->kind == KIND_TRANSFER;
}

static void leave_out(const struct request *request, enum reader_outcome why)
{
    if (may_send(request) && outcomes[QUEUE_SEND] == OUTCOME_COMPLETE)
        outcomes[QUEUE_SEND] = why;
    if (may_receive(request) && outcomes[QUEUE_RECEIVE] == OUTCOME_COMPLETE)
        outcomes[QUEUE_RECEIVE] = why;
}

static bool try_step(void (*step)(void *), void *argument)
{
    if (failures == FAILURES_ALLOWED)
        return false;
    const bool has_worked = attempt(step, argument);
    failures += !has_worked;
    return has_worked;
}

/* ---- Gathering ---- */

/* A persistent send may be all that still has the envelope. Others give way to their carrier. */
static struct request inspect(uint64_t address)
{
    const struct request request = layer->inspect(address);
    if (!request.carrier || request.kind == KIND_PERSISTENT_SEND)
        return request;
    struct request carrier = layer->inspect(request.carrier);
    carrier.waiter = request.waiter;
    if (!carrier.comm)
        carrier.comm = request.comm;
    return carrier;
}

/* NULL if the request is no pending transfer, or if there is no room. */
static struct transfer *gather(const struct request *request)
{
    if (request->kind < KIND_SEND || request->kind > KIND_TRANSFER)
        return NULL;
    const uint64_t key = request->carrier ? request->carrier : request->address;
    if (!map_get(&numbers, key)) {
        if (transfer_count == READER_MAX_OPERATIONS) {
            leave_out(request, OUTCOME_TOO_MANY);
            return NULL;
        }
        transfers[transfer_count] = (struct transfer){*request, .operation = READER_NONE};
        map_put(&numbers, key, ++transfer_count);
    }
    struct transfer *transfer = &transfers[map_get(&numbers, key) - 1];
    if (request->kind == KIND_PERSISTENT_SEND)
        transfer->request = *request;
    return transfer;
}

static int32_t group_of(uint64_t comm)
{
    struct reader_lookup lookup = {.subject = SUBJECT_COMM, .handle = comm};
    return comm ? group_of_comm(library_handle(&lookup)) : READER_NONE;
}

/* Until the end, the result for a transfer is its index here and the state is left unreadable. */
static void gather_awaited(void *argument)
{
    struct reader_lookup *lookup = argument;
    const uint64_t address = layer->address_of(library_handle(lookup));
    const struct request request = address ? inspect(address) : (struct request){.kind = KIND_DONE};
    struct transfer *transfer = gather(&request);
    if (transfer) {
        transfer->is_awaited = true;
        lookup->result = transfer - transfers;
    } else if (request.kind == KIND_COLLECTIVE) {
        lookup->result = group_of(request.comm);
        lookup->request_state = REQUEST_COLLECTIVE;
    } else if (request.kind == KIND_DONE) {
        lookup->request_state = REQUEST_DONE;
    }
}

static void gather_one(uint64_t address)
{
    const struct request request = inspect(address);
    gather(&request);
}

static void gather_listed(void *unused)
{
    (void)unused;
    if (!layer->list(gather_one))
        outcomes[QUEUE_SEND] = outcomes[QUEUE_RECEIVE] = OUTCOME_UNSUPPORTED;
}

/* ---- Reading ---- */

/* Leaves a fresh copy. */
static void learn_shapes(const struct transfer *first, uint32_t count)
{
    envelopes_prepare();
    memory_reset(); /* each page of the copy is searched, again and again */
    for (const struct transfer *at = first; at < first + count; at++) {
        const struct request *request = &at->request;
        shape_of(request->kind == KIND_TRANSFER ? KIND_RECEIVE : request->kind, request->route);
        if (request->kind == KIND_TRANSFER)
            shape_of(KIND_SEND, request->route);
    }
    memory_restore();
}

static void try_to_cancel(void *argument)
{
    struct transfer *transfer = argument;
    if (layer->inspect(transfer->request.address).kind == KIND_DONE)
        transfer->match = transfer->is_awaited ? MATCH_MADE : MATCH_GONE;
    else
        transfer->match = receive_cancel(transfer->request.handle) ? MATCH_NONE : MATCH_MADE;
}

/* A local receive from any rank has a helper in the network, which ends with it. */
static void cancel_receives(bool are_awaited)
{
    const int64_t until_ms = sandbox_cpu_ms() + PART_MS;
    for (enum route route = 0; route < ROUTE_COUNT; route++)
        for (struct transfer *at = transfers; at < transfers + transfer_count; at++)
            if (at->request.route == route && at->is_awaited == are_awaited &&
                may_receive(&at->request) && sandbox_cpu_ms() < until_ms)
                try_step(try_to_cancel, at);
}

static bool is_unmatched(uint64_t address)
{
    const uint64_t number = map_get(&numbers, address);
    return number && transfers[number - 1].match == MATCH_NONE;
}

/* To cancel them the library has gone through its entries, so the copy has their pages. */
static void find_anchors(void)
{
    bool is_done[ROUTE_COUNT] = {false};
    for (const struct transfer *at = transfers; at < transfers + transfer_count; at++) {
        if (at->match != MATCH_NONE || is_done[at->request.route])
            continue;
        is_done[at->request.route] = true;
        const struct shape *shape = shape_of(KIND_RECEIVE, at->request.route);
        if (shape->is_known && shape->anchor == ANCHOR_POINTING_BACK)
            envelopes_find_anchors(shape, is_unmatched);
    }
}

struct reading {
    const struct transfer *transfer;
    enum request_kind kind;
    struct envelope envelope;
};

/* A request keeps scraps of its last use. So unless it is a send to a peer that the reader knows,
 * one of the two shapes must be ruled out. */
static void read_send_or_matched(struct reading *reading)
{
    const struct request *request = &reading->transfer->request;
    struct envelope sent, received;
    const enum fit sends = envelope_read(shape_of(KIND_SEND, request->route), request, &sent);
    const enum fit receives =
        sends == FIT_YES && sent.peer != READER_NONE
            ? FIT_NO
            : envelope_read(shape_of(KIND_RECEIVE, request->route), request, &received);
    if (sends == FIT_YES && receives == FIT_NO)
        *reading = (struct reading){reading->transfer, KIND_SEND, sent};
    else if (sends == FIT_NO && receives == FIT_YES)
        *reading = (struct reading){reading->transfer, KIND_RECEIVE, received};
}

static void read_envelope(void *argument)
{
    struct reading *reading = argument;
    const struct request *request = &reading->transfer->request;
    if (layer->read_envelope)
        reading->envelope = layer->read_envelope(request);
    else if (reading->kind == KIND_TRANSFER)
        read_send_or_matched(reading);
    else
        envelope_read(shape_of(reading->kind, request->route), request, &reading->envelope);
}

/* MPICH keeps an unexpected message in a receive too, but one that has no communicator yet. */
static bool may_be_unexpected_message(const struct transfer *transfer)
{
    return transfer->request.kind == KIND_RECEIVE && !transfer->request.comm &&
           transfer->match == MATCH_MADE && !transfer->is_awaited;
}

static struct reading read_transfer(const struct transfer *transfer)
{
    const struct request *request = &transfer->request;
    struct reading reading = {transfer, request->kind, UNKNOWN_ENVELOPE};
    reading.envelope.comm = request->comm;
    if (transfer->match == MATCH_NONE)
        reading.kind = KIND_RECEIVE;
    if (may_receive(request) && transfer->match == MATCH_UNKNOWN)
        return reading;
    if (!attempt(read_envelope, &reading))
        while (failures < FAILURES_ALLOWED && !try_step(read_envelope, &reading))
            continue;
    return reading;
}

struct naming {
    uint64_t comm;
    int32_t group;
};

static void name_group(void *argument)
{
    struct naming *naming = argument;
    naming->group = group_of(naming->comm);
}

static void add_transfer(struct transfer *transfer)
{
    static uint32_t lengths[2];
    const struct request *request = &transfer->request;
    const struct reading reading = read_transfer(transfer);
    const struct envelope *envelope = &reading.envelope;
    const enum queue_kind queue = reading.kind == KIND_RECEIVE ? QUEUE_RECEIVE : QUEUE_SEND;
    const struct request known = {.kind = reading.kind};
    if (reading.kind == KIND_TRANSFER || !(envelope->is_placed || transfer->is_awaited)) {
        leave_out(&known, OUTCOME_SOME_UNREADABLE);
        return;
    }
    /* The collector cuts a long queue, but each further communicator would cost it time. */
    struct naming naming = {envelope->comm, known_group_of_comm(envelope->comm)};
    const bool is_wanted = transfer->is_awaited || request->waiter || envelope->is_step ||
                           lengths[queue]++ < READER_QUEUE_LENGTH;
    if (naming.group == READER_NONE && is_wanted)
        try_step(name_group, &naming);
    if (is_wanted || naming.group != READER_NONE)
        transfer->operation = operation_add(&(struct reader_operation){
            .address = request->address,
            .waiter = request->waiter,
            .bytes = envelope->bytes,
            .group = naming.group,
            .peer = envelope->peer,
            .tag = envelope->tag,
            .queue = (uint8_t)queue,
            .is_step = envelope->is_step && !transfer->is_awaited,
            .is_matched = queue == QUEUE_RECEIVE && transfer->match == MATCH_MADE});
    if (transfer->operation == READER_NONE)
        leave_out(&known, OUTCOME_TOO_MANY);
}

/* The receives go first, as their peers are the likeliest for the sends. */
static void add_transfers(bool are_awaited)
{
    const int64_t until_ms = sandbox_cpu_ms() + PART_MS;
    for (int pass = 0; pass < 2; pass++) {
        for (struct transfer *at = transfers; at < transfers + transfer_count; at++) {
            if (at->is_awaited != are_awaited || (at->match == MATCH_NONE) == pass ||
                at->match == MATCH_GONE || may_be_unexpected_message(at))
                continue;
            if (sandbox_cpu_ms() < until_ms)
                add_transfer(at);
            else
                leave_out(&at->request, OUTCOME_TOO_MANY);
        }
    }
}

static void answer_lookup(struct reader_lookup *lookup)
{
    if (lookup->request_state != REQUEST_UNREADABLE || lookup->result == READER_NONE)
        return;
    lookup->result = transfers[lookup->result].operation;
    if (lookup->result != READER_NONE)
        lookup->request_state = REQUEST_TRANSFER;
}

/* ---- Blocking receives ---- */

static void add_receive_in_frames(void *argument)
{
    const struct reader_lookup *lookup = argument;
    struct envelope envelope;
    const uint64_t address =
        envelope_find_on_stack(shape_of(KIND_RECEIVE, ROUTE_USUAL), lookup->handle, &envelope);
    if (address)
        operation_add(&(struct reader_operation){.address = address,
                                                 .waiter = address,
                                                 .bytes = envelope.bytes,
                                                 .group = group_of(envelope.comm),
                                                 .peer = envelope.peer,
                                                 .tag = envelope.tag,
                                                 .queue = QUEUE_RECEIVE});
}

/* It may keep its request on the stack, and so in no pool. */
static void add_blocking_receive(struct reader_lookup *lookup)
{
    learn_shapes(&(struct transfer){.request = {.kind = KIND_RECEIVE, .route = ROUTE_USUAL}}, 1);
    const struct shape *shape = shape_of(KIND_RECEIVE, ROUTE_USUAL);
    if (shape->is_known && (shape->anchor == ANCHOR_POINTING_BACK || !layer->lists_blocking_calls))
        try_step(add_receive_in_frames, lookup);
}

/* ---- The whole ---- */

static void gather_all(void)
{
    transfers = memory_reserve(READER_MAX_OPERATIONS * sizeof *transfers);
    outcomes[QUEUE_SEND] = outcomes[QUEUE_RECEIVE] = OUTCOME_COMPLETE;
    memory_restore();
    for (uint32_t i = 0; i < exchange->lookup_count; i++)
        if (exchange->lookups[i].subject == SUBJECT_REQUEST)
            try_step(gather_awaited, &exchange->lookups[i]);
    if (!attempt(gather_listed, NULL))
        outcomes[QUEUE_SEND] = outcomes[QUEUE_RECEIVE] = OUTCOME_FAILED;
}

static void read_all(void)
{
    for (uint32_t i = 0; i < exchange->lookup_count && !layer->read_envelope; i++)
        if (exchange->lookups[i].subject == SUBJECT_RECEIVE_FRAME)
            add_blocking_receive(&exchange->lookups[i]);
    if (transfer_count && !layer->read_envelope)
        learn_shapes(transfers, transfer_count);
    cancel_receives(true);
    cancel_receives(false);
    if (transfer_count)
        memory_restore();
    if (!layer->read_envelope)
        find_anchors();
    add_transfers(true);
    for (uint32_t i = 0; i < exchange->lookup_count; i++)
        if (exchange->lookups[i].subject == SUBJECT_REQUEST)
            answer_lookup(&exchange->lookups[i]);
    add_transfers(false);
}

void requests_read(void)
{
    for (size_t i = 0; i < COUNT_OF(readers) && !layer; i++)
        if (readers[i]->abi == abi && readers[i]->learn())
            layer = readers[i];
    outcomes[QUEUE_SEND] = outcomes[QUEUE_RECEIVE] = OUTCOME_UNSUPPORTED;
    if (layer) {
        exchange->lists_blocking_calls = layer->lists_blocking_calls;
        gather_all();
        read_all();
    }
    exchange->outcomes[QUEUE_SEND] = outcomes[QUEUE_SEND];
    exchange->outcomes[QUEUE_RECEIVE] = outcomes[QUEUE_RECEIVE];
}
