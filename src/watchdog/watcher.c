#include "watchdog/watcher.h"

#include "attach/find/siblings.h"
#include "base/clock.h"
#include "cli/message.h"
#include "watchdog/monitor.h"
#include "watchdog/tallies.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum {
    FIRST_INTERVAL_MS = 1000,
    INTERVAL_STEP_MS = 100,
    LAST_INTERVAL_MS = 10000,
    DEFAULT_HANG_AFTER_MS = 10 * 60 * 1000,
    FIRST_SEARCH_MS = 500, /* a command that is over by then is never touched */
    LONGEST_SEARCH_PAUSE_MS = 10000,
    LEAST_PATIENCE_MS = 60000, /* before saying that there is no job */
};

struct watcher {
    struct monitor monitor;
    pid_t command;
    char *job_id; /* of the job that the session holds */
    bool checked_recorder;
};

bool watcher_say(int channel, enum watcher_word word)
{
    const char byte = (char)word;
    return send(channel, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

static void read_words(struct monitor *monitor)
{
    char word;
    ssize_t got;
    while ((got = recv(monitor->events, &word, 1, MSG_DONTWAIT)) == 1) {
        monitor->warning |= word == WORD_WARNING;
        monitor->suspended |= word == WORD_CONTINUED;
    }
    monitor->stop |= got == 0 || (errno != EAGAIN && errno != EINTR);
}

static void acknowledge(struct monitor *monitor)
{
    watcher_say(monitor->events, WORD_SAVED);
}

/* Says, once, if the recorder has missed ranks that are seen to be in MPI. */
static void check_recorder(struct monitor *monitor)
{
    struct watcher *watcher = monitor->context;
    const struct session *session = monitor->target->session;
    const struct sample *sample = session_last_sample(session);
    if (!monitor->target->options->record || watcher->checked_recorder)
        return;
    array_each (call, &sample->calls) {
        if (rows_find(&sample->history, call->rank) ||
            strncmp(session_string(session, call->name), "MPI_Init", strlen("MPI_Init")) == 0)
            continue;
        watcher->checked_recorder = true;
        message("rank %u is not recorded: its MPI is linked statically or is of another kind, or "
                "the launcher does not pass on LD_PRELOAD (for mpirun in a script, add "
                "-x LD_PRELOAD)",
                call->rank);
        return;
    }
}

/* A short job still gets a timeline, and a long one is disturbed less. */
static void after_sample(struct monitor *monitor)
{
    if (!monitor->target->options->interval_ms && monitor->interval_ms < LAST_INTERVAL_MS)
        monitor->interval_ms += INTERVAL_STEP_MS;
    check_recorder(monitor);
}

/* A script may run several jobs, and ranks of two must not share a timeline or a clock. */
static void begin_job(struct watcher *watcher, const struct job *job)
{
    struct monitor *monitor = &watcher->monitor;
    const struct options *options = monitor->target->options;
    monitor->launcher = monitor_local_launcher(job);
    if (watcher->job_id && strcmp(watcher->job_id, job->id) == 0)
        return;
    free(watcher->job_id);
    watcher->job_id = xstrdup(job->id);
    session_destroy(monitor->target->session);
    monitor->target->session = session_create();
    evidence_next_job(&monitor->evidence);
    rankset_free(&monitor->suspects);
    buffer_free(&monitor->doubt);
    monitor->watchdog = (struct watchdog){
        .hang_after_ms = options->hang_after_ms ? options->hang_after_ms : DEFAULT_HANG_AFTER_MS,
        .may_kill = options->kill};
}

/* MONITOR_KILL if the whole command is to end with the job. */
static enum monitor_end kill_job(struct watcher *watcher)
{
    struct monitor *monitor = &watcher->monitor;
    const bool is_launcher = monitor->launcher == watcher->command;
    if (!is_launcher && launchers_count_below(watcher->command) > 1) {
        message("the command runs other jobs too, so only the hung one is ended");
        return monitor_end_job(monitor) ? MONITOR_JOB_ENDED : MONITOR_STOPPED;
    }
    if (watcher_say(monitor->events, is_launcher ? WORD_KILLING : WORD_KILLING_SCRIPT))
        monitor_end_job(monitor);
    return MONITOR_KILL;
}

static enum monitor_end follow_job(struct watcher *watcher)
{
    struct monitor *monitor = &watcher->monitor;
    struct target *target = monitor->target;
    const struct attach_options *how = &target->options->job.options;
    struct job job;
    if (!jobs_find_below(watcher->command, how, &job, &monitor->error))
        return MONITOR_LOST_JOB;
    begin_job(watcher, &job);
    target->live = live_open(&job, how, &monitor->error);
    job_free(&job);
    enum monitor_end end = target->live ? monitor_run(monitor) : MONITOR_LOST_JOB;
    if (end == MONITOR_KILL)
        end = kill_job(watcher);
    live_close(target->live);
    target->live = NULL;
    return end;
}

static void follow_jobs(struct watcher *watcher)
{
    struct monitor *monitor = &watcher->monitor;
    const int64_t hang_after = monitor->target->options->hang_after_ms;
    int64_t complaint_ms =
        clock_ms() + LEAST_PATIENCE_MS + (hang_after ? hang_after : DEFAULT_HANG_AFTER_MS);
    for (int64_t pause = FIRST_SEARCH_MS;;) {
        monitor_wait(monitor, clock_ms() + pause);
        if (monitor->stop)
            return;
        const enum monitor_end end = follow_job(watcher);
        if (end == MONITOR_KILL || end == MONITOR_STOPPED)
            return;
        if (monitor->warning)
            acknowledge(monitor);
        monitor->warning = false;
        if (!monitor->taken && clock_ms() > complaint_ms) {
            message("nothing is being watched: %s; for a job started elsewhere, use ranktree watch",
                    monitor->error.message);
            complaint_ms = INT64_MAX;
        }
        pause = end == MONITOR_JOB_ENDED ? FIRST_SEARCH_MS : pause + pause / 8;
        pause = pause < LONGEST_SEARCH_PAUSE_MS ? pause : LONGEST_SEARCH_PAUSE_MS;
    }
}

void watcher_run(const struct options *options, pid_t command, int channel,
                 const char *tally_folder)
{
    struct target target = {.options = options, .session = session_create()};
    struct watcher watcher = {
        .monitor = {.target = &target,
                    .interval_ms = options->interval_ms ? options->interval_ms : FIRST_INTERVAL_MS,
                    .events = channel,
                    .on_events = read_words,
                    .on_sample = after_sample,
                    .on_warning = acknowledge,
                    .reconnects = true,
                    .context = &watcher},
        .command = command,
    };
    struct error err;
    if (!target_load_models(&target, &err))
        message("%s", err.message);
    follow_jobs(&watcher);
    if (tally_folder && !watcher.monitor.evidence.holds_trouble)
        tallies_add(target.session, tally_folder);
    tallies_remove_folder(tally_folder);
    if (options->save_path && target.session->samples.count == 0)
        message("no sample of an MPI job was taken, so %s is not written", options->save_path);
    else if (options->save_path)
        evidence_save(&watcher.monitor.evidence, &target, false);
    monitor_free(&watcher.monitor);
    free(watcher.job_id);
    target_close(&target);
}
