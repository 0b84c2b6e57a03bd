/* Spreading a loop over a few cores. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Calls `work` once for each index below `count`, and returns when all are done. The calls are made
 * on up to four threads, the caller's among them. A short loop, or one for which no thread can be
 * started, runs in order on the caller's alone. */
void parallel_each(size_t count, void (*work)(void *context, size_t index), void *context);

/* The CPU time of the threads that are helping a caller now. Any thread may ask. */
int64_t parallel_cpu_ns(void);
