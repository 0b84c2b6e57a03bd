/* What a view, a panel or a key may ask of the screen. Call these from the key loop alone. */
#pragma once

#include "tui/state/pane.h"
#include "tui/widgets/prompt.h"

struct ui;

const struct content *ui_content(const struct ui *ui);

/* What the cursor of the current view stands for, also under a panel. */
struct selection ui_selection(struct ui *ui);

/* A message, until the next key. */
void ui_say(struct ui *ui, const char *format, ...) __attribute__((format(printf, 2, 3)));
void ui_complain(struct ui *ui, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Opens a prompt with this label. Its answer gets `context`, which must last until then. */
void ui_ask(struct ui *ui, const struct prompt_type *type, void *context, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* For when what an open prompt offers has changed. */
void ui_refresh_prompt(struct ui *ui);

/* See prompt_set_preview(). */
void ui_preview(struct ui *ui, const char *line, const char *preview);

/* A change of the view lies between these two. The second lays the rows out, lets the change be
 * undone, and asks for a new tree if it needs one. Without a change it may be left out. */
struct view *ui_edit(struct ui *ui);
void ui_commit(struct ui *ui);

/* Asks for a new tree although the view state is the same. */
void ui_rebuild_tree(struct ui *ui);

/* These close every panel. The last two switch to the tree, and put its cursor on the node or on
 * the rank's path. */
void ui_show_view(struct ui *ui, enum view_id view);
void ui_show_node(struct ui *ui, uint32_t node);
void ui_show_rank(struct ui *ui, uint32_t rank);

/* Covers the view with a zeroed panel, which it returns for the caller to fill in. */
void *ui_open_panel(struct ui *ui, const struct pane_type *type);
void ui_close_panel(struct ui *ui);

/* The top panel, or else the view; refreshed if what it shows has changed. */
struct pane *ui_pane(struct ui *ui);

void ui_quit(struct ui *ui);

enum task_kind {
    TASK_LATEST, /* while it waits, it gives way to a later task of its type */
    TASK_EACH,
    TASK_FILES,  /* reads files, which may never answer, and leaves the session alone */
    TASK_SEARCH, /* leaves the session alone too, and so need not wait for other tasks */
};

/* Work that may be too long for the key loop. Its inputs and its result are one struct, `data`. */
struct task_type {
    size_t size; /* of that struct */
    /* On another thread. `tree` was on screen when the task started; it and its session hold still.
     * It is NULL for a task that leaves the session alone. */
    void (*run)(void *data, const struct tree *tree);
    /* On the key loop, unless the result is no longer wanted. SWAP the result with the old one.
     * The session that `run` read may be gone. */
    void (*take)(void *data, struct pane *owner, struct ui *ui);
    /* Frees what the struct holds at the end, whether it has run or not. On any thread. */
    void (*release)(void *data);
    enum task_kind kind;
    bool may_be_slow; /* even on a small session, as with a pattern of the user's */
};

/* Copies `data`, and keeps `owner`, which may be NULL, alive for the task. If the session is small
 * and no other task reads it, a task that does is as a rule over when this returns. */
void ui_start_task(struct ui *ui, const struct task_type *type, struct pane *owner,
                   const void *data);

/* Calls `retry` once the content's search has caught up, unless the search or the pane has changed
 * by then. Returns false, and does nothing, if it is not behind. */
bool ui_await_search(struct ui *ui, void (*retry)(struct ui *ui));
