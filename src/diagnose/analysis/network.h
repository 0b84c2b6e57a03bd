/* What the ranks' connections show: whether messages are being lost, or could be unseen. The rules
 * are in docs/internals/network.md. */
#pragma once

#include "diagnose/analysis/ranks.h"

/* A connection from a rank to a rank on another host. */
struct link {
    const struct connection_row *row;
    uint32_t peer;
    bool is_peer_known; /* else `peer` only stands for its host */
};

typedef ARRAY(struct link) link_list;

struct network {
    /* The ranks on the hosts whose broken links stall the job; none if it is not stalled so. */
    struct rankset at_fault;
    /* A message between two ranks could not be lost, or still under way, without our seeing it. */
    bool is_seen;
    bool uses_tcp;  /* between ranks on two hosts */
    uint8_t unseen; /* enum unseen_transport, of all ranks together */

    link_list broken;      /* their data gets no answer */
    link_list under_way;   /* their data is neither through nor shown to be lost, and is awaited */
    link_list unread;      /* their own rank leaves data unread */
    uint32_t broken_pairs; /* of hosts */
    string_id shared_host; /* the one that two or more pairs all have; or 0 */
    /* Data that gets no answer from an address that no sampled host has; or NULL. */
    const struct connection_row *to_unknown_host;
    /* For each host whose ranks wait and have no RDMA port that is up: one of those ports. */
    ARRAY(const struct rdma_port_row *) dead_ports;

    bool *awaits_data; /* private: ask network_explains() */
};

/* Cannot fail. Free the result with network_free(). */
struct network network_read(const struct sampled_job *job, const struct ranks *ranks);
void network_free(struct network *network);

/* Whether these ranks may wait only because data is lost or under way. */
bool network_explains(const struct network *network, const struct ranks *ranks,
                      const struct rankset *waiting);
