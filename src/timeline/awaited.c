/* Whom the others wait for, by the diagnosis's wait-for graph of each sample. It needs no hang, so
 * it also works on a job that is only slow. */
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

static bool is_outside(const struct moment *moment, const struct timeline_rank *rank)
{
    return kind_of(moment, rank) == TIMELINE_ROUTINE || kind_of(moment, rank) == TIMELINE_STOPPED;
}

/* Charges a number of waits evenly to the ranks outside MPI; with `awaited`, only to the marked. */
static void spread_waits(const struct moment *moment, size_t waits, const bool *awaited)
{
    size_t count = 0;
    array_each (rank, &moment->timeline->ranks)
        count += is_outside(moment, rank) && (!awaited || awaited[rank->rank]);
    array_each (rank, &moment->timeline->ranks)
        if (is_outside(moment, rank) && (!awaited || awaited[rank->rank]))
            rank->awaited_share += moment->span * (double)waits / (double)count;
}

/* Where a rank's wait leads in the diagnosis's graph. A call that returns is no wait to the
 * diagnosis, and leads to its peer if it names just one. */
static bool find_target(const struct analysis *analysis, uint32_t rank, uint32_t *node)
{
    const struct wait *wait = rank_wait(&analysis->ranks, rank);
    const struct call_row *call = rows_find(&analysis->job.sample->calls, rank);
    if (wait) {
        *node = wait_node(&analysis->graph, wait);
        return true;
    }
    if (!call || !(call->flags & CALL_IS_CURRENT) || analysis->job.misnumbered ||
        analysis->ranks.states[rank].kind == RANK_STILL)
        return false;
    const char *name = session_string(analysis->job.session, call->name);
    struct operation halves[2];
    if (mpi_call_messages(mpi_call_find(name), call, halves) != 1)
        return false;
    *node = halves->peer.number;
    return halves->peer.state == VALUE_KNOWN && *node < analysis->job.size;
}

/* The diagnosis's graph, cut at the `ends`. Every edge counts, whichever target is likelier to end
 * a wait: until one does, all of them keep it waiting. */
static struct graph graph_up_to(const struct analysis *analysis, const uint32_t *ends)
{
    const struct graph *whole = &analysis->graph.graph;
    struct graph graph = {0};
    for (uint32_t node = 0, target; node < whole->nodes.count; node++) {
        graph_add_node(&graph, RESULT_DEADLOCKED);
        if (node >= analysis->job.size)
            graph_set_targets(&graph, node, false, graph_targets(whole, node),
                              whole->nodes.items[node].edge_count);
        else if (!ends[node] && find_target(analysis, node, &target))
            graph_set_targets(&graph, node, false, &target, 1);
    }
    graph_solve(&graph);
    return graph;
}

/* Charges each wait to the ranks outside MPI that it leads to. Returns how many lead to none, but
 * for those that the diagnosis puts down to a deadlock or to something motionless. */
static size_t follow_waits(const struct moment *moment, const struct analysis *analysis)
{
    const struct graph_node *judged = analysis->graph.graph.nodes.items;
    AUTO_FREE uint32_t *ends = xcalloc(analysis->graph.graph.nodes.count, sizeof *ends);
    AUTO_FREE bool *awaited = xcalloc(analysis->graph.graph.nodes.count, sizeof *awaited);
    array_each (rank, &moment->timeline->ranks)
        if (is_outside(moment, rank))
            ends[rank->rank] = rank->rank + 1;
    struct graph graph = graph_up_to(analysis, ends);
    graph_trace_ends(&graph, ends);

    size_t for_several = 0, unexplained = 0;
    array_each (rank, &moment->timeline->ranks) {
        if (kind_of(moment, rank) != TIMELINE_MPI)
            continue;
        const uint32_t end = ends[rank->rank], result = judged[rank->rank].result;
        awaited[rank->rank] = end == GRAPH_SEVERAL_ENDS;
        if (end == GRAPH_SEVERAL_ENDS)
            for_several++;
        else if (end)
            rows_find(&moment->timeline->ranks, end - 1)->awaited_share += moment->span;
        else
            unexplained += result != RESULT_DEADLOCKED && result != RESULT_STILL;
    }
    graph_mark_relied_on(&graph, awaited);
    graph_free(&graph);
    spread_waits(moment, for_several, awaited);
    return unexplained;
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

/* No chance stops a rank, but a batch system may suspend them all. */
static bool was_stopped_apart(const struct timeline *timeline, const struct timeline_rank *rank)
{
    if (rank->stopped_share <= 0)
        return false;
    array_each (other, &timeline->ranks)
        if (other->seen && 2 * other->stopped_share < rank->stopped_share)
            return true;
    return false;
}

static void choose_stragglers(struct timeline *timeline, const struct timeline_rank *sorted)
{
    const size_t count = timeline->ranks.count;
    if (count < 2 || timeline->columns.count < LEAST_COLUMNS ||
        timeline->mpi_share < least_mpi_share)
        return;
    const double median = sorted[count / 2].awaited_share;
    AUTO_ARRAY id_array found = {0};
    for (size_t i = 0; i < count && sorted[i].awaited_share > straggler_factor * median &&
                       sorted[i].awaited_share * 2 >= sorted[0].awaited_share;
         i++)
        if (is_beyond_chance(timeline, &sorted[i]) || was_stopped_apart(timeline, &sorted[i]))
            array_push(&found, sorted[i].rank);
    timeline->stragglers = rankset_from_ranks(found.items, found.count);
}

void grid_find_awaited(const struct grid *grid, struct timeline *timeline,
                       const struct session *session, const struct stack_position *positions)
{
    double total = 0;
    for (size_t i = 0; i < grid->columns; i++) {
        const struct timeline_column *column = &timeline->columns.items[i];
        const struct sample *sample = &session->samples.items[column->sample];
        const struct moment moment = {grid, timeline, i, (double)column->span_ms};
        size_t waits = 0;
        array_each (rank, &timeline->ranks)
            waits += kind_of(&moment, rank) == TIMELINE_MPI;
        total += moment.span * (double)waits;
        /* With stacks alone no wait names a rank, and the graph would only cost time. */
        if (waits && sample->calls.count) {
            struct analysis analysis = analyse(session, sample, positions);
            waits = follow_waits(&moment, &analysis);
            analysis_free(&analysis);
        }
        spread_waits(&moment, waits, NULL);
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

static void append_shares(struct buffer *out, const struct timeline *timeline)
{
    const struct rankset *stragglers = &timeline->stragglers;
    const struct timeline_rank *first = timeline->awaited.items;
    if (!first) {
        buffer_puts(out, "No rank was seen to keep others waiting in MPI.");
    } else if (rankset_size(stragglers) <= 1 && was_stopped_apart(timeline, first)) {
        buffer_printf(out,
                      "Others wait most for rank %u (%.0f%% of their MPI time), which was stopped "
                      "%.0f%% of the time.",
                      first->rank, 100 * first->awaited_share, 100 * first->stopped_share);
    } else if (rankset_is_empty(stragglers)) {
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

static void append_hang(struct buffer *out, const struct timeline *timeline)
{
    buffer_puts(out, timeline->hang_first ? "The hang began by " : "The job already hung at ");
    timeline_append_time(out, timeline, timeline->hang_first);
    if (timeline->hang_end < timeline->columns.count) {
        buffer_puts(out, "; ranks were elsewhere at ");
        timeline_append_time(out, timeline, timeline->hang_end);
    }
    buffer_putc(out, '.');
}

/* Shares are of the whole time and a verdict is of one moment, so each says which it is. */
void timeline_append_awaited(struct buffer *out, const struct timeline *timeline)
{
    const struct rankset *suspects = &timeline->suspects;
    const bool hangs = verdict_is_hang(timeline->verdict);
    if (!hangs && (rankset_is_empty(suspects) || rankset_equal(suspects, &timeline->stragglers))) {
        append_shares(out, timeline);
        return;
    }
    const size_t start = out->length;
    if (hangs)
        append_hang(out, timeline);
    if (!rankset_is_empty(suspects)) {
        buffer_puts(out, out->length > start ? " The verdict names " : "The verdict names ");
        diagnosis_append_ranks(out, suspects);
        buffer_putc(out, '.');
    }
    const struct timeline_rank *first = timeline->awaited.items;
    if (first && ((rankset_contains(suspects, first->rank) && first->awaited_share >= 0.5) ||
                  rankset_contains(&timeline->stragglers, first->rank)))
        buffer_printf(out,
                      " Over all samples, others wait most for rank %u (%.0f%% of their MPI time).",
                      first->rank, 100 * first->awaited_share);
}
