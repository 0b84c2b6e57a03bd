/* Joins a call's arguments with the ghost's answers and with the rank's pending operations. */
#pragma once

#include "collectors/mpi/reading.h"

struct pending {
    struct operation_row row;
    uint64_t address, waiter; /* as in struct ghost_operation */
};

struct row_builder {
    const struct rank_reading *reading;
    struct communicators *communicators;
    struct session *session;
    struct mpi_row *summary;
    ARRAY(struct pending) operations;
};

/* Also marks the operations that the call waits for, and adds those that no queue lists. */
struct call_row call_row_build(struct row_builder *rows, const struct asked_call *asked);
