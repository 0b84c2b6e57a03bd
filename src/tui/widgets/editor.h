/* One line of input, with the usual editing keys. A zeroed editor is empty. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "tui/term/canvas.h"

/* How long a key may wait for a file system to answer about a path. */
enum { EDITOR_PATH_WAIT_MS = 300 };

struct editor {
    struct buffer text;
    size_t cursor;       /* a byte offset */
    string_list history; /* oldest first */
    size_t recalled;     /* how far back Up has gone */
};

/* Edits the line. Keys that mean nothing here are ignored. */
void editor_key(struct editor *editor, int key);

/* Extends the line as far as the file names that start with it agree. */
void editor_complete_path(struct editor *editor);

/* Empties the line into the history. The caller frees the result. */
char *editor_take(struct editor *editor);

void editor_clear(struct editor *editor);
void editor_draw(const struct editor *editor, struct pen *pen);
void editor_free(struct editor *editor);

/* A typed path without its outer blanks, and with a leading ~ expanded. The caller frees it. */
char *editor_path(const char *typed);
