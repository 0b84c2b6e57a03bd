/* The rows that a view state makes of a tree. Laying them out takes one pass over the nodes. */
#pragma once

#include "tree/view/index.h"

enum node_flags {
    NODE_MARK_FOLD = 1 << MARK_FOLD,
    NODE_MARK_OPEN = 1 << MARK_OPEN,
    NODE_MARK_HIDE = 1 << MARK_HIDE,
    NODE_MARK_OPEN_RUN = 1 << MARK_OPEN_RUN,
    NODE_SHOWN = 1 << 4,   /* not hidden, out of focus or filtered out; it may be in a fold */
    NODE_FOLDED = 1 << 5,  /* it has shown children, which are not rows */
    NODE_BRANCH = 1 << 6,  /* it has shown siblings, so it is indented */
    NODE_IS_LAST = 1 << 7, /* of those siblings */
};

enum row_kind {
    ROW_FRAME,
    ROW_JOINED,  /* a run of frames on one row */
    ROW_ELIDED,  /* the middle of a long run */
    ROW_LIBRARY, /* a run of foldable frames */
};

struct outline_row {
    uint32_t node, last; /* it stands for these nodes and those between */
    uint32_t indent;     /* in branches */
    enum row_kind kind;
};

static inline bool row_leaves_out_frames(const struct outline_row *row)
{
    return row->kind == ROW_ELIDED || row->kind == ROW_LIBRARY;
}

/* A zeroed outline is empty. */
struct outline {
    ARRAY(struct outline_row) rows;
    ARRAY(uint8_t) flags;
    id_array row_of_node; /* for a node that is no row, that of its nearest ancestor that is */
};

/* `kept` has a flag for each node that matches the state's pattern, or is NULL. */
void outline_lay_out(struct outline *outline, const struct tree_index *index,
                     const struct view_state *state, const bool *kept);
void outline_free(struct outline *outline);

/* Whether a mark or the focus means this node. Across levels of detail, functions decide. */
bool node_name_means(struct node_name name, struct node_name node);

/* Whether the state's depth or split limit folds the node. */
bool outline_limit_folds(const struct tree_index *index, const struct view_state *state,
                         uint32_t node);
