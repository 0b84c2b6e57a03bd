/* Gets libraries into the ranks of a command, on every host, ahead of the user's own LD_PRELOAD. */
#pragma once

#include "base/array.h"

struct launch {
    string_list words;         /* followed by NULL */
    string_list settings;      /* "NAME=value", to be put into the environment */
    const char *counts_folder; /* for the recorder's final counts; borrowed; may be NULL */
};

/* `libraries` is a list for LD_PRELOAD, or "" to leave the command as it is. Reads the environment
 * and PATH, and changes neither. Release the result with launch_free. */
struct launch launch_prepare(char *const *command, const char *libraries,
                             const char *counts_folder);
void launch_free(struct launch *launch);
