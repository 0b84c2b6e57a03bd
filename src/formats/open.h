/* Opens the files named on a command line as one session. */
#pragma once

#include "session/session.h"

/* Reads `count` paths, told apart by content and gzipped or not: one session file, one .dot file,
 * any number of text stack dumps, or any number of core files. "-" is standard input.
 *
 * What the reader had to assume, such as where the ranks came from, is in the session's notes.
 * Returns NULL with an error that names the file and the cause. The caller destroys the session. */
struct session *files_open(const char *const *paths, size_t count, struct error *err);

/* The same. Core files are also asked for the values that have these names. */
struct session *files_open_for_values(const char *const *paths, size_t count,
                                      const string_list *names, struct error *err);

/* Fails if the file is a dump, a graph or a core, as after `--save bt.*` with the name left out. */
bool files_may_replace(const char *path, struct error *err);
