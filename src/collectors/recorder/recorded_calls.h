/* The MPI functions that the recorder wraps, as X(name, number of arguments, role).
 * Those under BOTH also have a large-count form, such as MPI_Send_c. */
#pragma once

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
