#include "session/rows.h"

#include "base/array.h"

#include <string.h>

enum { RADIX_BITS = 11, RADIX = 1 << RADIX_BITS };

void *table_find(const struct table *table, size_t row_size, uint32_t rank)
{
    const size_t count = table->count;
    /* Most tables hold the same number of rows for every rank, so a guess is usually right. */
    if (count > 0) {
        const size_t ranks = (size_t)table_rank_at(table, row_size, count - 1) + 1;
        const size_t guess = rank * (count / ranks);
        if (guess < count && table_rank_at(table, row_size, guess) == rank &&
            (guess == 0 || table_rank_at(table, row_size, guess - 1) < rank))
            return table->items + guess * row_size;
    }
    const size_t at = binary_search(i, count, table_rank_at(table, row_size, i) < rank);
    const bool found = at < count && table_rank_at(table, row_size, at) == rank;
    return found ? table->items + at * row_size : NULL;
}

static bool is_sorted(const struct table *table, size_t row_size)
{
    for (size_t i = 1; i < table->count; i++)
        if (table_rank_at(table, row_size, i) < table_rank_at(table, row_size, i - 1))
            return false;
    return true;
}

/* Keys of rank and row index, in rank order. A radix sort is stable, and linear in the job. */
static uint64_t *sorted_keys(const struct table *table, size_t row_size)
{
    uint64_t *keys = xcalloc(table->count, sizeof *keys);
    uint64_t *spare = xcalloc(table->count, sizeof *spare);
    for (size_t i = 0; i < table->count; i++)
        keys[i] = (uint64_t)table_rank_at(table, row_size, i) << 32 | i;
    for (unsigned shift = 32; shift < 64; shift += RADIX_BITS) {
        size_t starts[RADIX + 1] = {0};
        for (size_t i = 0; i < table->count; i++)
            starts[(keys[i] >> shift) % RADIX + 1]++;
        for (size_t digit = 1; digit < RADIX; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < table->count; i++)
            spare[starts[(keys[i] >> shift) % RADIX]++] = keys[i];
        uint64_t *const swapped = keys;
        keys = spare;
        spare = swapped;
    }
    free(spare);
    return keys;
}

/* Rows move in place, cycle by cycle: a second copy of a million ranks would not fit. */
void table_sort(struct table *table, size_t row_size)
{
    if (is_sorted(table, row_size))
        return;
    AUTO_FREE uint64_t *source = sorted_keys(table, row_size);
    AUTO_FREE char *held = xmalloc(row_size);
    for (size_t start = 0; start < table->count; start++) {
        if ((uint32_t)source[start] == start)
            continue;
        memcpy(held, table->items + start * row_size, row_size);
        for (size_t to = start, from = 0;; to = from) {
            from = (uint32_t)source[to];
            source[to] = to;
            memcpy(table->items + to * row_size,
                   from == start ? held : table->items + from * row_size, row_size);
            if (from == start)
                break;
        }
    }
}

void *table_extend(struct table *table, size_t row_size, size_t count)
{
    table->items = array_grow(table->items, &table->capacity, table->count + count, row_size);
    char *first = memset(table->items + table->count * row_size, 0, count * row_size);
    table->count += count;
    return first;
}

struct table table_copy(const struct table *table, size_t row_size)
{
    const size_t count = table->count;
    return (struct table){count ? xmemdup(table->items, count * row_size) : NULL, count, count};
}
