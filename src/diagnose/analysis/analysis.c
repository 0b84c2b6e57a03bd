#include "diagnose/analysis/analysis.h"

static uint32_t count_ranks(const struct session *session, const struct sample *sample)
{
    uint32_t size = session_job_size(session);
    /* The session also has the ranks of spawned worlds that have ended. */
    const struct world_row *last = sample->worlds.count ? array_last(&sample->worlds) : NULL;
    if (last && last->rank + last->size < size)
        size = last->rank + last->size;
    if (sample->processes.count && array_last(&sample->processes)->rank >= size)
        size = array_last(&sample->processes)->rank + 1;
    if (sample->threads.count && array_last(&sample->threads)->rank >= size)
        size = array_last(&sample->threads)->rank + 1;
    /* With --processes, the session may hold only part of a job. */
    array_each (row, &sample->mpi)
        if (row->world_size > size && row->world_size <= SESSION_MAX_RANKS)
            size = row->world_size;
    return size ? size : 1;
}

struct analysis analyse(const struct session *session, const struct sample *sample,
                        const struct stack_position *positions)
{
    const struct sampled_job job = {session, sample, positions, count_ranks(session, sample),
                                    sample_is_misnumbered(sample)};
    const struct messages messages = messages_of_sample(session, sample);
    const struct ranks ranks = ranks_read(&job, &messages);
    const struct groups groups = groups_gather(&job, &ranks);
    const struct network network = network_read(&job, &ranks);
    struct wait_graph graph = wait_graph_build(&job, &ranks, &groups, 0);
    const struct facts facts = {&job, &ranks, &groups, &network, &graph};
    struct judgement judgement = judge(&facts);
    if (!verdict_is_hang(judgement.verdict) && ranks_are_motionless(&job, &ranks)) {
        judgement_free(&judgement);
        graph_free(&graph.graph);
        graph = wait_graph_build(&job, &ranks, &groups, DOUBTS_OF_PROOF);
        judgement = judge(&facts);
    }
    return (struct analysis){job, messages, ranks, groups, network, graph, judgement};
}

void analysis_free(struct analysis *analysis)
{
    messages_free(&analysis->messages);
    ranks_free(&analysis->ranks);
    groups_free(&analysis->groups);
    network_free(&analysis->network);
    graph_free(&analysis->graph.graph);
    judgement_free(&analysis->judgement);
}
