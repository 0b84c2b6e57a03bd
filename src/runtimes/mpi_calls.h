/* The functions of the MPI standard: what each may wait for, and where its arguments are.
 * Everything returned here is static, and every function is thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum call_kind {
    CALL_LOCAL,            /* needs no other rank */
    CALL_SEND,             /* may wait for the receiver, if the message is not buffered */
    CALL_SYNCHRONOUS_SEND, /* always waits for the receiver */
    CALL_RECEIVE,
    CALL_SENDRECV, /* waits for two peers; either half may be done already */
    CALL_PROBE,
    CALL_MATCHED_RECEIVE, /* MPI_Mrecv: the sender is known to have sent */
    CALL_START,           /* starts a transfer and returns: MPI_Isend, MPI_Bsend, MPI_Put */
    CALL_POLL,            /* MPI_Test*, MPI_Iprobe: returns at once, but a loop of it waits */
    CALL_WAIT_ALL,        /* MPI_Wait, MPI_Waitall */
    CALL_WAIT_ANY,        /* MPI_Waitany, MPI_Waitsome */
    CALL_COLLECTIVE,
    CALL_NONBLOCKING_COLLECTIVE,
    CALL_COMM_CREATE,       /* collective over its communicator; makes or frees an object */
    CALL_GROUP_CREATE,      /* as above, but the group that takes part is not that communicator */
    CALL_WINDOW_COLLECTIVE, /* collective over a window: MPI_Win_fence, MPI_Win_free */
    CALL_WINDOW_SYNC,       /* waits for some members of a window: locks, flushes, start and wait */
    CALL_FILE_COLLECTIVE,   /* collective over a file's group; may also be busy with real I/O */
    CALL_FILE,              /* independent I/O: waits for the file system, not for a rank */
    CALL_INIT,
    CALL_FINALIZE,
    CALL_OTHER_WAIT, /* may wait for ranks that its arguments do not name */
};

/* Whose data a member of a collective needs before it can leave. An implementation may hold any
 * member until all have arrived, so this says who MAY be gone early, never who must be. */
enum call_flow {
    FLOW_NONE,      /* not collective */
    FLOW_ALL,       /* nobody leaves before everybody has arrived (unless counts are zero) */
    FLOW_TO_ROOT,   /* all but the root may leave early: Gather, Reduce */
    FLOW_FROM_ROOT, /* all may leave once the root has arrived: Bcast, Scatter */
    FLOW_PREFIX,    /* a member needs only the lower ranks: Scan, Exscan */
    FLOW_LOOSE,     /* any member may leave early: Alltoallv, neighbourhood and file calls */
};

/* Each value is the letter that stands for the argument in a signature. */
enum call_argument {
    ARGUMENT_COUNT = 'n',
    ARGUMENT_DATATYPE = 'y',
    ARGUMENT_PEER = 'p', /* for MPI_Sendrecv, the destination */
    ARGUMENT_TAG = 't',
    ARGUMENT_SOURCE = 'P', /* the receiving half of MPI_Sendrecv */
    ARGUMENT_SOURCE_TAG = 'T',
    ARGUMENT_ROOT = 'r',
    ARGUMENT_COMM = 'c',
    ARGUMENT_COMM_POINTER = 'C',
    ARGUMENT_PEER_COMM = 'b', /* in which the peer has its number, if that is not the call's own */
    ARGUMENT_GROUP = 'u',
    ARGUMENT_WINDOW = 'w',
    ARGUMENT_WINDOW_POINTER = 'W',
    ARGUMENT_FILE = 'f',
    ARGUMENT_FILE_POINTER = 'F',
    ARGUMENT_REQUESTS = 'q', /* a pointer to one request, or to an array */
    ARGUMENT_REQUEST = 'Q',  /* the handle itself */
    ARGUMENT_REQUEST_COUNT = 'N',
    ARGUMENT_FLAG = 'g', /* where a poll stores whether it succeeded */
    /* Of a read of a window. */
    ARGUMENT_RESULT = 'o',
    ARGUMENT_TARGET = 'e',
    ARGUMENT_DISPLACEMENT = 'd',
    ARGUMENT_OPERATION = 'x',
};

enum { CALL_MAX_ARGUMENTS = 13 };

/* What sets a few functions apart from others of their kind. */
enum call_trait {
    TRAIT_NO_DATA = 1 << 0,    /* a collective that only synchronises */
    TRAIT_IN_PARTS = 1 << 1,   /* one whose count holds once for each member */
    TRAIT_NEIGHBOURS = 1 << 2, /* one among the neighbours in a topology */
    TRAIT_TESTS_ALL = 1 << 3,  /* a poll that succeeds only when all its requests are complete */
    TRAIT_MEETS_JOB = 1 << 4,  /* it waits for processes that are not yet connected */
    TRAIT_SPAWNS = 1 << 5,
    /* On a window: */
    TRAIT_LOCKS = 1 << 6,
    TRAIT_FLUSHES = 1 << 7, /* an unlock does so too */
    TRAIT_ENDS_ACCESS = 1 << 8,
    TRAIT_ENDS_EXPOSURE = 1 << 9,
    TRAIT_READS_BY_REQUEST = 1 << 10,
    TRAIT_SWAPS = 1 << 11,
};

struct mpi_call {
    const char *name; /* as a C programmer writes it: "MPI_Recv" */
    enum call_kind kind;
    enum call_flow flow;
    const char *signature; /* a letter per argument, '.' for those of no interest; never NULL */
    unsigned traits;       /* enum call_trait */
};

/* The function with this name ("MPI_Recv", in any letter case), or NULL. A binary search. */
const struct mpi_call *mpi_call_find(const char *name);

/* The position of an argument, from 0, in the C and Fortran bindings alike; -1 if there is none. */
int mpi_call_argument(const struct mpi_call *call, enum call_argument argument);

/* Whether it has any of these. Accepts NULL. */
static inline bool mpi_call_has(const struct mpi_call *call, unsigned traits)
{
    return call && call->traits & traits;
}

bool mpi_call_is_rooted(const struct mpi_call *call);
bool mpi_call_takes_requests(const struct mpi_call *call);

/* Whether all members of a group must make this call, in the same order. */
bool mpi_call_is_collective(const struct mpi_call *call);

/* MPI_Get, the atomic calls that fetch, and MPI_Win_sync, after which a plain load reads. */
bool mpi_call_reads_window(const struct mpi_call *call);
/* The locks, unlocks and flushes that go with such a read; and the waits, if it is `by_request`. */
bool mpi_call_completes_reads(const struct mpi_call *call, bool by_request);
/* Whether a loop of it can be a wait: a poll, or a read of a window. Accepts NULL. */
bool mpi_call_can_poll(const struct mpi_call *call);

/* The functions that programs communicate by most, the commonest first. Ends in NULL. */
extern const char *const mpi_calls_most_used[];

/* All functions, sorted by name without regard to case. */
const struct mpi_call *mpi_calls(size_t *count);
