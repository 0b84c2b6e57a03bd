#include "session/network_rows.h"

static const struct column endpoint_columns[] = {
    COLUMN_RANK(struct endpoint_row, 1, rank),
    COLUMN_STRING(struct endpoint_row, 2, addresses),
    COLUMN_ID(struct endpoint_row, 3, ports, POOL_RANKSET),
    COLUMN_NUMBER(struct endpoint_row, 4, unseen),
    COLUMN_BOOL(struct endpoint_row, 5, has_all_ports),
};
const struct schema endpoint_schema = SCHEMA("endpoints", struct endpoint_row, endpoint_columns);

static const struct column connection_columns[] = {
    COLUMN_RANK(struct connection_row, 1, rank),
    COLUMN_STRING(struct connection_row, 2, peer_address),
    COLUMN_NUMBER(struct connection_row, 3, port),
    COLUMN_NUMBER(struct connection_row, 4, peer_port),
    COLUMN_UP_TO(struct connection_row, 5, flow, FLOW_COUNT - 1),
    COLUMN_UP_TO(struct connection_row, 6, retry, RETRY_COUNT - 1),
    COLUMN_NUMBER(struct connection_row, 7, retries),
    COLUMN_NUMBER(struct connection_row, 8, unacknowledged),
    COLUMN_NUMBER(struct connection_row, 9, unanswered_ms),
    COLUMN_NUMBER(struct connection_row, 10, unread),
};
const struct schema connection_schema =
    SCHEMA("connections", struct connection_row, connection_columns);

static const struct column rdma_port_columns[] = {
    COLUMN_RANK(struct rdma_port_row, 1, rank),
    COLUMN_STRING(struct rdma_port_row, 2, device),
    COLUMN_NUMBER(struct rdma_port_row, 3, number),
    COLUMN_STRING(struct rdma_port_row, 4, state),
    COLUMN_BOOL(struct rdma_port_row, 5, is_up),
    COLUMN_NUMBER(struct rdma_port_row, 6, times_downed),
    COLUMN_STRING(struct rdma_port_row, 7, counter),
    COLUMN_NUMBER(struct rdma_port_row, 8, growth),
};
const struct schema rdma_port_schema =
    SCHEMA("rdma_ports", struct rdma_port_row, rdma_port_columns);
