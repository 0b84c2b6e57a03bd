/* `ranktree run` is two processes beside the command. The supervisor starts the command, passes
 * signals on, and waits. The monitor samples, and is apart so that whatever happens to it, the job
 * and its exit status are safe. The two talk in single bytes. */
#pragma once

#include "watchdog/monitor.h"
#include "watchdog/preload.h"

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
