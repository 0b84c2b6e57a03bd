/* The thin process of `ranktree run`: it starts the command, passes signals on, and waits. */
#pragma once

#include "cli/options.h"
#include "watchdog/preload.h"

/* Returns the command's exit status, or EXIT_HANG. If a signal ended the command, the same signal
 * ends this process. */
int supervise(const struct options *options, const struct launch *launch);
