#include "base/file.h"
#include "cli/message.h"
#include "formats/recorded.h"
#include "formats/session_json.h"
#include "formats/timeline.h"
#include "watchdog/monitor.h"

#include <sys/signalfd.h>
#include <unistd.h>

enum { DEFAULT_INTERVAL_MS = 1000, TEXT_ROWS = 16, JSON_ROWS = 256 };

static void print_summary(struct target *target)
{
    const enum format format = target->options->format;
    const struct session *session = target->session;
    const struct rankset *ranks = target_ranks(target);
    if (format == FORMAT_TRACE) {
        trace_write(stdout, session, ranks);
        return;
    }
    struct timeline timeline = timeline_build(
        session, &(struct timeline_options){ranks, format == FORMAT_JSON ? JSON_ROWS : TEXT_ROWS});
    if (format == FORMAT_JSON) {
        struct json json = json_begin(stdout);
        json_write_job(&json, session);
        json_write_ranks(&json, session, session_last_sample(session), ranks);
        json_write_timeline(&json, session, &timeline);
        json_write_recorded(&json, session, ranks);
        json_end(&json);
    } else {
        timeline_text_write(stdout, &timeline);
        messages_text_write(stdout, session, ranks);
    }
    timeline_free(&timeline);
}

static int watch_files(struct target *target)
{
    const struct options *options = target->options;
    if (options->hang_after_ms) {
        message("--hang-after needs a running job; for a file, use ranktree report --check");
        return EXIT_USAGE;
    }
    const int status = target_collect(target, NEED_STACKS);
    if (status != EXIT_DONE)
        return status;
    struct change_log log = {0};
    const struct rankset *ranks = target_ranks(target);
    if (options->format == FORMAT_TEXT)
        array_each (sample, &target->session->samples)
            change_log_write(&log, stdout, target->session, sample, ranks);
    change_log_free(&log);
    print_summary(target);
    return target_finish(target);
}

static void print_changes(struct monitor *monitor)
{
    struct target *target = monitor->target;
    const struct rankset *ranks = target_ranks(target);
    if (target->options->format == FORMAT_TEXT)
        change_log_write(monitor->context, stdout, target->session,
                         session_last_sample(target->session), ranks);
    monitor->stop |= fflush(stdout) != 0 || (ranks && rankset_is_empty(ranks));
}

static void read_signals(struct monitor *monitor)
{
    struct signalfd_siginfo info;
    while (read(monitor->events, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGCONT)
            monitor->suspended = true;
        else if (signal_is_warning((int)info.ssi_signo))
            monitor->warning = true;
        else
            monitor->stop = true;
    }
}

/* Under nohup, SIGHUP stays ignored. */
static int catch_signals(sigset_t *before)
{
    static const int numbers[] = {SIGINT,  SIGTERM, SIGHUP,  SIGCONT,
                                  SIGUSR1, SIGUSR2, SIGXCPU, SIGURG};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 &&
            (action.sa_handler != SIG_IGN || numbers[i] != SIGHUP))
            sigaddset(&caught, numbers[i]);
    }
    const int fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
    sigprocmask(SIG_BLOCK, fd < 0 ? NULL : &caught, before);
    return fd;
}

static int conclude(struct monitor *monitor, enum monitor_end end, bool killed)
{
    struct target *target = monitor->target;
    if (!monitor->taken) {
        if (end != MONITOR_STOPPED)
            return message_error(&monitor->error);
        message("stopped before the first sample");
        return EXIT_FAILED;
    }
    live_close(target->live);
    target->live = NULL;
    const int status = target_collect(target, NEED_STACKS);
    if (status != EXIT_DONE)
        return status;
    print_summary(target);
    if (end == MONITOR_KILL)
        return killed ? EXIT_HANG : EXIT_FAILED;
    const bool partial = end == MONITOR_STOPPED && target_report_unread(target);
    if (end != MONITOR_STOPPED)
        message("the job has ended");
    if (target->options->save_path && !evidence_save(&monitor->evidence, target, false))
        return EXIT_FAILED;
    return partial ? EXIT_PARTIAL : EXIT_DONE;
}

static int watch_job(struct target *target)
{
    const struct options *options = target->options;
    struct change_log log = {0};
    sigset_t mask;
    AUTO_CLOSE int signals = catch_signals(&mask);
    struct monitor monitor = {
        .target = target,
        .watchdog = {.hang_after_ms = options->hang_after_ms, .may_kill = options->kill},
        .interval_ms = options->interval_ms ? options->interval_ms : DEFAULT_INTERVAL_MS,
        .events = signals,
        .on_events = read_signals,
        .on_sample = print_changes,
        .launcher = monitor_local_launcher(target->jobs.items),
        .context = &log,
    };
    if (!options->samples && isatty(STDERR_FILENO))
        message("watching until the job ends; press Ctrl-C for the summary");
    const enum monitor_end end = monitor_run(&monitor);
    if (end == MONITOR_STOPPED && monitor.stop && monitor.taken)
        monitor_take_last(&monitor);
    const bool killed = end == MONITOR_KILL && monitor_end_job(&monitor);
    const int status = conclude(&monitor, end, killed);
    read_signals(&monitor);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    change_log_free(&log);
    monitor_free(&monitor);
    return status;
}

int command_watch(const struct options *options)
{
    struct target target;
    int status = target_open(&target, options);
    if (status == EXIT_DONE)
        status = target.live ? watch_job(&target) : watch_files(&target);
    target_close(&target);
    return status;
}
