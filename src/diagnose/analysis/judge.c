/* Reads the causes, the verdict and the suspects from the solved graph. */
#include "diagnose/analysis/analysis.h"

/* What the earlier passes made. */
struct facts {
    const struct sampled_job *job;
    const struct ranks *ranks;
    const struct groups *groups;
    const struct wait_graph *graph;
};

static const struct graph_node *node_at(const struct facts *facts, uint32_t node)
{
    return &facts->graph->graph.nodes.items[node];
}

/* All members but the largest call group, or all on a tie. The finalizing ones are a group too. */
static struct rankset minority(const struct groups *groups, const struct collective_group *group)
{
    const struct rankset *largest = &group->finalizing;
    uint32_t most = rankset_size(largest);
    bool tie = false;
    array_each (index, &group->call_groups) {
        const struct rankset *ranks = &groups->calls.items[*index].ranks;
        uint32_t size = rankset_size(ranks);
        tie = size == most || (tie && size < most);
        if (size > most) {
            largest = ranks;
            most = size;
        }
    }
    return tie ? rankset_copy(&group->members) : rankset_difference(&group->members, largest);
}

static void find_stuck_collectives(const struct facts *facts, struct judgement *out)
{
    for (uint32_t i = 0; i < facts->groups->collectives.count; i++) {
        const struct collective_group *group = &facts->groups->collectives.items[i];
        const struct graph_node *node = node_at(facts, group_node(facts->graph, i));
        if (group->absent.count)
            continue;
        if (node->result == RESULT_DEADLOCKED && !node->cycle)
            array_push(&out->causes,
                       (struct cause){CAUSE_MISMATCH, minority(facts->groups, group), i});
        else if (node->result == RESULT_STILL && node->own == RESULT_STILL)
            array_push(&out->causes,
                       (struct cause){CAUSE_MOTIONLESS, rankset_copy(&group->members), i});
    }
}

static void find_cycles(const struct facts *facts, struct judgement *out)
{
    AUTO_FREE uint32_t *cause_of = xcalloc(facts->graph->graph.cycle_count + 1, sizeof *cause_of);
    for (uint32_t rank = 0; rank < facts->job->size; rank++) {
        uint32_t cycle = node_at(facts, rank)->cycle;
        bool locked = facts->ranks->states[rank].kind == RANK_LOCKED;
        if (!cycle && !locked)
            continue;
        if (locked || !cause_of[cycle]) {
            array_push(&out->causes, (struct cause){.kind = locked ? CAUSE_LOCKS : CAUSE_CYCLE});
            cause_of[cycle] = (uint32_t)out->causes.count;
        }
        rankset_add(&out->causes.items[cause_of[cycle] - 1].ranks, rank);
    }
}

/* A wait that we could not time and that names nobody, or one in a group whose members may be
 * another job's, is enough to point at a still rank but not to end the job. */
static bool wait_is_firm(const struct wait *wait)
{
    if (wait_collective(wait) || wait->needs.items->peer.state == VALUE_KNOWN)
        return true;
    return !(wait->doubts & DOUBT_UNMEASURED) &&
           !(wait->flags & (WAIT_INFERRED | WAIT_MEMBERS_UNREAD));
}

/* Why what we take for a wait may be work, or NULL. */
static const char *hidden_work(const struct facts *facts, const struct wait *wait)
{
    enum { IF_UNEXPLAINED = DOUBT_LARGE | DOUBT_MATCHED | DOUBT_STARVED | DOUBT_UNMEASURED };
    if (wait->doubts & DOUBT_OPAQUE)
        return thread_position(facts->job, wait->thread)->at.opaque->role == ROLE_COMMUNICATION
                   ? NULL
                   : "a rank waits for a device, which may be at work";
    if (wait->flags & WAIT_MAY_COMPUTE)
        return "a rank may be computing between its polls";
    if (wait->doubts & DOUBT_OTHER_JOB)
        return "a rank waits for processes of another job";
    if (wait->doubts & IF_UNEXPLAINED && wait_result(facts->graph, wait) == RESULT_UNSURE)
        return "some MPI call may yet return by itself";
    return NULL;
}

/* The first reason stands. Accepts NULL. */
static void note_life(struct judgement *out, const char *reason)
{
    if (!out->may_be_alive)
        out->may_be_alive = reason;
}

/* Its partners in the same exchange may be as busy as it is, where we cannot see that. */
static bool works_in_large_exchange(const struct ranks *ranks, uint32_t rank)
{
    return ranks->states[rank].exchanges && ranks->waits.doubts & DOUBT_LARGE;
}

static void blame_awaited(const struct facts *facts, struct judgement *out)
{
    const struct ranks *ranks = facts->ranks;
    AUTO_FREE bool *awaited = xcalloc(facts->graph->graph.nodes.count, sizeof *awaited);
    for (uint32_t rank = 0; rank < facts->job->size; rank++)
        if (rank_wait(ranks, rank))
            awaited[wait_node(facts->graph, rank_wait(ranks, rank))] = true;
    graph_mark_relied_on(&facts->graph->graph, awaited);

    for (uint32_t rank = 0; rank < facts->job->size; rank++) {
        const struct rank_state *state = &ranks->states[rank];
        if (!awaited[rank] || works_in_large_exchange(ranks, rank))
            continue;
        /* Calls that return on one rank alone, as in a checkpoint by MPI-IO, are serial work. */
        bool alone = rank_is_at_work(state) && ranks->in_state[RANK_ADVANCING] <= 1;
        if (state->kind == RANK_WORKING || state->busy || alone)
            out->blame[rank] = BLAME_AWAITED_WORKER;
        else if (state->kind == RANK_STILL && node_at(facts, rank)->result == RESULT_STILL)
            out->blame[rank] = BLAME_AWAITED_STILL;
    }
    array_each (cause, &out->causes) {
        rankset_each (rank, &cause->ranks) {
            const struct wait *wait = rank_wait(ranks, rank);
            out->inferred |= wait && wait->flags & WAIT_INFERRED;
            if (cause->kind != CAUSE_MOTIONLESS)
                out->blame[rank] = BLAME_DEADLOCKED;
        }
    }
}

/* With nobody waiting in MPI, sleepers and readers may be waiting for the outside world, as they
 * should. Spinning in place and a disk wait are never meant. */
static void blame_idle_job(const struct facts *facts, struct judgement *out)
{
    if (facts->ranks->in_state[RANK_STILL] != facts->job->size)
        return;
    for (uint32_t rank = 0; rank < facts->job->size; rank++) {
        const struct rank_state *state = &facts->ranks->states[rank];
        const struct activity_row *activity = thread_activity(facts->job->sample, state->thread);
        if (state->dead || state->stopped || !activity)
            continue;
        bool spins = state->thread->state == 'R' && !activity->asleep;
        if (spins || thread_stays_in_disk_wait(state->thread, activity))
            out->blame[rank] = BLAME_AWAITED_STILL;
    }
}

/* Makes the ranks with this blame the suspects. Returns whether a firm wait relies on them. */
static bool accuse(const struct facts *facts, struct judgement *out, enum blame blame)
{
    AUTO_FREE uint32_t *ends = xcalloc(facts->graph->graph.nodes.count, sizeof *ends);
    for (uint32_t rank = 0; rank < facts->job->size; rank++) {
        if (out->blame[rank] != blame)
            continue;
        ends[rank] = rank + 1;
        rankset_add(&out->suspects, rank);
    }
    array_each (cause, &out->causes) {
        uint32_t node = group_node(facts->graph, cause->collective_group);
        if (cause->kind == CAUSE_MISMATCH && blame == BLAME_DEADLOCKED)
            ends[node] = node + 1;
    }
    graph_trace_ends(&facts->graph->graph, ends);

    bool firm = false;
    for (uint32_t rank = 0; rank < facts->job->size; rank++) {
        const struct wait *wait = rank_wait(facts->ranks, rank);
        if (wait && ends[wait_node(facts->graph, wait)] && out->blame[rank] != blame) {
            out->victims++;
            firm |= wait_is_firm(wait);
        }
    }
    return firm;
}

/* Notes what the states of the ranks show without the graph. */
static void survey_ranks(const struct facts *facts, struct judgement *out)
{
    const uint32_t *in_state = facts->ranks->in_state;
    uint32_t dead = 0;
    bool debugged = false;
    for (uint32_t rank = 0; rank < facts->job->size; rank++) {
        const struct rank_state *state = &facts->ranks->states[rank];
        out->at_work += rank_is_at_work(state) || state->busy;
        if (state->stopped)
            rankset_add(&out->stopped, rank);
        dead += state->dead;
        debugged |= state->stopped && state->process->state == 't';
        /* A fault comes before the signals by which the launcher then ends the other ranks. */
        const int number = state->process && !state->dead ? state->process->fatal_signal : 0;
        if (number && (!out->crashed || (signal_is_fault(number) &&
                                         !signal_is_fault(out->crashed->process->fatal_signal))))
            out->crashed = state;
    }
    const uint32_t stopped = rankset_size(&out->stopped);
    out->suspended = stopped && stopped + dead + in_state[RANK_UNSEEN] == facts->job->size;
    out->may_be_alive = out->at_work             ? "some ranks are at work"
                        : in_state[RANK_UNSEEN]  ? "some ranks are out of sight"
                        : in_state[RANK_UNCLEAR] ? "the signs of life of some ranks are unknown"
                        : debugged               ? "a rank is under a debugger"
                                                 : NULL;
}

static bool most_wait_for_a_few(const struct facts *facts, const struct judgement *out)
{
    /* Of two ranks, one is as near to "most" as they can come. */
    if (out->victims > out->at_work || (out->victims && facts->job->size == 2))
        return true;
    /* A rank that waits counts as waiting, whatever its other threads do. */
    return !facts->ranks->in_state[RANK_ADVANCING] && 2 * out->victims > facts->job->size;
}

static enum verdict judge_live_job(const struct facts *facts, struct judgement *out)
{
    accuse(facts, out, BLAME_AWAITED_WORKER);
    if (most_wait_for_a_few(facts, out))
        return VERDICT_WAITING;
    rankset_free(&out->suspects);
    memset(out->blame, BLAME_NONE, facts->job->size);
    out->victims = 0;
    bool moves = facts->ranks->in_state[RANK_ADVANCING] || 2 * out->at_work >= facts->job->size;
    for (uint32_t rank = 0; !moves && rank < facts->job->size; rank++)
        moves = works_in_large_exchange(facts->ranks, rank);
    return moves ? VERDICT_PROGRESSING : VERDICT_UNKNOWN;
}

struct judgement judge(const struct sampled_job *job, const struct ranks *ranks,
                       const struct groups *groups, const struct wait_graph *graph)
{
    const struct facts facts = {job, ranks, groups, graph};
    struct judgement out = {.blame = xcalloc(job->size, 1)};
    survey_ranks(&facts, &out);
    find_cycles(&facts, &out);
    find_stuck_collectives(&facts, &out);
    if (!job->sample->observed_ms || out.suspended) {
        note_life(&out, "the job was not seen running");
        return out;
    }

    blame_awaited(&facts, &out);
    blame_idle_job(&facts, &out);
    array_each (wait, &ranks->waits.all)
        note_life(&out, hidden_work(&facts, wait));
    if (memchr(out.blame, BLAME_DEADLOCKED, job->size)) {
        out.verdict = VERDICT_DEADLOCK;
        accuse(&facts, &out, BLAME_DEADLOCKED);
    } else if (memchr(out.blame, BLAME_AWAITED_STILL, job->size)) {
        out.verdict = VERDICT_STALLED;
        if (!accuse(&facts, &out, BLAME_AWAITED_STILL) && out.victims)
            note_life(&out, "it is not certain whom the other ranks wait for");
    } else if (out.causes.count) {
        out.verdict = VERDICT_STALLED;
    } else {
        out.verdict = judge_live_job(&facts, &out);
        note_life(&out, "the job is not hung");
    }
    return out;
}
