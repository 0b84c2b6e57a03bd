/* Running other programs: remote shells, srun, the batch system's queries and our own helpers. */
#pragma once

#include "base/argv.h"
#include "base/error.h"
#include "base/paths.h"

#include <sys/types.h>

/* Set in the environment of everything that we start, so that it is never taken for a rank. */
#define HELPER_MARK "RANKTREE_HELPER"

struct child {
    pid_t pid;
    int channel; /* a non-blocking socket: the child's stdin and stdout */
    int errors;  /* a non-blocking pipe: its stderr */
};

/* Whether an environment entry ties a process to a job, or changes what batch commands do. */
bool environment_is_of_job(const char *entry);

/* Starts the command with no terminal, so that it cannot prompt, and without the variables above.
 * It is sent SIGTERM if the calling thread ends. */
bool child_start(struct child *child, const string_list *command, struct error *err);

bool child_has_ended(const struct child *child);

/* Closes the descriptors, gives the child until the deadline to end, kills it and its process
 * group if it has not, and returns its exit status as a shell would. */
int child_finish(struct child *child, int64_t deadline);

/* Points our own standard descriptors, up to `last_fd`, at /dev/null. */
void redirect_to_null(int last_fd);

/* Appends what a descriptor has ready, up to 64 KiB. False at end of file or on an error. */
bool read_available(int fd, struct buffer *into);

/* The last line of a program's messages that says anything. The caller frees. */
char *last_message(const char *messages);

struct wait_limit {
    int64_t deadline;
    int abort_fd; /* the wait ends when this is readable; -1 for none */
};

/* Runs the command to its end. `input` may be NULL. Fails with the command's last message if its
 * status is not 0; `output` then still holds what it printed. */
bool child_run(const string_list *command, const struct buffer *input, struct wait_limit limit,
               struct buffer *output, struct error *err);
