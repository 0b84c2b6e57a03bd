/* padb's command line (padb_options.c), translated onto ranktree's own steps (padb.c). */
#pragma once

#include "cli/options.h"
#include "formats/padb/layout.h"

enum padb_mode {
    PADB_NO_MODE,
    PADB_STACK_TRACE,
    PADB_MPI_QUEUE,
    PADB_DEADLOCK,
    PADB_MPI_WATCH,
    PADB_PROC_SUMMARY,
    PADB_LIST_THREADS,
    PADB_FULL_REPORT,
    PADB_SHOW_JOBS,
    PADB_HELP,
    PADB_VERSION,
};

struct padb_command {
    enum padb_mode mode;
    struct padb_settings settings;
    bool all, any, verbose;
    bool watch, watch_clears_screen;
    int64_t interval_ms;
    const char *slurm_job_step;

    word_list targets;     /* job ids, or files */
    string_list forwarded; /* ranktree's own options, as "--via=ssh" */
    struct rankset ranks;

    bool no_rc;
    const char *config_file;
    string_list overrides; /* KEY=VALUE, from the command line */
    string_list texts;     /* the values of keys, which the settings point into */
};

/* True when the program was started under the name padb, or with a flag that only padb has. */
bool padb_wanted(int argc, char **argv);

/* Reads the command line, padb's configuration files and PADB_* variables. Fails with ERROR_USAGE,
 * naming the nearest thing for what is not supported. Release the command either way. */
bool padb_command_parse(struct padb_command *command, int argc, char **argv, struct error *err);
void padb_command_free(struct padb_command *command);

/* The flags, then the configuration keys and their defaults. */
void padb_print_help(void);

/* Runs the command line and returns the exit status. */
int padb_main(int argc, char **argv);
