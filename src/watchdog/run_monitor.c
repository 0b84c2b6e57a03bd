#include "base/clock.h"
#include "base/text.h"
#include "watchdog/run.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    FIRST_INTERVAL_MS = 1000,
    INTERVAL_STEP_MS = 100,
    LAST_INTERVAL_MS = 10000,
    FIRST_SCAN_MS = 500, /* a command that is over by then is never touched */
    LONGEST_SCAN_PAUSE_MS = 10000,
    LEAST_PATIENCE_MS = 60000, /* before saying that there is no job */
};

struct run {
    struct monitor monitor;
    const struct run_settings *settings;
    pid_t command;
    char *job_id; /* of the job that the session holds */
    bool checked_recorder;
};

bool run_notify(int channel, enum run_notice notice)
{
    const char byte = (char)notice;
    return send(channel, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

static void read_notices(struct monitor *monitor)
{
    char notice;
    ssize_t got;
    while ((got = recv(monitor->events, &notice, 1, MSG_DONTWAIT)) == 1) {
        monitor->warning |= notice == NOTICE_WARNING;
        monitor->suspended |= notice == NOTICE_CONTINUED;
    }
    monitor->stop |= got == 0 || (errno != EAGAIN && errno != EINTR);
}

static void acknowledge(struct monitor *monitor)
{
    run_notify(monitor->events, NOTICE_SAVED);
}

/* Says, once, if the recorder has missed ranks that are seen to be in MPI. */
static void check_recorder(struct monitor *monitor)
{
    struct run *run = monitor->context;
    const struct session *session = monitor->session;
    const struct sample *sample = session_last_sample(session);
    if (!run->settings->records || run->checked_recorder)
        return;
    array_each (call, &sample->calls) {
        if (rows_find(&sample->history, call->rank) ||
            text_starts_with(session_string(session, call->name), "MPI_Init"))
            continue;
        run->checked_recorder = true;
        monitor->settings->say(
            "rank %u is not recorded: its MPI is linked statically or is of another kind, or "
            "the launcher does not pass on LD_PRELOAD (for mpirun in a script, add "
            "-x LD_PRELOAD)",
            call->rank);
        return;
    }
}

/* A short job still gets a timeline, and a long one is disturbed less. */
static void after_sample(struct monitor *monitor)
{
    if (!monitor->settings->interval_ms && monitor->interval_ms < LAST_INTERVAL_MS)
        monitor->interval_ms += INTERVAL_STEP_MS;
    check_recorder(monitor);
}

/* A script may run several jobs, and ranks of two must not share a timeline or a clock. */
static void begin_job(struct run *run, const struct job *job)
{
    struct monitor *monitor = &run->monitor;
    monitor->launcher = monitor_local_launcher(job);
    if (run->job_id && text_equal(run->job_id, job->id))
        return;
    free(run->job_id);
    run->job_id = xstrdup(job->id);
    session_destroy(monitor->session);
    monitor->session = session_create();
    monitor_free(monitor);
    monitor->evidence = (struct evidence){.is_name_taken = monitor->evidence.is_name_taken ||
                                                           monitor->evidence.holds_trouble};
    monitor->watchdog = (struct watchdog){.hang_after_ms = monitor->settings->hang_after_ms,
                                          .may_kill = monitor->settings->may_kill};
}

/* MONITOR_KILL if the whole command is to end with the job. */
static enum monitor_end kill_job(struct run *run)
{
    struct monitor *monitor = &run->monitor;
    const bool is_launcher = monitor->launcher == run->command;
    if (!is_launcher && launchers_count_below(run->command) > 1) {
        monitor->settings->say("the command runs other jobs too, so only the hung one is ended");
        return monitor_end_job(monitor) ? MONITOR_JOB_ENDED : MONITOR_STOPPED;
    }
    if (run_notify(monitor->events, is_launcher ? NOTICE_KILLING : NOTICE_KILLING_SCRIPT))
        monitor_end_job(monitor);
    return MONITOR_KILL;
}

static enum monitor_end follow_job(struct run *run)
{
    struct monitor *monitor = &run->monitor;
    const struct attach_options *how = &run->settings->attach;
    struct job job;
    if (!jobs_find_below(run->command, how, &job, &monitor->error))
        return MONITOR_LOST_JOB;
    begin_job(run, &job);
    monitor->live = live_open(&job, how, &monitor->error);
    job_free(&job);
    enum monitor_end end = monitor->live ? monitor_run(monitor) : MONITOR_LOST_JOB;
    if (end == MONITOR_KILL)
        end = kill_job(run);
    live_close(monitor->live);
    monitor->live = NULL;
    return end;
}

static void follow_jobs(struct run *run)
{
    struct monitor *monitor = &run->monitor;
    int64_t complaint_ms = clock_ms() + LEAST_PATIENCE_MS + monitor->settings->hang_after_ms;
    for (int64_t pause = FIRST_SCAN_MS;;) {
        monitor_wait(monitor, clock_ms() + pause);
        if (monitor->stop)
            return;
        const enum monitor_end end = follow_job(run);
        if (end == MONITOR_KILL || end == MONITOR_STOPPED)
            return;
        if (monitor->warning)
            acknowledge(monitor);
        monitor->warning = false;
        if (!monitor->taken && clock_ms() > complaint_ms) {
            monitor->settings->say(
                "nothing is being watched: %s; for a job started elsewhere, use ranktree watch",
                monitor->error.message);
            complaint_ms = INT64_MAX;
        }
        pause = end == MONITOR_JOB_ENDED ? FIRST_SCAN_MS : pause + pause / 8;
        pause = pause < LONGEST_SCAN_PAUSE_MS ? pause : LONGEST_SCAN_PAUSE_MS;
    }
}

void run_monitor(const struct run_settings *settings, pid_t command, int channel,
                 const char *counts_folder)
{
    const struct watchdog_settings *asked = &settings->watchdog;
    struct run run = {
        .monitor = {.settings = asked,
                    .session = session_create(),
                    .interval_ms = asked->interval_ms ? asked->interval_ms : FIRST_INTERVAL_MS,
                    .events = channel,
                    .on_events = read_notices,
                    .on_sample = after_sample,
                    .on_warning = acknowledge,
                    .reconnects = true,
                    .context = &run},
        .settings = settings,
        .command = command,
    };
    struct monitor *monitor = &run.monitor;
    settings->prepare(asked->context);
    follow_jobs(&run);
    if (counts_folder && !monitor->evidence.holds_trouble)
        final_counts_add(monitor->session, counts_folder);
    final_counts_remove_folder(counts_folder);
    if (asked->save_path && monitor->session->samples.count == 0)
        asked->say("no sample of an MPI job was taken, so %s is not written", asked->save_path);
    else if (asked->save_path)
        monitor_save(monitor, false);
    session_destroy(monitor->session);
    monitor_free(monitor);
    free(run.job_id);
}
