/*
 * The shared memory through which the sampler questions a ghost: a confined process that runs a
 * rank's own MPI library on a private copy of the rank's memory. The ghost gets it as descriptor 0.
 * It runs code from the job, so the sampler checks every count and index of the answer.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mpi_family { FAMILY_UNKNOWN, FAMILY_OPEN_MPI, FAMILY_MPICH };

/* The rank's symbols that the ghost calls or changes; any may be missing. */
/* clang-format off */
#define GHOST_SYMBOLS(X) \
    X(PMPI_Comm_rank) X(PMPI_Comm_size) X(PMPI_Comm_group) X(PMPI_Comm_remote_group) \
    X(PMPI_Comm_test_inter) X(PMPI_Comm_get_name) X(PMPI_Comm_set_name) \
    X(PMPI_Comm_set_errhandler) X(PMPI_Comm_f2c) X(PMPI_Group_size) X(PMPI_Group_rank) \
    X(PMPI_Group_translate_ranks) X(PMPI_Win_get_group) X(PMPI_Win_get_name) X(PMPI_Win_f2c) \
    X(PMPI_File_get_group) X(PMPI_File_f2c) X(PMPI_Type_size_x) X(PMPI_Type_f2c) \
    X(PMPI_Request_f2c) X(PMPI_Improbe) X(PMPI_Irecv) X(PMPI_Recv_init) X(PMPI_Send_init) \
    X(PMPI_Query_thread) X(PMPI_Session_init) X(ompi_mpi_comm_world) X(ompi_mpi_comm_self) \
    X(ompi_mpi_comm_null) X(ompi_mpi_byte) X(ompi_request_null) X(ompi_mpi_param_check) \
    X(mca_pml_base_send_requests) X(mca_pml_base_recv_requests) X(opal_list_t_class) \
    X(opal_uses_threads) X(opal_progress) X(ucp_worker_progress) X(pthread_mutex_lock) \
    X(pthread_mutex_trylock) X(pthread_mutex_unlock) X(pthread_spin_lock) \
    X(PMPI_Cancel) X(PMPI_Wait)
/* clang-format on */

#define GHOST_SYMBOL_ID(name) SYMBOL_##name,
enum ghost_symbol { GHOST_SYMBOLS(GHOST_SYMBOL_ID) GHOST_SYMBOL_COUNT };

enum {
    GHOST_EXCHANGE_VERSION = 1,
    GHOST_MAX_RANGES = 1 << 16,
    GHOST_MAX_LOOKUPS = 2048,
    GHOST_MAX_GROUPS = 256,
    GHOST_MAX_OPERATIONS = 1024, /* in each queue */
    GHOST_MAX_MEMBERS = 1 << 21,
    GHOST_NAME_SIZE = 64,
    GHOST_NONE = -1,
    GHOST_ANY = -2, /* as a peer or tag, whatever the library's own constant is */
};

#define MPICH_COMM_WORLD 0x44000000U

/* Four bits of each of MPICH's handles tell what kind of object it names. */
static inline bool mpich_handle_is_comm(uint32_t handle)
{
    return (handle >> 26 & 0xf) == 1;
}

struct ghost_range {
    uint64_t start, end;
    uint32_t executable;
};

enum ghost_subject {
    SUBJECT_COMM,
    SUBJECT_COMM_OBJECT, /* an address that may be MPICH's structure for a communicator */
    SUBJECT_WINDOW,
    SUBJECT_FILE,
    SUBJECT_DATATYPE,
    SUBJECT_REQUEST,
};

enum ghost_request_state {
    REQUEST_UNREADABLE,
    REQUEST_DONE,       /* complete, inactive or null */
    REQUEST_TRANSFER,   /* the result is the address of one of the operations */
    REQUEST_COLLECTIVE, /* the result is a group */
};

struct ghost_lookup {
    uint32_t subject;
    uint32_t is_fortran;
    uint64_t handle;
    /* Answers. */
    int64_t result; /* a group's index or a datatype's size; starts as GHOST_NONE */
    uint32_t request_state;
};

/* A communicator, or the group of a window or file. */
struct ghost_group {
    uint64_t handle;
    int64_t context; /* GHOST_NONE if it is not known, or not the same in every member */
    int32_t size, remote_size;
    int32_t leader;          /* the world rank of the local group's rank 0 */
    int32_t first_member;    /* in `members`: the local group, then the remote one; or GHOST_NONE */
    uint32_t is_world_order; /* the members are 0, 1... and are not listed */
    char name[GHOST_NAME_SIZE];
};

enum ghost_queue_kind { GHOST_SENDS, GHOST_RECEIVES, GHOST_UNEXPECTED, GHOST_QUEUE_COUNT };

enum ghost_outcome {
    OUTCOME_NOT_REACHED, /* the ghost died or ran out of time first */
    OUTCOME_COMPLETE,
    OUTCOME_TOO_MANY,
    OUTCOME_FAILED,
    OUTCOME_UNSUPPORTED,
};

struct ghost_operation {
    uint64_t address; /* of the request */
    uint64_t waiter;  /* an address on the stack of a thread that waits for it, or 0 */
    int64_t bytes;
    int32_t group;
    int32_t peer; /* a rank of that group, or GHOST_ANY */
    int32_t tag;
};

struct ghost_queue {
    uint32_t outcome;
    uint32_t count;
    struct ghost_operation operations[GHOST_MAX_OPERATIONS];
};

enum ghost_task {
    TASK_QUEUES = 1,
    TASK_MEMBERS = 2, /* list them even where this rank is not the communicator's first */
    TASK_FINGERPRINT = 4,
};

enum ghost_stage { STAGE_NOT_STARTED, STAGE_NOT_CONFINED, STAGE_CONFINED, STAGE_LIBRARY_ANSWERS };

struct ghost_exchange {
    /* The question. */
    uint32_t version;
    uint32_t family;
    uint32_t tasks;
    int32_t pid;
    uint32_t uid, gid;
    uint64_t thread_pointer;
    uint64_t symbols[GHOST_SYMBOL_COUNT];
    uint32_t range_count, lookup_count;

    /* The answer. */
    uint32_t stage;
    int32_t world_rank, world_size;
    uint64_t fingerprint; /* changes when the rank posts a receive; 0 if it could not be had */
    uint32_t group_count, member_count;

    struct ghost_lookup lookups[GHOST_MAX_LOOKUPS];
    struct ghost_range ranges[GHOST_MAX_RANGES]; /* what may be read, in address order */
    struct ghost_group groups[GHOST_MAX_GROUPS];
    struct ghost_queue queues[GHOST_QUEUE_COUNT];
    int32_t members[GHOST_MAX_MEMBERS]; /* world ranks; negative for a process of another job */
};
