/* What the monitor tells the user, on standard error, when the watchdog acts. */
#pragma once

#include "watchdog/monitor.h"

void alarm_warn(const struct monitor *monitor, const struct diagnosis *diagnosis);

/* Also saves the session. `diagnosis` is NULL if the job could not be sampled. */
void alarm_report(struct monitor *monitor, const struct diagnosis *diagnosis);
