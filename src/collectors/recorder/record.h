/* The recorder's memory, as the collector reads it from outside. It is one static object, of which
 * only the pages in use are ever touched. Change RECORD_VERSION with this file. */
#pragma once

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

enum record_role {
    ROLE_PLAIN,
    ROLE_INIT,
    ROLE_FINALIZE,
    ROLE_SEND, /* also MPI_Sendrecv */
    ROLE_START_SEND,
    ROLE_START_RECEIVE,
    ROLE_PREPARE_SEND, /* makes a persistent request */
    ROLE_PREPARE_RECEIVE,
    ROLE_START,
    ROLE_COLLECTIVE,
    ROLE_START_COLLECTIVE,
    ROLE_FREE_COMM,
    ROLE_FREE_REQUEST, /* this and those below may end requests */
    ROLE_COMPLETE_ALL, /* the Wait and Test families */
    ROLE_COMPLETE_ANY,
    ROLE_COMPLETE_SOME,
};

/* The MPI functions that the recorder wraps, as X(name, number of arguments, role).
 * Those under BOTH also have a large-count form, such as MPI_Send_c. */
/* clang-format off */
#define RECORDED_CALLS(X, BOTH) \
    X(Init, 2, INIT) X(Init_thread, 4, INIT) X(Finalize, 0, FINALIZE) \
    BOTH(Send, 6, SEND) BOTH(Ssend, 6, SEND) BOTH(Rsend, 6, SEND) BOTH(Bsend, 6, SEND) \
    BOTH(Sendrecv, 12, SEND) BOTH(Sendrecv_replace, 9, SEND) \
    BOTH(Recv, 7, PLAIN) BOTH(Mrecv, 5, PLAIN) \
    X(Probe, 4, PLAIN) X(Mprobe, 5, PLAIN) X(Iprobe, 5, PLAIN) X(Improbe, 6, PLAIN) \
    BOTH(Isend, 7, START_SEND) BOTH(Issend, 7, START_SEND) BOTH(Irsend, 7, START_SEND) \
    BOTH(Ibsend, 7, START_SEND) BOTH(Irecv, 7, START_RECEIVE) \
    BOTH(Send_init, 7, PREPARE_SEND) BOTH(Ssend_init, 7, PREPARE_SEND) \
    BOTH(Rsend_init, 7, PREPARE_SEND) BOTH(Bsend_init, 7, PREPARE_SEND) \
    BOTH(Recv_init, 7, PREPARE_RECEIVE) \
    X(Start, 1, START) X(Startall, 2, START) X(Request_free, 1, FREE_REQUEST) \
    X(Wait, 2, COMPLETE_ALL) X(Waitall, 3, COMPLETE_ALL) \
    X(Test, 3, COMPLETE_ALL) X(Testall, 4, COMPLETE_ALL) \
    X(Waitany, 4, COMPLETE_ANY) X(Testany, 5, COMPLETE_ANY) \
    X(Waitsome, 5, COMPLETE_SOME) X(Testsome, 5, COMPLETE_SOME) \
    X(Barrier, 1, COLLECTIVE) X(Ibarrier, 2, START_COLLECTIVE) \
    BOTH(Bcast, 5, COLLECTIVE) BOTH(Ibcast, 6, START_COLLECTIVE) \
    BOTH(Reduce, 7, COLLECTIVE) BOTH(Ireduce, 8, START_COLLECTIVE) \
    BOTH(Allreduce, 6, COLLECTIVE) BOTH(Iallreduce, 7, START_COLLECTIVE) \
    BOTH(Scan, 6, COLLECTIVE) BOTH(Iscan, 7, START_COLLECTIVE) \
    BOTH(Exscan, 6, COLLECTIVE) BOTH(Iexscan, 7, START_COLLECTIVE) \
    BOTH(Gather, 8, COLLECTIVE) BOTH(Igather, 9, START_COLLECTIVE) \
    BOTH(Scatter, 8, COLLECTIVE) BOTH(Iscatter, 9, START_COLLECTIVE) \
    BOTH(Allgather, 7, COLLECTIVE) BOTH(Iallgather, 8, START_COLLECTIVE) \
    BOTH(Alltoall, 7, COLLECTIVE) BOTH(Ialltoall, 8, START_COLLECTIVE) \
    BOTH(Reduce_scatter_block, 6, COLLECTIVE) BOTH(Ireduce_scatter_block, 7, START_COLLECTIVE) \
    BOTH(Neighbor_allgather, 7, COLLECTIVE) BOTH(Ineighbor_allgather, 8, START_COLLECTIVE) \
    BOTH(Neighbor_alltoall, 7, COLLECTIVE) BOTH(Ineighbor_alltoall, 8, START_COLLECTIVE) \
    X(Gatherv, 9, COLLECTIVE) X(Igatherv, 10, START_COLLECTIVE) \
    X(Scatterv, 9, COLLECTIVE) X(Iscatterv, 10, START_COLLECTIVE) \
    X(Allgatherv, 8, COLLECTIVE) X(Iallgatherv, 9, START_COLLECTIVE) \
    X(Alltoallv, 9, COLLECTIVE) X(Ialltoallv, 10, START_COLLECTIVE) \
    X(Alltoallw, 9, COLLECTIVE) X(Ialltoallw, 10, START_COLLECTIVE) \
    X(Reduce_scatter, 6, COLLECTIVE) X(Ireduce_scatter, 7, START_COLLECTIVE) \
    X(Neighbor_allgatherv, 8, COLLECTIVE) X(Ineighbor_allgatherv, 9, START_COLLECTIVE) \
    X(Neighbor_alltoallv, 9, COLLECTIVE) X(Ineighbor_alltoallv, 10, START_COLLECTIVE) \
    X(Neighbor_alltoallw, 9, COLLECTIVE) X(Ineighbor_alltoallw, 10, START_COLLECTIVE) \
    X(Comm_dup, 2, COLLECTIVE) X(Comm_dup_with_info, 3, COLLECTIVE) \
    X(Comm_idup, 3, START_COLLECTIVE) X(Comm_create, 3, COLLECTIVE) \
    X(Comm_split, 4, COLLECTIVE) X(Comm_split_type, 5, COLLECTIVE) \
    X(Cart_create, 6, COLLECTIVE) X(Cart_sub, 3, COLLECTIVE) X(Graph_create, 6, COLLECTIVE) \
    X(Dist_graph_create, 9, COLLECTIVE) X(Dist_graph_create_adjacent, 10, COLLECTIVE) \
    X(Intercomm_merge, 3, COLLECTIVE) X(Comm_free, 1, FREE_COMM) X(Comm_disconnect, 1, FREE_COMM) \
    X(Win_create, 6, COLLECTIVE) X(Win_allocate, 6, COLLECTIVE) \
    X(Win_allocate_shared, 6, COLLECTIVE) X(Win_create_dynamic, 3, COLLECTIVE) \
    X(Win_fence, 2, PLAIN) X(Win_free, 1, PLAIN) \
    X(File_open, 5, COLLECTIVE) X(File_close, 1, PLAIN) X(File_set_view, 6, PLAIN) \
    X(File_read_all, 5, PLAIN) X(File_write_all, 5, PLAIN) \
    X(File_read_at_all, 6, PLAIN) X(File_write_at_all, 6, PLAIN)
/* clang-format on */

#define RECORDED_NUMBER(name, count, role) RECORDED_##name,
enum recorded_call { RECORDED_CALLS(RECORDED_NUMBER, RECORDED_NUMBER) RECORDED_COUNT };

#define RECORDED_NAME(name, count, role) "MPI_" #name,
static inline const char *recorded_call_name(enum recorded_call call)
{
    static const char *const names[] = {RECORDED_CALLS(RECORDED_NAME, RECORDED_NAME)};
    return names[call];
}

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
 * struct record_peer for each peer. A spawned rank does not: its number is taken in the first
 * world. */
#define FINAL_COUNTS_VARIABLE "RANKTREE_COUNTS_FOLDER"

struct final_counts_header {
    uint32_t version; /* RECORD_VERSION */
    uint32_t rank, world_size;
    uint32_t pid;
    uint32_t peer_count;
    char host[68];
};
