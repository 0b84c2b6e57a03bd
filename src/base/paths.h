/* Where our own files and the user's are. The caller frees each result. */
#pragma once

#include "base/error.h"

/* Finds "libexec/ranktree/NAME" or "share/ranktree/NAME" from the running program's own path,
 * in a build tree or a prefix that may have been moved. NULL and ERROR_NOT_FOUND if missing. */
char *path_installed(const char *relative, struct error *err);

/* NAME in the home folder, in $XDG_CONFIG_HOME/ranktree or in $XDG_STATE_HOME/ranktree, with
 * the usual defaults. The file need not exist. NULL if the user has no home. */
char *path_in_home(const char *name);
char *path_in_config(const char *name);
char *path_in_state(const char *name);

/* Whether what a descriptor leads to may be a file with data, and no device or file of the
 * kernel's. */
bool path_is_ordinary(const char *path);

/* A program's path, by $PATH unless the name has a slash; NULL if it cannot be run. */
char *program_find(const char *name);

/* Whether the program is a shell, by its file name. */
bool program_is_shell(const char *name);
