#include "diagnose/analysis/steps.h"

#include "diagnose/analysis/graph.h"

static bool is_pending(const struct operation_row *step)
{
    return step->queue == QUEUE_SEND || step->queue == QUEUE_RECEIVE;
}

static bool has_step(const struct sample *sample, uint32_t rank, enum queue_kind queue,
                     uint32_t peer, struct mpi_value tag)
{
    rows_each (step, &sample->steps, rank)
        if (step->queue == queue && step->peer.state == VALUE_KNOWN && step->peer.number == peer &&
            (tag.state != VALUE_KNOWN || step->tag.state != VALUE_KNOWN ||
             step->tag.number == tag.number))
            return true;
    return false;
}

bool steps_add_peers(const struct sampled_job *job, uint32_t rank, id_array *peers)
{
    const struct mpi_row *mpi = rows_find(&job->sample->mpi, rank);
    const size_t before = peers->count;
    if (!mpi || !mpi->has_all_steps || job->misnumbered)
        return false;
    rows_each (step, &job->sample->steps, rank) {
        if (!is_pending(step))
            continue;
        if (step->peer.state != VALUE_KNOWN || step->peer.number >= job->size)
            return false;
        array_push(peers, step->peer.number);
    }
    return peers->count > before;
}

static bool has_matched_send(const struct sample *sample, uint32_t rank)
{
    rows_each (step, &sample->steps, rank)
        if (step->queue == QUEUE_SEND && step->peer.state == VALUE_KNOWN &&
            has_step(sample, step->peer.number, QUEUE_RECEIVE, rank, step->tag))
            return true;
    return false;
}

enum steps_finding steps_examine(const struct sampled_job *job, const struct rankset *members,
                                 struct rankset *on_cycle)
{
    if (!job->sample->steps.count || job->misnumbered)
        return STEPS_UNREAD;
    struct graph graph = {0};
    for (uint32_t rank = 0; rank < job->size; rank++)
        graph_add_node(&graph, rankset_contains(members, rank) ? RESULT_DEADLOCKED : RESULT_UNSEEN);
    enum steps_finding finding = STEPS_FORM_CYCLE;
    AUTO_ARRAY id_array peers = {0};
    rankset_each (rank, members) {
        peers.count = 0;
        if (has_matched_send(job->sample, rank))
            finding = STEPS_MATCH;
        else if (!steps_add_peers(job, rank, &peers) && finding != STEPS_MATCH)
            finding = STEPS_UNREAD;
        graph_set_targets(&graph, rank, false, peers.items, peers.count);
    }
    if (finding == STEPS_FORM_CYCLE) {
        graph_solve(&graph);
        graph_find_cycles(&graph);
        rankset_each (rank, members)
            if (graph.nodes.items[rank].cycle)
                rankset_add(on_cycle, rank);
    }
    graph_free(&graph);
    return finding == STEPS_FORM_CYCLE && !on_cycle->count ? STEPS_UNREAD : finding;
}
