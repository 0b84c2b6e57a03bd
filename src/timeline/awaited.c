/* Whom the others wait for, by the diagnosis's wait-for graph of each sample. It takes no verdict,
 * so it also works on a job that is only slow. */
#include "diagnose/analysis/analysis.h"
#include "timeline/grid.h"

enum { MOST_AWAITED = 8, LEAST_COLUMNS = 5, LISTED_WIDTH = 40 };

/* A straggler is awaited this many times as much as the median rank, by ranks that spend at least
 * this share of their time in MPI. */
static const double straggler_factor = 4, least_mpi_share = 0.1;

struct moment {
    const struct grid *grid;
    struct timeline *timeline;
    size_t column;
    double span;
};

static enum timeline_kind kind_of(const struct moment *moment, const struct timeline_rank *rank)
{
    const size_t index = (size_t)(rank - moment->timeline->ranks.items);
    const uint32_t cell = grid_row(moment->grid, index)[moment->column];
    return moment->timeline->activities.items[cell].kind;
}

static size_t count_kind(const struct moment *moment, enum timeline_kind kind)
{
    size_t count = 0;
    array_each (rank, &moment->timeline->ranks)
        count += kind_of(moment, rank) == kind;
    return count;
}

/* Charges a number of waits evenly to the ranks outside MPI; with `awaited`, only to the marked. */
static void spread_waits(const struct moment *moment, size_t waits, const bool *awaited)
{
    size_t count = 0;
    array_each (rank, &moment->timeline->ranks)
        count += kind_of(moment, rank) == TIMELINE_ROUTINE && (!awaited || awaited[rank->rank]);
    array_each (rank, &moment->timeline->ranks)
        if (kind_of(moment, rank) == TIMELINE_ROUTINE && (!awaited || awaited[rank->rank]))
            rank->awaited_share += moment->span * (double)waits / (double)count;
}

/* Charges each wait to the ranks outside MPI that it leads to. One that leads to none, as in a
 * deadlock, is charged to nobody. */
static void follow_waits(const struct moment *moment, const struct analysis *analysis)
{
    const struct graph *graph = &analysis->graph.graph;
    AUTO_FREE uint32_t *ends = xcalloc(graph->nodes.count, sizeof *ends);
    AUTO_FREE bool *awaited = xcalloc(graph->nodes.count, sizeof *awaited);
    array_each (rank, &moment->timeline->ranks)
        if (kind_of(moment, rank) == TIMELINE_ROUTINE)
            ends[rank->rank] = rank->rank + 1;
    graph_trace_ends(graph, ends);

    size_t for_several = 0, passing = 0;
    array_each (rank, &moment->timeline->ranks) {
        if (kind_of(moment, rank) != TIMELINE_MPI)
            continue;
        const struct wait *wait = rank_wait(&analysis->ranks, rank->rank);
        if (!wait) {
            /* Its call returns, or needs no rank, so the graph has no wait for it. */
            passing += analysis->ranks.states[rank->rank].kind != RANK_STILL;
            continue;
        }
        const uint32_t node = wait_node(&analysis->graph, wait);
        awaited[node] = ends[node] == GRAPH_SEVERAL_ENDS;
        for_several += awaited[node];
        if (ends[node] && !awaited[node])
            rows_find(&moment->timeline->ranks, ends[node] - 1)->awaited_share += moment->span;
    }
    graph_mark_relied_on(graph, awaited);
    spread_waits(moment, for_several, awaited);
    spread_waits(moment, passing, NULL);
}

static int compare_awaited(const void *a, const void *b)
{
    const struct timeline_rank *left = a, *right = b;
    const int order = COMPARE(right->awaited_share, left->awaited_share);
    return order ? order : COMPARE(left->rank, right->rank);
}

/* Whether the rank is in MPI so much less than the others that sampling cannot explain it. The more
 * ranks there are, the further one of them strays by chance. */
static bool is_beyond_chance(const struct timeline *timeline, const struct timeline_rank *rank)
{
    const double count = (double)timeline->ranks.count;
    const double others = (timeline->mpi_share * count - rank->mpi_share) / (count - 1);
    const double difference = others - rank->mpi_share;
    const int bits = 64 - __builtin_clzll(timeline->ranks.count);
    return difference > 0 &&
           difference * difference * (double)timeline->columns.count > 2.5 + bits / 3.0;
}

static void choose_stragglers(struct timeline *timeline, const struct timeline_rank *sorted)
{
    const size_t count = timeline->ranks.count;
    if (count < 2 || timeline->columns.count < LEAST_COLUMNS ||
        timeline->mpi_share < least_mpi_share)
        return;
    const double median = sorted[count / 2].awaited_share;
    id_array found = {0};
    for (size_t i = 0; i < count && sorted[i].awaited_share > straggler_factor * median &&
                       sorted[i].awaited_share * 2 >= sorted[0].awaited_share;
         i++)
        if (is_beyond_chance(timeline, &sorted[i]))
            array_push(&found, sorted[i].rank);
    timeline->stragglers = rankset_from_ranks(found.items, found.count);
    array_free(&found);
}

void grid_find_awaited(const struct grid *grid, struct timeline *timeline,
                       const struct session *session, const struct stack_position *positions)
{
    double total = 0;
    for (size_t i = 0; i < grid->columns; i++) {
        const struct timeline_column *column = &timeline->columns.items[i];
        const struct sample *sample = &session->samples.items[column->sample];
        const struct moment moment = {grid, timeline, i, (double)column->span_ms};
        const size_t waiting = count_kind(&moment, TIMELINE_MPI);
        total += moment.span * (double)waiting;
        /* With stacks alone no wait names a rank, and the graph would only cost time. */
        if (!sample->calls.count) {
            spread_waits(&moment, waiting, NULL);
            continue;
        }
        struct analysis analysis = analyse(session, sample, positions);
        follow_waits(&moment, &analysis);
        analysis_free(&analysis);
    }
    if (total <= 0)
        return;
    array_each (rank, &timeline->ranks)
        rank->awaited_share /= total;
    const size_t count = timeline->ranks.count;
    AUTO_FREE struct timeline_rank *sorted = xmemdup(timeline->ranks.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_awaited);
    for (size_t i = 0; i < count && i < MOST_AWAITED && sorted[i].awaited_share > 0; i++)
        array_push(&timeline->awaited, sorted[i]);
    choose_stragglers(timeline, sorted);
}

void timeline_append_awaited(struct buffer *out, const struct timeline *timeline)
{
    const struct rankset *stragglers = &timeline->stragglers;
    if (timeline->awaited.count == 0) {
        buffer_puts(out, "No rank was seen to keep others waiting in MPI.");
    } else if (rankset_is_empty(stragglers)) {
        const struct timeline_rank *first = timeline->awaited.items;
        buffer_printf(out, "Others wait most for rank %u (%.0f%% of their MPI time); %s.",
                      first->rank, 100 * first->awaited_share,
                      timeline->columns.count < LEAST_COLUMNS ? "too few samples to be sure"
                                                              : "no rank stands out");
    } else {
        double share = 0;
        rankset_each (rank, stragglers)
            share += rows_find(&timeline->ranks, rank)->awaited_share;
        const bool one = rankset_size(stragglers) == 1;
        buffer_puts(out, one ? "Others wait most for rank " : "Others wait most for ranks ");
        rankset_format(out, stragglers, LISTED_WIDTH);
        buffer_printf(out, " (%.0f%% of their MPI time): %s.", 100 * share,
                      one ? "a straggler" : "stragglers");
    }
}
