/* What an observation holds about the network; see docs/internals/network.md. */
#pragma once

#include "session/schema.h"

/* Ways to reach other hosts on which a lost message leaves no trace for us. The bits are saved. */
enum unseen_transport {
    UNSEEN_VERBS = 1 << 0, /* InfiniBand, RoCE, EFA */
    UNSEEN_SLINGSHOT = 1 << 1,
    UNSEEN_OMNI_PATH = 1 << 2,
    UNSEEN_UDP = 1 << 3,
    UNSEEN_SOCKETS = 1 << 4, /* its sockets could not be read */
};

/* One for each live rank. It tells which host and rank are at the far end of a connection. */
struct endpoint_row {
    uint32_t rank;
    string_id addresses; /* of its network namespace, with blanks between them */
    rankset_id ports;    /* its TCP ports, as a set of numbers */
    uint8_t unseen;      /* enum unseen_transport */
    bool has_all_ports;
};

/* What becomes of the data that a socket was given to send. The numbers are saved. */
enum flow {
    FLOW_IDLE,          /* all of it has arrived */
    FLOW_UNDER_WAY,     /* some has not, and nothing shows that it will not */
    FLOW_WINDOW_CLOSED, /* the peer's host answers, but has no room */
    FLOW_UNANSWERED,    /* none arrived in the whole observation, though it was tried again */
    FLOW_COUNT,
};

/* What the kernel sends again when it gets no answer. The numbers are saved. */
enum retry { RETRY_DATA, RETRY_PROBE, RETRY_CONNECT, RETRY_COUNT };

/* A TCP socket that leads off its host and has something queued. Each host adds a few idle ones,
 * which show that the ranks use TCP. A socket that listens has no peer. */
struct connection_row {
    uint32_t rank;
    string_id peer_address;
    uint16_t port, peer_port;
    uint8_t flow;
    uint8_t retry;
    uint8_t retries;         /* in a row, with no answer */
    uint32_t unacknowledged; /* bytes, sent or not */
    uint32_t unanswered_ms;  /* with FLOW_UNANSWERED: for at least this long */
    /* Bytes, or connections to accept, if the rank took none in the whole observation. */
    uint32_t unread;
};

/* A port of an RDMA device, under the first rank of its host that has the device open. Its counters
 * take in the traffic of other jobs too. */
struct rdma_port_row {
    uint32_t rank;
    string_id device; /* "mlx5_0" */
    uint32_t number;
    string_id state; /* "ACTIVE", "DOWN" */
    bool is_up;
    uint64_t times_downed; /* since its counters were reset */
    string_id counter;     /* the error counter that grew most in the observation, if any did */
    uint64_t growth;
};

extern const struct schema endpoint_schema, connection_schema, rdma_port_schema;
