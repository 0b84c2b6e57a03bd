/* The command line, and the commands that it names. */
#pragma once

#include "attach/jobs.h"
#include "formats/format.h"

enum command_id {
    COMMAND_SCREEN,
    COMMAND_JOBS,
    COMMAND_REPORT,
    COMMAND_TREE,
    COMMAND_PROCS,
    COMMAND_QUEUES,
    COMMAND_WATCH,
    COMMAND_DIFF,
    COMMAND_RUN,
    COMMAND_COUNT,
};

enum color_choice { COLOR_CHOICE_AUTO, COLOR_CHOICE_ALWAYS, COLOR_CHOICE_NEVER };

typedef ARRAY(const char *) word_list;

/* Strings point into argv. A number is 0, and a pointer NULL, where its option was not given. */
struct options {
    enum command_id command;
    bool help, version;

    struct job_target job; /* with --via, --timeout, --user, --hosts... */
    word_list files;       /* if there are any, the target is not a job */
    char **program;        /* run: the command, NULL-terminated */

    const struct format *format; /* never NULL */
    const char *save_path;
    bool no_source, no_output, no_values;
    struct source_folders source_path;

    struct rankset ranks;
    string_list hosts;
    enum detail detail;
    bool threads, locals, no_stop, system_lines;
    string_list printed;
    uint32_t samples;
    int64_t interval_ms;
    int64_t observe_ms;

    word_list cuts, hidden_models, model_files;
    bool no_cut;

    bool ascii, mouse;
    enum color_choice color;

    bool check;
    int64_t hang_after_ms, grace_ms;
    bool kill, record;
};

/* Fails with ERROR_USAGE. Release the options either way. It may be called more than once. */
bool options_parse(struct options *options, int argc, char **argv, struct error *err);
void options_free(struct options *options);

/* --help: the whole for the screen's id; else only what that command takes. */
void options_print_help(enum command_id command);

/* How many values the option of this name takes, 0 or 1; -1 if there is no such option. */
int option_value_count(const char *name);

struct command {
    const char *name; /* NULL for the screen */
    const char *arguments;
    const char *summary;
    enum output_kind needs; /* it takes the formats that can write this */
    /* Returns the exit status, and has printed its own errors. */
    int (*run)(const struct options *options);
};

extern const struct command commands[COMMAND_COUNT];

/* NULL if there is none. */
const struct command *command_named(const char *name);

/* Those that need a file of their own. */
int command_screen(const struct options *options);
int command_watch(const struct options *options);
int command_run(const struct options *options);
