/* What finding a job needs from /proc. Each fails if the process is gone or may not be read. */
#pragma once

#include "base/argv.h"
#include "sampler/process/procfs.h"

#include <stdbool.h>
#include <sys/types.h>

/* Whether that very process still runs. With start_ticks 0, any process of that pid will do. */
bool proc_is_running(pid_t pid, uint64_t start_ticks);

/* Signals that very process. With start_ticks 0 it signals nothing. */
bool proc_signal(pid_t pid, uint64_t start_ticks, int signal);

/* Whether it reads a terminal and was given only options, as a shell at its prompt is. */
bool proc_is_interactive(pid_t pid);

bool proc_owner(pid_t pid, uid_t *owner);

/* Replaces the buffer's contents with /proc/PID/NAME. */
bool proc_load(pid_t pid, const char *name, struct buffer *out);

/* The same, but with a short deadline if its state is disk wait: it may hold its memory lock for
 * ever, and reading its environment would then block us too. */
bool proc_load_in_state(pid_t pid, char state, const char *name, struct buffer *out);

/* Writes the file name of the executable. */
bool proc_program(pid_t pid, char *name, size_t size);

/* The command line, split at NULs and at blanks and stripped of quotes, since launchers pass a
 * whole remote command as one argument. Empty on failure. */
string_list proc_words(pid_t pid);

/* The first mapping of a file whose path passes the test, if there is one: its path, which the
 * caller frees, and its start. NULL if there is none. */
char *proc_find_mapping(pid_t pid, bool (*test)(const char *path), uint64_t *start);
bool proc_maps_file(pid_t pid, bool (*test)(const char *path));

int64_t proc_age_seconds(uint64_t start_ticks);
