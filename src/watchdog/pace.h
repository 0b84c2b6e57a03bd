/* Keeps the agents' processor time under 1% of one core. On a full host that time is taken from
 * some rank, which all the others then wait for. This reads no clock. */
#pragma once

#include <stdint.h>

/* A zeroed pace has its whole allowance, so a short watch is never slowed. */
struct pace {
    int64_t spent_us; /* by the agents, less what the time since has earned */
    int64_t as_of_ms;
};

/* Counts a sample that ended at `now_ms`, and returns the earliest time for the next. */
int64_t pace_next_ms(struct pace *pace, int64_t now_ms, int64_t cost_us);
