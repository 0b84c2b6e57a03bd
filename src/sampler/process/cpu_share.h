/* The share of a core that a process uses now, which its average since it started would hide. */
#pragma once

#include "sampler/process/state.h"

/* The shortest time over which the kernel's tick-by-tick accounts give a fair figure. */
enum { CPU_WINDOW_MS = 100 };

/* Of all the threads of a process; 0 if it has gone. */
int64_t cpu_time_ns(pid_t pid);

/* Whether the last reading is too old to say anything about the present, or is missing. */
bool cpu_share_is_stale(const struct process *process);
void cpu_share_restart(struct process *process);
/* Sets cpu_permille from the time since the last reading, or else from the latest snapshot. */
void cpu_share_update(struct process *process);
