#include "watchdog/pace.h"

#include <sys/param.h>

/* 0.7%, which leaves room for the front end and for the interrupts that the ranks take. */
enum { EARNED_US_PER_MS = 7, ALLOWANCE_US = 500 * 1000 };

/* The watchdog may observe without a break for hours, and that must not be paid off for days. */
enum { LONGEST_PAUSE_MS = 5 * 60 * 1000 };

int64_t pace_next_ms(struct pace *pace, int64_t now_ms, int64_t cost_us)
{
    const int64_t earned_us = (now_ms - pace->as_of_ms) * EARNED_US_PER_MS;
    pace->spent_us = MIN(MAX(pace->spent_us - earned_us, 0) + cost_us,
                         ALLOWANCE_US + LONGEST_PAUSE_MS * EARNED_US_PER_MS);
    pace->as_of_ms = now_ms;
    return now_ms + MAX(pace->spent_us - ALLOWANCE_US, 0) / EARNED_US_PER_MS;
}
