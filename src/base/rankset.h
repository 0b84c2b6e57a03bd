/* A set of ranks as sorted, disjoint, non-adjacent ranges, so that it costs what it holds.
 * A zeroed set is empty. Functions that return a set return a new one: free it. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

#define RANK_MAX 0x7ffffffeU

struct rank_range {
    uint32_t first, last;
};

struct rankset {
    struct rank_range *items;
    size_t count; /* of ranges; rankset_size() counts ranks */
    size_t capacity;
};

#define AUTO_RANKSET __attribute__((cleanup(rankset_free))) struct rankset

/* Declares `rank` as each member in turn. This is two loops: `break` leaves only the inner. */
#define rankset_each(rank, set)                                                                    \
    array_each (rank##_range, set)                                                                 \
        for (uint32_t rank = rank##_range->first; rank <= rank##_range->last; rank++)

/* Constant time in ascending order; otherwise linear, so prefer rankset_from_ranks(). */
void rankset_add(struct rankset *set, uint32_t rank);
void rankset_add_range(struct rankset *set, uint32_t first, uint32_t last);
void rankset_add_set(struct rankset *set, const struct rankset *other);

/* From ranks in any order, with repeats. */
struct rankset rankset_from_ranks(const uint32_t *ranks, size_t count);
struct rankset rankset_copy(const struct rankset *set);
struct rankset rankset_union(const struct rankset *a, const struct rankset *b);
struct rankset rankset_intersection(const struct rankset *a, const struct rankset *b);
struct rankset rankset_difference(const struct rankset *a, const struct rankset *b);

bool rankset_contains(const struct rankset *set, uint32_t rank);
bool rankset_overlaps(const struct rankset *a, const struct rankset *b);
bool rankset_equal(const struct rankset *a, const struct rankset *b);
uint32_t rankset_size(const struct rankset *set);

static inline bool rankset_is_empty(const struct rankset *set)
{
    return set->count == 0;
}

/* For a filter, which is NULL where every rank is wanted. */
static inline bool rankset_admits(const struct rankset *filter, uint32_t rank)
{
    return !filter || rankset_contains(filter, rank);
}

/* The lowest rank of a set that is not empty. */
static inline uint32_t rankset_first(const struct rankset *set)
{
    return set->items[0].first;
}

/* Reads "0-3,7", also in brackets, in any order and with blanks, and adds it to the set.
 * Fails with ERROR_USAGE and leaves the set as it was. */
bool rankset_parse(struct rankset *set, const char *text, struct error *err);

/* Appends "0-3,7". With a width above 0, ranges that do not fit become ",...", and then the
 * result is false. */
bool rankset_format(struct buffer *out, const struct rankset *set, size_t width);

/* The same as a new string, which the caller frees. */
char *rankset_text(const struct rankset *set, size_t width);

/* Appends "rank 1" or "ranks 0-3,7"; if the list is cut to `width`, also "(40 in all)". */
void rankset_describe(struct buffer *out, const struct rankset *set, size_t width);

void rankset_free(struct rankset *set);
