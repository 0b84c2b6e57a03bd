/* The whole screen, step by step: for the key loop, and for tests that stand in for it. */
#pragma once

#include "tui/files.h"

struct app {
    struct ui *ui;
    struct files files;
    struct error failure; /* why the screen closes, if not at the user's wish */
};

/* Takes the session over. Fails only when out of threads or descriptors, and then holds nothing. */
bool app_init(struct app *app, const struct tui_setup *setup, struct session *session,
              struct error *err);

/* Returns the session, which may no longer be the one that was given. Sets `failure` if a save
 * that was under way does not end well. */
struct session *app_destroy(struct app *app);

void app_key(struct app *app, struct key key);

/* Takes in what the workers and the job have ready. Never waits. */
void app_advance(struct app *app);

/* keys.c: carries out a key that no prompt has taken. */
void keys_press(struct ui *ui, struct files *files, struct key key);

/* screen.c: draws the pane and what surrounds it. */
void screen_draw(struct ui *ui);

/* The action of the tab at a screen position, or ACTION_NONE. */
enum action screen_tab_at(const struct ui *ui, int x, int y);
