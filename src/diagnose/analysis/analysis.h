/* The analysis of one sample, in passes. Each takes the results of earlier ones and returns its
 * own.
 *
 *   messages_of_sample()   waits.c        the pending messages
 *   ranks_read()           ranks.c        what each rank does, and what its threads wait for
 *   groups_gather()        groups.c       who is in which collective, and who is missing
 *   wait_graph_build()     wait_graph.c   the wait-for graph, solved
 *   judge()                judge.c        causes, verdict and suspects
 *
 * None can fail. analysis_free() frees all their results. */
#pragma once

#include "diagnose/analysis/graph.h"
#include "diagnose/analysis/waits.h"
#include "diagnose/diagnose.h"

enum rank_state_kind {
    RANK_UNSEEN,    /* not sampled, not readable, or paused by us */
    RANK_UNCLEAR,   /* outside MPI, but not observed or short of CPU */
    RANK_ADVANCING, /* its MPI calls return */
    RANK_WORKING,   /* it shows signs of life */
    RANK_WAITING,   /* for other ranks */
    RANK_STILL,     /* it waits for no rank and shows no sign of life */
    RANK_LOCKED,    /* its threads wait for each other */
    RANK_STATE_COUNT,
};

struct rank_state {
    const struct process_row *process;   /* NULL if it was not sampled */
    const struct activity_row *activity; /* the rank's summary; NULL if it was not observed */
    const struct thread_row *thread;     /* the one that tells most; may be NULL */
    const struct thread_row *worker;     /* with `busy`: the thread at work; NULL for a child */
    uint32_t first_wait, wait_count;     /* the first is that of `thread`, if the rank waits */
    uint8_t kind;
    bool busy;    /* it waits, but another thread or a child is at work */
    bool stopped; /* by a signal, a debugger or its cgroup */
    bool dead;
    bool may_be_in_call; /* so it may have stopped in a collective, after others got out of it */
    bool exchanges;      /* it is at work, and mostly inside a collective */
};

struct ranks {
    struct rank_state *states; /* for each rank of the job */
    uint32_t in_state[RANK_STATE_COUNT];
    struct waits waits;
};

struct ranks ranks_read(const struct sampled_job *job, const struct messages *messages);

/* The wait that stands for a rank, or NULL if the rank does not wait. */
static inline const struct wait *rank_wait(const struct ranks *ranks, uint32_t rank)
{
    const struct rank_state *state = &ranks->states[rank];
    return state->kind == RANK_WAITING ? &ranks->waits.all.items[state->first_wait] : NULL;
}

static inline bool rank_is_at_work(const struct rank_state *state)
{
    return state->kind == RANK_WORKING || state->kind == RANK_ADVANCING;
}

/* The thread of the same rank that this one has waited for all the time, or NULL. */
const struct thread_row *thread_awaited_by(const struct sample *sample,
                                           const struct thread_row *thread);

/* NULL if the thread was not observed. */
const struct activity_row *thread_activity(const struct sample *sample,
                                           const struct thread_row *thread);

static inline bool thread_stays_in_disk_wait(const struct thread_row *thread,
                                             const struct activity_row *activity)
{
    return thread->state == 'D' && activity->asleep == activity->snapshots;
}

/* The ranks that are in the same collective call on the same communicator. */
struct call_group {
    uint32_t collective_group;
    const struct wait *example;
    struct rankset ranks;
    uint32_t size;
};

/* All collectives among one set of ranks. Communicators with the same members share one: a rank in
 * any of them has arrived, and no cycle is made of differences between them alone. */
struct collective_group {
    struct rankset members;
    uint32_t size;
    id_array call_groups;
    struct rankset absent;     /* the members that the calls wait for; none if all have arrived */
    struct rankset finalizing; /* members that are in no call group, as they are done for good */
    id_array threaded;         /* members that have arrived, but have a thread that may yet act */
    uint16_t doubts;           /* of the members that have arrived */
    uint16_t call_doubts;      /* of every thread in its calls */
    uint8_t gaps;              /* private: what some member could not tell us */
    bool has_stuck_insider;    /* so members that are elsewhere may have left */
};

struct groups {
    ARRAY(struct collective_group) collectives;
    ARRAY(struct call_group) calls;
    const struct wait *waits;
    uint32_t *call_of_wait; /* private: ask wait_call_group() */
};

struct groups groups_gather(const struct sampled_job *job, const struct ranks *ranks);

/* NULL if the wait is not in a collective. */
static inline const struct call_group *wait_call_group(const struct groups *groups,
                                                       const struct wait *wait)
{
    uint32_t id = groups->call_of_wait[wait - groups->waits];
    return id ? &groups->calls.items[id - 1] : NULL;
}

/* Adds the ranks that a wait names; false if it does not name them all. */
bool wait_add_awaited(const struct groups *groups, const struct wait *wait, struct rankset *ranks);

/* A rank's node has the rank's number. The waits' nodes follow, and then the groups'. */
struct wait_graph {
    struct graph graph;
    const struct wait *waits;
    uint32_t first_wait_node, first_group_node;
};

struct wait_graph wait_graph_build(const struct sampled_job *job, const struct ranks *ranks,
                                   const struct groups *groups);

static inline uint32_t wait_node(const struct wait_graph *graph, const struct wait *wait)
{
    return graph->first_wait_node + (uint32_t)(wait - graph->waits);
}

/* This node waits for all that a collective group lacks, and the next for any one of them. */
static inline uint32_t group_node(const struct wait_graph *graph, uint32_t collective_group)
{
    return graph->first_group_node + 2 * collective_group;
}

static inline enum wait_result wait_result(const struct wait_graph *graph, const struct wait *wait)
{
    return graph->graph.nodes.items[wait_node(graph, wait)].result;
}

enum cause_kind { CAUSE_LOCKS, CAUSE_CYCLE, CAUSE_MISMATCH, CAUSE_MOTIONLESS };

struct cause {
    enum cause_kind kind;
    struct rankset ranks;
    uint32_t collective_group; /* for a mismatch or a motionless collective */
};

/* What a rank has to do with the verdict. */
enum blame { BLAME_NONE, BLAME_AWAITED_WORKER, BLAME_AWAITED_STILL, BLAME_DEADLOCKED };

struct judgement {
    enum verdict verdict;
    ARRAY(struct cause) causes;
    uint8_t *blame; /* for each rank */
    struct rankset suspects;
    uint32_t victims; /* how many other ranks wait for the suspects, in the end */
    uint32_t at_work; /* ranks with any sign of life */
    struct rankset stopped;
    bool suspended; /* every rank that we can see is stopped */
    bool inferred;  /* the verdict rests on waits with WAIT_INFERRED */
    /* Among core files, the rank whose signal most likely ended the job; or NULL. */
    const struct rank_state *crashed;
    const char *may_be_alive; /* see struct diagnosis */
};

struct judgement judge(const struct sampled_job *job, const struct ranks *ranks,
                       const struct groups *groups, const struct wait_graph *graph);

struct analysis {
    struct sampled_job job;
    struct messages messages;
    struct ranks ranks;
    struct groups groups;
    struct wait_graph graph;
    struct judgement judgement;
};

/* Runs every pass. The result points into the session and into its `positions`. */
struct analysis analyse(const struct session *session, const struct sample *sample,
                        const struct stack_position *positions);
void analysis_free(struct analysis *analysis);
