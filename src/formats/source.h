/* The source text of a frame: from the file itself, from a moved tree, or from the session. */
#pragma once

#include "session/session.h"

/* Folders in which to look for sources that have moved. Zero-initialise it. */
struct source_folders {
    char **folders;
    size_t count;
};

/* Adds a folder, or several joined by ':'. */
void source_folders_add(struct source_folders *moved, const char *folders);
struct source_folders source_folders_copy(const struct source_folders *moved);
void source_folders_free(struct source_folders *moved);

struct source_text {
    char *path;             /* where it was read, or the recorded name when `stored` */
    bool stored;            /* from the session, so only the lines around sampled frames */
    bool newer_than_binary; /* the lines may not be those that were compiled */
    uint32_t line_count;
    char **lines; /* lines[0] is line 1, with no line end; NULL where a stored text has a gap.
                   * Raw bytes: pass them through base/text.h before showing them. */
    char *bytes;  /* what `lines` point into */
};

/* Loads the text of `frame`'s file. A saved session prefers its stored lines, which are those that
 * the job ran. Reads only regular text files of bounded size, and never blocks on a FIFO or device.
 * Fails with the cause and the fix: no debug information, not found, too large or not text.
 * `moved` may be NULL. Release `text` with source_text_free, which also accepts a zeroed one. */
bool source_text_load(struct source_text *text, const struct session *session,
                      const struct frame *frame, const struct source_folders *moved,
                      struct error *err);
void source_text_free(struct source_text *text);

/* Line `number`, counted from 1, or NULL if the text does not have it. */
const char *source_text_line(const struct source_text *text, uint32_t number);

/* Adds a source row for the lines around every frame whose file can be read, so that the session
 * shows them on a machine without the files. */
void source_store(struct session *session, const struct source_folders *moved);
