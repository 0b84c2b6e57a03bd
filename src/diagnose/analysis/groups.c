/* Sorts the ranks that are in collectives by whom they meet, and then by what they call. */
#include "diagnose/analysis/analysis.h"

/* What some member of a group could not tell us, and so must not tell its calls apart. */
enum gap { GAP_CONTEXT = 1 << 0, GAP_ROOT = 1 << 1, GAP_SEQUENCE = 1 << 2, GAP_BYTES = 1 << 3 };

struct gatherer {
    const struct sampled_job *job;
    const struct ranks *ranks;
    struct map by_key;        /* collective groups, from 1 */
    struct intern by_members; /* the same, for a key that is new */
    struct intern call_ids;
    struct groups groups;
};

static uint32_t find_collective_group(struct gatherer *gatherer, comm_id group)
{
    uint64_t *id = map_slot(&gatherer->by_key, group_members_key(gatherer->job, group, false));
    if (*id)
        return (uint32_t)*id - 1;
    struct rankset members = group_members(gatherer->job, group, false);
    *id = intern_add(&gatherer->by_members, members.items, members.count * sizeof *members.items);
    if (*id > gatherer->groups.collectives.count)
        array_push(&gatherer->groups.collectives,
                   (struct collective_group){.members = members, .size = rankset_size(&members)});
    else
        rankset_free(&members);
    return (uint32_t)*id - 1;
}

static void note_gaps(struct gatherer *gatherer, const struct wait *wait)
{
    const struct operation *collective = wait_collective(wait);
    const struct comm *comm = session_comm(gatherer->job->session, collective->group);
    uint32_t index = find_collective_group(gatherer, collective->group);
    uint8_t *gaps = &gatherer->groups.collectives.items[index].gaps;
    if (comm->flags & COMM_INTER)
        *gaps |= GAP_CONTEXT | GAP_ROOT | GAP_BYTES;
    if (collective->group && !(comm->flags & COMM_HAS_CONTEXT))
        *gaps |= GAP_CONTEXT;
    if (collective->peer.state == VALUE_UNKNOWN)
        *gaps |= GAP_ROOT;
    if (!collective->sequence)
        *gaps |= GAP_SEQUENCE;
    if (!collective->has_bytes)
        *gaps |= GAP_BYTES;
}

/* Returns the call group, from 1. */
static uint32_t join_call_group(struct gatherer *gatherer, const struct wait *wait)
{
    const struct operation *collective = wait_collective(wait);
    const struct comm *comm = session_comm(gatherer->job->session, collective->group);
    const uint32_t index = find_collective_group(gatherer, collective->group);
    const uint8_t gaps = gatherer->groups.collectives.items[index].gaps;
    const uint64_t key[] = {
        map_key(index, wait->producer),
        map_key(collective->tag.number, gaps & GAP_ROOT ? 0 : collective->peer.number),
        gaps & GAP_CONTEXT ? 0 : comm->context,
        gaps & GAP_CONTEXT ? 0 : comm->order,
        gaps & GAP_SEQUENCE ? 0 : collective->sequence,
        gaps & GAP_BYTES ? 0 : collective->bytes,
    };
    struct groups *groups = &gatherer->groups;
    const uint32_t id = intern_add(&gatherer->call_ids, key, sizeof key);
    if (id > groups->calls.count) {
        array_push(&groups->calls, (struct call_group){.collective_group = index, .example = wait});
        array_push(&groups->collectives.items[index].call_groups, id - 1);
    }
    struct call_group *call = &groups->calls.items[id - 1];
    rankset_add(&call->ranks, collective->rank);
    call->size++;
    /* Only the wait that stands for a rank makes it arrive: other threads may have their match. */
    bool stands_for_rank = rank_wait(gatherer->ranks, collective->rank) == wait;
    groups->collectives.items[index].call_doubts |=
        wait->doubts | (stands_for_rank ? 0 : DOUBT_MATCHED);
    return id;
}

/* A member that waits elsewhere may be through a call that lets members leave early. The steps of
 * those still in it tell which are not. */
static void drop_those_through(const struct gatherer *gatherer, struct collective_group *group,
                               struct rankset *delayed)
{
    AUTO_ARRAY id_array peers = {0};
    bool is_read = true;
    array_each (index, &group->call_groups) {
        const struct call_group *call = &gatherer->groups.calls.items[*index];
        if (!(call->example->flags & WAIT_MAY_LEAVE_EARLY))
            return;
        rankset_each (rank, &call->ranks)
            is_read = is_read && steps_add_peers(gatherer->job, rank, &peers);
    }
    AUTO_RANKSET awaited = rankset_from_ranks(peers.items, peers.count);
    group->some_may_be_through = !is_read || (!rankset_overlaps(&awaited, delayed) &&
                                              !rankset_overlaps(&awaited, &group->absent));
    if (group->some_may_be_through)
        return;
    struct rankset behind = rankset_intersection(delayed, &awaited);
    rankset_free(delayed);
    *delayed = behind;
}

static void find_absent(struct gatherer *gatherer, uint32_t index)
{
    struct collective_group *group = &gatherer->groups.collectives.items[index];
    AUTO_RANKSET delayed = {0}; /* waiting elsewhere */
    bool may_be_half_done = false;
    rankset_each (rank, &group->members) {
        const struct rank_state *state = &gatherer->ranks->states[rank];
        const struct wait *wait = rank_wait(gatherer->ranks, rank);
        const struct call_group *call = wait ? wait_call_group(&gatherer->groups, wait) : NULL;
        const bool is_here = call && call->collective_group == index;
        if (!wait) {
            rankset_add(&group->absent, rank);
            may_be_half_done |= state->may_be_in_call;
            group->has_stuck_insider |= state->may_be_in_call && state->kind == RANK_STILL;
        } else if (!is_here && !(wait->flags & WAIT_FINALIZES)) {
            rankset_add(&delayed, rank);
        } else {
            group->doubts |= wait->doubts;
            if (!is_here)
                rankset_add(&group->finalizing, rank);
            if (rank_is_busy(state) || state->wait_count > 1)
                array_push(&group->threaded, rank);
        }
    }
    if (may_be_half_done || !delayed.count)
        return;
    drop_those_through(gatherer, group, &delayed);
    rankset_add_set(&group->absent, &delayed);
}

struct groups groups_gather(const struct sampled_job *job, const struct ranks *ranks)
{
    const struct waits *waits = &ranks->waits;
    uint32_t *call_of_wait = xcalloc(waits->all.count + 1, sizeof *call_of_wait);
    struct gatherer gatherer = {
        .job = job,
        .ranks = ranks,
        .groups = {.waits = waits->all.items, .call_of_wait = call_of_wait},
    };
    /* This numbers the groups, and so orders the causes: by the first rank in the call itself. */
    array_each (wait, &waits->all)
        if (wait_collective(wait) && !(wait->flags & WAIT_JOINED))
            note_gaps(&gatherer, wait);
    array_each (wait, &waits->all)
        if (wait_collective(wait))
            call_of_wait[wait - waits->all.items] = join_call_group(&gatherer, wait);
    for (uint32_t i = 0; i < gatherer.groups.collectives.count; i++)
        find_absent(&gatherer, i);
    map_free(&gatherer.by_key);
    intern_free(&gatherer.by_members);
    intern_free(&gatherer.call_ids);
    return gatherer.groups;
}

void groups_free(struct groups *groups)
{
    array_each (group, &groups->collectives) {
        rankset_free(&group->members);
        rankset_free(&group->absent);
        rankset_free(&group->finalizing);
        array_free(&group->call_groups);
        array_free(&group->threaded);
    }
    array_each (group, &groups->calls)
        rankset_free(&group->ranks);
    array_free(&groups->collectives);
    array_free(&groups->calls);
    free(groups->call_of_wait);
}

bool wait_add_awaited(const struct groups *groups, const struct wait *wait, struct rankset *ranks)
{
    const struct call_group *call = wait_call_group(groups, wait);
    if (call) {
        const struct collective_group *group = &groups->collectives.items[call->collective_group];
        AUTO_RANKSET others = rankset_difference(&group->members, &call->ranks);
        bool only_absent =
            group->absent.count && (group->has_stuck_insider || wait->flags & WAIT_MAY_LEAVE_EARLY);
        rankset_add_set(ranks, only_absent ? &group->absent : &others);
        return true;
    }
    bool named = true;
    array_each (need, &wait->needs) {
        if (need->peer.state == VALUE_KNOWN)
            rankset_add(ranks, need->peer.number);
        else
            named = false;
    }
    return named;
}
