/* The working state of one diagnosis, private to this folder. It is filled in this order:
 *
 *   ranks.c        what each rank does, from its threads     waits.c    what each call waits for
 *   composed.c     collectives that mpi4py builds itself     arenas.c   who is in which collective
 *   links.c        the wait-for graph                        judge.c    causes, verdict, suspects
 *
 * and then put into words by the files of words/. */
#pragma once

#include "base/map.h"
#include "diagnose/diagnose.h"
#include "diagnose/graph.h"
#include "diagnose/messages.h"
#include "diagnose/places.h"

enum stance {
    STANCE_UNSEEN,    /* not sampled, not readable, or paused by us */
    STANCE_UNCLEAR,   /* outside MPI, but not watched or short of CPU */
    STANCE_ADVANCING, /* its MPI calls return */
    STANCE_WORKING,   /* it shows signs of life */
    STANCE_WAITING,   /* for other ranks */
    STANCE_STILL,     /* it waits for no rank and shows no sign of life */
    STANCE_LOCKED,    /* its threads wait for each other */
    STANCE_COUNT,
};

struct rank_state {
    const struct process_row *process;   /* NULL if it was not sampled */
    const struct activity_row *activity; /* the rank's summary; NULL if it was not watched */
    const struct thread_row *thread;     /* the one that tells most; may be NULL */
    const struct thread_row *worker;     /* with `busy`: the thread at work; NULL for a child */
    uint32_t first_wait, wait_count;     /* the first is that of `thread`, if the rank waits */
    uint8_t stance;
    bool busy;    /* it waits, but another thread or a child is at work */
    bool stopped; /* by a signal, a debugger or its cgroup */
    bool dead;
};

/* Why a wait may not be part of a deadlock. It still counts as waiting. */
enum doubt {
    DOUBT_POLLS = 1 << 0,
    DOUBT_DEVICE = 1 << 1,
    DOUBT_PEER = 1 << 2,       /* whom it waits for could not be read */
    DOUBT_UNMEASURED = 1 << 3, /* the call may have returned unseen */
    DOUBT_LARGE = 1 << 4,      /* moving its data may take longer than we watched */
    DOUBT_MATCHED = 1 << 5,    /* its counterpart is there */
    DOUBT_STARVED = 1 << 6,
    DOUBT_OFF_WINDOW = 1 << 7, /* it was not watched at the same time as the rest */
    DOUBT_OTHER_JOB = 1 << 8,  /* it waits for processes that are no ranks of this job */
};

/* One thread's wait for other ranks: in MPI, in a device library, or for a lock. */
struct wait {
    const struct thread_row *thread;
    const struct mpi_call *call;         /* NULL outside MPI, and if it has no name */
    const struct call_row *row;          /* NULL if its arguments were not read */
    const struct activity_row *activity; /* NULL if it was not watched */
    uint32_t arena;                      /* in a collective */
    uint32_t first_need, need_count;     /* none in a collective */
    uint32_t side;                       /* from 1, in a collective */
    uint32_t node;
    comm_id comm;
    uint16_t doubts;
    bool any; /* one need is enough */
    bool collective;
    bool for_lock;
};

/* The ranks that are in the same collective call on the same communicator. */
struct side {
    uint32_t arena;
    const struct wait *example;
    struct rankset ranks;
    uint32_t size;
    uint16_t doubts;
};

enum standoff { STANDOFF_NONE, STANDOFF_MISMATCH, STANDOFF_MOTIONLESS };

/* All collectives among one set of ranks. Communicators with the same members share an arena: a
 * rank in any of them has arrived, and no cycle is made of differences between them alone. */
struct arena {
    struct rankset members;
    uint32_t size;
    id_array sides;
    struct rankset absent;       /* the members that its sides wait for */
    uint32_t all_node, any_node; /* for all of those, and for any of them */
    uint32_t wildcard_node;      /* for any member; 0 until something needs it */
    bool has_stuck_insider;      /* so members that are elsewhere may have left */
    uint8_t standoff;            /* when nobody is absent */
};

enum cause_kind { CAUSE_LOCKS, CAUSE_CYCLE, CAUSE_MISMATCH, CAUSE_MOTIONLESS };

struct cause {
    enum cause_kind kind;
    struct rankset ranks;
    uint32_t arena; /* for a mismatch or a motionless collective */
};

/* What a rank has to do with the verdict. */
enum part { PART_NONE, PART_AWAITED_WORKER, PART_AWAITED_STILL, PART_DEADLOCKED };

struct situation {
    const struct session *session;
    const struct sample *sample;
    struct place *places;
    struct messages messages;
    uint32_t size;     /* of `ranks`; a rank's node in the graph has its number */
    bool misnumbered;  /* MPI's ranks are not the session's, so peers are of no use */
    bool past_init;    /* some rank has left MPI_Init, so those still in it wait for no rank */
    int64_t middle_ms; /* a moment at which most ranks were watched */
    struct map owners; /* host and thread id to rank, made when a lock needs it */

    struct rank_state *ranks;
    uint32_t stance_counts[STANCE_COUNT];
    ARRAY(struct wait) waits;
    ARRAY(struct message) needs;
    uint16_t doubts; /* of all waits together */

    ARRAY(struct arena) arenas;
    ARRAY(struct side) sides;
    struct intern arena_ids; /* by members */
    struct map arena_of_comm;
    struct wait_graph graph;

    enum verdict verdict;
    ARRAY(struct cause) causes;
    uint8_t *parts; /* enum part, for each rank */
    struct rankset suspects;
    uint32_t victims;         /* how many other ranks wait for the suspects, in the end */
    uint32_t at_work;         /* ranks with any sign of life */
    bool suspended;           /* every rank that we can see is stopped */
    bool exchanges;           /* a large collective is seen to move data */
    bool inferred;            /* the verdict rests on waits of which wait_is_inferred() */
    const char *may_be_alive; /* see struct diagnosis */
};

/* Fills everything in. The session must outlive the situation. */
void situation_assess(struct situation *situation, const struct session *session,
                      const struct sample *sample);
void situation_free(struct situation *situation);

/* The steps of situation_assess(). */
void ranks_read(struct situation *situation);
void composed_calls_join(struct situation *situation);
void arenas_gather(struct situation *situation);
void links_build(struct situation *situation);
void judge(struct situation *situation);

/* Adds the wait of a thread, whose `row` and `activity` may be NULL. */
void waits_add(struct situation *situation, const struct thread_row *thread,
               const struct call_row *row, const struct activity_row *activity);
void waits_add_for_lock(struct situation *situation, const struct thread_row *thread,
                        uint32_t holder);

/* The arena of a communicator's members, or only of its remote group; of the world for id 0. */
uint32_t arena_of(struct situation *situation, comm_id comm, bool remote_only);

/* The members that have no side in this arena because they are in MPI_Finalize, which meets in that
 * of the world. The caller frees the set. */
struct rankset arena_finalizing(const struct situation *situation, uint32_t arena);

/* Whether a member can leave this wait's collective before all have arrived. */
bool wait_allows_early_leavers(const struct situation *situation, const struct wait *wait);

/* Adds the ranks that a wait names; false if it does not name them all. */
bool wait_add_awaited(const struct situation *situation, const struct wait *wait,
                      struct rankset *ranks);

/* The thread of the same rank that this one has waited for all the time, or NULL. */
const struct thread_row *thread_awaited_by(const struct sample *sample,
                                           const struct thread_row *thread);

/* NULL if the thread was not watched. */
const struct activity_row *thread_activity(const struct sample *sample,
                                           const struct thread_row *thread);

/* The wait that stands for a rank, or NULL if the rank does not wait. */
static inline const struct wait *rank_wait(const struct situation *situation, uint32_t rank)
{
    const struct rank_state *state = &situation->ranks[rank];
    return state->stance == STANCE_WAITING ? &situation->waits.items[state->first_wait] : NULL;
}

static inline bool rank_is_at_work(const struct rank_state *state)
{
    return state->stance == STANCE_WORKING || state->stance == STANCE_ADVANCING;
}

static inline const struct place *thread_place(const struct situation *situation,
                                               const struct thread_row *thread)
{
    return &situation->places[thread ? thread->stack : 0];
}

static inline const struct message *wait_needs(const struct situation *situation,
                                               const struct wait *wait)
{
    return wait->need_count ? &situation->needs.items[wait->first_need] : NULL;
}

/* No breakpoint vouches that the call did not return, but the library's own counter does. */
static inline bool wait_is_inferred(const struct wait *wait)
{
    return wait->row && wait->row->progress == PROGRESS_UNCHANGED;
}

static inline bool wait_has_root(const struct wait *wait)
{
    return wait->row && wait->row->root.state == VALUE_KNOWN && wait->call &&
           mpi_call_is_rooted(wait->call);
}

static inline bool wait_is_kind(const struct wait *wait, enum call_kind kind)
{
    return wait->call && wait->call->kind == kind;
}
