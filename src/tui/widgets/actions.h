/* The one table of actions. It feeds the keys, the help, the footer and the manual. */
#pragma once

#include "tui/term/terminal.h"

/* clang-format off */
/* The views, in the order of their tabs: id, struct pane_type, key, tab, help. */
#define VIEWS(X) \
    X(VIEW_TREE, tree_view, '1', "Tree", "Tree") \
    X(VIEW_CLASSES, classes_view, '2', "Classes", "Classes: the ranks that share a call path") \
    X(VIEW_PROCESSES, processes_view, '3', "Processes", "Processes: a row per rank") \
    X(VIEW_QUEUES, queues_view, '4', "Queues", "Queues: blocking calls and pending messages") \
    X(VIEW_TIMELINE, timeline_view, '5', "Timeline", "Timeline and message profile") \
    X(VIEW_DIAGNOSIS, diagnosis_view, '6', "Diagnosis", "Diagnosis: the verdict and its evidence") \
    X(VIEW_OUTPUT, output_view, '7', "Output", "Output: the last lines that the job printed") \
    X(VIEW_MAP, map_view, '8', "Map", "Map: a cell for each rank, host by host")

/* Action, scope, heading, hint, help and keys, as in struct binding. */
#define ACTIONS(X, VIEW) \
    X(ACTION_DOWN, SCOPE_ANY, "Move", "down", "Move down", 'j', KEY_CODE_DOWN) \
    X(ACTION_UP, SCOPE_ANY, NULL, "up", "Move up", 'k', KEY_CODE_UP) \
    X(ACTION_PAGE_DOWN, SCOPE_ANY, NULL, "page down", "Move a page down", KEY_CODE_PAGE_DOWN, KEY_CONTROL('f'), ' ') \
    X(ACTION_PAGE_UP, SCOPE_ANY, NULL, "page up", "Move a page up", KEY_CODE_PAGE_UP, KEY_CONTROL('b')) \
    X(ACTION_FIRST, SCOPE_ANY, NULL, "top", "Go to the first row", 'g', KEY_CODE_HOME) \
    X(ACTION_LAST, SCOPE_ANY, NULL, "bottom", "Go to the last row", 'G', KEY_CODE_END) \
    X(ACTION_SCROLL_LEFT, SCOPE_ANY, NULL, "left", "Scroll left", 'H') \
    X(ACTION_SCROLL_RIGHT, SCOPE_ANY, NULL, "right", "Scroll right", 'L') \
    \
    X(ACTION_FEWEST, SCOPE_ANY, "Traverse", "fewest", "Path with the least tasks, then the next", 'f') \
    X(ACTION_FEWEST_BACK, SCOPE_ANY, NULL, "back", "Least tasks: step back", 'F') \
    X(ACTION_MOST, SCOPE_ANY, NULL, "most", "Path with the most tasks, then the next", 'm') \
    X(ACTION_MOST_BACK, SCOPE_ANY, NULL, "back", "Most tasks: step back", 'M') \
    X(ACTION_SHORTEST, SCOPE_ANY, NULL, "shortest", "Shortest path, then the next", 's') \
    X(ACTION_SHORTEST_BACK, SCOPE_ANY, NULL, "back", "Shortest path: step back", 'S') \
    X(ACTION_LONGEST, SCOPE_ANY, NULL, "longest", "Longest (deepest) path, then the next", 'd') \
    X(ACTION_LONGEST_BACK, SCOPE_ANY, NULL, "back", "Longest path: step back", 'D') \
    X(ACTION_PROGRESS, SCOPE_ANY, NULL, "least progressed", "Least progressed by the chosen variable, then the next", 'b') \
    X(ACTION_PROGRESS_BACK, SCOPE_ANY, NULL, "back", "Least progressed: step back", 'B') \
    X(ACTION_SPLIT, SCOPE_ANY, NULL, "next split", "Open the tree to the next split in equivalence classes", ']') \
    X(ACTION_SPLIT_BACK, SCOPE_ANY, NULL, "back", "Close the tree to the split before", '[') \
    \
    X(ACTION_SOURCE, SCOPE_ANY, "Inspect", "source", "View the source at this frame", 'v') \
    X(ACTION_VARIABLES, SCOPE_ANY, NULL, "variables", "Inspect parameters and local variables", 'i') \
    X(ACTION_VARIABLE_NAME, SCOPE_ANY, NULL, "by name", "Choose a variable by name, and see it on all ranks", '=') \
    X(ACTION_DETAIL, SCOPE_ANY, NULL, "detail", "Detail level: function, line, pc or offset", 'p') \
    X(ACTION_THREADS, SCOPE_ANY, NULL, "threads", "Show all threads, or main threads only", 't') \
    X(ACTION_IDLE_THREADS, SCOPE_ANY, NULL, "idle", "Show or fold away the MPI library's idle threads", 'T') \
    \
    X(ACTION_SEARCH, SCOPE_ANY, "Search", "search", "Search by regular expression; a capital makes case count", '/') \
    X(ACTION_SEARCH_NEXT, SCOPE_ANY, NULL, "next", "Next match", 'n') \
    X(ACTION_SEARCH_BACK, SCOPE_ANY, NULL, "back", "Previous match", 'N') \
    X(ACTION_KEEP, SCOPE_ANY, NULL, "filter", "Keep only the paths, or the processes, that match", '&') \
    X(ACTION_RANKS, SCOPE_ANY, NULL, "ranks", "Show only these ranks", '#') \
    X(ACTION_HOSTS, SCOPE_ANY, NULL, "hosts", "Show only these hosts", '@') \
    X(ACTION_MODELS, SCOPE_ANY, NULL, "models", "Programming models: show, cut or hide each", 'x') \
    X(ACTION_ADD_MODEL, SCOPE_ANY, NULL, "add model", "Add a programming model", 'X') \
    \
    X(ACTION_EXPAND, SCOPE_ANY, "Fold", "expand", "Expand, or go to the first callee", 'l', KEY_CODE_RIGHT) \
    X(ACTION_COLLAPSE, SCOPE_ANY, NULL, "collapse", "Collapse, or go to the caller", 'h', KEY_CODE_LEFT) \
    X(ACTION_ENTER, SCOPE_ANY, NULL, "toggle", "Toggle a fold; elsewhere, show this row in the tree", KEY_CODE_ENTER) \
    X(ACTION_EXPAND_ALL, SCOPE_ANY, NULL, "expand all", "Expand all, library frames and long runs too", 'E') \
    X(ACTION_COLLAPSE_ALL, SCOPE_ANY, NULL, "collapse all", "Collapse all", 'C') \
    X(ACTION_COLLAPSE_DEPTH, SCOPE_ANY, NULL, "to depth", "Collapse the tree to this depth", 'c') \
    X(ACTION_FOCUS, SCOPE_ANY, NULL, "focus", "Focus on this node, or end the focus", 'z') \
    X(ACTION_HIDE, SCOPE_ANY, NULL, "hide", "Hide this node", 'Z') \
    X(ACTION_JOIN, SCOPE_ANY, NULL, "join", "Join each run of frames with the same ranks into one row", 'J') \
    X(ACTION_UNDO, SCOPE_ANY, NULL, "undo", "Undo a change of view", 'u') \
    X(ACTION_REDO, SCOPE_ANY, NULL, "redo", "Redo", 'U') \
    X(ACTION_RESET, SCOPE_ANY, NULL, "reset", "Reset the view", '0') \
    \
    X(ACTION_RESAMPLE, SCOPE_ANY, "Sample", "resample", "Resample, and renew the verdict", 'r') \
    X(ACTION_SAMPLE_MANY, SCOPE_ANY, NULL, "many", "Sample many times and merge; again to stop", 'R') \
    X(ACTION_WATCH, SCOPE_ANY, NULL, "watch", "Watch: keep the tree and the verdict fresh, or stop", 'W') \
    X(ACTION_SAMPLE_OPTIONS, SCOPE_ANY, NULL, "options", "Sample options", 'o') \
    X(ACTION_EARLIER, SCOPE_ANY, NULL, "earlier", "Show the earlier sample", '<') \
    X(ACTION_LATER, SCOPE_ANY, NULL, "later", "Show the later sample", '>') \
    X(ACTION_MERGE, SCOPE_ANY, NULL, "merge", "Merge all samples, or show the latest alone", '+') \
    \
    VIEWS(VIEW) \
    X(ACTION_VIEW_NEXT, SCOPE_ANY, NULL, "next", "Next view", '\t') \
    X(ACTION_VIEW_BACK, SCOPE_ANY, NULL, "back", "Previous view", KEY_CODE_BACK_TAB) \
    X(ACTION_LAYOUT, SCOPE_ANY, NULL, "layout", "Timeline and message profile side by side, or stacked", '|') \
    \
    X(ACTION_SAVE, SCOPE_ANY, "Job", "save", "Save the session, or export the view by suffix", 'w') \
    X(ACTION_OPEN, SCOPE_ANY, NULL, "open", "Open a file", 'O') \
    X(ACTION_DEBUGGER, SCOPE_ANY, NULL, "debugger", "Run a debugger on chosen ranks", '!') \
    X(ACTION_DETACH, SCOPE_ANY, NULL, "detach", "Detach or reattach", 'A') \
    X(ACTION_PAUSE, SCOPE_ANY, NULL, "pause", "Pause or resume the job", 'P') \
    X(ACTION_HELP, SCOPE_ANY, NULL, "help", "Help", '?') \
    X(ACTION_REDRAW, SCOPE_ANY, NULL, "redraw", "Redraw the screen", KEY_CONTROL('l')) \
    X(ACTION_LEAVE, SCOPE_ANY, NULL, "leave", "Leave a panel or a prompt", KEY_CODE_ESCAPE) \
    X(ACTION_CLOSE, SCOPE_ANY, NULL, "close", "Close a panel, or quit", 'q') \
    X(ACTION_QUIT, SCOPE_ANY, NULL, "quit", "Quit", 'Q', KEY_CONTROL('c')) \
    \
    X(ACTION_SORT_NEXT, SCOPE_PROCESSES, "In Processes", "sort", "Sort by the next column", '.') \
    X(ACTION_SORT_BACK, SCOPE_PROCESSES, NULL, "sort back", "Sort by the previous column", ',') \
    X(ACTION_SORT_INVERT, SCOPE_PROCESSES, NULL, "invert", "Invert the order", 'I') \
    \
    X(ACTION_RECENT_CALLS, SCOPE_TIMELINE, "In Timeline", "calls", "The recent MPI calls of this row's first rank", 'c') \
    X(ACTION_CROSS, SCOPE_TIMELINE, NULL, "profile", "Take the cursor across to the message profile, or back", 'a') \
    X(ACTION_BYTES, SCOPE_TIMELINE, NULL, "bytes", "Count bytes or messages in the profile", 'b') \
    \
    X(ACTION_MAP_COLOURS, SCOPE_MAP, "In Map", "state/class", "Colour by state, or by class", 'c') \
    \
    X(ACTION_NEXT_FILE, SCOPE_OUTPUT, "In Output", "next file", "The next file", 'l', KEY_CODE_RIGHT) \
    X(ACTION_PREVIOUS_FILE, SCOPE_OUTPUT, NULL, "back", "The previous file", 'h', KEY_CODE_LEFT) \
    \
    X(ACTION_EDIT, SCOPE_SOURCE, "In the source", "edit", "Open $EDITOR at this line", 'e') \
    X(ACTION_SOURCE_PATH, SCOPE_SOURCE, NULL, "add path", "Add a folder to look for sources in", 'a') \
    X(ACTION_MARK_NEXT, SCOPE_SOURCE, NULL, "next mark", "Next line where ranks stand", ']') \
    X(ACTION_MARK_BACK, SCOPE_SOURCE, NULL, "back", "Previous line where ranks stand", '[') \
    \
    X(ACTION_MODEL_NEXT, SCOPE_MODELS, "In the models", "change", "Show, cut or hide this model, in turn", ' ', KEY_CODE_ENTER) \
    X(ACTION_MODEL_SHOW, SCOPE_MODELS, NULL, "show", "Show this model's frames", 's') \
    X(ACTION_MODEL_CUT, SCOPE_MODELS, NULL, "cut", "Cut: keep the matching frame, drop what is below", 'c') \
    X(ACTION_MODEL_HIDE, SCOPE_MODELS, NULL, "hide", "Hide: drop the matching frames in mid-stack", 'h') \
    \
    X(ACTION_CHOOSE, SCOPE_DEBUGGER, "In the debugger panel", "choose", "This class: one representative, all or none", ' ') \
    X(ACTION_CHOOSE_ONE, SCOPE_DEBUGGER, NULL, "one each", "One representative of every class", 'o') \
    X(ACTION_CHOOSE_ALL, SCOPE_DEBUGGER, NULL, "all", "All ranks of every class", 'a') \
    X(ACTION_CHOOSE_NONE, SCOPE_DEBUGGER, NULL, "none", "None of any class", 'n') \
    X(ACTION_DEBUGGER_NEXT, SCOPE_DEBUGGER, NULL, "debugger", "Next debugger: gdb, DDT, TotalView", 'd', '\t')
/* clang-format on */

#define VIEW_ID(id, ...) id,
enum view_id { VIEWS(VIEW_ID) VIEW_COUNT };

/* The action that shows a view is ACTION_VIEW_TREE plus its id. */
#define ACTION_ID(action, ...) action,
#define VIEW_ACTION_ID(id, ...) ACTION_##id,
enum action { ACTION_NONE, ACTIONS(ACTION_ID, VIEW_ACTION_ID) ACTION_COUNT };

/* Where a key applies. A key of a view or panel wins over the same key of SCOPE_ANY. */
enum scope {
    SCOPE_ANY,
    SCOPE_PROCESSES,
    SCOPE_TIMELINE,
    SCOPE_MAP,
    SCOPE_OUTPUT,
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

static inline const struct binding *action_binding(enum action action)
{
    return &bindings[action - 1]; /* ACTION_NONE has none */
}

/* Writes the names of the first `limit` keys of an action, separated by spaces; returns `text`. */
const char *action_keys(enum action action, size_t limit, char text[ACTION_KEYS_TEXT]);
