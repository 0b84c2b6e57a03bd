/* Everything that the user chose about how the tree is shown. It names nodes by their call
 * paths, so it carries over to the tree of the next sample, and to a saved session. */
#pragma once

#include "tree/tree.h"

/* Hashes of a node's call path. Zeroed, it names no node. */
struct node_name {
    uint64_t exact;     /* at `detail` */
    uint64_t functions; /* of the function names alone: what is left when the detail changes */
    uint32_t detail;
};

enum mark_kind {
    MARK_FOLD,
    MARK_OPEN, /* in spite of a depth or split limit */
    MARK_HIDE,
    MARK_OPEN_RUN, /* on the first of the frames that a row leaves out */
    MARK_KIND_COUNT,
};

struct view_mark {
    struct node_name name;
    enum mark_kind kind;
};

enum traversal {
    TRAVERSAL_NONE,
    TRAVERSAL_SHORTEST,
    TRAVERSAL_LONGEST,
    TRAVERSAL_FEWEST,
    TRAVERSAL_MOST,
    TRAVERSAL_SPLITS,
    TRAVERSAL_COUNT,
};

/* Zeroed, it is the plain view. Strings are owned, and NULL when not set. */
struct view_state {
    /* These decide which tree is built. */
    uint32_t detail;
    uint32_t threads, idle_threads, startup;
    uint32_t first_sample, last_sample; /* by number; 0 is the latest */
    char *ranks, *hosts;
    char *models; /* each model that is not simply shown: a mode letter, its name, and a tab */

    /* These decide which of its nodes are rows. */
    ARRAY(struct view_mark) marks;
    struct node_name focus;
    uint32_t depth_limit; /* nodes this deep are folded; 0 is no limit */
    uint32_t split_limit; /* branches below this many splits are folded; 0 is no limit */
    uint32_t joined;
    uint32_t all_runs_open;
    char *keep; /* a pattern that every shown path must match */

    /* These are of the other views. */
    uint32_t process_column, process_inverted;
    char *process_filter;
    uint32_t stacked;

    uint32_t traversal, step;
    struct node_name cursor;
};

/* Appends lines of "name value". This text is saved in sessions: add names, and change none. */
void view_state_format(const struct view_state *state, struct buffer *out);

/* Replaces the state. Lines that are not understood are passed over, so any text will do. */
void view_state_parse(struct view_state *state, const char *text);

/* Whether two states need the same tree. */
bool view_state_same_tree(const struct view_state *a, const struct view_state *b);

void view_state_copy(struct view_state *copy, const struct view_state *state);

/* Sets one of the strings; "" and NULL unset it. */
void view_state_set_text(char **field, const char *text);

/* What is done to the frames of the programming model of that name. */
enum frame_rule view_state_rule(const struct view_state *state, const char *name);
void view_state_set_rule(struct view_state *state, const char *name, enum frame_rule rule);

/* Appends the models that have a rule, as "MPI, UCX", all but the one named `except`. */
void view_state_append_models(struct buffer *out, const struct view_state *state,
                              enum frame_rule rule, const char *except);

/* Shows every node again: ends folds, hiding, focus, the kept pattern and the traversal. */
void view_state_unfold(struct view_state *state);

void view_state_free(struct view_state *state);

/* Earlier and undone states, as text. A zeroed history is empty. */
struct view_history {
    string_list past, future;
};

/* Call after a change, with the text of the state before it. Does nothing if only the cursor
 * has moved. */
void view_history_record(struct view_history *history, const char *before,
                         const struct view_state *state);

/* Return false if there is no step to take. */
bool view_history_undo(struct view_history *history, struct view_state *state);
bool view_history_redo(struct view_history *history, struct view_state *state);

void view_history_free(struct view_history *history);
