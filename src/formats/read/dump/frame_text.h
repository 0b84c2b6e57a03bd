/* The frames in the lines of a dump. */
#pragma once

#include "formats/read/import.h"
#include "formats/read/input.h"

/* One numbered frame of gdb, pstack or eu-stack, which may be wrapped over several lines.
 * A zeroed one holds none. */
struct frame_text {
    bool open;
    bool is_gdb;      /* else eu-stack's */
    bool is_full;     /* its last line filled the width of the text, so it may be cut in mid-word */
    bool may_be_bare; /* a name with no address or source file is a frame, and not the program's
                         output */
    size_t width;     /* of that line */
    uint32_t number;
    uint64_t address, module_address;
    struct buffer call;   /* what follows the address */
    size_t first_length;  /* of the part that was on the first line */
    struct buffer source; /* eu-stack's FILE:LINE */
};

/* Whether the line is a frame, and not output of the program that starts with '#' and a number. */
bool frame_text_is_start(const char *line);

void frame_text_start(struct frame_text *text, const char *line);

/* Takes the line if it can be more of the frame. */
bool frame_text_continue(struct frame_text *text, const char *line);

/* Closes the text and gives a frame for import_push, or 0 if it was no frame after all. */
frame_id frame_text_finish(struct frame_text *text, struct session *session);

void frame_text_free(struct frame_text *text);

/* Takes from a dump's lines what was added on their way here: mail quoting, escapes, time stamps,
 * line numbers, and any other text that stands before nearly every frame. Rank and host prefixes
 * stay. */
struct margin {
    struct buffer shape; /* of that other text: no blanks, and 0 for each number */
    bool counts_lines;   /* what looks like a rank prefix is from `grep -n` */
    struct buffer line;
};

/* Looks ahead at the first lines, and skips nothing. */
struct margin margin_learn(struct input *in);
void margin_free(struct margin *margin);

/* The result has no outer blanks, and is valid until the next call. */
const char *margin_strip(struct margin *margin, const char *line);
