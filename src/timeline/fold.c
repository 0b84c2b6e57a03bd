/* Folds ranks into rows. Ranks with the same cells always share a row. In a job that moves, no two
 * ranks have the same cells, so if that leaves too many rows, ranks are grouped by how they spend
 * their time. Each new group starts from the rank least like any so far, so odd ones stand alone.
 */
#include "base/intern.h"
#include "timeline/grid.h"

enum { FEATURES = 16, LEAST_SETTLED_COLUMNS = 3 };

struct profile {
    float shares[FEATURES]; /* by activity; the last takes all the rare ones */
    uint32_t settled;       /* 1 + the activity that it has kept to of late, or 0 */
};

/* Returns the number of groups, or 0 if there would be more than `most`. */
static size_t group_equal(const struct grid *grid, size_t count, size_t most, uint32_t *groups)
{
    struct intern seen = {0};
    for (size_t i = 0; i < count && seen.entries.count <= most; i++)
        groups[i] = intern_add(&seen, grid_row(grid, i), grid->columns * sizeof *grid->cells) - 1;
    const size_t found = seen.entries.count;
    intern_free(&seen);
    return found <= most ? found : 0;
}

static struct profile profile_of(const uint32_t *cells, size_t columns)
{
    struct profile profile = {0};
    size_t kept = 0;
    for (size_t i = 0; i < columns; i++) {
        profile.shares[cells[i] < FEATURES ? cells[i] : FEATURES - 1] += 1.0F / (float)columns;
        kept = i && cells[i] == cells[i - 1] ? kept + 1 : 1;
    }
    if (kept == columns || kept >= LEAST_SETTLED_COLUMNS + columns / 64)
        profile.settled = cells[columns - 1] + 1;
    return profile;
}

/* Above 1 if the two differ by more than chance would make them: four standard deviations of the
 * difference between two shares are at most the root of 8 / columns. */
static float unlikeness(const struct profile *a, const struct profile *b, size_t columns)
{
    float most = 0;
    for (size_t i = 0; i < FEATURES; i++) {
        const float difference = a->shares[i] - b->shares[i];
        most = difference * difference > most ? difference * difference : most;
    }
    const bool settled_apart = a->settled && b->settled && a->settled != b->settled;
    return most * (float)columns / 8 + (settled_apart ? 1.01F : 0);
}

static size_t group_alike(const struct grid *grid, size_t count, size_t most, uint32_t *groups)
{
    AUTO_FREE struct profile *profiles = xcalloc(count, sizeof *profiles);
    AUTO_FREE float *distances = xcalloc(count, sizeof *distances);
    for (size_t i = 0; i < count; i++)
        profiles[i] = profile_of(grid_row(grid, i), grid->columns);
    uint32_t made = 0;
    size_t seed = 0;
    do {
        size_t farthest = 0;
        for (size_t i = 0; i < count; i++) {
            const float distance = unlikeness(&profiles[seed], &profiles[i], grid->columns);
            if (!made || distance < distances[i]) {
                distances[i] = distance;
                groups[i] = made;
            }
            farthest = distances[i] > distances[farthest] ? i : farthest;
        }
        seed = farthest;
    } while (++made < most && distances[seed] > 1);
    return made;
}

static void fill_row(const struct grid *grid, const struct timeline *timeline,
                     const id_array *members, struct timeline_row *row)
{
    AUTO_FREE uint32_t *votes = xcalloc(timeline->activities.count, sizeof *votes);
    row->cells = xcalloc(grid->columns, sizeof *row->cells);
    for (size_t column = 0; column < grid->columns; column++) {
        uint32_t *winner = &row->cells[column];
        array_each (member, members) {
            const uint32_t cell = grid_row(grid, *member)[column];
            if (++votes[cell] > votes[*winner])
                *winner = cell;
        }
        row->mixed |= votes[*winner] < members->count;
        array_each (member, members)
            votes[grid_row(grid, *member)[column]] = 0;
    }
    size_t seen = 0;
    array_each (member, members) {
        const struct timeline_rank *rank = &timeline->ranks.items[*member];
        rankset_add(&row->ranks, rank->rank);
        row->mpi_share += rank->mpi_share;
        seen += rank->seen;
    }
    row->mpi_share /= seen ? (double)seen : 1;
}

static int compare_rows(const void *a, const void *b)
{
    const struct timeline_row *left = a, *right = b;
    return COMPARE(rankset_first(&left->ranks), rankset_first(&right->ranks));
}

void grid_fold(const struct grid *grid, struct timeline *timeline, size_t most_rows)
{
    const size_t count = timeline->ranks.count;
    AUTO_FREE uint32_t *groups = xcalloc(count, sizeof *groups);
    size_t group_count = group_equal(grid, count, most_rows, groups);
    if (!group_count)
        group_count = group_alike(grid, count, most_rows, groups);
    AUTO_FREE id_array *members = xcalloc(group_count, sizeof *members);
    for (uint32_t i = 0; i < count; i++)
        array_push(&members[groups[i]], i);
    for (size_t group = 0; group < group_count; group++) {
        if (members[group].count)
            fill_row(grid, timeline, &members[group],
                     array_push(&timeline->rows, (struct timeline_row){0}));
        array_free(&members[group]);
    }
    array_sort(&timeline->rows, compare_rows);
}
