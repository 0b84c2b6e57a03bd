/* A request of the rank's, and what a file about one messaging layer's requests provides. */
#pragma once

#include "programs/mpi_reader/library.h"

enum request_kind {
    KIND_UNKNOWN,
    KIND_DONE, /* complete, inactive, free or null */
    KIND_SEND,
    KIND_RECEIVE,
    KIND_PERSISTENT_SEND,
    KIND_TRANSFER, /* a send or a receive, where the layer does not say which */
    KIND_COLLECTIVE,
    KIND_OTHER, /* of a window, of a file... */
};

/* Requests of one kind and route have one layout. */
enum route {
    ROUTE_LOCAL, /* shared memory, where a layer keeps that apart */
    ROUTE_ALONE, /* the same for a communicator with one member */
    ROUTE_USUAL,
    ROUTE_COUNT,
};

/* What a request shows before any experiment. */
struct request {
    uint64_t address, handle;
    uint64_t size;    /* 0 if it is not known, or if a part comes before the address */
    uint64_t carrier; /* of a persistent one: the request that does its work this time, if any */
    uint64_t comm;    /* 0 unless it holds its communicator */
    uint64_t waiter;  /* as in struct reader_operation */
    enum request_kind kind;
    enum route route;
};

/* Whom a transfer is with. As in struct reader_operation, any part may be unknown. */
struct envelope {
    uint64_t comm;
    int64_t bytes;
    int32_t peer, tag;
    bool is_step;
    bool is_placed; /* it is known whether the program made it, or the library */
};

#define UNKNOWN_ENVELOPE                                                                           \
    ((struct envelope){.bytes = READER_NONE, .peer = READER_NONE, .tag = READER_NONE})

/* Those of the rank's ABI are tried in turn. All but `learn` run in a step. */
struct request_reader {
    const struct mpi_abi *abi;
    /* Learns the layouts, in attempts of its own. False unless the rank uses this layer. */
    bool (*learn)(void);
    /* Where the request with this C handle is, or 0 for one that is always complete. */
    uint64_t (*address_of)(uint64_t handle);
    /* Of any address that `address_of` or `list` gives. */
    struct request (*inspect)(uint64_t address);
    /* Visits at least every pending send and receive. False if this layer's cannot be listed. */
    bool (*list)(void (*visit)(uint64_t address));
    /* Optional: without it, envelopes are read by experiment. */
    struct envelope (*read_envelope)(const struct request *request);
    bool lists_blocking_calls; /* as in struct reader_exchange */
};

extern const struct request_reader ob1_request_reader, open_mpi_request_reader,
    mpich_request_reader;
/* The one that the rank uses. */
extern const struct request_reader *layer;
