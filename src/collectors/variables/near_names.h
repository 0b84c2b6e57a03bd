/* The names that a user may have meant. A zeroed list is empty. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

struct near_name {
    char *spelling;
    size_t distance;
};

struct near_names {
    ARRAY(struct near_name) list;
};

/* Keeps `before` and `name`, joined, if the name is like the one that was typed. */
void near_names_consider(struct near_names *near, const char *typed, const char *before,
                         const char *name);

/* Appends "; did you mean a, b or c?", of those that start with `prefix` unless it is NULL.
 * Returns how many it named. */
size_t near_names_append(struct buffer *out, struct near_names *near, const char *prefix);

void near_names_free(struct near_names *near);
