#include "tui/widgets/actions.h"

#include <stdio.h>

#define VIEW_BINDING(id, type, key, tab, help)                                                     \
    {ACTION_VIEW + (id), SCOPE_ANY, (id) ? NULL : "Views", {key}, tab, help},

/* clang-format off */
const struct binding bindings[] = {
    {ACTION_DOWN, SCOPE_ANY, "Move", {'j', KEY_CODE_DOWN}, "down", "Move down"},
    {ACTION_UP, SCOPE_ANY, NULL, {'k', KEY_CODE_UP}, "up", "Move up"},
    {ACTION_PAGE_DOWN, SCOPE_ANY, NULL, {KEY_CODE_PAGE_DOWN, KEY_CONTROL('f'), ' '}, "page down", "Move a page down"},
    {ACTION_PAGE_UP, SCOPE_ANY, NULL, {KEY_CODE_PAGE_UP, KEY_CONTROL('b')}, "page up", "Move a page up"},
    {ACTION_FIRST, SCOPE_ANY, NULL, {'g', KEY_CODE_HOME}, "top", "Go to the first row"},
    {ACTION_LAST, SCOPE_ANY, NULL, {'G', KEY_CODE_END}, "bottom", "Go to the last row"},
    {ACTION_SCROLL_LEFT, SCOPE_ANY, NULL, {'H'}, "left", "Scroll left"},
    {ACTION_SCROLL_RIGHT, SCOPE_ANY, NULL, {'L'}, "right", "Scroll right"},

    {ACTION_FEWEST, SCOPE_ANY, "Traverse", {'f'}, "fewest", "Path with the least tasks, then the next"},
    {ACTION_FEWEST_BACK, SCOPE_ANY, NULL, {'F'}, "back", "Least tasks: step back"},
    {ACTION_MOST, SCOPE_ANY, NULL, {'m'}, "most", "Path with the most tasks, then the next"},
    {ACTION_MOST_BACK, SCOPE_ANY, NULL, {'M'}, "back", "Most tasks: step back"},
    {ACTION_SHORTEST, SCOPE_ANY, NULL, {'s'}, "shortest", "Shortest path, then the next"},
    {ACTION_SHORTEST_BACK, SCOPE_ANY, NULL, {'S'}, "back", "Shortest path: step back"},
    {ACTION_LONGEST, SCOPE_ANY, NULL, {'d'}, "longest", "Longest (deepest) path, then the next"},
    {ACTION_LONGEST_BACK, SCOPE_ANY, NULL, {'D'}, "back", "Longest path: step back"},
    {ACTION_SPLIT, SCOPE_ANY, NULL, {']'}, "next split", "Open the tree to the next split in equivalence classes"},
    {ACTION_SPLIT_BACK, SCOPE_ANY, NULL, {'['}, "back", "Close the tree to the split before"},

    {ACTION_SOURCE, SCOPE_ANY, "Inspect", {'v'}, "source", "View the source at this frame"},
    {ACTION_VARIABLES, SCOPE_ANY, NULL, {'i'}, "variables", "Inspect parameters and local variables"},
    {ACTION_DETAIL, SCOPE_ANY, NULL, {'p'}, "detail", "Detail level: function, line, pc or offset"},
    {ACTION_THREADS, SCOPE_ANY, NULL, {'t'}, "threads", "Show all threads, or main threads only"},
    {ACTION_IDLE_THREADS, SCOPE_ANY, NULL, {'T'}, "idle", "Show or fold away the MPI library's idle threads"},

    {ACTION_SEARCH, SCOPE_ANY, "Search", {'/'}, "search", "Search by regular expression; a capital makes case count"},
    {ACTION_SEARCH_NEXT, SCOPE_ANY, NULL, {'n'}, "next", "Next match"},
    {ACTION_SEARCH_BACK, SCOPE_ANY, NULL, {'N'}, "back", "Previous match"},
    {ACTION_KEEP, SCOPE_ANY, NULL, {'&'}, "filter", "Keep only the paths, or the processes, that match"},
    {ACTION_RANKS, SCOPE_ANY, NULL, {'#'}, "ranks", "Show only these ranks"},
    {ACTION_HOSTS, SCOPE_ANY, NULL, {'@'}, "hosts", "Show only these hosts"},
    {ACTION_MODELS, SCOPE_ANY, NULL, {'x'}, "models", "Programming models: show, cut or hide each"},
    {ACTION_ADD_MODEL, SCOPE_ANY, NULL, {'X'}, "add model", "Add a programming model"},

    {ACTION_EXPAND, SCOPE_ANY, "Fold", {'l', KEY_CODE_RIGHT}, "expand", "Expand, or go to the first callee"},
    {ACTION_COLLAPSE, SCOPE_ANY, NULL, {'h', KEY_CODE_LEFT}, "collapse", "Collapse, or go to the caller"},
    {ACTION_ENTER, SCOPE_ANY, NULL, {KEY_CODE_ENTER}, "toggle", "Toggle a fold; elsewhere, show this row in the tree"},
    {ACTION_EXPAND_ALL, SCOPE_ANY, NULL, {'E'}, "expand all", "Expand all, long runs too"},
    {ACTION_COLLAPSE_ALL, SCOPE_ANY, NULL, {'C'}, "collapse all", "Collapse all"},
    {ACTION_COLLAPSE_DEPTH, SCOPE_ANY, NULL, {'c'}, "to depth", "Collapse the tree to this depth"},
    {ACTION_FOCUS, SCOPE_ANY, NULL, {'z'}, "focus", "Focus on this node, or end the focus"},
    {ACTION_HIDE, SCOPE_ANY, NULL, {'Z'}, "hide", "Hide this node"},
    {ACTION_JOIN, SCOPE_ANY, NULL, {'J'}, "join", "Join each run of frames with the same ranks into one row"},
    {ACTION_UNDO, SCOPE_ANY, NULL, {'u'}, "undo", "Undo a change of view"},
    {ACTION_REDO, SCOPE_ANY, NULL, {'U'}, "redo", "Redo"},
    {ACTION_RESET, SCOPE_ANY, NULL, {'0'}, "reset", "Reset the view"},

    {ACTION_RESAMPLE, SCOPE_ANY, "Sample", {'r'}, "resample", "Resample, and renew the verdict"},
    {ACTION_SAMPLE_MANY, SCOPE_ANY, NULL, {'R'}, "many", "Sample many times and merge; again to stop"},
    {ACTION_WATCH, SCOPE_ANY, NULL, {'W'}, "watch", "Watch: keep sampling in every view; again to stop"},
    {ACTION_SAMPLE_OPTIONS, SCOPE_ANY, NULL, {'o'}, "options", "Sample options"},
    {ACTION_EARLIER, SCOPE_ANY, NULL, {'<'}, "earlier", "Show the earlier sample"},
    {ACTION_LATER, SCOPE_ANY, NULL, {'>'}, "later", "Show the later sample"},
    {ACTION_MERGE, SCOPE_ANY, NULL, {'+'}, "merge", "Merge all samples, or show the latest alone"},

    VIEWS(VIEW_BINDING)
    {ACTION_VIEW_NEXT, SCOPE_ANY, NULL, {'\t'}, "next", "Next view"},
    {ACTION_VIEW_BACK, SCOPE_ANY, NULL, {KEY_CODE_BACK_TAB}, "back", "Previous view"},
    {ACTION_LAYOUT, SCOPE_ANY, NULL, {'|'}, "layout", "Timeline and message profile side by side, or stacked"},

    {ACTION_SAVE, SCOPE_ANY, "Job", {'w'}, "save", "Save the session, or export the view by suffix"},
    {ACTION_OPEN, SCOPE_ANY, NULL, {'O'}, "open", "Open a file"},
    {ACTION_DEBUGGER, SCOPE_ANY, NULL, {'!'}, "debugger", "Run a debugger on chosen ranks"},
    {ACTION_DETACH, SCOPE_ANY, NULL, {'A'}, "detach", "Detach or reattach"},
    {ACTION_PAUSE, SCOPE_ANY, NULL, {'P'}, "pause", "Pause or resume the job"},
    {ACTION_HELP, SCOPE_ANY, NULL, {'?'}, "help", "Help"},
    {ACTION_REDRAW, SCOPE_ANY, NULL, {KEY_CONTROL('l')}, "redraw", "Redraw the screen"},
    {ACTION_LEAVE, SCOPE_ANY, NULL, {KEY_CODE_ESCAPE}, "leave", "Leave a panel or a prompt"},
    {ACTION_CLOSE, SCOPE_ANY, NULL, {'q'}, "close", "Close a panel, or quit"},
    {ACTION_QUIT, SCOPE_ANY, NULL, {'Q', KEY_CONTROL('c')}, "quit", "Quit"},

    {ACTION_SORT_NEXT, SCOPE_PROCESSES, "In Processes", {'.'}, "sort", "Sort by the next column"},
    {ACTION_SORT_BACK, SCOPE_PROCESSES, NULL, {','}, "sort back", "Sort by the previous column"},
    {ACTION_SORT_INVERT, SCOPE_PROCESSES, NULL, {'I'}, "invert", "Invert the order"},

    {ACTION_RECENT_CALLS, SCOPE_TIMELINE, "In Timeline", {'c'}, "calls", "The recent MPI calls of this row's first rank"},

    {ACTION_EDIT, SCOPE_SOURCE, "In the source", {'e'}, "edit", "Open $EDITOR at this line"},
    {ACTION_SOURCE_PATH, SCOPE_SOURCE, NULL, {'a'}, "add path", "Add a folder to look for sources in"},
    {ACTION_MARK_NEXT, SCOPE_SOURCE, NULL, {']'}, "next mark", "Next line where ranks stand"},
    {ACTION_MARK_BACK, SCOPE_SOURCE, NULL, {'['}, "back", "Previous line where ranks stand"},

    {ACTION_MODEL_NEXT, SCOPE_MODELS, "In the models", {' ', KEY_CODE_ENTER}, "change", "Show, cut or hide this model, in turn"},
    {ACTION_MODEL_SHOW, SCOPE_MODELS, NULL, {'s'}, "show", "Show this model's frames"},
    {ACTION_MODEL_CUT, SCOPE_MODELS, NULL, {'c'}, "cut", "Cut: keep the matching frame, drop what is below"},
    {ACTION_MODEL_HIDE, SCOPE_MODELS, NULL, {'h'}, "hide", "Hide: drop the matching frames in mid-stack"},

    {ACTION_CHOOSE, SCOPE_DEBUGGER, "In the debugger panel", {' '}, "choose", "This class: one representative, all or none"},
    {ACTION_CHOOSE_ONE, SCOPE_DEBUGGER, NULL, {'o'}, "one each", "One representative of every class"},
    {ACTION_CHOOSE_ALL, SCOPE_DEBUGGER, NULL, {'a'}, "all", "All ranks of every class"},
    {ACTION_CHOOSE_NONE, SCOPE_DEBUGGER, NULL, {'n'}, "none", "None of any class"},
    {ACTION_DEBUGGER_NEXT, SCOPE_DEBUGGER, NULL, {'d', '\t'}, "debugger", "Next debugger: gdb, DDT, TotalView"},
};
/* clang-format on */

const size_t binding_count = sizeof bindings / sizeof *bindings;

static enum action find_in_scope(enum scope scope, int key)
{
    for (size_t i = 0; i < binding_count; i++)
        for (size_t k = 0; k < ACTION_KEYS && bindings[i].scope == scope; k++)
            if (key && bindings[i].keys[k] == key)
                return bindings[i].action;
    return ACTION_NONE;
}

enum action action_for_key(enum scope scope, int key)
{
    enum action action = find_in_scope(scope, key);
    return action != ACTION_NONE ? action : find_in_scope(SCOPE_ANY, key);
}

const struct binding *action_binding(enum action action)
{
    for (size_t i = 0; i < binding_count; i++)
        if (bindings[i].action == action)
            return &bindings[i];
    return NULL;
}

static const char *key_word(int key)
{
    static const struct {
        int key;
        const char *word;
    } words[] = {
        {KEY_CODE_UP, "Up"},
        {KEY_CODE_DOWN, "Down"},
        {KEY_CODE_LEFT, "Left"},
        {KEY_CODE_RIGHT, "Right"},
        {KEY_CODE_PAGE_UP, "PgUp"},
        {KEY_CODE_PAGE_DOWN, "PgDn"},
        {KEY_CODE_HOME, "Home"},
        {KEY_CODE_END, "End"},
        {KEY_CODE_ESCAPE, "Esc"},
        {KEY_CODE_BACK_TAB, "Shift-Tab"},
        {KEY_CODE_ENTER, "Enter"},
        {'\t', "Tab"},
        {' ', "Space"},
    };
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (words[i].key == key)
            return words[i].word;
    return NULL;
}

const char *action_keys(enum action action, size_t limit, char text[ACTION_KEYS_TEXT])
{
    const struct binding *binding = action_binding(action);
    size_t used = 0;
    text[0] = '\0';
    for (size_t k = 0; binding && k < limit && k < ACTION_KEYS && binding->keys[k]; k++) {
        int key = binding->keys[k];
        const char *gap = k ? " " : "";
        const char *word = key_word(key);
        size_t room = ACTION_KEYS_TEXT - used;
        if (word)
            used += (size_t)snprintf(text + used, room, "%s%s", gap, word);
        else if (key < ' ')
            used += (size_t)snprintf(text + used, room, "%sCtrl-%c", gap, key + '@');
        else
            used += (size_t)snprintf(text + used, room, "%s%c", gap, key);
    }
    return text;
}
