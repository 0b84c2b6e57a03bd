/* A file or standard input, gzipped or not, read once from start to end with look-ahead. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

/* What a file may ask of us. ranktree-formats(5) states these limits. */
#define LIMIT_SESSION_BYTES ((uint64_t)1 << 30) /* encoded, before compression */
#define LIMIT_ROW_BYTES ((uint64_t)4 << 30)     /* of the tables in memory */
#define LIMIT_TEXT_BYTES ((uint64_t)4 << 30)    /* of a dump or a .dot file, unzipped */

enum {
    LIMIT_DEPTH = 1 << 20,        /* frames in a stack */
    LIMIT_VALUE_BYTES = 64 << 20, /* of one value in a .dot file */
    LIMIT_EXPANSION = 500,        /* of gzipped text, once it is past LIMIT_EXPANSION_FROM */
    LIMIT_EXPANSION_FROM = 8 << 20,
};

/* The lesser of `limit` and half of what ulimit allows, so that a file that cannot fit is refused
 * by name instead of ending the program. */
size_t limit_to_memory(uint64_t limit);

/* Sets the error for a stack past LIMIT_DEPTH, and returns false. */
bool limit_refuse_depth(struct error *err);

struct input {
    const char *name;      /* for messages */
    int fd;                /* of the raw file */
    struct gunzip *gunzip; /* NULL unless the input is gzipped */
    struct buffer window;
    size_t position; /* in the window */
    uint64_t size;   /* of the raw file; 0 for a pipe */
    uint64_t total;  /* bytes read so far, unzipped */
    bool is_text;    /* so the limits on text apply */
    bool ended;
    /* To a parser, a read error looks like the end. Whoever opened the input checks this. */
    struct error failure;
};

/* "-" is standard input. Close the input even if this fails. */
bool input_open(struct input *in, const char *path, struct error *err);
void input_close(struct input *in);

/* Reads until `count` bytes lie ahead or the input ends, and returns how many lie ahead. */
size_t input_want(struct input *in, size_t count);

/* The bytes ahead, followed by a NUL; valid until the next input_want. */
static inline const char *input_at(const struct input *in)
{
    return buffer_text(&in->window) + in->position;
}

static inline void input_skip(struct input *in, size_t count)
{
    in->position += count;
}

/* Call before reading text: drops a byte order mark, and converts UTF-16 to UTF-8. */
void input_begin_text(struct input *in);

/* Replaces `line` with the next one, which LF, CRLF or CR ends. The rest of a line longer than
 * INPUT_MAX_LINE, and any NUL, is dropped. False at the end. */
enum { INPUT_MAX_LINE = 1 << 22 };
bool input_line(struct input *in, struct buffer *line);

/* A descriptor that can be mapped and holds the whole input, of which none may have been skipped.
 * The caller closes it. -1 on failure. */
int input_to_file(struct input *in, struct error *err);
