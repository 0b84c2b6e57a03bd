/* Builds the wait-for graph. A rank's node says when the rank can act again, and a wait's node when
 * that call can return. A collective or a wildcard adds one node for all who wait in it, so the
 * graph grows with the job and not with its square. */
#include "diagnose/analysis/analysis.h"

struct linker {
    const struct sampled_job *job;
    const struct ranks *ranks;
    const struct groups *groups;
    struct map wildcard_nodes[2]; /* of unknown peers and of wildcards, by group_members_key() */
    struct wait_graph made;
};

static enum wait_result rank_own_result(const struct rank_state *state)
{
    if (rank_is_at_work(state) || rank_is_busy(state))
        return RESULT_ALIVE;
    if (state->kind == RANK_WAITING || state->kind == RANK_LOCKED)
        return RESULT_DEADLOCKED;
    return state->kind == RANK_STILL ? RESULT_STILL : RESULT_UNSEEN;
}

static enum wait_result result_with_doubts(const struct linker *linker, uint16_t doubts)
{
    return doubts & ~linker->made.overlooked ? RESULT_UNSURE : RESULT_DEADLOCKED;
}

/* An unknown peer is a doubt of that one need, as the others can hold the wait by themselves. */
static enum wait_result wait_own_result(const struct linker *linker, const struct wait *wait)
{
    if (wait->doubts & DOUBT_OTHER_JOB)
        return RESULT_UNSEEN;
    return result_with_doubts(linker, wait->doubts & ~DOUBT_PEER);
}

/* Every member is there, and nothing returns. */
static enum wait_result all_arrived_result(const struct linker *linker,
                                           const struct collective_group *group)
{
    const uint32_t *in_state = linker->ranks->in_state;
    bool job_shows_life = in_state[RANK_ADVANCING] || in_state[RANK_WORKING];
    bool calls_differ = group->call_groups.count > 1 || group->finalizing.count;
    if (calls_differ)
        return result_with_doubts(linker, group->doubts | group->call_doubts);
    bool is_doubted = (group->doubts | group->call_doubts) & ~linker->made.overlooked;
    return is_doubted || job_shows_life ? RESULT_UNSURE : RESULT_STILL;
}

static uint32_t add_node_for_ranks(struct graph *graph, enum wait_result own, bool any,
                                   const struct rankset *ranks)
{
    AUTO_ARRAY id_array targets = {0};
    rankset_each (rank, ranks)
        array_push(&targets, rank);
    uint32_t node = graph_add_node(graph, own);
    graph_set_targets(graph, node, any, targets.items, targets.count);
    return node;
}

/* Adds the two nodes that group_node() tells of. */
static void link_group(struct linker *linker, const struct collective_group *group)
{
    struct graph *graph = &linker->made.graph;
    if (group->absent.count) {
        /* Whoever seems to be elsewhere may have left ahead of a member that gets no CPU. */
        enum wait_result own = group->doubts & DOUBT_STARVED ? RESULT_UNSURE : RESULT_DEADLOCKED;
        add_node_for_ranks(graph, own, false, &group->absent);
        add_node_for_ranks(graph, own, true, &group->absent);
    } else {
        uint32_t node = graph_add_node(graph, all_arrived_result(linker, group));
        graph_set_targets(graph, node, true, group->threaded.items, group->threaded.count);
        graph_add_node(graph, RESULT_ALIVE); /* nothing waits for it */
    }
}

static uint32_t collective_target(const struct linker *linker, const struct wait *wait)
{
    const struct call_group *call = wait_call_group(linker->groups, wait);
    const struct collective_group *group =
        &linker->groups->collectives.items[call->collective_group];
    /* A root that had come and gone would have let at least half of the members go. */
    const struct mpi_value root = wait_collective(wait)->peer;
    if (wait->flags & WAIT_FOR_ROOT && root.state == VALUE_KNOWN && 2 * call->size > group->size &&
        rankset_contains(&group->absent, root.number) && !rank_wait(linker->ranks, root.number))
        return root.number;
    bool any_will_do =
        group->absent.count && wait->flags & (WAIT_MAY_LEAVE_EARLY | WAIT_MAY_BE_BEGUN);
    return group_node(&linker->made, call->collective_group) + any_will_do;
}

static uint32_t need_target(struct linker *linker, const struct wait *wait,
                            const struct operation *need)
{
    if (need->kind == OPERATION_COLLECTIVE)
        return collective_target(linker, wait);
    if (need->peer.state == VALUE_KNOWN)
        return need->peer.number;
    const bool is_wildcard = need->peer.state == VALUE_ANY;
    uint64_t *node = map_slot(&linker->wildcard_nodes[is_wildcard],
                              group_members_key(linker->job, need->group, is_wildcard));
    if (!*node) {
        AUTO_RANKSET members = group_members(linker->job, need->group, is_wildcard);
        *node = add_node_for_ranks(&linker->made.graph,
                                   result_with_doubts(linker, is_wildcard ? 0 : DOUBT_PEER), true,
                                   &members);
    }
    return (uint32_t)*node;
}

struct wait_graph wait_graph_build(const struct sampled_job *job, const struct ranks *ranks,
                                   const struct groups *groups, uint16_t overlooked)
{
    const struct waits *waits = &ranks->waits;
    struct linker linker = {.job = job, .ranks = ranks, .groups = groups};
    linker.made = (struct wait_graph){.waits = waits->all.items,
                                      .first_wait_node = job->size,
                                      .first_group_node = job->size + (uint32_t)waits->all.count,
                                      .overlooked = overlooked};
    struct graph *graph = &linker.made.graph;
    for (uint32_t rank = 0; rank < job->size; rank++)
        graph_add_node(graph, rank_own_result(&ranks->states[rank]));
    array_each (wait, &waits->all)
        graph_add_node(graph, wait_own_result(&linker, wait));
    array_each (group, &groups->collectives)
        link_group(&linker, group);

    AUTO_ARRAY id_array targets = {0};
    array_each (wait, &waits->all) {
        targets.count = 0;
        array_each (need, &wait->needs)
            array_push(&targets, need_target(&linker, wait, need));
        graph_set_targets(graph, wait_node(&linker.made, wait), wait->flags & WAIT_ANY,
                          targets.items, targets.count);
    }
    for (uint32_t rank = 0; rank < job->size; rank++) {
        const struct rank_state *state = &ranks->states[rank];
        targets.count = 0;
        for (uint32_t i = 0; i < state->wait_count; i++)
            array_push(&targets, linker.made.first_wait_node + state->first_wait + i);
        graph_set_targets(graph, rank, true, targets.items, targets.count);
    }
    map_free(&linker.wildcard_nodes[0]);
    map_free(&linker.wildcard_nodes[1]);
    graph_solve(graph);
    graph_find_cycles(graph);
    return linker.made;
}
