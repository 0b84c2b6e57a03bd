/* A format that is read: a file that defines a struct reader, and a row of the table in
 * formats/open.c. A reader's errors do not name the file. */
#pragma once

#include "formats/read/input.h"
#include "session/session.h"

enum { READER_HEAD_BYTES = 512 };

struct reader {
    const char *name;   /* "a core file" */
    const char *advice; /* for a format error that has no way forward after a semicolon; or NULL */
    bool is_text;
    /* Looks ahead, where READER_HEAD_BYTES lie already, and skips nothing. NULL takes any file. */
    bool (*recognise)(struct input *in);

    /* Either one file makes a session, and this gives it, or NULL with an error... */
    struct session *(*read)(struct input *in, struct error *err);

    /* ...or any number do. `state` starts as `state_size` zeroed bytes, and is released whether or
     * not it was finished. `empty_files` are those that had no content to tell them by. */
    size_t state_size;
    bool (*add)(void *state, struct input *in, struct error *err);
    void (*want_values)(void *state, const string_list *names); /* optional; they outlive it */
    struct session *(*finish)(void *state, const string_list *empty_files, struct error *err);
    void (*release)(void *state);
    bool finish_names_file; /* in its errors, after all */
};

extern const struct reader session_reader, core_reader, stat_reader, dump_reader;
