#include "diagnose/analysis/network.h"

#include "diagnose/analysis/endpoints.h"

#include <sys/param.h>

struct reading {
    const struct sampled_job *job;
    const struct ranks *ranks;
    struct network *out;
    bool has_awaited_loss;
};

static string_id host_of(const struct reading *reading, uint32_t rank)
{
    return session_rank(reading->job->session, rank)->host;
}

/* A saved file may have rows for ranks that it has nothing else of. */
static enum rank_state_kind kind_of(const struct reading *reading, uint32_t rank)
{
    return rank < reading->job->size ? reading->ranks->states[rank].kind : RANK_UNSEEN;
}

static bool may_wait_for(const struct reading *reading, uint32_t rank, uint32_t other)
{
    if (kind_of(reading, rank) != RANK_WAITING)
        return false;
    const struct rank_state *state = &reading->ranks->states[rank];
    for (uint32_t i = 0; i < state->wait_count; i++)
        array_each (need, &reading->ranks->waits.all.items[state->first_wait + i].needs)
            if (need->kind == OPERATION_COLLECTIVE || need->peer.state != VALUE_KNOWN ||
                need->peer.number == other)
                return true;
    return false;
}

static void mark_as_awaiting(struct reading *reading, uint32_t rank)
{
    if (!reading->out->awaits_data)
        reading->out->awaits_data = xcalloc(reading->job->size, sizeof(bool));
    reading->out->awaits_data[rank] = true;
}

/* A sender would wait in any case while its receiver computes. */
static bool mark_awaiting_ends(struct reading *reading, uint32_t sender, const id_array *receivers)
{
    bool is_awaited = false;
    array_each (receiver, receivers) {
        const bool receiver_waits = may_wait_for(reading, *receiver, sender);
        const bool sender_waits =
            may_wait_for(reading, sender, *receiver) && kind_of(reading, *receiver) != RANK_WORKING;
        if (receiver_waits)
            mark_as_awaiting(reading, *receiver);
        if (sender_waits)
            mark_as_awaiting(reading, sender);
        is_awaited |= receiver_waits || sender_waits;
    }
    return is_awaited;
}

/* A kernel drops what a full queue has no room for, which looks like loss from the other end. And
 * what comes after unread data is not missed yet. */
static bool is_behind_unread_data(const struct sample *sample, const struct connection_row *row,
                                  const id_array *receivers)
{
    const uint16_t seen_as = row->retry == RETRY_CONNECT ? 0 : row->port;
    array_each (receiver, receivers)
        rows_each (far, &sample->connections, *receiver)
            if (far->unread && far->port == row->peer_port && far->peer_port == seen_as)
                return true;
    return false;
}

static void read_link(struct reading *reading, const struct connection_row *row,
                      const id_array *peers)
{
    struct network *out = reading->out;
    const struct link link = {row, peers->items[0], peers->count == 1};
    out->uses_tcp = true;
    if (row->unread)
        array_push(&out->unread, link);
    if ((row->flow != FLOW_UNANSWERED && row->flow != FLOW_UNDER_WAY) ||
        is_behind_unread_data(reading->job->sample, row, peers))
        return;
    const bool is_awaited = mark_awaiting_ends(reading, row->rank, peers);
    if (row->flow == FLOW_UNANSWERED) {
        array_push(&out->broken, link);
        reading->has_awaited_loss |= is_awaited;
    } else if (is_awaited) {
        array_push(&out->under_way, link);
    }
}

static void read_connections(struct reading *reading)
{
    struct network *out = reading->out;
    struct endpoints endpoints = endpoints_index(reading->job->session, reading->job->sample);
    AUTO_ARRAY id_array peers = {0};
    array_each (row, &reading->job->sample->connections) {
        const bool is_idle = row->flow == FLOW_IDLE && !row->unread;
        if (!row->peer_address || (is_idle && out->uses_tcp))
            continue;
        const bool is_known = endpoints_find(&endpoints, row, &peers);
        if (peers.count)
            read_link(reading, row, &peers);
        else if (!is_known && row->flow == FLOW_UNANSWERED && !out->to_unknown_host)
            out->to_unknown_host = row;
    }
    endpoints_free(&endpoints);
}

/* Counts the pairs of hosts, and adds to `hosts` the one that all share, or else all. */
static void find_broken_hosts(struct reading *reading, struct map *hosts)
{
    struct network *out = reading->out;
    struct map pairs = {0}, pairs_by_host = {0};
    array_each (link, &out->broken) {
        const string_id one = host_of(reading, link->row->rank);
        const string_id other = host_of(reading, link->peer);
        if ((*map_slot(&pairs, map_key(MIN(one, other), MAX(one, other))))++ == 0) {
            ++*map_slot(&pairs_by_host, one);
            ++*map_slot(&pairs_by_host, other);
        }
    }
    out->broken_pairs = (uint32_t)pairs.count;
    for (size_t end = 0; end < 2 && pairs.count > 1; end++) {
        const struct link *first = out->broken.items;
        const string_id host = host_of(reading, end ? first->peer : first->row->rank);
        if (*map_slot(&pairs_by_host, host) == pairs.count)
            out->shared_host = host;
    }
    map_free(&pairs);
    if (out->shared_host) {
        map_free(&pairs_by_host);
        map_slot(&pairs_by_host, out->shared_host);
    }
    *hosts = pairs_by_host;
}

/* Libraries open devices that they do not use. So a port that is down is at fault only if its host
 * has no other way to its peers, while another host does have a port that is up. And no data
 * is seen to be lost, so the waits may as well be for a rank that is still at work. */
static void find_dead_ports(struct reading *reading, struct map *hosts)
{
    const uint32_t *in_state = reading->ranks->in_state;
    if (in_state[RANK_ADVANCING] || in_state[RANK_WORKING] ||
        reading->out->unseen & UNSEEN_SLINGSHOT)
        return;
    const struct sample *sample = reading->job->sample;
    struct map live = {0}, dead = {0};
    array_each (port, &sample->rdma_ports)
        if (port->is_up)
            map_slot(&live, host_of(reading, port->rank));
    array_each (port, &sample->rdma_ports)
        if (live.count && !map_find(&live, host_of(reading, port->rank)))
            *map_slot(&dead, host_of(reading, port->rank)) =
                (uint64_t)(port - sample->rdma_ports.items);
    for (uint32_t rank = 0; dead.count && rank < reading->job->size; rank++) {
        const uint64_t *port = map_find(&dead, host_of(reading, rank));
        if (!port || kind_of(reading, rank) != RANK_WAITING)
            continue;
        mark_as_awaiting(reading, rank);
        if ((*map_slot(hosts, host_of(reading, rank)))++ == 0)
            array_push(&reading->out->dead_ports, &sample->rdma_ports.items[*port]);
        reading->has_awaited_loss = true;
    }
    map_free(&live);
    map_free(&dead);
}

struct network network_read(const struct sampled_job *job, const struct ranks *ranks)
{
    struct network out = {0};
    struct reading reading = {job, ranks, &out, false};
    struct map hosts = {0};
    array_each (row, &job->sample->endpoints)
        out.unseen |= row->unseen;
    read_connections(&reading);
    if (out.uses_tcp)
        find_broken_hosts(&reading, &hosts);
    else
        find_dead_ports(&reading, &hosts);
    for (uint32_t rank = 0; reading.has_awaited_loss && rank < job->size; rank++)
        if (map_find(&hosts, host_of(&reading, rank)))
            rankset_add(&out.at_fault, rank);
    map_free(&hosts);

    out.is_seen =
        !ranks->in_state[RANK_UNSEEN] &&
        ((out.uses_tcp && !out.unseen) || session_format_hosts(NULL, job->session, NULL) <= 1);
    return out;
}

void network_free(struct network *network)
{
    rankset_free(&network->at_fault);
    array_free(&network->broken);
    array_free(&network->under_way);
    array_free(&network->unread);
    array_free(&network->dead_ports);
    free(network->awaits_data);
}

/* A collective passes its data on through other ranks, so any of those can hold it up. */
bool network_explains(const struct network *network, const struct ranks *ranks,
                      const struct rankset *waiting)
{
    if (!network->awaits_data)
        return false;
    rankset_each (rank, waiting) {
        const struct wait *wait = rank_wait(ranks, rank);
        if (network->awaits_data[rank] || (wait && wait_collective(wait)))
            return true;
    }
    return false;
}
