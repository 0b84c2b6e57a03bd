/* The working state of timeline_build, private to this folder. */
#pragma once

#include "timeline/timeline.h"

/* The activity of each of the timeline's ranks in each of its columns. */
struct grid {
    uint32_t *cells;
    size_t columns;
};

static inline uint32_t *grid_row(const struct grid *grid, size_t rank_index)
{
    return grid->cells + rank_index * grid->columns;
}

/* Fills the timeline's rows. */
void grid_fold(const struct grid *grid, struct timeline *timeline, size_t most_rows);

/* Fills the verdict, the suspects and the hang's columns. The session has a sample. */
void timeline_find_hang(struct timeline *timeline, const struct session *session,
                        const struct stack_position *positions);

/* Fills the ranks' awaited shares, `awaited` and `stragglers`. */
void grid_find_awaited(const struct grid *grid, struct timeline *timeline,
                       const struct session *session, const struct stack_position *positions);
