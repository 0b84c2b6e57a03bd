/* The rest of the screen's state: for the key loop and the feed, not for views and panels. */
#pragma once

#include "tui/state/ui.h"
#include "tui/state/worker.h"

/* `views` has a type for each view_id. Takes the session over, unless it returns NULL for want of
 * threads or descriptors. */
struct ui *ui_create(const struct tui_setup *setup, const struct pane_type *const *views,
                     struct session *session, struct error *err);

/* Returns the session, which may no longer be the one that was given. */
struct session *ui_destroy(struct ui *ui);

/* Where the user is, and what they have been told or asked. */
struct dialogue {
    enum view_id view;
    ARRAY(struct pane *) panels; /* the last covers the others and the view */
    struct prompt prompt;
    char *message; /* or NULL */
    bool message_is_error;
    bool done;
};

const struct dialogue *ui_dialogue(const struct ui *ui);

/* That of ui_pane(), without refreshing it. */
const struct pane_type *ui_pane_type(const struct ui *ui);

/* Offers an action to that pane, and then to its list or pager. False if neither wants it. */
bool ui_pane_act(struct ui *ui, enum action action);

/* Drops the message. Returns true if a prompt is open, which then has taken the key. */
bool ui_take_key(struct ui *ui, int key);

/* Which tasks each takes: see enum task_kind. */
enum worker_id { WORKER_SESSION, WORKER_FILES, WORKER_SEARCH, WORKER_COUNT };

struct worker *ui_worker(const struct ui *ui, enum worker_id id);

/* For tests and benchmarks: waits for each worker in turn. False if none had anything to do. */
bool ui_settle(struct ui *ui);

/* Call after each frame. Hands the searches that have fallen behind to their worker. */
void ui_end_frame(struct ui *ui);

/* Destroys the old session, and starts on the new one's saved view or else its first suspect. */
void ui_set_session(struct ui *ui, struct session *session);

/* Takes the arrival over. A task makes the next session and its tree, which then replace those on
 * screen. The content must have no other arrival. */
void ui_take_in(struct ui *ui, struct arrival arrival);

void ui_refresh_panes(struct ui *ui);

/* Undoes or redoes a change of view. Returns false if there is none. */
bool ui_step_history(struct ui *ui, bool back);

/* Returns to the view that the command line chose. */
void ui_reset_view(struct ui *ui);

/* The view state as a session keeps it. The caller frees the text. */
char *ui_view_text(struct ui *ui);

/* The model on screen, for the caller to release. */
struct tree_model *ui_hold_model(struct ui *ui);

struct feed *ui_feed(struct ui *ui);
