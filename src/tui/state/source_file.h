/* A pane's source text. It is read off the key loop, since a stuck file system is a common cause
 * of the hang that the user is looking at. */
#pragma once

#include "formats/source.h"
#include "tui/state/ui.h"

/* A zeroed one holds nothing. */
struct source_file {
    char *name; /* as the frame gives it */
    bool loading;
    struct source_text text;
    struct error err; /* why there is no text */
    size_t folders;   /* how many there were to look in */
};

/* Starts reading the frame's file unless `file`, a member of `owner`, has it. If it is not
 * `loading` afterwards, the text or the reason that there is none is there. */
void source_file_want(struct source_file *file, struct pane *owner, struct ui *ui,
                      const struct frame *frame);
void source_file_free(struct source_file *file);
