#include "session/send_tracing.h"

#include "base/map.h"
#include "runtimes/mpi_calls.h"

typedef ARRAY(struct operation_row) row_list;

struct tracer {
    const struct session *session;
    struct sample *sample;
    row_list arrived;       /* as the sends that they came from, sorted by sender */
    struct rankset blind;   /* the ranks at which more may have arrived */
    struct map blind_peers; /* see first_blind_peers(), by communicator */
};

static bool is_untraced(const struct operation_row *row)
{
    return row->queue == QUEUE_SEND && row->awaited_by && !(row->peer.state && row->tag.state);
}

static bool values_equal(struct mpi_value a, struct mpi_value b)
{
    return a.state == b.state && a.number == b.number;
}

static bool may_be(const struct tracer *tracer, const struct operation_row *send,
                   const struct operation_row *message)
{
    return session_compare_comms(tracer->session, send->comm, message->comm) != COMMS_DIFFER &&
           (!send->peer.state || values_equal(send->peer, message->peer)) &&
           (!send->tag.state || !message->tag.state || values_equal(send->tag, message->tag));
}

static bool sees_all_arrivals(const struct sample *sample, uint32_t rank)
{
    const struct mpi_row *row = rows_find(&sample->mpi, rank);
    return row && row->queue_state[QUEUE_UNEXPECTED] == QUEUE_COMPLETE;
}

/* Otherwise a send of its may be in nobody's queue. */
static bool has_delivered_all(const struct sample *sample, uint32_t rank)
{
    rows_each (connection, &sample->connections, rank)
        if (connection->flow != FLOW_IDLE)
            return false;
    return sees_all_arrivals(sample, rank);
}

static void list_arrivals(struct tracer *tracer, uint32_t world_size)
{
    for (uint32_t rank = 0; rank < world_size; rank++)
        if (!sees_all_arrivals(tracer->sample, rank))
            rankset_add(&tracer->blind, rank);
    array_each (row, &tracer->sample->operations) {
        if (row->queue != QUEUE_UNEXPECTED && !row->is_matched)
            continue;
        if (row->peer.state != VALUE_KNOWN) {
            rankset_add(&tracer->blind, row->rank);
            continue;
        }
        struct operation_row *send = array_push(&tracer->arrived, *row);
        send->rank = row->peer.number;
        send->peer = mpi_value_of(row->rank);
        if (row->is_matched) { /* it shows what the receive would take, and not what came */
            send->has_bytes = false;
            send->tag = row->tag.state == VALUE_KNOWN ? row->tag : (struct mpi_value){0};
        }
    }
    table_sort((struct table *)&tracer->arrived, sizeof *tracer->arrived.items);
}

/* The messages from a rank that none of its fully known sends accounts for. */
static row_list unclaimed_arrivals(const struct tracer *tracer, uint32_t rank)
{
    row_list messages = {0};
    rows_each (message, &tracer->arrived, rank)
        array_push(&messages, *message);
    rows_each (send, &tracer->sample->operations, rank) {
        if (send->queue != QUEUE_SEND || !send->peer.state || !send->tag.state)
            continue;
        array_each (message, &messages) {
            if (may_be(tracer, send, message)) {
                *message = messages.items[--messages.count];
                break;
            }
        }
    }
    return messages;
}

/* The first two blind ranks that a send on this communicator could go to, each plus 1 or else 0, as
 * the halves of a word. More would tell no more. */
static uint64_t first_blind_peers(struct tracer *tracer, comm_id id)
{
    const uint64_t *known = map_find(&tracer->blind_peers, id);
    if (known)
        return *known;
    const struct comm *comm = session_comm(tracer->session, id);
    const struct rankset peers =
        session_rankset(tracer->session, comm->flags & COMM_INTER ? comm->remote : comm->members);
    AUTO_RANKSET blind =
        rankset_intersection(&tracer->blind, peers.count ? &peers : &tracer->blind);
    uint64_t both = 0;
    rankset_each (rank, &blind)
        if (both <= UINT32_MAX)
            both = both << 32 | (rank + 1);
    return *map_slot(&tracer->blind_peers, id) = both;
}

/* Adds a message, with nothing but its peer, for blind ranks that the send could have gone to. */
static void add_blind_ranks(struct tracer *tracer, const struct operation_row *send,
                            row_list *candidates)
{
    if (!send->peer.state)
        for (uint64_t both = first_blind_peers(tracer, send->comm); both; both >>= 32)
            array_push(candidates,
                       (struct operation_row){.peer = mpi_value_of((uint32_t)both - 1)});
    else if (rankset_contains(&tracer->blind, send->peer.number))
        array_push(candidates, (struct operation_row){.peer = send->peer});
}

/* What all of them have in common. */
static struct operation_row agreed(const struct operation_row *candidates, size_t count)
{
    struct operation_row all = candidates[0];
    for (const struct operation_row *one = candidates; one < candidates + count; one++) {
        all.comm = all.comm == one->comm ? all.comm : 0;
        all.peer = values_equal(all.peer, one->peer) ? all.peer : (struct mpi_value){0};
        all.tag = values_equal(all.tag, one->tag) ? all.tag : (struct mpi_value){0};
        all.has_bytes &= one->has_bytes && one->bytes == all.bytes;
    }
    return all;
}

static void fill_in(struct operation_row *send, struct operation_row from)
{
    send->comm = send->comm ? send->comm : from.comm;
    send->peer = send->peer.state ? send->peer : from.peer;
    send->tag = send->tag.state ? send->tag : from.tag;
    if (!send->has_bytes && from.has_bytes) {
        send->bytes = from.bytes;
        send->has_bytes = true;
    }
}

static bool look_alike(const struct operation_row *a, const struct operation_row *b)
{
    return is_untraced(b) && a->awaited_by == b->awaited_by && a->comm == b->comm &&
           values_equal(a->peer, b->peer) && values_equal(a->tag, b->tag);
}

/* Sends that nothing tells apart are traced together. If there are just as many messages that they
 * can be, each is one of those, in any order. */
static void trace_alike(struct tracer *tracer, struct operation_row *first,
                        const struct operation_row *end, const row_list *messages, bool *is_done)
{
    const struct operation_row kind = *first;
    AUTO_ARRAY row_list candidates = {0};
    array_each (message, messages)
        if (may_be(tracer, &kind, message))
            array_push(&candidates, *message);
    const size_t seen = candidates.count;
    add_blind_ranks(tracer, &kind, &candidates);
    size_t count = 0, next = 0;
    for (const struct operation_row *send = first; send < end; send++)
        count += look_alike(&kind, send);
    const bool is_one_each = seen == count && candidates.count == seen;
    const bool has_enough = seen >= count || candidates.count > seen;
    for (struct operation_row *send = first; send < end; send++) {
        if (is_done[send - first] || !look_alike(&kind, send))
            continue;
        is_done[send - first] = true;
        if (has_enough)
            fill_in(send, is_one_each ? candidates.items[next++]
                                      : agreed(candidates.items, candidates.count));
    }
}

void call_adopt_only_operation(const struct session *session, struct call_row *call,
                               const struct operation_row *rows, size_t count)
{
    if (!(call->flags & CALL_AWAITED_COMPLETE) || call->flags & CALL_ALSO_PROBES)
        return;
    const struct operation_row *only = NULL;
    for (size_t i = 0; i < count; i++) {
        if (rows[i].awaited_by == call->tid && only)
            return;
        only = rows[i].awaited_by == call->tid ? &rows[i] : only;
    }
    /* MPI_Sendrecv has other members for its receive. */
    const struct mpi_call *known = mpi_call_find(session_string(session, call->name));
    if (!only || (only->queue == QUEUE_RECEIVE && known && known->kind == CALL_SENDRECV))
        return;
    call->comm = only->comm;
    call->peer = only->peer;
    call->tag = only->tag;
}

/* `first` and `end` bound the rows of one rank. */
static void trace_rank(struct tracer *tracer, struct operation_row *first,
                       struct operation_row *end)
{
    struct sample *sample = tracer->sample;
    const size_t count = (size_t)(end - first);
    AUTO_ARRAY row_list messages = unclaimed_arrivals(tracer, first->rank);
    AUTO_FREE bool *is_done = xcalloc(count, sizeof *is_done);
    for (struct operation_row *send = first; send < end; send++)
        if (!is_done[send - first] && is_untraced(send))
            trace_alike(tracer, send, end, &messages, &is_done[send - first]);
    for (struct call_row *call = rows_find(&sample->calls, first->rank);
         call && call <= array_last(&sample->calls) && call->rank == first->rank; call++)
        call_adopt_only_operation(tracer->session, call, first, count);
}

/* 0 unless MPI's ranks are the session's. */
static uint32_t size_of_world(const struct sample *sample)
{
    uint32_t size = 0;
    array_each (row, &sample->mpi)
        size = row->world_size > size ? row->world_size : size;
    return size <= SESSION_MAX_RANKS && !sample_is_misnumbered(sample) ? size : 0;
}

void sample_trace_sends(const struct session *session, struct sample *sample)
{
    bool has_any = false;
    array_each (row, &sample->operations)
        has_any |= is_untraced(row);
    const uint32_t size = has_any ? size_of_world(sample) : 0;
    if (!size)
        return;
    struct tracer tracer = {.session = session, .sample = sample};
    list_arrivals(&tracer, size);
    struct operation_row *const rows = sample->operations.items;
    for (size_t start = 0, end = 0; start < sample->operations.count; start = end) {
        bool is_needed = false;
        for (; end < sample->operations.count && rows[end].rank == rows[start].rank; end++)
            is_needed |= is_untraced(&rows[end]);
        if (is_needed && has_delivered_all(sample, rows[start].rank))
            trace_rank(&tracer, rows + start, rows + end);
    }
    array_free(&tracer.arrived);
    rankset_free(&tracer.blind);
    map_free(&tracer.blind_peers);
}
