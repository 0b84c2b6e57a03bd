/* Whom the others wait for. It takes no verdict, so it also works on a job that is only slow. */
#include "timeline/grid.h"

enum { MOST_AWAITED = 8, LONGEST_CHAIN = 64, LEAST_COLUMNS = 5, LISTED_WIDTH = 40 };

/* A straggler is awaited this many times as much as the median rank, by ranks that spend at least
 * this share of their time in MPI. */
static const double straggler_factor = 4, least_mpi_share = 0.1;

struct moment {
    const struct grid *grid;
    struct timeline *timeline;
    const struct sample *sample;
    size_t column;
};

static enum doing_kind kind_of(const struct moment *moment, const struct timeline_rank *rank)
{
    const size_t index = (size_t)(rank - moment->timeline->ranks.items);
    const uint32_t cell = grid_row(moment->grid, index)[moment->column];
    return moment->timeline->activities.items[cell].kind;
}

/* The rank outside MPI at the end of a chain of known peers, or NULL. */
static struct timeline_rank *follow_peers(const struct moment *moment, uint32_t rank)
{
    for (int step = 0; step < LONGEST_CHAIN; step++) {
        const struct call_row *call = rows_find(&moment->sample->calls, rank);
        if (!call || !(call->flags & CALL_IS_CURRENT) || call->peer.state != VALUE_KNOWN ||
            call->source.state != VALUE_UNKNOWN)
            return NULL;
        rank = call->peer.number;
        struct timeline_rank *peer = rows_find(&moment->timeline->ranks, rank);
        if (!peer || kind_of(moment, peer) != DOING_MPI)
            return peer && kind_of(moment, peer) == DOING_ROUTINE ? peer : NULL;
    }
    return NULL;
}

/* Returns the time that ranks spent in MPI. */
static double charge_waits(const struct moment *moment, double span)
{
    size_t waiting = 0, without_peer = 0, outside = 0;
    array_each (rank, &moment->timeline->ranks) {
        outside += kind_of(moment, rank) == DOING_ROUTINE;
        if (kind_of(moment, rank) != DOING_MPI)
            continue;
        struct timeline_rank *peer = follow_peers(moment, rank->rank);
        waiting++;
        without_peer += !peer;
        if (peer)
            peer->awaited_share += span;
    }
    array_each (rank, &moment->timeline->ranks)
        if (outside && kind_of(moment, rank) == DOING_ROUTINE)
            rank->awaited_share += span * (double)without_peer / (double)outside;
    return span * (double)waiting;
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
                       const struct session *session)
{
    double total = 0;
    for (size_t i = 0; i < grid->columns; i++) {
        const struct timeline_column *column = &timeline->columns.items[i];
        const struct moment moment = {grid, timeline, &session->samples.items[column->sample], i};
        total += charge_waits(&moment, (double)column->span_ms);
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
