/* `ranktree run` is two processes beside the command. The supervisor starts the command, passes
 * signals on, and waits. The monitor samples, and is apart so that whatever happens to it, the job
 * and its exit status are safe. The two talk in single bytes. */
#pragma once

#include "watchdog/monitor.h"

struct launch {
    string_list words;         /* followed by NULL */
    string_list settings;      /* "NAME=value", to be put into the environment */
    const char *counts_folder; /* for the recorder's final counts; borrowed; may be NULL */
};

/* Gets `libraries`, a list for LD_PRELOAD, into the ranks on every host, ahead of the user's own;
 * "" leaves the command as it is. Reads the environment and PATH, and changes neither. Release the
 * result with launch_free. */
struct launch launch_prepare(char *const *command, const char *libraries,
                             const char *counts_folder);
void launch_free(struct launch *launch);

struct run_settings {
    struct watchdog_settings watchdog; /* with hang_after_ms set */
    struct attach_options attach;
    bool records; /* the recorder is meant to be in the ranks */
    /* Called first in the monitor's process, for work that must not hold the job back. */
    void (*prepare)(void *context);
};

/* Runs the command, and returns whether the watchdog ended it. `status` is as from waitpid; a
 * command that cannot be run ends with 126 or 127, as in a shell. Leaves every signal blocked, and
 * standard input and output on /dev/null. With no process to spare, this one becomes the command.
 */
bool supervise(const struct run_settings *settings, const struct launch *launch, int *status);

/* If a signal ended the command, the same signal ends this process. Else gives its exit status. */
int supervise_end_as(int status);

enum run_notice {
    /* To the monitor. End of file means that the command has ended, or that nobody waits for it. */
    NOTICE_WARNING = 'w',   /* save a last sample, and answer NOTICE_SAVED */
    NOTICE_CONTINUED = 'c', /* the job has been suspended */
    /* From it. */
    NOTICE_SAVED = 's',
    NOTICE_KILLING = 'k',        /* it ends a hung job, and then itself */
    NOTICE_KILLING_SCRIPT = 'K', /* the same, where the command is not the launcher itself */
};

/* Never blocks, and never raises SIGPIPE. */
bool run_notify(int channel, enum run_notice notice);

/* Monitors the MPI jobs that `command` starts, one after another, until `channel` is closed. Then
 * writes --save, with what is in `counts_folder`, which may be NULL, and removes that folder. */
void run_monitor(const struct run_settings *settings, pid_t command, int channel,
                 const char *counts_folder);

/* The final counts: the message counts that the recorder leaves when a job ends by itself. */

/* Makes a private folder beside the session's file, where every host is likely to reach it. NULL if
 * that fails. The caller frees the path. */
char *final_counts_make_folder(const char *save_path);

/* Puts the counts into the session's last sample, if every rank of its job has left them. A job
 * that was never sampled gets a sample of its ranks in MPI_Finalize, where they wrote them. */
void final_counts_add(struct session *session, const char *folder);

void final_counts_remove_folder(const char *folder); /* accepts NULL */
