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

/* For long work on the session, which must not change while this worker is busy. */
struct worker *ui_worker(const struct ui *ui);
/* For files, which may never answer. */
struct worker *ui_reader(const struct ui *ui);

/* Destroys the old session, and starts on the new one's saved view or else its first suspect. */
void ui_set_session(struct ui *ui, struct session *session);

/* The session, to be changed while the worker is idle. Every pane is then refreshed. */
struct session *ui_change_session(struct ui *ui);

/* For when the old tree no longer fits the session. */
void ui_rebuild_tree_now(struct ui *ui);

/* Asks for the verdict on the latest observed sample. */
void ui_diagnose(struct ui *ui);

/* Undoes or redoes a change of view. Returns false if there is none. */
bool ui_step_history(struct ui *ui, bool back);

/* Returns to the view that the command line chose. */
void ui_reset_view(struct ui *ui);

/* The view state as a session keeps it. The caller frees the text. */
char *ui_view_text(struct ui *ui);

/* The model on screen, for the caller to release. */
struct tree_model *ui_hold_model(struct ui *ui);

struct feed *ui_feed(struct ui *ui);
