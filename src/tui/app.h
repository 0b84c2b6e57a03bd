/* The state of the screen, and what its views and panels may ask of it. */
#pragma once

#include "diagnose/diagnose.h"
#include "tree/view/view.h"
#include "tui/feed.h"
#include "tui/pane.h"
#include "tui/prompt.h"
#include "tui/save.h"
#include "tui/scene.h"
#include "tui/tui.h"
#include "tui/worker.h"

enum view_id {
    VIEW_TREE,
    VIEW_CLASSES,
    VIEW_PROCESSES,
    VIEW_QUEUES,
    VIEW_TIMELINE,
    VIEW_DIAGNOSIS,
    VIEW_COUNT,
};

struct app {
    const struct tui_setup *setup;
    struct session *session;
    struct models *models;
    struct feed feed;
    struct worker *worker; /* for long work on the session */
    struct worker *reader; /* for files, which may never answer; it leaves the session alone */

    struct view view;
    struct scene *scene;        /* the tree on screen; never NULL */
    struct view_state wanted;   /* of the last scene that was asked for */
    uint64_t scenes_asked;      /* more than scene->serial while one is being built */
    char *home;                 /* the view state that a reset returns to */
    uint32_t pending_rank;      /* to show once the scene is there, or PAGER_NO_RANK */
    uint64_t generation;        /* rises when the scene, the session or the verdict changes */
    struct diagnosis diagnosis; /* zeroed while there is none */
    uint32_t diagnosed_sample;  /* its number */
    bool cursor_is_users;       /* so a verdict must not move it */
    uint32_t sought_rank, sought_node; /* of the last jump from a rank to its path */
    uint64_t sought_generation;

    struct pane *views[VIEW_COUNT];
    enum view_id current;
    ARRAY(struct pane *) panels; /* the last covers the others and the view */
    struct prompt prompt;
    struct search search;
    char *message; /* until the next key */
    bool message_is_error;

    bool unsaved; /* there are samples that no file has */
    struct saves saves;
    struct session *opened; /* replaces the session once no task reads that */
    bool done;
    struct error failure; /* why it is done, if not at the user's wish */
};

/* Fails only when out of threads or descriptors. Call app_destroy either way. */
bool app_init(struct app *app, const struct tui_setup *setup, struct session *session,
              struct error *err);

/* Returns the session, which may no longer be the one that was given. Sets `failure` if a save
 * that was under way does not end well. */
struct session *app_destroy(struct app *app);

/* Replaces the session, and starts on its saved view or else on the first suspect. */
void app_set_session(struct app *app, struct session *session);

void app_key(struct app *app, struct key key);
void app_draw(struct app *app);

/* Takes in what the worker and the job have ready. Never waits. */
void app_advance(struct app *app);

/* Waits until the worker has nothing left to do. */
void app_settle(struct app *app);

/* Runs a task at once if the session is small, and else on the worker. */
void app_run(struct app *app, struct task *task);

void app_say(struct app *app, const char *format, ...) __attribute__((format(printf, 2, 3)));
void app_complain(struct app *app, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The top panel, or else the view; refreshed if what it shows has changed. */
struct pane *app_pane(struct app *app);
void app_open_panel(struct app *app, struct pane *panel);
void app_close_panel(struct app *app);
void app_show_view(struct app *app, enum view_id view);

/* view_commit, and a new tree if the change needs one. */
void app_commit(struct app *app, char *before);

/* Switches to the tree, with the cursor on the node or on the rank's path. */
void app_show_node(struct app *app, uint32_t node);
void app_show_rank(struct app *app, uint32_t rank);

/* The node that the cursor of the current view stands for, or 0. */
uint32_t app_node(struct app *app);

/* The rank of that row in views whose rows have one, or PAGER_NO_RANK. */
uint32_t app_row_rank(struct app *app);

/* Asks for the verdict on the latest observed sample. */
void app_diagnose(struct app *app);

/* Puts the cursor on the first suspect, unless the user has placed it. */
void app_follow_verdict(struct app *app);
