#include "diagnose/analysis/operations.h"

#include "base/map.h"

/* Two ranks can have any number of messages between them; only so many are tried for a match. */
enum { MATCH_LIMIT = 512 };
#define ANY_PEER UINT32_MAX

static enum fit values_fit(struct mpi_value a, struct mpi_value b)
{
    if (a.state == VALUE_ANY || b.state == VALUE_ANY)
        return FIT_MATCH;
    if (a.state == VALUE_UNKNOWN || b.state == VALUE_UNKNOWN)
        return FIT_PERHAPS;
    return a.state == b.state && a.number == b.number ? FIT_MATCH : FIT_NONE;
}

static enum fit groups_fit(const struct session *session, comm_id first, comm_id second)
{
    static const enum fit fits[] = {
        [COMMS_DIFFER] = FIT_NONE, [COMMS_MAY_BE_ONE] = FIT_PERHAPS, [COMMS_ARE_ONE] = FIT_MATCH};
    return fits[session_compare_comms(session, first, second)];
}

static enum fit messages_fit(const struct session *session, const struct operation *a,
                             const struct operation *b)
{
    enum fit tag = values_fit(a->tag, b->tag), group = groups_fit(session, a->group, b->group);
    if (tag == FIT_NONE)
        return group == FIT_NONE ? FIT_OTHER_TAG_AND_GROUP : FIT_OTHER_TAG;
    if (group == FIT_NONE)
        return FIT_OTHER_GROUP;
    return tag < group ? tag : group;
}

bool messages_may_be_one(const struct session *session, const struct operation *a,
                         const struct operation *b)
{
    return a->kind == b->kind && values_fit(a->peer, b->peer) != FIT_NONE &&
           messages_fit(session, a, b) >= FIT_PERHAPS;
}

/* What the messages are sorted by. */
static uint64_t pair_key(const struct operation *message)
{
    return map_key(message->rank,
                   message->peer.state == VALUE_KNOWN ? message->peer.number : ANY_PEER);
}

static int compare_by_peer(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;
    return pair_key(a) != pair_key(b) ? COMPARE(pair_key(a), pair_key(b))
                                      : COMPARE(a->sequence, b->sequence);
}

struct messages messages_index(const struct session *session, operation_list list)
{
    table_sort((struct table *)&list, sizeof *list.items);
    struct operation *all = list.items;
    id_array firsts = {0};
    for (uint32_t start = 0, end = 0; start < list.count; start = end) {
        while (firsts.count <= all[start].rank)
            array_push(&firsts, start);
        for (; end < list.count && all[end].rank == all[start].rank; end++)
            all[end].sequence = end - start;
        qsort(all + start, end - start, sizeof *all, compare_by_peer);
    }
    array_push(&firsts, (uint32_t)list.count);
    return (struct messages){session, list, firsts};
}

static void consider(const struct messages *messages, const struct operation *one,
                     const struct operation *other, struct counterpart *best)
{
    enum fit fit = messages_fit(messages->session, one, other);
    if (other->peer.state == VALUE_UNKNOWN)
        fit = fit >= FIT_PERHAPS ? FIT_PERHAPS : FIT_NONE;
    if (fit > best->fit)
        *best = (struct counterpart){other, fit};
}

/* Tries the messages of one kind that `rank` has for, or from, `peer`. */
static void match_pair(const struct messages *messages, const struct operation *one, uint32_t rank,
                       uint32_t peer, enum operation_kind kind, struct counterpart *best)
{
    if ((size_t)rank + 1 >= messages->firsts.count)
        return;
    const uint32_t *first = &messages->firsts.items[rank];
    const struct operation *all = messages->all.items + first[0];
    const size_t count = first[1] - first[0];
    const uint64_t key = map_key(rank, peer);
    const size_t start = binary_search(at, count, pair_key(&all[at]) < key);
    for (size_t i = start; i < count && pair_key(&all[i]) == key; i++) {
        if (i - start == MATCH_LIMIT) {
            if (best->fit < FIT_PERHAPS)
                *best = (struct counterpart){&all[i], FIT_PERHAPS};
            return;
        }
        if (all[i].kind == kind)
            consider(messages, one, &all[i], best);
    }
}

static void match_unexpected(const struct messages *messages, const struct operation *receive,
                             struct counterpart *best)
{
    int seen = 0;
    rows_each (other, &messages->all, receive->rank) {
        if (seen++ == MATCH_LIMIT)
            return;
        if (other->kind == OPERATION_UNEXPECTED)
            consider(messages, receive, other, best);
    }
}

struct counterpart messages_counterpart(const struct messages *messages,
                                        const struct operation *one)
{
    struct counterpart best = {0};
    if (one->kind == OPERATION_RECEIVE && one->peer.state == VALUE_ANY)
        match_unexpected(messages, one, &best);
    if (one->peer.state != VALUE_KNOWN)
        return best;
    uint32_t peer = one->peer.number;
    if (one->kind == OPERATION_SEND) {
        match_pair(messages, one, peer, one->rank, OPERATION_RECEIVE, &best);
        match_pair(messages, one, peer, ANY_PEER, OPERATION_RECEIVE, &best);
    } else if (one->kind == OPERATION_RECEIVE) {
        match_pair(messages, one, peer, one->rank, OPERATION_SEND, &best);
        match_pair(messages, one, one->rank, peer, OPERATION_UNEXPECTED, &best);
    }
    return best;
}

bool messages_is_unmatched(const struct messages *messages, const struct operation *send)
{
    struct counterpart best = {0};
    if (send->kind == OPERATION_SEND && send->peer.state == VALUE_KNOWN)
        match_pair(messages, send, send->peer.number, send->rank, OPERATION_UNEXPECTED, &best);
    return best.fit == FIT_MATCH;
}

void messages_free(struct messages *messages)
{
    array_free(&messages->all);
    array_free(&messages->firsts);
}
