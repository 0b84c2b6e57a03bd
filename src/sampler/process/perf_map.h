/* The names that a compiler inside a process gives its code, in /tmp/perf-PID.map. */
#pragma once

#include "sampler/process.h"

/* The name of the generated function at `address`, or NULL. Sets `start` to where it begins. The
 * name is valid until the next call for this process. */
const char *perf_map_find(struct process *process, uint64_t address, uint64_t *start);
