/* Joins each call's arguments with the MPI reader's answers and the rank's pending operations. */
#include "collectors/mpi/rows.h"

#include <errno.h>

#include "runtimes/launchers/launcher.h"

struct pending {
    struct operation_row row;
    uint64_t address, waiter; /* as in struct reader_operation */
};

struct row_builder {
    const struct rank_reading *reading;
    const struct mpi_library *library;
    const struct query *query;
    const struct reader_exchange *answer; /* NULL if the query failed */
    struct communicators *communicators;
    struct session *session;
    struct mpi_row *summary;
    ARRAY(struct pending) operations;
};

static struct group_view view_of_group(struct row_builder *rows, int64_t index)
{
    return communicators_view(rows->communicators, rows->session, rows->query, index);
}

static bool is_on_world(const struct mpi_library *library, const struct thread_call *thread)
{
    const struct argument *object = &thread->arguments.object;
    if (thread->call->kind == CALL_INIT || thread->call->kind == CALL_FINALIZE)
        return true;
    if (!object->is_known || thread->arguments.subject != SUBJECT_COMM || !library->world)
        return false;
    return object->value == (object->is_fortran ? library->abi->fortran_world : library->world);
}

static struct group_view group_of_call(struct row_builder *rows, const struct asked_call *asked)
{
    struct group_view view = view_of_group(rows, query_result(rows->query, asked->object));
    if (!view.comm && is_on_world(rows->library, &asked->thread))
        return communicators_world(rows->session, rows->summary->world_size);
    for (int32_t i = 0; i < asked->comm_objects.count; i++) {
        struct group_view found =
            view_of_group(rows, query_result(rows->query, asked->comm_objects.first + i));
        if (found.comm && view.comm)
            return (struct group_view){0};
        if (found.comm)
            view = found;
    }
    return view;
}

static struct mpi_value peer_of(const struct row_builder *rows, const struct group_view *view,
                                const struct argument *peer)
{
    const struct mpi_abi *abi = rows->library->abi;
    int64_t rank = (int64_t)peer->value;
    if (!peer->is_known)
        return (struct mpi_value){0};
    if (rank == abi->any_source)
        return (struct mpi_value){.state = VALUE_ANY};
    if (rank == abi->no_process)
        return (struct mpi_value){.state = VALUE_NONE};
    return group_view_world_rank(view, rank);
}

static struct mpi_value root_of(const struct row_builder *rows, const struct group_view *view,
                                const struct argument *root)
{
    if (!root->is_known)
        return (struct mpi_value){0};
    if (view->is_inter && (int64_t)root->value == rows->library->abi->root)
        return rows->summary->world_rank;
    return group_view_world_rank(view, (int64_t)root->value);
}

static struct mpi_value tag_of(const struct row_builder *rows, const struct argument *tag)
{
    if (tag->is_known && (int64_t)tag->value == rows->library->abi->any_tag)
        return (struct mpi_value){.state = VALUE_ANY};
    bool valid = tag->is_known && tag->value <= INT32_MAX;
    return valid ? mpi_value_of((uint32_t)tag->value) : (struct mpi_value){0};
}

static void add_size(const struct row_builder *rows, const struct asked_call *asked,
                     struct call_row *row)
{
    const struct argument *count = &asked->thread.arguments.count;
    int64_t size = query_result(rows->query, asked->datatype), bytes = 0;
    row->has_bytes = count->is_known && (int64_t)count->value >= 0 && size >= 0 &&
                     !__builtin_mul_overflow((int64_t)count->value, size, &bytes);
    row->bytes = row->has_bytes ? (uint64_t)bytes : 0;
    if (row->has_bytes)
        row->datatype = session_add_stringf(rows->session, "%.*s", READER_NAME_SIZE,
                                            query_lookup(rows->query, asked->datatype)->name);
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

/* The pending operation that is the call's own. It must agree with every argument that is known,
 * and unless all are, the call's frames must be seen to hold it and no other. */
static struct pending *own_operation(struct row_builder *rows, const struct asked_call *asked,
                                     const struct call_row *row, struct transfer transfer)
{
    const struct call_arguments *arguments = &asked->thread.arguments;
    struct pending *held = NULL, *alike = NULL;
    size_t held_count = 0;
    array_each (pending, &rows->operations) {
        const struct operation_row *operation = &pending->row;
        if (operation->queue != transfer.queue || operation->awaited_by ||
            (row->comm && operation->comm != row->comm) ||
            !value_allows(*transfer.peer, operation->peer) ||
            !value_allows(*transfer.tag, operation->tag))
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
    if (!own)
        return rows->summary->queue_state[transfer.queue] == QUEUE_COMPLETE && row->comm &&
               transfer.peer->state && transfer.tag->state;
    own->row.awaited_by = row->tid;
    row->comm = own->row.comm;
    *transfer.peer = own->row.peer;
    *transfer.tag = own->row.tag;
    if (transfer.peer == &row->peer) {
        row->bytes = own->row.bytes;
        row->has_bytes = own->row.has_bytes;
    }
    return true;
}

/* Where a queue cannot be read, a blocking call is still known to be in it. */
static void settle_single_transfer(struct row_builder *rows, const struct asked_call *asked,
                                   struct call_row *row, enum queue_kind queue)
{
    size_t known = 0;
    settle_transfer(rows, asked, row, (struct transfer){queue, &row->peer, &row->tag});
    array_each (pending, &rows->operations) {
        known += pending->row.queue == queue && pending->address;
        if (pending->row.awaited_by == row->tid)
            row->flags |= CALL_AWAITED_COMPLETE;
    }
    if (known || rows->summary->queue_state[queue] == QUEUE_COMPLETE || !row->peer.state)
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
    array_each (pending, &rows->operations) {
        if (lookup->request_state == REQUEST_TRANSFER &&
            pending->address == (uint64_t)lookup->result) {
            pending->row.awaited_by = row->tid;
            return true;
        }
    }
    return lookup->request_state == REQUEST_DONE;
}

/* A wait for one operation reads best as that operation. */
static void adopt_only_operation(const struct row_builder *rows, struct call_row *row)
{
    const struct operation_row *only = NULL;
    array_each (pending, &rows->operations) {
        if (pending->row.awaited_by == row->tid && only)
            return;
        if (pending->row.awaited_by == row->tid)
            only = &pending->row;
    }
    if (only) {
        row->comm = only->comm;
        row->peer = only->peer;
        row->tag = only->tag;
    }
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
        if (is_waited_on(pending, arguments))
            pending->row.awaited_by = row->tid;
    if (complete) {
        row->flags |= CALL_AWAITED_COMPLETE;
        if (!(row->flags & CALL_ALSO_PROBES))
            adopt_only_operation(rows, row);
    }
}

static void settle(struct row_builder *rows, const struct asked_call *asked, struct call_row *row)
{
    enum call_kind kind = asked->thread.call->kind;
    if (kind == CALL_SEND || kind == CALL_SYNCHRONOUS_SEND || kind == CALL_RECEIVE) {
        settle_single_transfer(rows, asked, row, kind == CALL_RECEIVE ? QUEUE_RECEIVE : QUEUE_SEND);
    } else if (kind == CALL_SENDRECV) {
        struct transfer send = {QUEUE_SEND, &row->peer, &row->tag};
        struct transfer receive = {QUEUE_RECEIVE, &row->source, &row->source_tag};
        bool sent = settle_transfer(rows, asked, row, send);
        if (settle_transfer(rows, asked, row, receive) && sent)
            row->flags |= CALL_AWAITED_COMPLETE;
    } else if (mpi_call_argument(asked->thread.call, ARGUMENT_REQUESTS) >= 0) {
        settle_requests(rows, asked, row);
    }
}

/* Also marks the operations that the call waits for, and adds those that no queue lists. */
static struct call_row call_row_build(struct row_builder *rows, const struct asked_call *asked)
{
    const struct thread_call *thread = &asked->thread;
    const struct call_arguments *arguments = &thread->arguments;
    struct group_view view = group_of_call(rows, asked);
    struct group_view peers =
        mpi_call_argument(thread->call, ARGUMENT_PEER_COMM) < 0
            ? view
            : view_of_group(rows, query_result(rows->query, asked->peer_comm));
    comm_id partners = view_of_group(rows, query_result(rows->query, asked->group)).comm;
    struct call_row row = {.rank = rows->summary->rank,
                           .tid = (uint32_t)thread->tid,
                           .name = session_add_string(rows->session, thread->call->name),
                           .comm = view.comm,
                           .peer = peer_of(rows, &peers, &arguments->peer),
                           .tag = tag_of(rows, &arguments->tag),
                           .source = peer_of(rows, &view, &arguments->source),
                           .source_tag = tag_of(rows, &arguments->source_tag),
                           .root = root_of(rows, &view, &arguments->root),
                           .partners = session_comm(rows->session, partners)->members,
                           .progress = (uint8_t)thread->progress,
                           .flags = (uint8_t)thread->flags,
                           .polls = thread->polls,
                           .poll_gap_us = thread->poll_gap_us};
    add_size(rows, asked, &row);
    /* The queues of a rank that moves are from a later moment than its stack. */
    if (thread->progress != PROGRESS_MOVED)
        settle(rows, asked, &row);
    return row;
}

static uint32_t world_size_in_environment(const struct rank_tracker *rank)
{
    const char *name;
    for (size_t i = 0; rank->library.module && (name = launcher_size_variable(i)); i++) {
        const char *text = process_environment(rank->process, name);
        unsigned long size = text ? strtoul(text, NULL, 10) : 0;
        if (size)
            return size <= SESSION_MAX_RANKS ? (uint32_t)size : 0;
    }
    return 0;
}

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
        return "only the first 1024 entries are read";
    case OUTCOME_UNSUPPORTED:
        return reading->rank->library.abi->why_no_requests;
    case OUTCOME_NOT_REACHED:
        return "reading the MPI library ended early";
    default:
        return "the MPI library's state could not be followed; sample again";
    }
}

static struct mpi_value listed_tag(int32_t tag)
{
    if (tag == READER_ANY)
        return (struct mpi_value){.state = VALUE_ANY};
    return tag >= 0 ? mpi_value_of((uint32_t)tag) : (struct mpi_value){0};
}

static void add_queue(struct row_builder *rows, enum queue_kind kind)
{
    struct mpi_row *summary = rows->summary;
    if (!rows->answer) {
        summary->queue_reason[kind] = session_add_string(rows->session, rows->query->failure);
        return;
    }
    const struct reader_queue *queue = &rows->answer->queues[kind];
    for (uint32_t i = 0; i < queue->count; i++) {
        const struct reader_operation *from = &queue->operations[i];
        struct group_view view = view_of_group(rows, from->group);
        struct operation_row row = {.rank = summary->rank,
                                    .queue = (uint8_t)kind,
                                    .comm = view.comm,
                                    .peer = group_view_world_rank(&view, from->peer),
                                    .tag = listed_tag(from->tag),
                                    .bytes = from->bytes > 0 ? (uint64_t)from->bytes : 0,
                                    .has_bytes = from->bytes >= 0};
        if (from->peer == READER_ANY)
            row.peer.state = VALUE_ANY;
        array_push(&rows->operations, (struct pending){row, from->address, from->waiter});
    }
    const char *reason = queue_reason(rows->reading, kind, queue->outcome);
    summary->queue_reason[kind] = session_add_string(rows->session, reason);
    if (queue->outcome == OUTCOME_COMPLETE || queue->count)
        summary->queue_state[kind] = reason ? QUEUE_PARTIAL : QUEUE_COMPLETE;
}

static string_id limitation_of(const struct rank_reading *reading, struct session *session)
{
    if (reading->lacks_decoder && reading->calls.count)
        return session_add_string(session, "the arguments of calls take the Capstone library, "
                                           "which this build or this host lacks");
    return session_add_string(session, reading->query->failure);
}

static string_id refusal_text(struct session *session, int cause)
{
    if (!cause)
        return 0;
    if (cause == EACCES || cause == EPERM)
        return session_add_string(session, "this host forbids hardware breakpoints "
                                           "(kernel.perf_event_paranoid above 2, or a container)");
    if (cause == ECANCELED)
        return session_add_string(session, "RANKTREE_NO_BREAKPOINTS is set");
    if (cause == ENOSPC)
        return session_add_string(session, "another tool holds the hardware breakpoints");
    return session_add_stringf(session, "hardware breakpoints do not work here (%s)",
                               strerror(cause));
}

void rank_reading_add_rows(const struct rank_reading *reading, struct communicators *communicators,
                           struct session *session, struct sample *sample)
{
    const struct rank_tracker *rank = reading->rank;
    const struct mpi_library *library = &rank->library;
    const struct reader_exchange *answer =
        reading->query->failure ? NULL : reading->query->exchange;
    const char *name =
        library->abi->name || !library->module ? library->abi->name : library->module->name;
    struct mpi_row summary = {.rank = process_rank(rank->process),
                              .library = session_add_string(session, name),
                              .world_size = answer ? (uint32_t)answer->world_size
                                                   : world_size_in_environment(rank),
                              .limitation = limitation_of(reading, session),
                              .unwatched = refusal_text(session, rank->refusal)};
    if (answer)
        summary.world_rank = mpi_value_of((uint32_t)answer->world_rank);
    if (answer && answer->thread_level <= LEVEL_MULTIPLE)
        summary.thread_level = (uint8_t)answer->thread_level;
    struct row_builder rows = {reading,       library, reading->query, answer,
                               communicators, session, &summary,       {0}};
    for (unsigned kind = 0; kind < MESSAGE_QUEUE_COUNT; kind++)
        add_queue(&rows, kind);
    array_each (asked, &reading->calls)
        array_push(&sample->calls, call_row_build(&rows, asked));
    array_each (pending, &rows.operations)
        array_push(&sample->operations, pending->row);
    array_push(&sample->mpi, summary);
    array_free(&rows.operations);
}
