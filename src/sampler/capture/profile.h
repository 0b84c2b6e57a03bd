/* Reading running threads from perf samples, without a stop. */
#pragma once

#include "sampler/process/state.h"

/*
 * Gives each thread a snapshot, from a sample or from a peek if it falls asleep first, or else an
 * obstacle. Leaves in `threads` those on which perf was refused, with the obstacle that they had.
 */
void profile_threads(thread_list *threads);
