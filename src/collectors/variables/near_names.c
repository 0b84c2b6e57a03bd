#include "collectors/variables/near_names.h"

#include "base/text.h"

enum { KEPT_MAX = 256, SUGGESTED_MAX = 4, SHORTEST_PART = 3, SPREAD_MAX = 3 };

static bool differs_by_a_swap(const char *typed, const char *name)
{
    while (*typed && *typed == *name)
        typed++, name++;
    return typed[0] && name[0] && typed[0] == name[1] && typed[1] == name[0] &&
           text_equal(typed + 2, name + 2);
}

/* In halves of a typo. A name that holds the typed one, as m_cycle holds cycle, is near too. */
static size_t distance_to(const char *typed, const char *name)
{
    const size_t length = strlen(typed);
    if (strcasecmp(typed, name) == 0 || differs_by_a_swap(typed, name))
        return 1;
    const size_t typos = text_count_typos(typed, name);
    if (typos <= (length + 1) / 3 && typos < strlen(name))
        return 2 * typos;
    return length >= SHORTEST_PART && strcasestr(name, typed) ? 3 + typos : SIZE_MAX;
}

void near_names_consider(struct near_names *near, const char *typed, const char *before,
                         const char *name)
{
    const size_t distance = distance_to(typed, name);
    if (distance == SIZE_MAX || near->list.count == KEPT_MAX)
        return;
    char *spelling = xasprintf("%s%s", before, name);
    array_each (known, &near->list) {
        if (text_equal(known->spelling, spelling)) {
            free(spelling);
            return;
        }
    }
    array_push(&near->list, (struct near_name){spelling, distance + (*before != '\0')});
}

static int compare_names(const void *left, const void *right)
{
    const struct near_name *a = left;
    const struct near_name *b = right;
    return a->distance != b->distance ? COMPARE(a->distance, b->distance)
                                      : strcmp(a->spelling, b->spelling);
}

size_t near_names_append(struct buffer *out, struct near_names *near, const char *prefix)
{
    const char *chosen[SUGGESTED_MAX];
    size_t count = 0;
    array_sort(&near->list, compare_names);
    size_t nearest = 0;
    array_each (name, &near->list) {
        if (prefix && !text_starts_with(name->spelling, prefix))
            continue;
        nearest = count ? nearest : name->distance;
        if (count < SUGGESTED_MAX && name->distance <= nearest + SPREAD_MAX)
            chosen[count++] = name->spelling;
    }
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%s%s",
                      i == 0          ? "; did you mean "
                      : i + 1 < count ? ", "
                                      : " or ",
                      chosen[i], i + 1 == count ? "?" : "");
    return count;
}

void near_names_free(struct near_names *near)
{
    array_each (name, &near->list)
        free(name->spelling);
    array_free(&near->list);
}
