/* Reads the verdict and the suspects from the solved graph and its causes. */
#include "diagnose/analysis/analysis.h"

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
static bool may_have_busy_partners(const struct ranks *ranks, uint32_t rank)
{
    const struct rank_state *state = &ranks->states[rank];
    return (state->exchanges && ranks->waits.doubts & DOUBT_LARGE) ||
           (state->communicates && ranks->waits.doubts & DOUBT_UNMEASURED);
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
        if (!awaited[rank] || may_have_busy_partners(ranks, rank))
            continue;
        /* Calls that return on one rank alone, as in a checkpoint by MPI-IO, are serial work. */
        bool alone = rank_is_at_work(state) && ranks->in_state[RANK_ADVANCING] <= 1;
        if (state->kind == RANK_WORKING || rank_is_busy(state) || alone)
            out->blame[rank] = BLAME_AWAITED_WORKER;
        else if (state->kind == RANK_STILL && facts_node(facts, rank)->result == RESULT_STILL)
            out->blame[rank] = BLAME_AWAITED_STILL;
        else if (state->process && state->process->problem == PROBLEM_SILENT)
            rankset_add(&out->on_hosts, rank);
    }
    array_each (cause, &out->causes) {
        rankset_each (rank, &cause->ranks) {
            const struct wait *wait = rank_wait(ranks, rank);
            out->inferred |= wait && wait->flags & WAIT_INFERRED;
        }
        rankset_each (rank, &cause->suspects)
            out->blame[rank] = BLAME_DEADLOCKED;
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
        if (!cause->group || !cause->suspects.count || blame != BLAME_DEADLOCKED)
            continue;
        uint32_t node =
            group_node(facts->graph, (uint32_t)(cause->group - facts->groups->collectives.items));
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
    bool debugged = false, ticks = false;
    for (uint32_t rank = 0; rank < facts->job->size; rank++) {
        const struct rank_state *state = &facts->ranks->states[rank];
        out->at_work += (rank_is_at_work(state) && !state->ticks) || state->busy;
        ticks |= state->ticks;
        if (state->stopped)
            rankset_add(&out->stopped, rank);
        out->dead += state->dead;
        debugged |= state->stopped && state->process->state == 't';
        /* A fault comes before the signals by which the launcher then ends the other ranks. */
        const int number = state->process && !state->dead ? state->process->fatal_signal : 0;
        if (number && (!out->crashed || (signal_is_fault(number) &&
                                         !signal_is_fault(out->crashed->process->fatal_signal))))
            out->crashed = state;
    }
    const uint32_t stopped = rankset_size(&out->stopped);
    out->suspended = stopped && stopped + out->dead + in_state[RANK_UNSEEN] == facts->job->size;
    out->may_be_alive = out->at_work ? "some ranks are at work"
                        : ticks      ? "a thread or a child of some rank shows signs of life"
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

static void acquit_all(const struct facts *facts, struct judgement *out)
{
    rankset_free(&out->suspects);
    memset(out->blame, BLAME_NONE, facts->job->size);
    out->victims = 0;
}

static enum verdict judge_live_job(const struct facts *facts, struct judgement *out)
{
    accuse(facts, out, BLAME_AWAITED_WORKER);
    if (most_wait_for_a_few(facts, out))
        return VERDICT_WAITING;
    acquit_all(facts, out);
    bool moves = facts->ranks->in_state[RANK_ADVANCING] || 2 * out->at_work >= facts->job->size;
    for (uint32_t rank = 0; !moves && rank < facts->job->size; rank++)
        moves = may_have_busy_partners(facts->ranks, rank);
    return moves ? VERDICT_PROGRESSING : VERDICT_UNKNOWN;
}

/* Of the doubts that can be overlooked, only that of a loop which changes nothing is no doubt. */
static bool is_proved(const struct facts *facts)
{
    array_each (wait, &facts->ranks->waits.all)
        if (wait->doubts & facts->graph->overlooked &
            ~(wait->flags & WAIT_REPEATS ? DOUBT_POLLS : 0))
            return false;
    return true;
}

/* The first cause that has suspects. */
static enum cause_kind first_cause(const struct judgement *out)
{
    array_each (cause, &out->causes)
        if (cause->suspects.count)
            return cause->kind;
    return CAUSE_UNDETERMINED;
}

/* If most ranks have left, they are not the ones to look at. */
static uint32_t choose_first_suspect(const struct facts *facts, const struct judgement *out)
{
    rankset_each (rank, &out->suspects)
        if (facts->ranks->states[rank].has_left == (out->cause == CAUSE_LEFT))
            return rank;
    return out->suspects.count ? rankset_first(&out->suspects) : 0;
}

static void judge_network(const struct facts *facts, struct judgement *out)
{
    acquit_all(facts, out);
    causes_free(&out->causes);
    out->verdict = VERDICT_STALLED;
    out->cause = out->on_hosts.count ? CAUSE_HOST : CAUSE_NETWORK;
    if (out->cause == CAUSE_NETWORK)
        out->on_hosts = rankset_copy(&facts->network->at_fault);
    note_life(out, "the network may yet deliver the data");
}

static void decide(const struct facts *facts, struct judgement *out)
{
    if (memchr(out->blame, BLAME_DEADLOCKED, facts->job->size)) {
        out->verdict = is_proved(facts) ? VERDICT_DEADLOCK : VERDICT_STALLED;
        out->cause = first_cause(out);
        accuse(facts, out, BLAME_DEADLOCKED);
    } else if (facts->network->at_fault.count) {
        judge_network(facts, out);
    } else if (memchr(out->blame, BLAME_AWAITED_STILL, facts->job->size)) {
        out->verdict = VERDICT_STALLED;
        if (!accuse(facts, out, BLAME_AWAITED_STILL) && out->victims)
            note_life(out, "it is not certain whom the other ranks wait for");
        out->cause =
            out->victims && ranks_have_left(facts->ranks, &out->suspects) ? CAUSE_LEFT : CAUSE_RANK;
    } else if (out->causes.count || facts->graph->overlooked) {
        out->verdict = VERDICT_STALLED;
        out->cause = CAUSE_UNDETERMINED;
    } else {
        out->verdict = judge_live_job(facts, out);
        if (out->verdict == VERDICT_UNKNOWN && out->on_hosts.count)
            out->cause = CAUSE_HOST;
        if (out->cause == CAUSE_HOST && facts->network->to_unknown_host)
            judge_network(facts, out);
        note_life(out, "the job is not hung");
    }
}

struct judgement judge(const struct facts *facts)
{
    struct judgement out = {.blame = xcalloc(facts->job->size, 1), .causes = causes_find(facts)};
    survey_ranks(facts, &out);
    if (!facts->job->sample->observed_ms || out.suspended) {
        note_life(&out, "the job was not seen running");
        return out;
    }
    blame_awaited(facts, &out);
    blame_idle_job(facts, &out);
    array_each (wait, &facts->ranks->waits.all)
        note_life(&out, hidden_work(facts, wait));
    if (facts->graph->overlooked)
        note_life(&out, "it is not proved that no MPI call can return");
    decide(facts, &out);
    if (out.cause != CAUSE_HOST && out.cause != CAUSE_NETWORK)
        rankset_free(&out.on_hosts);
    out.first_suspect = choose_first_suspect(facts, &out);
    return out;
}

void judgement_free(struct judgement *judgement)
{
    causes_free(&judgement->causes);
    rankset_free(&judgement->on_hosts);
    rankset_free(&judgement->suspects);
    rankset_free(&judgement->stopped);
    free(judgement->blame);
}
