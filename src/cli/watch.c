/* `watch` and `run`: the two commands that leave a job to the watchdog. */
#include "base/clock.h"
#include "base/file.h"
#include "base/paths.h"
#include "cli/target.h"
#include "collectors/recorder/record.h"
#include "formats/text.h"
#include "watchdog/run.h"

#include <sys/signalfd.h>
#include <unistd.h>

enum { DEFAULT_INTERVAL_MS = 1000, DEFAULT_GRACE_MS = 10000, RUN_HANG_AFTER_MS = 10 * 60 * 1000 };

/* In one write, so that the job's own output does not cut into it. */
static void print_report(void *context, struct session *session, const struct diagnosis *diagnosis)
{
    struct target *target = context;
    const struct options *options = target->options;
    const struct format *format = options->command == COMMAND_RUN ? options->format : &text_format;
    target->session = session;
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&text, &length);
    target_write_tree(target, memory ? memory : stderr, format, diagnosis);
    if (memory && fclose(memory) == 0)
        fwrite(text, 1, length, stderr);
}

/* The caller frees its request. */
static struct watchdog_settings watchdog_settings(struct target *target)
{
    const struct options *options = target->options;
    const int64_t usual_ms = options->command == COMMAND_RUN ? RUN_HANG_AFTER_MS : 0;
    return (struct watchdog_settings){
        .hang_after_ms = options->hang_after_ms ? options->hang_after_ms : usual_ms,
        .may_kill = options->kill,
        .grace_ms = options->grace_ms ? options->grace_ms : DEFAULT_GRACE_MS,
        .observation = target_request(options, NEED_EVIDENCE),
        .interval_ms = options->interval_ms,
        .samples = options->samples,
        .save_path = options->save_path,
        .save = options_for_saving(options),
        .say = message,
        .report = print_report,
        .context = target,
    };
}

static int watch_files(struct target *target)
{
    const struct options *options = target->options;
    if (options->hang_after_ms) {
        message("--hang-after needs a running job; for a file, use ranktree report --check");
        return EXIT_USAGE;
    }
    const int status = target_detach(target);
    if (status != EXIT_DONE)
        return status;
    change_log log = {0};
    const struct rankset *ranks = target_ranks(target);
    if (options->format == &text_format)
        array_each (sample, &target->session->samples)
            change_log_write(&log, stdout, target->session, sample, ranks);
    map_free(&log);
    target_print(target, OUTPUT_TIMELINE, NULL);
    return target_finish(target);
}

struct watching {
    change_log log;
    bool has_told_of_pace;
};

static void print_changes(struct monitor *monitor)
{
    struct watching *watching = monitor->context;
    struct target *target = monitor->settings->context;
    const struct rankset *ranks = target_ranks(target);
    if (target->options->format == &text_format)
        change_log_write(&watching->log, stdout, target->session,
                         session_last_sample(target->session), ranks);
    monitor->stop |= fflush(stdout) != 0 || (ranks && rankset_is_empty(ranks));
    const int64_t pause_ms = monitor->paced_ms - clock_ms();
    if (pause_ms > 2 * monitor->interval_ms && !watching->has_told_of_pace) {
        message("sampling less often to spare the job's cores, next in %d s; --interval sets "
                "another pace",
                (int)((pause_ms + 500) / 1000));
        watching->has_told_of_pace = true;
    }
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
    sigset_t caught;
    sigemptyset(&caught);
    for (int number = 1; number < NSIG; number++)
        if (number == SIGINT || number == SIGTERM || number == SIGCONT || signal_is_warning(number))
            sigaddset(&caught, number);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&caught, SIGHUP);
    const int fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
    sigprocmask(SIG_BLOCK, fd < 0 ? NULL : &caught, before);
    return fd;
}

static int conclude(struct monitor *monitor, enum monitor_end end, bool killed)
{
    struct target *target = monitor->settings->context;
    if (!monitor->taken) {
        if (end != MONITOR_STOPPED)
            return message_error(&monitor->error);
        message("stopped before the first sample");
        return EXIT_FAILED;
    }
    monitor->live = NULL;
    const int status = target_detach(target);
    if (status != EXIT_DONE)
        return status;
    target_print(target, OUTPUT_TIMELINE, NULL);
    if (end == MONITOR_KILL)
        return killed ? EXIT_HANG : EXIT_FAILED;
    const bool partial = end == MONITOR_STOPPED && target_report_unread(target);
    if (end != MONITOR_STOPPED)
        message("the job has ended");
    if (target->options->save_path && !monitor_save(monitor, false))
        return EXIT_FAILED;
    return partial ? EXIT_PARTIAL : EXIT_DONE;
}

static int watch_job(struct target *target)
{
    const struct options *options = target->options;
    struct watching watching = {0};
    sigset_t mask;
    AUTO_CLOSE int signals = catch_signals(&mask);
    struct watchdog_settings settings = watchdog_settings(target);
    struct monitor monitor = {
        .settings = &settings,
        .live = target->live,
        .session = target->session,
        .watchdog = {.hang_after_ms = options->hang_after_ms, .may_kill = options->kill},
        .interval_ms = options->interval_ms ? options->interval_ms : DEFAULT_INTERVAL_MS,
        .events = signals,
        .on_events = read_signals,
        .on_sample = print_changes,
        .launcher = monitor_local_launcher(target->jobs.items),
        .context = &watching,
    };
    if (!options->samples && isatty(STDERR_FILENO))
        message("watching until the job ends; press Ctrl-C for the summary");
    const enum monitor_end end = monitor_run(&monitor);
    if (end == MONITOR_STOPPED && monitor.stop && monitor.taken)
        monitor_take_last(&monitor);
    const bool killed = end == MONITOR_KILL && monitor_end_job(&monitor);
    const int status = conclude(&monitor, end, killed);
    request_free(&settings.observation);
    read_signals(&monitor);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    map_free(&watching.log);
    monitor_free(&monitor);
    return status;
}

int command_watch(const struct options *options)
{
    AUTO_TARGET target = {0};
    const int status = target_open(&target, options);
    if (status != EXIT_DONE)
        return status;
    return target.live ? watch_job(&target) : watch_files(&target);
}

/* A library that cannot be preloaded is no reason to hold the job back. */
static void add_library(struct buffer *list, const char *name)
{
    struct error err;
    AUTO_FREE char *relative = xasprintf("libexec/ranktree/%s", name);
    AUTO_FREE char *path = path_installed(relative, &err);
    if (!path)
        message("the job runs without %s: %s", name, err.message);
    else if (strpbrk(path, " :,;"))
        message("the job runs without %s: a launcher cannot pass on a path with a blank, colon, "
                "comma or semicolon; install ranktree elsewhere",
                path);
    else
        buffer_printf(list, "%s%s", list->length ? ":" : "", path);
}

static bool yama_needs_consent(void)
{
    AUTO_BUFFER scope = {0};
    return file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &scope, NULL) &&
           buffer_text(&scope)[0] == '1';
}

static void load_models(void *target)
{
    struct error err;
    if (!target_load_models(target, &err))
        message("%s", err.message);
}

int command_run(const struct options *options)
{
    AUTO_BUFFER libraries = {0};
    if (options->record)
        add_library(&libraries, RECORD_LIBRARY);
    if (yama_needs_consent())
        add_library(&libraries, "libranktree-ptracer.so");
    AUTO_FREE char *counts =
        options->record && options->save_path ? final_counts_make_folder(options->save_path) : NULL;
    struct launch launch = launch_prepare(options->program, buffer_text(&libraries), counts);
    struct target target = {.options = options}; /* for reports; the monitor has the session */
    struct run_settings settings = {.watchdog = watchdog_settings(&target),
                                    .attach = options->job.options,
                                    .records = options->record,
                                    .prepare = load_models};
    int status = 0;
    const bool killed = supervise(&settings, &launch, &status);
    launch_free(&launch);
    request_free(&settings.watchdog.observation);
    return killed ? EXIT_HANG : supervise_end_as(status);
}
