#include "watchdog/alarm.h"

#include "base/clock.h"
#include "cli/message.h"
#include "cli/report.h"

#include <poll.h>

enum { ASK_FOR_END_MS = 1000, KILL_WAIT_MS = 5000 };

static char *duration_text(int64_t ms)
{
    struct buffer text = {0};
    duration_format(&text, ms);
    return buffer_take(&text);
}

void alarm_warn(const struct monitor *monitor, const struct diagnosis *diagnosis)
{
    AUTO_FREE char *limit = duration_text(monitor->watchdog.hang_after_ms);
    message("warning: the job looks hung, and will be killed once nothing in it has changed for "
            "%s. %s: %s",
            limit, diagnosis->label, diagnosis->summary);
}

/* In one write, so that the job's own output does not cut into it. */
static void print_report(struct target *target, const struct diagnosis *diagnosis)
{
    struct options options = *target->options;
    if (options.command != COMMAND_RUN)
        options.format = FORMAT_TEXT;
    options.samples = 1;
    const struct options *own = target->options;
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&text, &length);
    target->options = &options;
    report_write(memory ? memory : stderr, target, diagnosis);
    target->options = own;
    if (memory && fclose(memory) == 0)
        fwrite(text, 1, length, stderr);
}

void alarm_report(struct monitor *monitor, const struct diagnosis *diagnosis)
{
    const struct watchdog *watchdog = &monitor->watchdog;
    AUTO_FREE char *length = duration_text(watchdog->last_end_ms - watchdog->idle.since_ms);
    if (diagnosis) {
        message("no progress has been seen for %s:", length);
        print_report(monitor->target, diagnosis);
    } else {
        message("no progress has been seen for %s, and the job cannot be sampled: %s", length,
                monitor->error.message);
    }
    evidence_save(&monitor->evidence, monitor->target, true);
    if (watchdog->may_kill && watchdog->hang.reported)
        message("the job will be ended once the hung ranks' registers and memory, and every rank's "
                "I/O, are proved unchanged for that long");
    else if (watchdog->may_kill)
        message("the job runs on, since it is not proved to be hung%s%s",
                monitor->doubt.length ? ": " : "", buffer_text(&monitor->doubt));
}

static bool is_in_time(const struct live_progress *progress, void *deadline_ms)
{
    return !progress->ended && clock_ms() < *(const int64_t *)deadline_ms;
}

/* Agents say when their ranks have gone, unless the batch system ends them first. So we also ask.
 */
static bool wait_for_end(struct live *live, int64_t length_ms)
{
    int64_t deadline = clock_ms() + length_ms;
    struct pollfd change = {.fd = live_descriptor(live), .events = POLLIN};
    while (!live_poll(live).ended && clock_ms() < deadline) {
        const int left = clock_remaining_ms(deadline);
        if (poll(&change, 1, left < ASK_FOR_END_MS ? left : ASK_FOR_END_MS) == 0 &&
            left > ASK_FOR_END_MS)
            session_destroy(live_sample(live, &(struct sample_request){.no_stop = true}, is_in_time,
                                        &deadline, NULL));
    }
    return live_poll(live).ended;
}

bool monitor_end_job(struct monitor *monitor)
{
    const struct options *options = monitor->target->options;
    struct live *live = monitor->target->live;
    const int64_t grace_ms = options->grace_ms ? options->grace_ms : DEFAULT_GRACE_MS;
    AUTO_FREE char *grace = duration_text(grace_ms);
    struct error err;
    message("the job is still hung: sending SIGTERM, and SIGKILL after %s", grace);
    if (!live_signal(live, SIGTERM, &err)) {
        message("the job could not be ended: %s; cancel it yourself, as with scancel", err.message);
        return false;
    }
    if (wait_for_end(live, grace_ms))
        return true;
    message("the job has not ended: sending SIGKILL");
    live_signal(live, SIGKILL, NULL);
    if (wait_for_end(live, KILL_WAIT_MS))
        return true;
    message("some ranks may have outlived SIGKILL, as in a disk wait; see ranktree procs");
    return false;
}
