#include "base/rankset.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Adds a range that starts no lower than the last one does. */
static void append(struct rankset *set, struct rank_range range)
{
    struct rank_range *last = set->count ? array_last(set) : NULL;
    if (!last || range.first > last->last + 1)
        array_push(set, range);
    else if (range.last > last->last)
        last->last = range.last;
}

void rankset_add_range(struct rankset *set, uint32_t first, uint32_t last)
{
    struct rank_range range = {first, last};
    if (set->count == 0 || first >= array_last(set)->first)
        append(set, range);
    else
        rankset_add_set(set, &(struct rankset){.items = &range, .count = 1});
}

void rankset_add(struct rankset *set, uint32_t rank)
{
    rankset_add_range(set, rank, rank);
}

void rankset_add_set(struct rankset *set, const struct rankset *other)
{
    if (set == other || other->count == 0)
        return;
    if (set->count == 0 || rankset_first(other) >= array_last(set)->first) {
        array_each (range, other)
            append(set, *range);
        return;
    }
    const struct rankset both = rankset_union(set, other);
    rankset_free(set);
    *set = both;
}

struct rankset rankset_from_ranks(const uint32_t *ranks, size_t count)
{
    AUTO_FREE uint32_t *sorted = NULL;
    for (size_t i = 1; i < count && !sorted; i++) {
        if (ranks[i] < ranks[i - 1]) {
            sorted = xmemdup(ranks, count * sizeof *ranks);
            qsort(sorted, count, sizeof *sorted, id_compare);
            ranks = sorted;
        }
    }
    struct rankset set = {0};
    for (size_t i = 0; i < count; i++)
        append(&set, (struct rank_range){ranks[i], ranks[i]});
    return set;
}

struct rankset rankset_copy(const struct rankset *set)
{
    if (set->count == 0)
        return (struct rankset){0};
    return (struct rankset){xmemdup(set->items, set->count * sizeof *set->items), set->count,
                            set->count};
}

struct rankset rankset_union(const struct rankset *a, const struct rankset *b)
{
    struct rankset both = {0};
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        const bool from_a =
            j == b->count || (i < a->count && a->items[i].first <= b->items[j].first);
        append(&both, from_a ? a->items[i++] : b->items[j++]);
    }
    return both;
}

/* The index of the first range that ends at or after the rank. */
static size_t lower_bound(const struct rankset *set, uint32_t rank)
{
    return binary_search(i, set->count, set->items[i].last < rank);
}

struct rankset rankset_intersection(const struct rankset *a, const struct rankset *b)
{
    const struct rankset *few = a->count < b->count ? a : b;
    const struct rankset *many = few == a ? b : a;
    struct rankset common = {0};
    array_each (range, few) {
        for (size_t i = lower_bound(many, range->first);
             i < many->count && many->items[i].first <= range->last; i++) {
            const struct rank_range other = many->items[i];
            append(&common,
                   (struct rank_range){other.first > range->first ? other.first : range->first,
                                       other.last < range->last ? other.last : range->last});
        }
    }
    return common;
}

struct rankset rankset_difference(const struct rankset *a, const struct rankset *b)
{
    struct rankset rest = {0};
    array_each (range, a) {
        uint32_t next = range->first;
        for (size_t i = lower_bound(b, next); i < b->count && b->items[i].first <= range->last;
             i++) {
            if (b->items[i].first > next)
                append(&rest, (struct rank_range){next, b->items[i].first - 1});
            next = b->items[i].last + 1;
        }
        if (next <= range->last)
            append(&rest, (struct rank_range){next, range->last});
    }
    return rest;
}

bool rankset_contains(const struct rankset *set, uint32_t rank)
{
    const size_t at = lower_bound(set, rank);
    return at < set->count && set->items[at].first <= rank;
}

bool rankset_overlaps(const struct rankset *a, const struct rankset *b)
{
    const struct rankset *few = a->count < b->count ? a : b;
    const struct rankset *many = few == a ? b : a;
    array_each (range, few) {
        const size_t at = lower_bound(many, range->first);
        if (at < many->count && many->items[at].first <= range->last)
            return true;
    }
    return false;
}

bool rankset_equal(const struct rankset *a, const struct rankset *b)
{
    return a->count == b->count &&
           (a->count == 0 || memcmp(a->items, b->items, a->count * sizeof *a->items) == 0);
}

uint32_t rankset_size(const struct rankset *set)
{
    uint32_t size = 0;
    array_each (range, set)
        size += range->last - range->first + 1;
    return size;
}

static const char *skip_blanks(const char *at)
{
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

static bool parse_rank(const char **at, uint32_t *rank)
{
    const char *digit = skip_blanks(*at);
    uint64_t value = 0;
    if (!isdigit((unsigned char)*digit))
        return false;
    for (; isdigit((unsigned char)*digit); digit++)
        if ((value = value * 10 + (uint64_t)(*digit - '0')) > RANK_MAX)
            return false;
    *rank = (uint32_t)value;
    *at = skip_blanks(digit);
    return true;
}

static bool parse_ranges(const char *at, struct rankset *ranges)
{
    at = skip_blanks(at);
    const bool bracketed = *at == '[';
    at += bracketed;
    for (;; at++) {
        struct rank_range range;
        if (!parse_rank(&at, &range.first))
            return false;
        range.last = range.first;
        if (*at == '-' && (at++, !parse_rank(&at, &range.last) || range.last < range.first))
            return false;
        array_push(ranges, range);
        if (*at != ',')
            break;
    }
    if (bracketed && *at++ != ']')
        return false;
    return *skip_blanks(at) == '\0';
}

static bool ranges_ascend(const struct rankset *ranges)
{
    for (size_t i = 1; i < ranges->count; i++)
        if (ranges->items[i].first < ranges->items[i - 1].first)
            return false;
    return true;
}

bool rankset_parse(struct rankset *set, const char *text, struct error *err)
{
    AUTO_RANKSET unordered = {0};
    if (!parse_ranges(text, &unordered))
        return error_set(err, ERROR_USAGE,
                         "'%.80s' is not a list of ranks; write it as 0-3,7, each range from "
                         "low to high",
                         text);
    if (!ranges_ascend(&unordered))
        array_sort(&unordered, id_compare); /* a range starts with its first rank */
    AUTO_RANKSET parsed = {0};
    array_each (range, &unordered)
        append(&parsed, *range);
    rankset_add_set(set, &parsed);
    return true;
}

bool rankset_format(struct buffer *out, const struct rankset *set, size_t width)
{
    static const char more[] = ",...";
    const size_t start = out->length;
    size_t room_for_more = start; /* where the text is cut if the rest does not fit */
    for (size_t i = 0; i < set->count; i++) {
        const struct rank_range range = set->items[i];
        buffer_printf(out, i ? ",%u" : "%u", range.first);
        if (range.last > range.first)
            buffer_printf(out, "-%u", range.last);
        if (width && i > 0 && out->length - start > width) {
            buffer_truncate(out, room_for_more);
            buffer_puts(out, more);
            return false;
        }
        if (i == 0 || out->length - start + strlen(more) <= width)
            room_for_more = out->length;
    }
    return true;
}

void rankset_describe(struct buffer *out, const struct rankset *set, size_t width)
{
    const uint32_t size = rankset_size(set);
    buffer_printf(out, "rank%s ", text_plural(size));
    if (!rankset_format(out, set, width))
        buffer_printf(out, " (%u in all)", size);
}

char *rankset_text(const struct rankset *set, size_t width)
{
    struct buffer text = {0};
    rankset_format(&text, set, width);
    return buffer_take(&text);
}

void rankset_free(struct rankset *set)
{
    array_free(set);
}
