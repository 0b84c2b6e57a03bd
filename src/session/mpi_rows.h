/* What a sample holds about the state of MPI. In every field 0 means "not known". The numbers of
 * the enumerations are saved. */
#pragma once

#include "base/array.h"
#include "session/schema.h"

enum value_state {
    VALUE_UNKNOWN,
    VALUE_KNOWN,
    VALUE_ANY,  /* MPI_ANY_SOURCE, MPI_ANY_TAG */
    VALUE_NONE, /* MPI_PROC_NULL */
};

/* A world rank or a tag. */
struct mpi_value {
    uint32_t number; /* only if VALUE_KNOWN */
    uint8_t state;   /* enum value_state */
};

enum queue_kind { QUEUE_SEND, QUEUE_RECEIVE, QUEUE_UNEXPECTED, QUEUE_COLLECTIVE };
enum { MESSAGE_QUEUE_COUNT = QUEUE_COLLECTIVE };

enum queue_state {
    QUEUE_UNAVAILABLE, /* no rows does not mean empty */
    QUEUE_PARTIAL,     /* the rows are right, but there may be more */
    QUEUE_COMPLETE,
};

/* What MPI_Query_thread gives. */
enum thread_level { LEVEL_UNKNOWN, LEVEL_SINGLE, LEVEL_FUNNELED, LEVEL_SERIALIZED, LEVEL_MULTIPLE };

/* One for each MPI_COMM_WORLD of a job that has spawned; other jobs have none. The launcher's own
 * comes first, and the ranks of each further world are numbered on from there. Wherever a sample
 * has a "world rank", it is by that numbering. */
struct world_row {
    uint32_t rank; /* its first */
    uint32_t size;
    uint64_t number; /* as in struct launcher_type: 0 unless it was spawned */
};

typedef ARRAY(struct world_row) world_list;

extern const struct schema world_schema;

/* NULL if no world has the rank. */
const struct world_row *world_of_rank(const world_list *worlds, uint32_t rank);

/* One for each readable rank, in a sample that asks for calls or queues. */
struct mpi_row {
    uint32_t rank;
    string_id library; /* "Open MPI", "MPICH" or a file name; 0 if the process has no MPI */
    /* The rank in MPI_COMM_WORLD. Peers and members are such ranks, so where this is known and is
     * not `rank` (as can be with --processes), they do not number the session's ranks. */
    struct mpi_value world_rank;
    uint32_t world_size;
    string_id limitation; /* why arguments or communicators are missing, if there is one cause */
    string_id unwatched;  /* why there were no hardware breakpoints in an observation */
    uint8_t queue_state[MESSAGE_QUEUE_COUNT];    /* enum queue_state, by enum queue_kind */
    string_id queue_reason[MESSAGE_QUEUE_COUNT]; /* unless complete; follows "because" */
    uint8_t thread_level;                        /* enum thread_level */
    bool has_all_steps; /* the sample lists every step of its blocking collectives */
};

extern const struct schema mpi_schema;

/* Whether the thread got anywhere in MPI during the observation. */
enum call_progress {
    PROGRESS_NOT_MEASURED, /* a quick sample or a core file */
    PROGRESS_BLOCKED,      /* a breakpoint shows that this very call never returned */
    /* Without breakpoints: the same call and stack from first to last, and the library's own count
     * shows that the rank posted no receive. */
    PROGRESS_UNCHANGED,
    /* Polls were entered, and no other communication was seen. Reads of a window that always give
     * the same are polls too. */
    PROGRESS_ONLY_POLLS,
    PROGRESS_MOVED, /* a call returned, or one that is not a poll was entered */
};

enum call_flags {
    CALL_IS_CURRENT = 1 << 0,       /* the thread's last stack is inside this call */
    CALL_AWAITED_COMPLETE = 1 << 1, /* operation rows name everything that it still waits for */
    /* With PROGRESS_ONLY_POLLS: the program has more communication calls than the processor has
     * breakpoints, so each was watched for only part of the time and a rare one may be missed. */
    CALL_WATCHED_IN_TURNS = 1 << 2,
    /* Its loop tests requests, and also probes: on `comm`, for `source` and `source_tag`. */
    CALL_ALSO_PROBES = 1 << 3,
    CALL_OF_C10D = 1 << 7, /* not MPI's, but one of torch.distributed: see runtimes/c10d_calls.h */
};

/* One for each thread that is inside an MPI call, or that was seen to poll or to make one. */
struct call_row {
    uint32_t rank;
    uint32_t tid;
    string_id name;                      /* "MPI_Recv": see mpi_call_find() */
    comm_id comm;                        /* for a window or a file, its group, without a context */
    struct mpi_value peer, tag;          /* for MPI_Sendrecv, those of the send */
    struct mpi_value source, source_tag; /* the receive of MPI_Sendrecv */
    /* Of MPI_Intercomm_create: the local leader. Its peer, the remote one, is only a leader's. */
    struct mpi_value root;
    /* Whom it can be waiting for, where that is not all of `comm`: the group that it was given, or
     * the neighbours that it receives from. */
    rankset_id partners;
    string_id datatype; /* "MPI_DOUBLE" */
    uint64_t bytes;
    bool has_bytes;
    uint8_t progress; /* enum call_progress */
    uint8_t flags;    /* enum call_flags */
    uint32_t polls; /* a lower bound; 0 for a thread that slept throughout, in a loop that polls */
    uint32_t poll_gap_us; /* the median time from one poll to the next; 0 if not known */
};

extern const struct schema call_schema;

/* A transfer that is not complete, a message that nothing has matched, or (only where a call waits
 * for it) a non-blocking collective, which has a communicator and nothing else. Some libraries keep
 * no peer or tag for a send; see session/send_tracing.h. */
struct operation_row {
    uint32_t rank;
    uint32_t awaited_by; /* the thread whose call waits or polls for it, or 0 */
    comm_id comm;
    struct mpi_value peer, tag;
    uint64_t bytes;
    bool has_bytes;
    uint8_t queue;   /* enum queue_kind */
    bool is_matched; /* a receive that has its message, and waits for the rest of the data */
};

/* A *step* is such a row for a send or receive that the library made to carry out a collective, or
 * for the unexpected message of one. Its tag is the library's own, made positive. Its communicator
 * may be 0, as the library has hidden ones. */
extern const struct schema operation_schema, step_schema;

static inline struct mpi_value mpi_value_of(uint32_t number)
{
    return (struct mpi_value){number, VALUE_KNOWN};
}

/* The rest is the recorder's data. A rank that has the recorder has history rows. Counts run from
 * the start of the job. */

/* The application's point-to-point sends from one rank to one peer. */
struct traffic_row {
    uint32_t rank;
    struct mpi_value peer; /* unknown: all peers outside the world, or past the recorder's limit */
    uint64_t messages;
    uint64_t bytes;
};

/* One of a rank's last MPI calls, oldest first. */
struct history_row {
    uint32_t rank;
    uint32_t tid;
    string_id name;
    stack_id site; /* its innermost frame made the call; 0 if not known */
    comm_id comm;
    struct mpi_value peer, tag; /* of a rooted collective, `peer` is the root */
    uint64_t bytes;
    uint64_t repeats; /* how many more times in a row the same call was made */
    bool has_bytes;
    bool unfinished; /* it had not returned */
};

/* How many collective calls a rank has begun on a communicator, blocking or not. */
struct collective_row {
    uint32_t rank;
    comm_id comm;
    uint64_t count;
    string_id last; /* the name of the latest */
};

extern const struct schema traffic_schema, history_schema, collective_schema;
