/*
 * Saving from the screen. A file system that hangs the job must not hang the screen, so each save
 * touches its file from a thread of its own, and only from there.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct app;
struct save;

struct saves {
    ARRAY(struct save *) all;
    bool quits_afterwards;
};

/* Asks before it replaces a file. The outcome is a message on the screen. */
void save_begin(struct app *app, const char *path, bool quits_afterwards);

/* Whether some file is being written, and has not yet taken too long. */
bool saves_are_under_way(const struct saves *saves);

/* Readable when the latest save has news; -1 if there is none. */
int saves_descriptor(const struct saves *saves);

/* Takes in their news, and says so if one takes too long. Never waits. */
void saves_advance(struct app *app);

/* Gives the saves their time, once the app's worker is idle. False if one did not end well. */
bool saves_finish(struct saves *saves, struct error *err);
