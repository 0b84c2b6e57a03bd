/* Which ranks are on another call path in a second tree, which may be of another session. */
#pragma once

#include "tree/tree.h"

enum diff_side { DIFF_BEFORE, DIFF_AFTER, DIFF_SIDES };

/* Ranks that shared their paths before and share them now. With threads or merged samples, a rank
 * is in several classes. */
struct diff_group {
    struct rankset ranks;
    bool moved;
    id_array classes[DIFF_SIDES]; /* indexes into each tree's classes */
};

struct tree_diff {
    const struct tree *trees[DIFF_SIDES];
    ARRAY(struct diff_group) groups; /* by lowest rank */
    struct rankset moved, unmoved;
    struct rankset only_in[DIFF_SIDES]; /* ranks that have a stack on that side alone */
};

/* Frames are equal by name, and by line or offset at the trees' detail. With `ignore_system`, the
 * system library's frames below the last of the others do not count: a rank that sleeps in a loop
 * is not moving. The result reads the trees; release it with tree_diff_free. */
struct tree_diff tree_diff(const struct tree *before, const struct tree *after, bool ignore_system);
void tree_diff_free(struct tree_diff *diff);
