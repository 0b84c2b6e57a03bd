/* Tables whose rows start with `uint32_t rank` and are sorted by it. */
#pragma once

#include "session/schema.h"

/* The first row of a rank, or NULL. */
#define rows_find(rows, rank)                                                                      \
    ((__typeof__((rows)->items))table_find((const struct table *)(rows), sizeof *(rows)->items,    \
                                           rank))

/* Declares `row` as each row of one rank in turn. */
#define rows_each(row, rows, of_rank)                                                              \
    for (const __typeof__(*(rows)->items) *row = rows_find(rows, of_rank);                         \
         row && row < (rows)->items + (rows)->count && row->rank == (of_rank); row++)

void *table_find(const struct table *table, size_t row_size, uint32_t rank);

static inline uint32_t table_rank_at(const struct table *table, size_t row_size, size_t index)
{
    return *(const uint32_t *)(table->items + index * row_size);
}

/* Sorts by rank; the rows of one rank keep their order. */
void table_sort(struct table *table, size_t row_size);

/* Adds `count` zeroed rows and returns the first. */
void *table_extend(struct table *table, size_t row_size, size_t count);

/* The caller frees the copy. */
struct table table_copy(const struct table *table, size_t row_size);
