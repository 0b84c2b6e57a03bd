#include "diagnose/analysis/endpoints.h"

#include "base/hash.h"

/* For an address that several hosts have, as that of a bridge for containers. Others are 1 more
 * than the index of their net. */
#define AMBIGUOUS UINT64_MAX

static void add_addresses(struct endpoints *endpoints, const char *addresses)
{
    const uint64_t net = endpoints->nets.count;
    for (const char *at = addresses; *at;) {
        const size_t length = strcspn(at, " ");
        uint64_t *owner = map_slot(&endpoints->net_by_address, hash_bytes(0, at, length));
        *owner = *owner && *owner != net ? AMBIGUOUS : net;
        at += length + (at[length] != '\0');
    }
}

struct endpoints endpoints_index(const struct session *session, const struct sample *sample)
{
    struct endpoints endpoints = {.session = session, .sample = sample};
    struct map net_by_key = {0};
    for (uint32_t i = 0; sample->connections.count && i < sample->endpoints.count; i++) {
        const struct endpoint_row *row = &sample->endpoints.items[i];
        uint64_t *net =
            map_slot(&net_by_key, map_key(session_rank(session, row->rank)->host, row->addresses));
        if (!*net) {
            array_push(&endpoints.nets, (id_array){0});
            *net = endpoints.nets.count;
            add_addresses(&endpoints, session_string(session, row->addresses));
        }
        array_push(&endpoints.nets.items[*net - 1], i);
    }
    map_free(&net_by_key);
    return endpoints;
}

void endpoints_free(struct endpoints *endpoints)
{
    array_each (net, &endpoints->nets)
        array_free(net);
    array_free(&endpoints->nets);
    map_free(&endpoints->net_by_address);
}

bool endpoints_find(const struct endpoints *endpoints, const struct connection_row *row,
                    id_array *ranks)
{
    const struct session *session = endpoints->session;
    const char *address = session_string(session, row->peer_address);
    const uint64_t *net =
        map_find(&endpoints->net_by_address, hash_bytes(0, address, strlen(address)));
    ranks->count = 0;
    if (!net || *net == AMBIGUOUS)
        return net != NULL;
    array_each (index, &endpoints->nets.items[*net - 1]) {
        const struct endpoint_row *far = &endpoints->sample->endpoints.items[*index];
        const struct rankset ports = session_rankset(session, far->ports);
        if (!far->has_all_ports || rankset_contains(&ports, row->peer_port))
            array_push(ranks, far->rank);
    }
    if (ranks->count &&
        session_rank(session, ranks->items[0])->host == session_rank(session, row->rank)->host)
        ranks->count = 0;
    return true;
}
