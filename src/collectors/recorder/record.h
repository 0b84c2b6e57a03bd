/* The recorder's memory, as the collector reads it from outside. It is one static object, of which
 * only the pages in use are ever touched. Change RECORD_VERSION with this file or recorded_calls.h.
 */
#pragma once

#include "collectors/recorder/recorded_calls.h"

#include <stdint.h>

#define RECORD_LIBRARY "libranktree-recorder.so"
#define RECORD_SYMBOL "ranktree_record"

enum {
    RECORD_VERSION = 1,
    RECORD_THREADS = 64,
    RECORD_HISTORY = 32, /* calls of each thread */
    RECORD_COMMS = 1024,
    RECORD_REQUESTS = 4096,
    RECORD_PEERS = 1 << 15,
};

/* Besides world ranks and tags. */
enum { RECORD_UNKNOWN = -1, RECORD_ANY = -2, RECORD_NOBODY = -3 };

/* A communicator's serial number is never used twice, and gives its slot modulo RECORD_COMMS.
 * 0 is no communicator. */
enum { RECORD_WORLD = RECORD_COMMS };

struct record_comm {
    uint64_t handle;
    uint64_t collectives;
    uint32_t serial; /* 0 if the slot is free */
    uint32_t last_collective;
};

struct record_message {
    int64_t bytes; /* or RECORD_UNKNOWN */
    uint32_t comm;
    int32_t peer, tag;
    uint32_t call;
};

struct record_entry {
    struct record_message message;
    int32_t source, source_tag; /* the receive of MPI_Sendrecv */
    uint64_t site;              /* the return address in the application; 0 if not known */
    uint64_t repeats;
    int64_t began_ms; /* of the last repeat, since 1970; up to a clock tick early */
};

struct record_thread {
    uint64_t entry_count;
    uint32_t tid;         /* 0 if the slot is free */
    uint32_t in_call;     /* the last entry has not returned */
    uint32_t knows_waits; /* its pending requests are all in the table, and `done` is right */
    uint32_t unused;
    struct record_entry entries[RECORD_HISTORY]; /* a ring */
};

enum record_request_state {
    RECORD_FREE,
    RECORD_INACTIVE, /* persistent, and not started */
    RECORD_PENDING,
    RECORD_DONE, /* but the application has yet to learn of it */
};

struct record_request {
    uint64_t handle;
    struct record_message message;
    uint32_t serial;
    uint32_t awaited_by; /* a tid */
    uint8_t state;
    uint8_t role; /* of the call that made it */
};

struct record_peer {
    uint64_t messages, bytes;
    uint32_t rank_plus_one; /* 0 if the slot is free */
};

struct record_header {
    uint32_t version; /* 0 until MPI has started */
    uint32_t world_size;
    uint32_t thread_limit, comm_limit, peer_limit; /* slots that may be in use */
    uint32_t request_count;
    uint64_t changes; /* to the requests; odd while one is being made */
    struct record_peer other_peers;
};

struct record {
    struct record_header header;
    struct record_thread threads[RECORD_THREADS];
    struct record_comm comms[RECORD_COMMS];
    struct record_request requests[RECORD_REQUESTS];
    struct record_peer peers[RECORD_PEERS];
};

/* A rank that has ended cannot be sampled. So in MPI_Finalize, if this variable names a folder, the
 * recorder leaves its message counts there in a file named after the rank: this header, and then a
 * struct record_peer for each peer. */
#define FINAL_COUNTS_VARIABLE "RANKTREE_TALLY_FOLDER"

struct final_counts_header {
    uint32_t version; /* RECORD_VERSION */
    uint32_t rank, world_size;
    uint32_t pid;
    uint32_t peer_count;
    char host[68];
};
