/* What each thread waits for from other ranks. A producer for each communication library turns that
 * library's calls and rows into operations; the passes after it know no library. */
#pragma once

#include "base/map.h"
#include "diagnose/analysis/operations.h"
#include "session/position.h"

/* The sample that is analysed. Nothing here is owned. */
struct sampled_job {
    const struct session *session;
    const struct sample *sample;
    const struct stack_position *positions; /* by stack id */
    uint32_t size;                          /* above every rank that the sample has or names */
    bool misnumbered; /* MPI's ranks are not the session's, so its peers are of no use */
};

/* `thread` may be NULL. */
static inline const struct stack_position *thread_position(const struct sampled_job *job,
                                                           const struct thread_row *thread)
{
    return &job->positions[thread ? thread->stack : 0];
}

/* A group's members, or only those of its remote half if it has one; all ranks if they are not
 * known. The caller frees the set. */
struct rankset group_members(const struct sampled_job *job, comm_id group, bool remote_only);

/* A key that groups share if they have the same members, and that costs less than those. */
uint64_t group_members_key(const struct sampled_job *job, comm_id group, bool remote_only);

/* Why a wait may not be part of a deadlock. It still counts as waiting. */
enum doubt {
    DOUBT_POLLS = 1 << 0,
    DOUBT_OPAQUE = 1 << 1,     /* it is in a library that no producer can read, such as CUDA */
    DOUBT_PEER = 1 << 2,       /* whom it waits for could not be read */
    DOUBT_UNMEASURED = 1 << 3, /* the call may have returned unseen */
    DOUBT_LARGE = 1 << 4,      /* moving its data may take longer than the observation */
    DOUBT_MATCHED = 1 << 5,    /* its counterpart is there */
    DOUBT_STARVED = 1 << 6,
    DOUBT_OFF_WINDOW = 1 << 7, /* it was not observed at the same time as the rest */
    DOUBT_OTHER_JOB = 1 << 8,  /* it waits for processes that are no ranks of this job */
    DOUBT_THREAD = 1 << 9,     /* a thread that ticks beside it could make the call that frees it */

    /* These leave open whether the wait can end, but not that it is motionless. */
    DOUBTS_OF_PROOF = DOUBT_POLLS | DOUBT_PEER | DOUBT_UNMEASURED | DOUBT_THREAD,
};

enum wait_flags {
    WAIT_ANY = 1 << 0, /* one of its needs is enough */
    WAIT_FOR_LOCK = 1 << 1,
    WAIT_FINALIZES = 1 << 2,      /* the rank is done with the library, and joins nothing more */
    WAIT_INFERRED = 1 << 3,       /* the library's counters, and no breakpoint, show it to last */
    WAIT_MEMBERS_UNREAD = 1 << 4, /* its group may hold processes of another job */
    WAIT_MAY_MISS_CALLS = 1 << 5, /* a rare call between its polls could have gone unseen */
    WAIT_MAY_COMPUTE = 1 << 6,    /* between its polls */
    /* In a collective: */
    WAIT_MAY_LEAVE_EARLY = 1 << 7, /* a member can leave before all have arrived */
    WAIT_FOR_ROOT = 1 << 8,        /* all can leave once the root has arrived */
    WAIT_NONBLOCKING = 1 << 9,     /* another call began it */
    WAIT_IN_PARTS = 1 << 10,       /* its bytes count once for each member */
    WAIT_JOINED = 1 << 11,         /* it is a step of the collective that another wait is in */
    WAIT_NEIGHBOURS = 1 << 12,     /* only the rank's neighbours send to it */
    WAIT_HAS_DATA = 1 << 13,       /* it has counts, and so more than its name to match */
    WAIT_MAY_BE_BEGUN = 1 << 14,   /* a member that is elsewhere may have begun it, to wait later */
    /* Elsewhere: */
    WAIT_REPEATS = 1 << 15,   /* its loop of polls changes nothing, so it has no timeout */
    WAIT_ON_WINDOW = 1 << 16, /* for a member of a window that its call does not name */
    WAIT_ON_GROUP = 1 << 17,  /* for a group of partners, of which some may have done their part */
};

/* One thread's wait for other ranks: in a library, or for a lock. */
struct wait {
    const struct thread_row *thread;
    const char *call; /* as the user wrote it, or NULL; not owned; one address for one name */
    struct {
        struct operation *items; /* set by waits_finish() */
        size_t count;
    } needs;       /* at least one; a collective is the only one */
    uint32_t root; /* that the call names, plus 1; or 0 */
    comm_id group; /* that the call names, or 0 */
    string_id datatype;
    uint32_t flags;
    uint16_t doubts;
    uint8_t producer;
};

/* The operation of a wait that is in a collective, else NULL. */
static inline const struct operation *wait_collective(const struct wait *wait)
{
    return wait->needs.items->kind == OPERATION_COLLECTIVE ? wait->needs.items : NULL;
}

struct waits {
    ARRAY(struct wait) all;
    operation_list needs; /* of each wait in turn */
    uint16_t doubts;      /* of all waits together */
};

/* A thread with its rows, each of which is NULL if the sample has none. */
struct thread_rows {
    const struct thread_row *thread;
    const struct activity_row *activity, *rank_activity;
    const struct call_row *call;
    uint32_t lock_holder; /* the other rank that holds the lock that it wants, plus 1 */
};

static inline bool activity_computes_outside_mpi(const struct activity_row *activity)
{
    return activity->life == LIFE_ALIVE && 2 * activity->running_outside_mpi > activity->snapshots;
}

/* A communication library. Declare it below and list it in waits.c. It is asked about the threads
 * that ranks.c takes to wait: those in MPI, or in a runtime with ROLE_COMMUNICATION or ROLE_DEVICE.
 * Only `describe` is required. */
struct wait_producer {
    /* Adds its pending sends and receives, and the messages that nothing has matched. */
    void (*list_messages)(const struct session *session, const struct sample *sample,
                          operation_list *messages);

    /* False, with nothing changed, if the thread does not wait in this library. Else fills in the
     * wait's call, root, group and flags, and the doubts that only the library can have: POLLS,
     * UNMEASURED and OTHER_JOB. Adds the wait's operations to `needs`; with none, it waits for some
     * member of its group. */
    bool (*describe)(const struct sampled_job *job, const struct thread_rows *rows,
                     struct wait *wait, operation_list *needs);

    /* Amends its own waits by what they show together. */
    void (*amend)(const struct sampled_job *job, struct waits *waits);
};

extern const struct wait_producer c10d_wait_producer, mpi_wait_producer;

/* Whether a thread is in this call or polls with it, and has not just passed through. */
static inline bool call_is_shown(const struct call_row *call)
{
    return call->flags & CALL_IS_CURRENT || call->progress == PROGRESS_ONLY_POLLS;
}

/* Stores what a point-to-point MPI call or a probe sends and receives; returns how many, up to 2.
 * `known` is the function that the row names, or NULL. */
size_t mpi_call_messages(const struct mpi_call *known, const struct call_row *call,
                         struct operation out[2]);

/* The same for a call of torch.distributed; false for any other, and for a collective. */
bool c10d_call_message(const struct session *session, const struct call_row *call,
                       struct operation *out);

/* Adds the needs of a call on a window, or of one that makes a communicator from groups. False,
 * with nothing changed, for any other call. `row` may be NULL. */
bool mpi_follow_partners(const struct sampled_job *job, const struct mpi_call *call,
                         const struct call_row *row, struct wait *wait, operation_list *needs);

/* A call that meets another job waits first for the members of its own communicator, and then
 * MPI_Comm_spawn for the new ranks to call MPI_Init. False, with nothing added, if none is missing.
 */
bool mpi_follow_meeting(const struct sampled_job *job, const struct mpi_call *call,
                        const struct call_row *row, struct wait *wait, operation_list *needs);

/* The messages of every library. Free them with messages_free(). */
struct messages messages_of_sample(const struct session *session, const struct sample *sample);

struct wait_builder {
    const struct sampled_job *job;
    const struct messages *messages;
    int64_t common_ms;      /* a moment at which most ranks were observed */
    struct map group_sizes; /* by group_members_key() */
    struct waits waits;
};

struct wait_builder waits_begin(const struct sampled_job *job, const struct messages *messages);

/* Adds the wait of a thread, with these doubts besides its own. */
void waits_add(struct wait_builder *builder, const struct thread_rows *rows, uint16_t doubts);

/* Ends the builder. The caller frees both arrays of the result. */
struct waits waits_finish(struct wait_builder *builder);
