/* The analysis of one sample, in passes. Each takes the results of earlier ones and returns its
 * own.
 *
 *   messages_of_sample()   waits.c        the pending messages
 *   ranks_read()           ranks.c        what each rank does, and what its threads wait for
 *   groups_gather()        groups.c       who is in which collective, and who is missing
 *   network_read()         network.c      whether messages are being lost
 *   wait_graph_build()     wait_graph.c   the wait-for graph, solved
 *   judge()                judge.c        verdict and suspects, from the causes of causes.c
 *
 * If that proves no hang and yet nothing moves, the last two run again with some doubts overlooked.
 * None can fail. analysis_free() frees all their results. */
#pragma once

#include "diagnose/analysis/graph.h"
#include "diagnose/analysis/network.h"
#include "diagnose/analysis/steps.h"
#include "diagnose/diagnose.h"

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
    bool some_may_be_through;  /* of the absent members that wait elsewhere */
};

struct groups {
    ARRAY(struct collective_group) collectives;
    ARRAY(struct call_group) calls;
    const struct wait *waits;
    uint32_t *call_of_wait; /* private: ask wait_call_group() */
};

struct groups groups_gather(const struct sampled_job *job, const struct ranks *ranks);
void groups_free(struct groups *groups);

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
    uint16_t overlooked; /* doubts that keep no wait from being part of a deadlock here */
};

struct wait_graph wait_graph_build(const struct sampled_job *job, const struct ranks *ranks,
                                   const struct groups *groups, uint16_t overlooked);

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

/* What the passes before the judgement made. */
struct facts {
    const struct sampled_job *job;
    const struct ranks *ranks;
    const struct groups *groups;
    const struct network *network;
    const struct wait_graph *graph;
};

static inline const struct graph_node *facts_node(const struct facts *facts, uint32_t node)
{
    return &facts->graph->graph.nodes.items[node];
}

/* One thing that keeps ranks waiting for good. */
struct cause {
    enum cause_kind kind;
    struct rankset ranks;    /* the cycle, or the members that are not through the call */
    struct rankset suspects; /* none with CAUSE_UNDETERMINED */
    const struct collective_group *group; /* if all its members have arrived; NULL for a cycle */
    enum steps_finding steps;
};

typedef ARRAY(struct cause) cause_list;

cause_list causes_find(const struct facts *facts);
void causes_free(cause_list *causes);

/* What a rank has to do with the verdict. */
enum blame { BLAME_NONE, BLAME_AWAITED_WORKER, BLAME_AWAITED_STILL, BLAME_DEADLOCKED };

struct judgement {
    enum verdict verdict;
    enum cause_kind cause;
    struct rankset on_hosts; /* the ranks on the hosts that the cause names */
    cause_list causes;
    uint8_t *blame; /* for each rank */
    struct rankset suspects;
    uint32_t first_suspect; /* see struct diagnosis */
    uint32_t victims;       /* how many other ranks wait for the suspects, in the end */
    uint32_t at_work;       /* ranks with a sign of life that is more than a tick */
    struct rankset stopped;
    bool suspended; /* every rank that we can see is stopped */
    uint32_t dead;  /* ranks */
    bool inferred;  /* the verdict rests on waits with WAIT_INFERRED */
    /* Among core files, the rank whose signal most likely ended the job; or NULL. */
    const struct rank_state *crashed;
    const char *may_be_alive; /* see struct diagnosis */
};

struct judgement judge(const struct facts *facts);
void judgement_free(struct judgement *judgement);

struct analysis {
    struct sampled_job job;
    struct messages messages;
    struct ranks ranks;
    struct groups groups;
    struct network network;
    struct wait_graph graph;
    struct judgement judgement;
};

/* Runs every pass. The result points into the session and into its `positions`. */
struct analysis analyse(const struct session *session, const struct sample *sample,
                        const struct stack_position *positions);
void analysis_free(struct analysis *analysis);

static inline bool analysis_all_dead(const struct analysis *analysis)
{
    return analysis->judgement.dead && analysis->judgement.dead == analysis->job.size;
}
