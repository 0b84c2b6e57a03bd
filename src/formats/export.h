/* A session or its tree, in the format that a file's suffix names. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "formats/session_file.h"
#include "session/session.h"
#include "tree/tree.h"

enum export_format { EXPORT_SESSION, EXPORT_TEXT, EXPORT_JSON, EXPORT_DOT, EXPORT_FOLDED };

/* By suffix, in any letter case: .txt, .json, .dot or .gv, .folded; anything else is a session. */
enum export_format export_format_of(const char *path);

struct export_source {
    const struct session *session;
    const struct tree *tree;         /* the tree to write, with its cuts and filters */
    const struct rankset *suspects;  /* marked in .dot; may be NULL */
    const struct save_options *save; /* for a session; may be NULL */
};

/* Appends what the file `path` is to hold to `bytes`, and what to tell the user once it is written
 * to `said`, unless that is NULL. Fails past the size limit of a session, or for want of memory. */
bool export_render(const struct export_source *source, const char *path, struct buffer *bytes,
                   struct buffer *said, struct error *err);
