/* Finds in the solved graph what keeps ranks waiting for good, and narrows each cause to the ranks
 * that are at fault. */
#include "diagnose/analysis/analysis.h"

/* Those of `among` that are not in its largest call group, or all on a tie. The finalizing members
 * are a call group too. */
static struct rankset minority(const struct groups *groups, const struct collective_group *group,
                               const struct rankset *among)
{
    const struct rankset *largest = &group->finalizing;
    uint32_t most = rankset_overlaps(largest, among) ? rankset_size(largest) : 0;
    bool tie = false;
    array_each (index, &group->call_groups) {
        const struct rankset *ranks = &groups->calls.items[*index].ranks;
        uint32_t size = rankset_contains(among, rankset_first(ranks)) ? rankset_size(ranks) : 0;
        tie = (size && size == most) || (tie && size < most);
        if (size > most) {
            largest = ranks;
            most = size;
        }
    }
    return tie ? rankset_copy(among) : rankset_difference(among, largest);
}

/* These ranks are in one call. Its steps may form a cycle, which holds if no message is missing. */
static void judge_motionless(const struct facts *facts, struct cause *cause)
{
    cause->kind = CAUSE_UNDETERMINED;
    cause->steps = steps_examine(facts->job, &cause->ranks, &cause->suspects);
    if (cause->steps == STEPS_FORM_CYCLE && facts->network->is_seen)
        cause->kind = CAUSE_CYCLE;
    else
        rankset_free(&cause->suspects);
}

/* The members in a function that others can leave early, if their roots differ or their steps show
 * that they wait for each other. Then the rest are only victims. Else none. */
static struct rankset left_behind(const struct facts *facts, const struct collective_group *group)
{
    struct rankset behind = {0};
    AUTO_ARRAY id_array peers = {0};
    const struct wait *first = NULL;
    bool is_read = true, is_one_function = true, roots_differ = false;
    array_each (index, &group->call_groups) {
        const struct call_group *call = &facts->groups->calls.items[*index];
        if (!(call->example->flags & WAIT_MAY_LEAVE_EARLY))
            continue;
        first = first ? first : call->example;
        is_one_function &= first->call == call->example->call;
        roots_differ |= first->root && call->example->root && first->root != call->example->root;
        rankset_each (rank, &call->ranks)
            is_read = is_read && steps_add_peers(facts->job, rank, &peers);
        rankset_add_set(&behind, &call->ranks);
    }
    array_each (peer, &peers)
        is_read &= rankset_contains(&behind, *peer);
    AUTO_RANKSET on_cycle = {0};
    if (!is_one_function || !(is_read || roots_differ ||
                              steps_examine(facts->job, &behind, &on_cycle) == STEPS_FORM_CYCLE))
        rankset_free(&behind);
    return behind;
}

static bool is_tie(const struct facts *facts, const struct collective_group *group,
                   const struct rankset *among)
{
    AUTO_RANKSET blamed = minority(facts->groups, group, among);
    return rankset_equal(&blamed, among);
}

static void judge_mismatch(const struct facts *facts, struct cause *cause)
{
    AUTO_RANKSET behind = left_behind(facts, cause->group);
    /* Where those disagree among themselves and nobody has a majority, no member is cleared. */
    if (behind.count &&
        !(is_tie(facts, cause->group, &behind) && is_tie(facts, cause->group, &cause->ranks))) {
        rankset_free(&cause->ranks);
        cause->ranks = rankset_copy(&behind);
    }
    cause->suspects = minority(facts->groups, cause->group, &cause->ranks);
    if (!cause->suspects.count)
        judge_motionless(facts, cause);
    else
        cause->kind = ranks_have_left(facts->ranks, &cause->suspects) ? CAUSE_LEFT : CAUSE_MISMATCH;
}

static void find_stuck_collectives(const struct facts *facts, cause_list *causes)
{
    for (uint32_t i = 0; i < facts->groups->collectives.count; i++) {
        const struct collective_group *group = &facts->groups->collectives.items[i];
        const struct graph_node *node = facts_node(facts, group_node(facts->graph, i));
        const bool differ = node->result == RESULT_DEADLOCKED && !node->cycle;
        const bool agree = node->result == RESULT_STILL && node->own == RESULT_STILL;
        if (group->absent.count || (!differ && !agree))
            continue;
        struct cause cause = {.ranks = rankset_copy(&group->members), .group = group};
        if (agree)
            judge_motionless(facts, &cause);
        else
            judge_mismatch(facts, &cause);
        array_push(causes, cause);
    }
}

static void find_cycles(const struct facts *facts, cause_list *causes)
{
    AUTO_FREE uint32_t *cause_of = xcalloc(facts->graph->graph.cycle_count + 1, sizeof *cause_of);
    for (uint32_t rank = 0; rank < facts->job->size; rank++) {
        uint32_t cycle = facts_node(facts, rank)->cycle;
        bool locked = facts->ranks->states[rank].kind == RANK_LOCKED;
        if (!cycle && !locked)
            continue;
        if (locked || !cause_of[cycle]) {
            array_push(causes, (struct cause){.kind = locked ? CAUSE_LOCKS : CAUSE_CYCLE});
            cause_of[cycle] = (uint32_t)causes->count;
        }
        rankset_add(&causes->items[cause_of[cycle] - 1].ranks, rank);
    }
}

/* A wait that does not name its peer puts all who could be that peer on the cycle. */
static void narrow_cycle(const struct facts *facts, struct cause *cause)
{
    uint32_t doubts = 0, flags = 0;
    rankset_each (rank, &cause->ranks) {
        const struct wait *wait = rank_wait(facts->ranks, rank);
        doubts |= wait ? wait->doubts : 0;
        flags |= wait ? wait->flags : 0;
    }
    if (doubts & facts->graph->overlooked & DOUBT_PEER) {
        cause->kind = CAUSE_UNDETERMINED;
        return;
    }
    rankset_each (rank, &cause->ranks)
        if (!(flags & WAIT_ON_WINDOW) || !wait_collective(rank_wait(facts->ranks, rank)))
            rankset_add(&cause->suspects, rank);
}

/* Whether a rank that has not left is in a call that no member can get through alone. */
static bool holds_everyone(const struct facts *facts, const struct collective_group *group)
{
    array_each (index, &group->call_groups) {
        const struct wait *wait = facts->groups->calls.items[*index].example;
        if (!(wait->flags & WAIT_MAY_LEAVE_EARLY) &&
            !facts->ranks->states[wait->thread->rank].has_left)
            return true;
    }
    return false;
}

/* Where a few ranks have left and others wait for them, the others are only victims. */
static void blame_leavers(const struct facts *facts, cause_list *causes)
{
    AUTO_RANKSET left = {0};
    for (uint32_t rank = 0; rank < facts->job->size; rank++)
        if (facts->ranks->states[rank].has_left)
            rankset_add(&left, rank);
    /* An exception tells which half is at fault, as in a job of two ranks. */
    const bool wins_tie = left.count && facts->ranks->states[rankset_first(&left)].raiser;
    if (!left.count || 2 * (uint64_t)rankset_size(&left) >= (uint64_t)facts->job->size + wins_tie)
        return;
    struct cause *first = NULL;
    array_each (cause, causes) {
        AUTO_RANKSET among = rankset_intersection(&cause->ranks, &left);
        if (!among.count || rankset_equal(&among, &cause->ranks) || cause->steps)
            continue;
        rankset_free(&cause->suspects);
        cause->suspects = rankset_copy(&among);
        cause->kind = CAUSE_LEFT;
        first = first || cause->group ? first : cause;
    }
    /* A collective does not wait for a rank in MPI_Finalize while it lacks others too. */
    for (size_t i = 0; first && i < facts->groups->collectives.count; i++) {
        const struct collective_group *group = &facts->groups->collectives.items[i];
        if (!holds_everyone(facts, group) || !rankset_overlaps(&group->absent, &first->ranks))
            continue;
        AUTO_RANKSET missed = rankset_intersection(&group->members, &left);
        rankset_add_set(&first->suspects, &missed);
    }
}

/* A message that is lost or under way makes the waits for it look endless. */
static void drop_explained(const struct facts *facts, cause_list *causes)
{
    size_t kept = 0;
    array_each (cause, causes) {
        if (!network_explains(facts->network, facts->ranks, &cause->ranks)) {
            causes->items[kept++] = *cause;
            continue;
        }
        rankset_free(&cause->ranks);
        rankset_free(&cause->suspects);
    }
    causes->count = kept;
}

cause_list causes_find(const struct facts *facts)
{
    cause_list causes = {0};
    find_cycles(facts, &causes);
    array_each (cause, &causes)
        narrow_cycle(facts, cause);
    find_stuck_collectives(facts, &causes);
    drop_explained(facts, &causes);
    blame_leavers(facts, &causes);
    return causes;
}

void causes_free(cause_list *causes)
{
    array_each (cause, causes) {
        rankset_free(&cause->ranks);
        rankset_free(&cause->suspects);
    }
    array_free(causes);
}
