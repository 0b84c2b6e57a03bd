/*
 * Saving, exporting and opening from the screen, and quitting without losing samples. A file system
 * that hangs the job must not hang the screen, so each save touches its file from a thread of its
 * own, and only from there. Every outcome is a message on the screen.
 */
#pragma once

#include "tui/state/loop.h"

struct save;

/* Zeroed, nothing is under way. */
struct files {
    ARRAY(struct save *) saves;
    bool quits_afterwards;
    bool asks_to_quit;      /* the open prompt for a path is on the way out */
    struct session *opened; /* replaces the session once no task reads that */
};

void files_ask_save(struct files *files, struct ui *ui);
void files_ask_open(struct files *files, struct ui *ui);

/* Ends the screen, once any save has succeeded. If the job may have gone and its samples are in no
 * file, offers to save first. */
void files_quit(struct files *files, struct ui *ui);

/* For when the user cannot be asked: puts unsaved samples in the user's state folder. */
void files_rescue(struct ui *ui);

/* Whether some file is being written, and has not yet taken too long. */
bool files_are_saving(const struct files *files);

/* Readable when the latest save has news; -1 if there is none. */
int files_descriptor(const struct files *files);

/* Takes in that news, and says so if a save takes too long. Never waits. */
void files_advance(struct files *files, struct ui *ui);

/* Gives the saves their time and frees all. Sets `err` if one did not end well. */
void files_finish(struct files *files, struct ui *ui, struct error *err);
