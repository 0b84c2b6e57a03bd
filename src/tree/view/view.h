/* A tree as the user has arranged it: state, history, rows and cursor. Nothing here fails, and
 * nothing costs more than a few passes over the nodes. */
#pragma once

#include "tree/view/outline.h"

/* Gives tree_index_match()'s flags for a pattern, or NULL to keep every path. */
typedef bool *view_matcher(const struct tree_index *index, const char *pattern, void *context);

/* Zero it and set `matcher`; then call view_show() before anything else. */
struct view {
    struct view_state state;
    struct view_history history;
    struct outline outline;
    const struct tree_index *index;
    uint32_t cursor;      /* a node that some row stands for; 0 if there are no rows */
    bool cursor_is_users; /* so a verdict must not move it */
    view_matcher *matcher;
    void *matcher_context;

    char *kept_pattern;
    bool *kept;
};

/* Switches to another tree, such as the next sample's, and carries the cursor over.
 * The index must last until the next call has returned. */
void view_show(struct view *view, const struct tree_index *index);
void view_free(struct view *view);

/* Asks the matcher again, and lays the rows out. */
void view_rematch(struct view *view);

/* Every change that can be undone lies between these two. The first returns the state as text;
 * the second takes that over, and lays the rows out again. */
char *view_begin(struct view *view);
void view_commit(struct view *view, char *before);

/* Replaces the state by one that view_state_format() wrote. */
void view_load(struct view *view, const char *text);

/* False if there is nothing to undo or redo. Neither goes between view_begin and view_commit. */
bool view_undo(struct view *view);
bool view_redo(struct view *view);

/* NULL if there are no rows. */
const struct outline_row *view_cursor_row(const struct view *view);
void view_move_to_row(struct view *view, size_t row);

/* Opens whatever keeps a node from being on a row, and puts the cursor on it. A run of library
 * frames stays one row. */
void view_reveal(struct view *view, uint32_t node);

/* These act at the cursor. Where there is nothing to open or fold, the first two move it. */
void view_expand(struct view *view);
void view_collapse(struct view *view);
void view_toggle(struct view *view);
void view_collapse_to_depth(struct view *view, uint32_t depth); /* 0 expands everything */
void view_focus(struct view *view);
void view_hide(struct view *view);

/* Takes one step forward (1) or back (-1), starting from the full tree if another traversal or
 * none was under way. Returns false, and changes nothing, if there is no such step. */
bool view_traverse(struct view *view, enum traversal traversal, int direction);

/* The end of the path that the traversal is at, or 0. */
uint32_t view_traversal_node(const struct view *view);

/* Reveals the next or previous shown node that is flagged, wrapping around. Gives its number
 * among the `*total` that there are, or 0 if there is none. */
uint32_t view_find(struct view *view, const bool *hits, int direction, uint32_t *total);

/* The ranks of the classes that are shown, folded or not. False if that is every class. */
bool view_shown_ranks(const struct view *view, struct rankset *ranks);
