/* The commands. Each returns the exit status, and has printed its own errors. */
#pragma once

#include "cli/options.h"

struct command {
    const char *name; /* NULL for the screen */
    const char *arguments;
    const char *summary;
    enum output_kind needs; /* it takes the formats that can write this */
    int (*run)(const struct options *options);
};

extern const struct command commands[COMMAND_COUNT];

/* NULL if there is none. */
const struct command *command_named(const char *name);

/* Those that need a file of their own. */
int command_screen(const struct options *options);
int command_watch(const struct options *options);
int command_run(const struct options *options);
