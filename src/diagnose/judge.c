/* Reads the causes, the verdict and the suspects from the solved graph. */
#include "diagnose/situation.h"

#include <string.h>

static const struct wait_node *node_at(const struct situation *situation, uint32_t node)
{
    return &situation->graph.nodes.items[node];
}

static bool *new_marks(const struct situation *situation)
{
    return xcalloc(situation->graph.nodes.count, sizeof(bool));
}

/* All sides but the largest, or all of them on a tie. Members in MPI_Finalize are a side too. */
static struct rankset smaller_sides(const struct situation *situation, uint32_t index)
{
    const struct arena *arena = &situation->arenas.items[index];
    AUTO_RANKSET finalizing = arena_finalizing(situation, index);
    const struct rankset *largest = &finalizing;
    uint32_t most = rankset_size(largest);
    bool tie = false;
    array_each (number, &arena->sides) {
        const struct rankset *side = &situation->sides.items[*number].ranks;
        uint32_t size = rankset_size(side);
        tie = size == most || (tie && size < most);
        if (size > most) {
            largest = side;
            most = size;
        }
    }
    return tie ? rankset_copy(&arena->members) : rankset_difference(&arena->members, largest);
}

static void find_standoffs(struct situation *situation)
{
    for (uint32_t i = 0; i < situation->arenas.count; i++) {
        const struct arena *arena = &situation->arenas.items[i];
        if (arena->standoff == STANDOFF_NONE)
            continue;
        const struct wait_node *node = node_at(situation, arena->all_node);
        if (node->outlook == OUTLOOK_DEADLOCKED && !node->cycle)
            array_push(&situation->causes,
                       (struct cause){CAUSE_MISMATCH, smaller_sides(situation, i), i});
        else if (node->outlook == OUTLOOK_STILL && node->own == OUTLOOK_STILL)
            array_push(&situation->causes,
                       (struct cause){CAUSE_MOTIONLESS, rankset_copy(&arena->members), i});
    }
}

static void find_cycles(struct situation *situation)
{
    uint32_t count = graph_find_cycles(&situation->graph);
    AUTO_FREE uint32_t *cause_of = xcalloc(count + 1, sizeof *cause_of);
    for (uint32_t rank = 0; rank < situation->size; rank++) {
        uint32_t cycle = node_at(situation, rank)->cycle;
        bool locked = situation->ranks[rank].stance == STANCE_LOCKED;
        if (!cycle && !locked)
            continue;
        if (locked || !cause_of[cycle]) {
            array_push(&situation->causes,
                       (struct cause){.kind = locked ? CAUSE_LOCKS : CAUSE_CYCLE});
            cause_of[cycle] = (uint32_t)situation->causes.count;
        }
        rankset_add(&situation->causes.items[cause_of[cycle] - 1].ranks, rank);
    }
}

/* A wait that we could not time and that names nobody, or one on a communicator whose members may
 * be another job's, is enough to point at a still rank but not to end the job. */
static bool wait_is_firm(const struct situation *situation, const struct wait *wait)
{
    const struct message *need = wait_needs(situation, wait);
    if (!need || need->peer.state == VALUE_KNOWN)
        return true;
    comm_id comm = wait->row ? wait->row->comm : 0;
    return !(wait->doubts & DOUBT_UNMEASURED) && !wait_is_inferred(wait) &&
           (!comm || session_comm(situation->session, comm)->members);
}

/* Why what we take for a wait may be work, or NULL. */
static const char *hidden_work(const struct situation *situation, const struct wait *wait)
{
    enum { IF_UNEXPLAINED = DOUBT_LARGE | DOUBT_MATCHED | DOUBT_STARVED | DOUBT_UNMEASURED };
    const struct activity_row *activity = wait->activity;
    if (wait->doubts & DOUBT_DEVICE) {
        const char *device = thread_place(situation, wait->thread)->device;
        bool communicates = strstr(device, "CCL") || strstr(device, "SHMEM");
        return communicates ? NULL : "a rank waits for a device, which may be at work";
    }
    if (wait->doubts & DOUBT_POLLS && activity && activity->life == LIFE_ALIVE &&
        2 * activity->running_outside_mpi > activity->snapshots)
        return "a rank may be computing between its polls";
    if (wait->doubts & DOUBT_OTHER_JOB)
        return "a rank waits for processes of another job";
    if (wait->doubts & IF_UNEXPLAINED && node_at(situation, wait->node)->outlook == OUTLOOK_UNSURE)
        return "some MPI call may yet return by itself";
    return NULL;
}

/* The first reason stands. Accepts NULL. */
static void note_life(struct situation *situation, const char *reason)
{
    if (!situation->may_be_alive)
        situation->may_be_alive = reason;
}

/* Its partners in the same exchange may be as busy as it is, where we cannot see that. */
static bool works_in_exchange(const struct situation *situation, const struct rank_state *state)
{
    const struct mpi_call *call = thread_place(situation, state->thread)->call;
    return rank_is_at_work(state) && call && call->kind == CALL_COLLECTIVE &&
           situation->doubts & DOUBT_LARGE && state->activity &&
           2 * state->activity->in_mpi > state->activity->snapshots;
}

static void find_awaited(struct situation *situation)
{
    AUTO_FREE bool *awaited = new_marks(situation);
    for (uint32_t rank = 0; rank < situation->size; rank++)
        if (rank_wait(situation, rank))
            awaited[rank_wait(situation, rank)->node] = true;
    graph_mark_relied_on(&situation->graph, awaited);

    for (uint32_t rank = 0; rank < situation->size; rank++) {
        const struct rank_state *state = &situation->ranks[rank];
        situation->exchanges |= works_in_exchange(situation, state);
        if (!awaited[rank] || works_in_exchange(situation, state))
            continue;
        /* Calls that return on one rank alone, as in a checkpoint by MPI-IO, are serial work. */
        bool alone = rank_is_at_work(state) && situation->stance_counts[STANCE_ADVANCING] <= 1;
        if (state->stance == STANCE_WORKING || state->busy || alone)
            situation->parts[rank] = PART_AWAITED_WORKER;
        else if (state->stance == STANCE_STILL &&
                 node_at(situation, rank)->outlook == OUTLOOK_STILL)
            situation->parts[rank] = PART_AWAITED_STILL;
    }
    array_each (cause, &situation->causes)
        if (cause->kind != CAUSE_MOTIONLESS)
            rankset_each (rank, &cause->ranks)
                situation->parts[rank] = PART_DEADLOCKED;
}

/* Makes the ranks with this part the suspects. Returns whether a firm wait relies on them. */
static bool accuse(struct situation *situation, enum part part)
{
    AUTO_FREE bool *relying = new_marks(situation);
    rankset_free(&situation->suspects);
    for (uint32_t rank = 0; rank < situation->size; rank++) {
        relying[rank] = situation->parts[rank] == part;
        if (relying[rank])
            rankset_add(&situation->suspects, rank);
    }
    array_each (cause, &situation->causes)
        if (cause->kind == CAUSE_MISMATCH && part == PART_DEADLOCKED)
            relying[situation->arenas.items[cause->arena].all_node] = true;
    graph_mark_relying(&situation->graph, relying);

    bool firm = false;
    situation->victims = 0;
    for (uint32_t rank = 0; rank < situation->size; rank++) {
        const struct wait *wait = rank_wait(situation, rank);
        if (wait && relying[wait->node] && situation->parts[rank] != part) {
            situation->victims++;
            firm |= wait_is_firm(situation, wait);
        }
    }
    return firm;
}

static bool has_part(const struct situation *situation, enum part part)
{
    return memchr(situation->parts, (int)part, situation->size) != NULL;
}

/* With nobody waiting in MPI, sleepers and readers may be waiting for the outside world, as they
 * should. Spinning in place and a disk wait are never meant. */
static void blame_idle_job(struct situation *situation)
{
    if (situation->stance_counts[STANCE_STILL] != situation->size)
        return;
    for (uint32_t rank = 0; rank < situation->size; rank++) {
        const struct rank_state *state = &situation->ranks[rank];
        const struct activity_row *activity = thread_activity(situation->sample, state->thread);
        if (state->dead || state->stopped || !activity)
            continue;
        bool spins = state->thread->state == 'R' && !activity->asleep;
        if (spins || (state->thread->state == 'D' && activity->asleep == activity->snapshots))
            situation->parts[rank] = PART_AWAITED_STILL;
    }
}

struct census {
    uint32_t at_work, stopped, dead;
    bool debugged;
};

static struct census take_census(const struct situation *situation)
{
    struct census census = {0};
    for (uint32_t rank = 0; rank < situation->size; rank++) {
        const struct rank_state *state = &situation->ranks[rank];
        census.at_work += rank_is_at_work(state) || state->busy;
        census.stopped += state->stopped;
        census.dead += state->dead;
        census.debugged |= state->stopped && state->process->state == 't';
    }
    return census;
}

static bool most_wait_for_a_few(const struct situation *situation)
{
    /* Of two ranks, one is as near to "most" as they can come. */
    if (situation->victims > situation->at_work || (situation->victims && situation->size == 2))
        return true;
    /* A rank that waits counts as waiting, whatever its other threads do. */
    return !situation->stance_counts[STANCE_ADVANCING] && 2 * situation->victims > situation->size;
}

static enum verdict judge_live_job(struct situation *situation)
{
    accuse(situation, PART_AWAITED_WORKER);
    if (most_wait_for_a_few(situation))
        return VERDICT_WAITING;
    rankset_free(&situation->suspects);
    memset(situation->parts, PART_NONE, situation->size);
    situation->victims = 0;
    if (situation->stance_counts[STANCE_ADVANCING] || situation->exchanges ||
        2 * situation->at_work >= situation->size)
        return VERDICT_PROGRESSING;
    return VERDICT_UNKNOWN;
}

static bool rests_on_inference(const struct situation *situation)
{
    array_each (cause, &situation->causes)
        rankset_each (rank, &cause->ranks)
            if (rank_wait(situation, rank) && wait_is_inferred(rank_wait(situation, rank)))
                return true;
    return false;
}

void judge(struct situation *situation)
{
    const uint32_t *counts = situation->stance_counts;
    struct census census = take_census(situation);
    situation->suspended =
        census.stopped && census.stopped + census.dead + counts[STANCE_UNSEEN] == situation->size;
    situation->may_be_alive = census.at_work          ? "some ranks are at work"
                              : counts[STANCE_UNSEEN] ? "some ranks are out of sight"
                              : counts[STANCE_UNCLEAR]
                                  ? "the signs of life of some ranks are unknown"
                              : census.debugged ? "a rank is under a debugger"
                                                : NULL;
    situation->at_work = census.at_work;
    find_cycles(situation);
    find_standoffs(situation);
    if (!situation->sample->observed_ms || situation->suspended) {
        note_life(situation, "the job was not seen running");
        return;
    }

    find_awaited(situation);
    blame_idle_job(situation);
    situation->inferred = rests_on_inference(situation);
    array_each (wait, &situation->waits)
        note_life(situation, hidden_work(situation, wait));
    if (has_part(situation, PART_DEADLOCKED)) {
        situation->verdict = VERDICT_DEADLOCK;
        accuse(situation, PART_DEADLOCKED);
    } else if (has_part(situation, PART_AWAITED_STILL)) {
        situation->verdict = VERDICT_STALLED;
        if (!accuse(situation, PART_AWAITED_STILL) && situation->victims)
            note_life(situation, "it is not certain whom the other ranks wait for");
    } else if (situation->causes.count) {
        situation->verdict = VERDICT_STALLED;
    } else {
        situation->verdict = judge_live_job(situation);
        note_life(situation, "the job is not hung");
    }
}
