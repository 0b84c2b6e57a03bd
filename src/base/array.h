/* Growable arrays. A zeroed array is empty; growth moves the items. */
#pragma once

#include "base/memory.h"

#include <stdint.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* The two arrays that cross function boundaries most. A string list owns its strings. */
typedef ARRAY(uint32_t) id_array;
typedef ARRAY(char *) string_list;

/* Returns items with room for `wanted` of them, and updates the capacity. */
void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

#define array_reserve(array, wanted)                                                               \
    ((array)->items = array_grow((array)->items, &(array)->capacity, (wanted),                     \
                                 sizeof(__typeof__(*(array)->items))))

/* Appends a value and yields a pointer to the new item. */
#define array_push(array, ...)                                                                     \
    __extension__({                                                                                \
        __typeof__(*(array)->items) pushed_value_ = (__VA_ARGS__);                                 \
        array_reserve(array, (array)->count + 1);                                                  \
        (array)->items[(array)->count] = pushed_value_;                                            \
        &(array)->items[(array)->count++];                                                         \
    })

#define array_last(array) (&(array)->items[(array)->count - 1])

/* Declares `item` as a pointer to each item in turn. */
#define array_each(item, array)                                                                    \
    for (__typeof__(*(array)->items) *item = (array)->items;                                       \
         item && item < (array)->items + (array)->count; item++)

#define array_sort(array, compare)                                                                 \
    ((array)->count > 1                                                                            \
         ? qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare)     \
         : (void)0)

#define array_free(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

/* Frees a local array, but not what its items own, when it leaves scope:
 * `AUTO_ARRAY id_array ids = {0};`. It works because `items` is the first member. */
#define AUTO_ARRAY AUTO_FREE

/* The first index below `count` at which `is_before` is false, or `count`. The condition is written
 * in terms of `index`, and must hold for all that come before that one. */
#define binary_search(index, count, is_before)                                                     \
    __extension__({                                                                                \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            const size_t index = low_ + (high_ - low_) / 2;                                        \
            if (is_before)                                                                         \
                low_ = index + 1;                                                                  \
            else                                                                                   \
                high_ = index;                                                                     \
        }                                                                                          \
        low_;                                                                                      \
    })

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

int id_compare(const void *a, const void *b);
void string_list_free(string_list *list);
#define AUTO_STRING_LIST __attribute__((cleanup(string_list_free))) string_list
