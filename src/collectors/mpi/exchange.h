/*
 * The shared memory that holds a query to an MPI reader: a confined process that runs a rank's own
 * MPI library on a private copy of the rank's memory. The reader gets it as descriptor 0. It runs
 * code from the job, so the collector checks every count and index of the answer.
 */
#pragma once

#include "runtimes/mpi_abi.h"
#include "session/mpi_rows.h"

/* The rank's symbols that the reader calls or changes whatever the ABI; any may be missing. */
/* clang-format off */
#define READER_SYMBOLS(X) \
    X(PMPI_Comm_rank) X(PMPI_Comm_size) X(PMPI_Comm_group) X(PMPI_Comm_remote_group) \
    X(PMPI_Comm_test_inter) X(PMPI_Comm_get_name) X(PMPI_Comm_set_name) \
    X(PMPI_Comm_set_errhandler) X(PMPI_Comm_f2c) X(PMPI_Group_size) X(PMPI_Group_rank) \
    X(PMPI_Group_translate_ranks) X(PMPI_Win_get_group) X(PMPI_Win_get_name) X(PMPI_Win_f2c) \
    X(PMPI_File_get_group) X(PMPI_File_f2c) X(PMPI_Type_size_x) X(PMPI_Type_f2c) \
    X(PMPI_Type_get_name) X(PMPI_Group_f2c) X(PMPI_Comm_get_attr) X(PMPI_Comm_remote_size) \
    X(PMPI_Win_test) X(PMPI_Comm_dup) X(PMPI_Type_vector) X(PMPI_Type_commit) \
    X(PMPI_Issend) X(PMPI_Ibarrier) X(PMPI_Start) X(PMPI_Request_get_status) X(PMPI_Test_cancelled) \
    X(PMPI_Request_f2c) X(PMPI_Improbe) X(PMPI_Irecv) X(PMPI_Recv_init) X(PMPI_Send_init) \
    X(PMPI_Query_thread) X(PMPI_Session_init) X(PMPI_Cancel) X(PMPI_Wait) X(ucp_worker_progress) \
    X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_unlock) X(pthread_spin_lock)
/* clang-format on */

#define READER_SYMBOL_ID(name) SYMBOL_##name,
enum reader_symbol { READER_SYMBOLS(READER_SYMBOL_ID) READER_SYMBOL_COUNT };

enum {
    READER_EXCHANGE_VERSION = 4,
    READER_MAX_RANGES = 1 << 16,
    READER_MAX_REQUESTS = 1 << 15, /* of one call */
    READER_MAX_LOOKUPS = READER_MAX_REQUESTS + 2048,
    READER_MAX_GROUPS = 4096,
    READER_MAX_WORLDS = 4096,
    READER_MAX_OPERATIONS = 1 << 16,
    READER_QUEUE_LENGTH = 1024, /* past this, a queue keeps only what a call waits for */
    READER_MAX_MEMBERS = 1 << 21,
    READER_NAME_SIZE = 64,
    READER_NONE = -1,
    READER_ANY = -2, /* as a peer or tag, whatever the library's own constant is */
};

enum reader_range_kind { RANGE_DATA, RANGE_CODE, RANGE_DEVICE /* never read */ };

struct reader_range {
    uint64_t start, end;
    uint32_t kind;
};

enum reader_subject {
    SUBJECT_COMM,
    SUBJECT_COMM_OBJECT, /* an address that may be the library's structure for a communicator */
    SUBJECT_GROUP,
    SUBJECT_WINDOW,
    SUBJECT_FILE,
    SUBJECT_DATATYPE,
    SUBJECT_ORIGINS, /* a window, for the group that MPI_Win_post has exposed it to */
    SUBJECT_REQUEST,
    SUBJECT_RECEIVE_FRAME, /* the stack address below which a blocking receive has its frames */
};

enum reader_request_state {
    REQUEST_UNREADABLE,
    REQUEST_DONE,       /* complete, inactive or null */
    REQUEST_TRANSFER,   /* the result is an index into `operations` */
    REQUEST_COLLECTIVE, /* the result is a group */
};

struct reader_lookup {
    uint32_t subject;
    uint32_t is_fortran;
    uint64_t handle;
    /* Answers. */
    int64_t result; /* a group's index or a datatype's size; starts as READER_NONE */
    uint32_t request_state;
    char name[READER_NAME_SIZE]; /* of a datatype */
};

/* A communicator, or the group of a window or file. */
struct reader_group {
    uint64_t handle;
    int64_t context; /* READER_NONE if it is not known, or not the same in every member */
    int32_t size, remote_size;
    int32_t leader;       /* the local group's rank 0, as in `members` */
    int32_t first_member; /* in `members`: the local group, then the remote one; or READER_NONE */
    uint32_t is_world_order; /* the members are its world's, and are not listed */
    char name[READER_NAME_SIZE];
};

enum reader_outcome {
    OUTCOME_NOT_REACHED, /* the reader died or ran out of time first */
    OUTCOME_COMPLETE,
    OUTCOME_TOO_MANY,
    OUTCOME_SOME_UNREADABLE,
    OUTCOME_FAILED,
    OUTCOME_UNSUPPORTED,
};

/* Of its bytes, group, peer and tag, any may be READER_NONE. */
struct reader_operation {
    uint64_t address; /* of the request */
    uint64_t waiter;  /* an address on the stack of a thread that waits for it, or 0 */
    int64_t bytes;
    int32_t group;
    int32_t peer; /* a rank of that group, or READER_ANY */
    int32_t tag;
    uint8_t queue;      /* enum queue_kind */
    uint8_t is_step;    /* the library made it for a collective */
    uint8_t is_matched; /* a receive that has its message, but not yet all of the data */
};

enum reader_task {
    TASK_QUEUES = 1,
    TASK_MEMBERS = 2, /* list them even where this rank is not the communicator's first */
    TASK_FINGERPRINT = 4,
};

enum reader_stage { STAGE_NOT_STARTED, STAGE_NOT_CONFINED, STAGE_CONFINED, STAGE_LIBRARY_ANSWERS };

struct reader_exchange {
    /* The query. */
    uint32_t version;
    uint32_t abi; /* its number */
    uint32_t tasks;
    int32_t pid;
    uint32_t uid, gid;
    uint64_t page_bytes;
    uint64_t thread_pointer;
    uint64_t symbols[READER_SYMBOL_COUNT];
    uint64_t own_symbols[MPI_OWN_SYMBOLS]; /* those that the ABI lists */
    uint64_t handles[HANDLE_COUNT];
    uint32_t world_start; /* the job's number for rank 0 of this rank's world */
    uint32_t range_count, lookup_count, world_count;

    /* The answer. */
    uint32_t stage;
    int32_t world_rank, world_size;
    uint32_t thread_level; /* enum thread_level */
    uint64_t fingerprint;  /* changes when the rank posts a receive; 0 if it could not be had */
    uint32_t group_count, member_count, operation_count;
    uint32_t outcomes[MESSAGE_QUEUE_COUNT]; /* by enum queue_kind; steps count as well */
    uint32_t lists_blocking_calls;          /* their transfers are among the operations */

    struct reader_lookup lookups[READER_MAX_LOOKUPS];
    struct reader_range ranges[READER_MAX_RANGES]; /* in address order */
    struct world_row worlds[READER_MAX_WORLDS];
    struct reader_group groups[READER_MAX_GROUPS];
    struct reader_operation operations[READER_MAX_OPERATIONS];
    int32_t members[READER_MAX_MEMBERS]; /* as the job numbers them; else negative */
};
