#include "diagnose/analysis/steps.h"

#include "diagnose/analysis/graph.h"

/* The steps of a non-blocking collective that is also under way hold up no blocking one. */
static bool may_be_awaited(const struct operation_row *step)
{
    return (step->queue == QUEUE_SEND || step->queue == QUEUE_RECEIVE) &&
           (step->awaited_by || step->tag.state != VALUE_KNOWN);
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
        if (!may_be_awaited(step))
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
        if (step->queue == QUEUE_SEND && may_be_awaited(step) && step->peer.state == VALUE_KNOWN &&
            has_step(sample, step->peer.number, QUEUE_RECEIVE, rank, step->tag))
            return true;
    return false;
}

/* A member's node is its place among the members, and one more node stands for all other ranks. So
 * the work grows with the group, of which a job may have thousands, and not with the job. */
static uint32_t node_of(const id_array *members, uint32_t rank)
{
    const size_t node = binary_search(at, members->count, members->items[at] < rank);
    return (uint32_t)(node < members->count && members->items[node] == rank ? node
                                                                            : members->count);
}

/* A member whose steps are not all known is on no cycle, and breaks none among the others. */
static void link_members(const struct sampled_job *job, const id_array *members,
                         struct graph *graph)
{
    AUTO_ARRAY id_array peers = {0};
    array_each (rank, members) {
        peers.count = 0;
        if (!steps_add_peers(job, *rank, &peers)) {
            graph_add_node(graph, RESULT_UNSEEN);
            continue;
        }
        array_each (peer, &peers)
            *peer = node_of(members, *peer);
        graph_set_targets(graph, graph_add_node(graph, RESULT_DEADLOCKED), false, peers.items,
                          peers.count);
    }
    graph_add_node(graph, RESULT_UNSEEN);
}

enum steps_finding steps_examine(const struct sampled_job *job, const struct rankset *members,
                                 struct rankset *on_cycle)
{
    if (!job->sample->steps.count || job->misnumbered)
        return STEPS_UNREAD;
    AUTO_ARRAY id_array ranks = {0};
    rankset_each (rank, members) {
        if (has_matched_send(job->sample, rank))
            return STEPS_MATCH;
        array_push(&ranks, rank);
    }
    struct graph graph = {0};
    link_members(job, &ranks, &graph);
    graph_solve(&graph);
    graph_find_cycles(&graph);
    for (size_t node = 0; node < ranks.count; node++)
        if (graph.nodes.items[node].cycle)
            rankset_add(on_cycle, ranks.items[node]);
    graph_free(&graph);
    return on_cycle->count ? STEPS_FORM_CYCLE : STEPS_UNREAD;
}
