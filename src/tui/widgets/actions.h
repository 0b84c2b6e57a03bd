/* The one table of actions. It feeds the keys, the help, the footer and the manual. */
#pragma once

#include "tui/term/terminal.h"

/* The views, in the order of their tabs: id, struct pane_type, key, tab, help. */
#define VIEWS(VIEW)                                                                                \
    VIEW(VIEW_TREE, tree_view, '1', "Tree", "Tree")                                                \
    VIEW(VIEW_CLASSES, classes_view, '2', "Classes", "Classes: the ranks that share a call path")  \
    VIEW(VIEW_PROCESSES, processes_view, '3', "Processes", "Processes: a row per rank")            \
    VIEW(VIEW_QUEUES, queues_view, '4', "Queues", "Queues: blocking calls and pending messages")   \
    VIEW(VIEW_TIMELINE, timeline_view, '5', "Timeline", "Timeline and message profile")            \
    VIEW(VIEW_DIAGNOSIS, diagnosis_view, '6', "Diagnosis",                                         \
         "Diagnosis: the verdict and its evidence")

#define VIEW_ID(id, ...) id,
enum view_id { VIEWS(VIEW_ID) VIEW_COUNT };

enum action {
    ACTION_NONE,
    ACTION_DOWN,
    ACTION_UP,
    ACTION_PAGE_DOWN,
    ACTION_PAGE_UP,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_SCROLL_LEFT,
    ACTION_SCROLL_RIGHT,
    ACTION_EXPAND,
    ACTION_COLLAPSE,
    ACTION_ENTER,
    ACTION_EXPAND_ALL,
    ACTION_COLLAPSE_ALL,
    ACTION_COLLAPSE_DEPTH,
    ACTION_FOCUS,
    ACTION_HIDE,
    ACTION_JOIN,
    ACTION_SHORTEST,
    ACTION_SHORTEST_BACK,
    ACTION_LONGEST,
    ACTION_LONGEST_BACK,
    ACTION_FEWEST,
    ACTION_FEWEST_BACK,
    ACTION_MOST,
    ACTION_MOST_BACK,
    ACTION_SPLIT,
    ACTION_SPLIT_BACK,
    ACTION_SEARCH,
    ACTION_SEARCH_NEXT,
    ACTION_SEARCH_BACK,
    ACTION_KEEP,
    ACTION_RANKS,
    ACTION_HOSTS,
    ACTION_MODELS,
    ACTION_ADD_MODEL,
    ACTION_SOURCE,
    ACTION_VARIABLES,
    ACTION_DETAIL,
    ACTION_THREADS,
    ACTION_IDLE_THREADS,
    ACTION_RESAMPLE,
    ACTION_SAMPLE_MANY,
    ACTION_SAMPLE_OPTIONS,
    ACTION_EARLIER,
    ACTION_LATER,
    ACTION_MERGE,
    ACTION_VIEW, /* plus a view_id */
    ACTION_LAST_VIEW = ACTION_VIEW + VIEW_COUNT - 1,
    ACTION_VIEW_NEXT,
    ACTION_VIEW_BACK,
    ACTION_SAVE,
    ACTION_OPEN,
    ACTION_DEBUGGER,
    ACTION_DETACH,
    ACTION_PAUSE,
    ACTION_UNDO,
    ACTION_REDO,
    ACTION_RESET,
    ACTION_HELP,
    ACTION_REDRAW,
    ACTION_LEAVE,
    ACTION_CLOSE,
    ACTION_QUIT,
    ACTION_SORT_NEXT,
    ACTION_SORT_BACK,
    ACTION_SORT_INVERT,
    ACTION_LAYOUT,
    ACTION_WATCH,
    ACTION_RECENT_CALLS,
    ACTION_EDIT,
    ACTION_SOURCE_PATH,
    ACTION_MARK_NEXT,
    ACTION_MARK_BACK,
    ACTION_MODEL_NEXT,
    ACTION_MODEL_SHOW,
    ACTION_MODEL_CUT,
    ACTION_MODEL_HIDE,
    ACTION_CHOOSE,
    ACTION_CHOOSE_ONE,
    ACTION_CHOOSE_ALL,
    ACTION_CHOOSE_NONE,
    ACTION_DEBUGGER_NEXT,
    ACTION_COUNT
};

/* Where a key applies. A key of a view or panel wins over the same key of SCOPE_ANY. */
enum scope {
    SCOPE_ANY,
    SCOPE_PROCESSES,
    SCOPE_TIMELINE,
    SCOPE_SOURCE,
    SCOPE_MODELS,
    SCOPE_DEBUGGER,
};

enum { ACTION_KEYS = 3, ACTION_KEYS_TEXT = 40 };

struct binding {
    enum action action;
    enum scope scope;
    const char *heading; /* starts a new group in the help and the manual, or NULL */
    int keys[ACTION_KEYS];
    const char *hint; /* a word or two for the footer */
    const char *help;
};

extern const struct binding bindings[];
extern const size_t binding_count;

enum action action_for_key(enum scope scope, int key);
const struct binding *action_binding(enum action action);

/* Writes the names of the first `limit` keys of an action, separated by spaces; returns `text`. */
const char *action_keys(enum action action, size_t limit, char text[ACTION_KEYS_TEXT]);
