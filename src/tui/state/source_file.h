/* A pane's source text. It is read off the key loop, since a stuck file system is a common cause
 * of the hang that the user is looking at. */
#pragma once

#include "formats/source.h"
#include "tree/view/line_marks.h"
#include "tui/state/ui.h"

/* A zeroed one holds nothing. */
struct source_file {
    char *name; /* as the frame gives it */
    bool loading;
    struct source_text text;
    struct error err; /* why there is no text */
    size_t folders;   /* how many there were to look in */
    line_marks marks;
    uint64_t marks_generation; /* the content's, when they were asked for */
};

/* Starts reading the frame's file unless `file`, a member of `owner`, has it. If it is not
 * `loading` afterwards, the text or the reason that there is none is there. Also keeps its marks
 * true of the tree on screen. */
void source_file_want(struct source_file *file, struct pane *owner, struct ui *ui,
                      const struct frame *frame);
void source_file_free(struct source_file *file);

/* NULL unless ranks stand on that line. */
const struct line_mark *source_file_mark(const struct source_file *file, uint32_t line);
