#include "watchdog/monitor.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/hosts.h"
#include "sampler/process/procfs.h"
#include "sampler/sampler.h"
#include "session/absorb.h"
#include "timeline/recorded.h"

#include <poll.h>
#include <sys/param.h>

/* The recorder's tables are far larger than stacks, so most samples go without. */
enum { RECORDER_INTERVAL_MS = 10000 };
enum { RETRY_MS = 1000, ASK_FOR_END_MS = 1000, KILL_WAIT_MS = 5000 };

static bool job_has_ended(const struct monitor *monitor)
{
    return monitor->live && live_poll(monitor->live).ended;
}

static void handle_events(struct monitor *monitor, int timeout_ms)
{
    struct live *live = monitor->live;
    struct pollfd polled[] = {{.fd = monitor->events, .events = POLLIN},
                              {.fd = live ? live_descriptor(live) : -1, .events = POLLIN}};
    if (poll(polled, COUNT_OF(polled), timeout_ms) > 0 && polled[0].revents)
        monitor->on_events(monitor);
}

void monitor_wait(struct monitor *monitor, int64_t until_ms)
{
    handle_events(monitor, 0);
    while (!monitor->stop && !monitor->warning && !job_has_ended(monitor) && clock_ms() < until_ms)
        handle_events(monitor, clock_remaining_ms(until_ms));
}

pid_t monitor_local_launcher(const struct job *job)
{
    return !*job->launcher_host || host_is_local(job->launcher_host) ? job->launcher_pid : 0;
}

/* The launcher passes on the ranks' output, so while it is stopped they may well stand still. */
static bool launcher_is_stopped(const struct monitor *monitor)
{
    struct proc_stat stat;
    return monitor->launcher && proc_stat_read(monitor->launcher, 0, &stat) && stat.state == 'T';
}

static bool keep_sampling(const struct live_progress *progress, void *context)
{
    struct monitor *monitor = context;
    (void)progress;
    handle_events(monitor, 0);
    if (monitor->watchdog.hang_after_ms)
        monitor->suspended |= launcher_is_stopped(monitor);
    return !monitor->stop;
}

/* Its counts run from the start of the job, so one sample of them is enough. */
static void drop_old_recordings(struct session *session)
{
    const struct sample *kept = recorded_sample(session);
    const struct sample *judged = diagnosis_sample(session);
    array_each (sample, &session->samples) {
        if (sample == kept || sample == judged)
            continue;
        array_free(&sample->traffic);
        array_free(&sample->history);
        array_free(&sample->collectives);
    }
}

static struct sample_request request_for(struct monitor *monitor, bool observes)
{
    struct sample_request request = request_copy(&monitor->settings->observation);
    if (!observes)
        request_make_quick(&request);
    request.seeks_proof = observes && !rankset_is_empty(&monitor->suspects);
    request.suspects = rankset_copy(&monitor->suspects);
    if (observes || clock_ms() >= monitor->recorder_due_ms) {
        request.contents |= SAMPLE_RECORDER;
        monitor->recorder_due_ms = clock_ms() + RECORDER_INTERVAL_MS;
    }
    return request;
}

static bool take_sample(struct monitor *monitor, bool observes)
{
    struct sample_request request = request_for(monitor, observes);
    AUTO_SESSION *taken =
        live_sample(monitor->live, &request, keep_sampling, monitor, &monitor->error);
    request_free(&request);
    if (!taken)
        return false;
    if (job_has_ended(monitor))
        return error_set(&monitor->error, ERROR_NOT_FOUND, "the job has ended");
    monitor->session->origin = ORIGIN_LIVE;
    session_absorb(monitor->session, taken);
    drop_old_recordings(monitor->session);
    session_bound(monitor->session);
    monitor->taken++;
    /* A number of samples stands for a length of time in scripts. */
    if (!monitor->settings->interval_ms && !monitor->settings->samples)
        monitor->paced_ms =
            pace_next_ms(&monitor->pace, clock_ms(), session_last_sample(taken)->cost_us);
    if (monitor->on_sample)
        monitor->on_sample(monitor);
    return true;
}

void monitor_take_last(struct monitor *monitor)
{
    const bool observes = monitor->settings->save_path != NULL;
    monitor->stop = false;
    monitor->recorder_due_ms = 0;
    if (observes || recorded_sample(monitor->session))
        take_sample(monitor, observes);
}

/* How much of a sample's time was really spent observing: the agents may have been frozen. */
static int64_t observed_ms(const struct monitor *monitor)
{
    const int64_t asked = monitor->settings->observation.observe_ms;
    const int64_t observed = session_last_sample(monitor->session)->observed_ms;
    return observed < asked * SAMPLER_MAX_STRETCH ? observed : asked * SAMPLER_MAX_STRETCH;
}

/* The next observation seeks the proof of this hang. Reading a large job takes long, so a doubt
 * does not throw away what has been read. */
static void aim_proof(struct monitor *monitor, const struct diagnosis *diagnosis)
{
    const bool hangs = verdict_is_hang(diagnosis->verdict);
    if (diagnosis->verdict == VERDICT_UNKNOWN || (hangs && diagnosis->may_be_alive))
        return;
    rankset_free(&monitor->suspects);
    if (monitor->watchdog.may_kill && hangs)
        monitor->suspects = kill_proof_suspects(monitor->session, diagnosis);
}

static void note_doubt(struct monitor *monitor, enum watchdog_outcome outcome, int64_t start_ms,
                       const char *why)
{
    const struct watchdog *watchdog = &monitor->watchdog;
    if (outcome == SEEN_SUSPENDED)
        why = "the job was suspended or warned";
    else if (outcome == SEEN_PROGRESS)
        why = "it makes progress";
    else if (outcome == SEEN_HANG && watchdog->hang.running)
        why = "the hung ranks are not as they were";
    else if (outcome > SEEN_HANG && !watchdog_is_in_time(watchdog, start_ms))
        why = "it was not watched for a while";
    if (*why) {
        buffer_truncate(&monitor->doubt, 0);
        buffer_puts(&monitor->doubt, why);
    }
}

static char *duration_text(int64_t ms)
{
    struct buffer text = {0};
    duration_format(&text, ms);
    return buffer_take(&text);
}

static void warn_of_kill(const struct monitor *monitor, const struct diagnosis *diagnosis)
{
    AUTO_FREE char *limit = duration_text(monitor->watchdog.hang_after_ms);
    monitor->settings->say(
        "warning: the job looks hung, and will be killed once nothing in it has changed for "
        "%s. %s: %s",
        limit, diagnosis->label, diagnosis->summary);
}

/* Also saves the session. `diagnosis` is NULL if the job could not be sampled. */
static void report_trouble(struct monitor *monitor, const struct diagnosis *diagnosis)
{
    const struct watchdog_settings *settings = monitor->settings;
    const struct watchdog *watchdog = &monitor->watchdog;
    AUTO_FREE char *length = duration_text(watchdog->last_end_ms - watchdog->idle.since_ms);
    if (diagnosis) {
        settings->say("no progress has been seen for %s:", length);
        settings->report(settings->context, monitor->session, diagnosis);
    } else {
        settings->say("no progress has been seen for %s, and the job cannot be sampled: %s", length,
                      monitor->error.message);
    }
    monitor_save(monitor, true);
    if (watchdog->may_kill && watchdog->hang.reported)
        settings->say(
            "the job will be ended once the hung ranks' registers and memory, and every rank's "
            "I/O, are proved unchanged for that long");
    else if (watchdog->may_kill)
        settings->say("the job runs on, since it is not proved to be hung%s%s",
                      monitor->doubt.length ? ": " : "", buffer_text(&monitor->doubt));
}

/* Returns whether to end the job. */
static bool consult_watchdog(struct monitor *monitor, bool has_sample, int64_t asked_ms)
{
    const struct session *session = monitor->session;
    const int64_t end_ms = clock_ms();
    struct diagnosis diagnosis = {0};
    enum watchdog_outcome outcome = SEEN_NO_PROGRESS;
    AUTO_BUFFER why = {0};
    if (has_sample) {
        diagnosis = diagnose(session, session_last_sample(session));
        outcome = watchdog_judge(&monitor->watchdog, session, &diagnosis, &why);
    } else {
        buffer_puts(&why, "it could not be sampled");
    }
    aim_proof(monitor, &diagnosis);
    handle_events(monitor, 0);
    /* A warning signal may set off a checkpoint. */
    if (monitor->suspended || monitor->warning || launcher_is_stopped(monitor))
        outcome = SEEN_SUSPENDED;
    monitor->suspended = false;
    monitor->evidence.holds_trouble &= outcome != SEEN_PROGRESS;
    const int64_t start_ms = has_sample ? end_ms - observed_ms(monitor) : asked_ms;
    note_doubt(monitor, outcome, start_ms, buffer_text(&why));
    const bool had_warned = monitor->watchdog.warned;
    const enum watchdog_action action =
        watchdog_step(&monitor->watchdog, outcome, start_ms, end_ms);
    if (action == WATCHDOG_WARN)
        warn_of_kill(monitor, &diagnosis);
    else if (had_warned && !monitor->watchdog.warned)
        monitor->settings->say("the job may not be hung after all, so it will not be ended now: %s",
                               buffer_text(&monitor->doubt));
    if (action == WATCHDOG_REPORT)
        report_trouble(monitor, has_sample ? &diagnosis : NULL);
    diagnosis_free(&diagnosis);
    return action == WATCHDOG_KILL && !monitor->stop;
}

static bool has_missed_ranks(const struct session *session)
{
    array_each (process, &session_last_sample(session)->processes)
        if (process->problem == PROBLEM_NOT_STARTED)
            return true;
    return false;
}

static void answer_warning(struct monitor *monitor)
{
    monitor->warning = false;
    monitor->suspended = true;
    monitor_save(monitor, false);
    if (monitor->on_warning)
        monitor->on_warning(monitor);
}

void monitor_free(struct monitor *monitor)
{
    free(monitor->evidence.path);
    rankset_free(&monitor->suspects);
    buffer_free(&monitor->doubt);
}

enum monitor_end monitor_run(struct monitor *monitor)
{
    const struct watchdog_settings *settings = monitor->settings;
    const bool guards = monitor->watchdog.hang_after_ms > 0;
    for (int64_t sample_ms = 0;;) {
        const int64_t check_ms =
            guards ? watchdog_next_paced_ms(&monitor->watchdog, monitor->paced_ms) : INT64_MAX;
        monitor_wait(monitor, MIN(check_ms, MAX(sample_ms, monitor->paced_ms)));
        if (monitor->stop)
            return MONITOR_STOPPED;
        const int64_t now_ms = clock_ms();
        const bool is_last = settings->samples && monitor->taken + 1 >= settings->samples;
        const bool warned = monitor->warning, checks = now_ms >= check_ms;
        if (is_last)
            monitor->recorder_due_ms = 0;
        sample_ms = now_ms + monitor->interval_ms;
        const bool observes = checks || warned || (is_last && settings->save_path);
        const bool has_sample = take_sample(monitor, observes);
        if (warned)
            answer_warning(monitor);
        if (job_has_ended(monitor))
            return MONITOR_JOB_ENDED;
        if (guards && observes && consult_watchdog(monitor, has_sample, now_ms))
            return MONITOR_KILL;
        if (monitor->stop || (has_sample && is_last))
            return MONITOR_STOPPED;
        if (has_sample ? monitor->reconnects && has_missed_ranks(monitor->session)
                       : monitor->reconnects || !monitor->taken)
            return MONITOR_LOST_JOB;
        if (!has_sample)
            monitor_wait(monitor, now_ms + RETRY_MS);
    }
}

static bool is_in_time(const struct live_progress *progress, void *deadline_ms)
{
    return !progress->ended && clock_ms() < *(const int64_t *)deadline_ms;
}

/* Agents say when their ranks have gone, unless the batch system ends them first. So we also
 * ask. */
static bool wait_for_end(struct live *live, int64_t length_ms)
{
    int64_t deadline = clock_ms() + length_ms;
    while (!live_poll(live).ended && clock_ms() < deadline) {
        const int64_t ask_ms = clock_ms() + ASK_FOR_END_MS;
        const bool asks = ask_ms < deadline;
        if (!wait_for_descriptor(live_descriptor(live), POLLIN, asks ? ask_ms : deadline) && asks)
            session_destroy(live_sample(live, &(struct sample_request){.no_stop = true}, is_in_time,
                                        &deadline, NULL));
    }
    return live_poll(live).ended;
}

bool monitor_end_job(struct monitor *monitor)
{
    const struct watchdog_settings *settings = monitor->settings;
    struct live *live = monitor->live;
    AUTO_FREE char *grace = duration_text(settings->grace_ms);
    struct error err;
    settings->say("the job is still hung: sending SIGTERM, and SIGKILL after %s", grace);
    if (!live_signal(live, SIGTERM, &err)) {
        settings->say("the job could not be ended: %s; cancel it yourself, as with scancel",
                      err.message);
        return false;
    }
    if (wait_for_end(live, settings->grace_ms))
        return true;
    settings->say("the job has not ended: sending SIGKILL");
    live_signal(live, SIGKILL, NULL);
    if (wait_for_end(live, KILL_WAIT_MS))
        return true;
    settings->say("some ranks may have outlived SIGKILL, as in a disk wait; see ranktree procs");
    return false;
}
