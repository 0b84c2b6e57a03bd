/* The process that samples for `ranktree run`. It is apart from the one that waits for the command,
 * so whatever happens to it, the job and its exit status are safe. The two talk in single bytes. */
#pragma once

#include "cli/options.h"

#include <sys/types.h>

enum watcher_word {
    /* To the watcher. End of file means that the command has ended, or that nobody waits for it. */
    WORD_WARNING = 'w',   /* save a last sample, and answer WORD_SAVED */
    WORD_CONTINUED = 'c', /* the job has been suspended */
    /* From it. */
    WORD_SAVED = 's',
    WORD_KILLING = 'k',        /* it ends a hung job, and then itself */
    WORD_KILLING_SCRIPT = 'K', /* the same, where the command is not the launcher itself */
};

/* Watches the MPI jobs that `command` starts, one after another, until `channel` is closed. Then
 * writes --save, with what is in `tally_folder`, which may be NULL, and removes that folder. */
void watcher_run(const struct options *options, pid_t command, int channel,
                 const char *tally_folder);

/* Never blocks, and never raises SIGPIPE. */
bool watcher_say(int channel, enum watcher_word word);
