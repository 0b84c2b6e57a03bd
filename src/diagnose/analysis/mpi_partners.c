/* Whom the calls wait for that neither send nor meet on a communicator: those on windows, and those
 * that make a communicator from groups. */
#include "diagnose/analysis/waits.h"

/* More are followed as "any member", so that the graph does not grow with the job's square. */
enum { MOST_PARTNERS = 64, MOST_SEARCHED = 1024 };

static void add_partner(operation_list *needs, const struct wait *wait, struct mpi_value peer,
                        struct mpi_value tag)
{
    array_push(needs, (struct operation){.rank = wait->thread->rank,
                                         .kind = OPERATION_OTHER,
                                         .group = wait->group,
                                         .peer = peer,
                                         .tag = tag});
}

static const struct call_row *same_call_of(const struct sampled_job *job,
                                           const struct call_row *row, uint32_t rank)
{
    rows_each (other, &job->sample->calls, rank)
        if (other->name == row->name && other->flags & CALL_IS_CURRENT)
            return other;
    return NULL;
}

static bool values_differ(struct mpi_value a, struct mpi_value b)
{
    return a.state == VALUE_KNOWN && b.state == VALUE_KNOWN && a.number != b.number;
}

/* In MPI_Intercomm_create a group waits for its leader, who waits for its members and then for the
 * other leader. */
static void follow_leaders(const struct sampled_job *job, const struct call_row *row,
                           struct wait *wait, operation_list *needs)
{
    if (row->root.number != row->rank) {
        add_partner(needs, wait, row->root, (struct mpi_value){0});
        return;
    }
    const size_t first = needs->count;
    AUTO_RANKSET members = group_members(job, row->comm, false);
    rankset_each (rank, &members)
        if (!same_call_of(job, row, rank))
            add_partner(needs, wait, mpi_value_of(rank), (struct mpi_value){0});
    if (needs->count > first || row->peer.state != VALUE_KNOWN)
        return;
    add_partner(needs, wait, row->peer, row->tag);
    const struct call_row *other = same_call_of(job, row, row->peer.number);
    if (other && !values_differ(other->root, row->peer) && !values_differ(other->peer, row->root) &&
        !values_differ(other->tag, row->tag))
        wait->doubts |= DOUBT_MATCHED;
}

static bool is_initialised(const struct sampled_job *job, uint32_t rank)
{
    const struct mpi_row *mpi = rows_find(&job->sample->mpi, rank);
    return mpi && mpi->world_rank.state == VALUE_KNOWN;
}

static void add_unborn(const struct sampled_job *job, const struct wait *wait,
                       operation_list *needs)
{
    const world_list *worlds = &job->sample->worlds;
    /* Unless its own library answers, the silence of another says nothing. */
    if (worlds->count < 2 || !is_initialised(job, wait->thread->rank))
        return;
    const size_t limit = needs->count + MOST_PARTNERS;
    for (uint32_t rank = array_last(worlds)->rank; rank < job->size && needs->count < limit; rank++)
        if (rows_find(&job->sample->mpi, rank) && !is_initialised(job, rank) &&
            !rows_find(&job->sample->calls, rank))
            add_partner(needs, wait, mpi_value_of(rank), (struct mpi_value){0});
}

static void add_absent(const struct sampled_job *job, const struct call_row *row,
                       const struct wait *wait, operation_list *needs)
{
    const struct rankset members =
        session_rankset(job->session, session_comm(job->session, wait->group)->members);
    const size_t limit = needs->count + MOST_PARTNERS;
    if (rankset_size(&members) > MOST_SEARCHED)
        return;
    rankset_each (rank, &members)
        if (needs->count < limit && rank != row->rank && !same_call_of(job, row, rank))
            add_partner(needs, wait, mpi_value_of(rank), (struct mpi_value){0});
}

bool mpi_follow_meeting(const struct sampled_job *job, const struct mpi_call *call,
                        const struct call_row *row, struct wait *wait, operation_list *needs)
{
    const size_t first = needs->count;
    if (row)
        add_absent(job, row, wait, needs);
    if (needs->count == first && mpi_call_has(call, TRAIT_SPAWNS))
        add_unborn(job, wait, needs);
    return needs->count > first;
}

/* These may be moving data, of which their arguments say nothing. */
static bool completes_transfers(const struct mpi_call *call)
{
    return mpi_call_has(call, TRAIT_FLUSHES | TRAIT_ENDS_ACCESS);
}

bool mpi_follow_partners(const struct sampled_job *job, const struct mpi_call *call,
                         const struct call_row *row, struct wait *wait, operation_list *needs)
{
    const bool polls = wait->doubts & DOUBT_POLLS;
    const bool on_window =
        mpi_call_argument(call, ARGUMENT_WINDOW) >= 0 || (polls && call->kind != CALL_POLL);
    if (call->kind != CALL_GROUP_CREATE && (!on_window || mpi_call_is_collective(call)))
        return false;
    const size_t first = needs->count;
    const struct rankset partners = session_rankset(job->session, row ? row->partners : 0);
    if (!row || job->misnumbered) {
        wait->group = 0;
    } else if (partners.count && rankset_size(&partners) <= MOST_PARTNERS) {
        wait->flags |= WAIT_ON_GROUP | WAIT_ANY;
        rankset_each (rank, &partners)
            if (on_window || rank != row->rank)
                add_partner(needs, wait, mpi_value_of(rank), (struct mpi_value){0});
    } else if (on_window && (polls || !completes_transfers(call))) {
        wait->flags |= WAIT_ON_WINDOW;
        add_partner(needs, wait, (struct mpi_value){.state = VALUE_ANY}, (struct mpi_value){0});
    } else if (!on_window && row->root.state == VALUE_KNOWN) {
        follow_leaders(job, row, wait, needs);
    }
    if (!on_window && needs->count == first)
        wait->group = 0; /* it may wait for the other group */
    wait->root = 0;
    return true;
}
