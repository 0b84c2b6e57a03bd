#include "base/clock.h"
#include "base/deadline.h"
#include "base/file.h"
#include "sampler/process/procfs.h"
#include "watchdog/run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNWATCHED "the job runs unwatched: cannot start a process (%s); see ulimit -u and ulimit -n"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
    BROADCAST_MS = 30,       /* for a signal to the whole job to reach all of it */
    LAST_SAMPLE_MS = 8000,   /* how long a warning signal is held back, at most */
    MONITOR_EXIT_MS = 30000, /* to save and to dismiss its agents */
    LAUNCHER_EXIT_MS = 1000, /* after its ranks have gone */
};

/* Tells a signal that was sent to us alone from one that was sent to our whole process group or
 * batch job. The command has the second kind already, and a launcher takes a repeated SIGINT or
 * SIGTERM as an order to skip its clean-up. The probe is an idle child that blocks every signal,
 * so that those which reach it stay pending. */
struct signal_probe {
    pid_t pid; /* 0 if there is none: it then sees nothing */
    int lifeline;
    uint64_t seen; /* by its predecessors, and not yet asked about */
};

/* Call it with all signals blocked. */
static struct signal_probe probe_start(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return (struct signal_probe){.lifeline = -1};
    const pid_t pid = fork();
    if (pid == 0) {
        /* Under our own name, it would also get what `pkill ranktree` means for us alone. */
        dup2(ends[0], STDIN_FILENO);
        dup2(ends[0], STDOUT_FILENO);
        close(STDERR_FILENO);
        execlp("cat", "cat", (char *)NULL);
        _exit(1);
    }
    close(ends[0]);
    return (struct signal_probe){.pid = pid > 0 ? pid : 0, .lifeline = ends[1]};
}

static uint64_t pending_signals(const struct signal_probe *probe)
{
    AUTO_FREE char *status = probe->pid ? proc_read_all(probe->pid, 0, "status", NULL) : NULL;
    const char *pending = status ? proc_field(status, "ShdPnd") : NULL;
    return pending ? strtoull(pending, NULL, 16) : 0;
}

static void probe_end(struct signal_probe *probe)
{
    file_close(&probe->lifeline);
    if (probe->pid && kill(probe->pid, SIGKILL) == 0)
        waitpid(probe->pid, NULL, 0);
    probe->pid = 0;
}

/* Whether it has had this signal since the last time that this said so. */
static bool probe_take(struct signal_probe *probe, int signal)
{
    const uint64_t bit = (uint64_t)1 << (signal - 1);
    /* A pending signal cannot be cleared from outside, so a successor takes over. Signals often
     * come in pairs, such as SIGCONT and SIGTERM: it starts first, so that none falls between. */
    if (!(probe->seen & bit) && pending_signals(probe) & bit) {
        struct signal_probe successor = probe_start();
        successor.seen = probe->seen | (pending_signals(probe) & ~pending_signals(&successor));
        successor.seen |= bit;
        probe_end(probe);
        *probe = successor;
    }
    const bool seen = probe->seen & bit;
    probe->seen &= ~bit;
    return seen;
}

struct supervisor {
    const struct watchdog_settings *settings;
    pid_t command, monitor;
    struct signal_probe probe;
    int signals, channel;
    bool saved, killing, kills_script;
};

/* What the command would have inherited without us. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

/* Returns only if that fails, with the exit status that a shell would give. */
static int become_command(const struct watchdog_settings *settings, const struct launch *launch,
                          const struct inheritance *inherited)
{
    array_each (setting, &launch->settings)
        putenv(xstrdup(*setting)); /* the launch is freed if we return */
    jobs_mark_command();
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    execvp(launch->words.items[0], launch->words.items);
    const int cause = errno;
    settings->say("cannot run %s: %s; check the command after --", launch->words.items[0],
                  strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* In a session of its own, with every signal blocked, it outlasts whatever ends the job. */
static void start_monitor(struct supervisor *supervisor, const struct run_settings *settings,
                          const char *counts_folder)
{
    int ends[2] = {-1, -1};
    const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    supervisor->monitor = connected ? fork() : -1;
    if (supervisor->monitor == 0) {
        setsid();
        close(ends[0]);
        const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        run_monitor(settings, supervisor->command, ends[1], counts_folder);
        _exit(0);
    }
    if (supervisor->monitor < 0)
        supervisor->settings->say(UNWATCHED, strerror(errno));
    file_close(&ends[1]);
    supervisor->channel = ends[0];
}

static void read_notices(struct supervisor *supervisor)
{
    char notice;
    ssize_t got;
    while ((got = recv(supervisor->channel, &notice, 1, MSG_DONTWAIT)) == 1) {
        supervisor->saved |= notice == NOTICE_SAVED;
        supervisor->kills_script |= notice == NOTICE_KILLING_SCRIPT;
        supervisor->killing |= notice == NOTICE_KILLING || notice == NOTICE_KILLING_SCRIPT;
    }
    if (got == 0 || errno != EAGAIN)
        file_close(&supervisor->channel);
}

/* Until the monitor has gone, the time is up or `done` is set. */
static void listen_to_monitor(struct supervisor *supervisor, int64_t length_ms, const bool *done)
{
    const int64_t deadline = clock_ms() + length_ms;
    while (supervisor->channel >= 0 && !(done && *done) && clock_ms() < deadline)
        if (wait_for_descriptor(supervisor->channel, POLLIN, deadline))
            read_notices(supervisor);
}

/* Leaves it a zombie, so that its pid is not given to another process while we may signal it. */
static bool has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

static bool wait_for_command(const struct supervisor *supervisor, int64_t length_ms)
{
    enum { STEP_MS = 10 };
    const int64_t deadline = clock_ms() + length_ms;
    while (!has_ended(supervisor->command) && clock_ms() < deadline)
        poll(NULL, 0, STEP_MS);
    return has_ended(supervisor->command);
}

static void raise_unblocked(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

/* Returns whether the command has the signal already. */
static bool was_broadcast(struct supervisor *supervisor, int number)
{
    if (!probe_take(&supervisor->probe, number)) {
        poll(NULL, 0, BROADCAST_MS);
        if (!probe_take(&supervisor->probe, number))
            return false;
    }
    /* timeout(1) and others move to a process group of their own. */
    return getpgid(supervisor->command) == getpgrp();
}

static void pass_on(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
    const int number = (int)info->ssi_signo;
    if (number == SIGCHLD || (pid_t)info->ssi_pid == getpid())
        return;
    const bool stops = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    const bool warns =
        signal_is_warning(number) || (number == SIGTERM && supervisor->settings->save_path);
    if (stops || number == SIGCONT)
        run_notify(supervisor->channel, NOTICE_CONTINUED);
    const bool has_it = was_broadcast(supervisor, number);
    /* Most programs die of the warning, so it waits for the sample. */
    supervisor->saved = false;
    if (warns && run_notify(supervisor->channel, NOTICE_WARNING))
        listen_to_monitor(supervisor, LAST_SAMPLE_MS, &supervisor->saved);
    if (!has_it)
        kill(supervisor->command, number);
    if (stops)
        raise_unblocked(number);
}

static void wait_and_pass_on(struct supervisor *supervisor)
{
    enum { WITHOUT_SIGNALS_MS = 100 };
    while (!supervisor->killing && !has_ended(supervisor->command)) {
        struct pollfd polled[] = {{.fd = supervisor->signals, .events = POLLIN},
                                  {.fd = supervisor->channel, .events = POLLIN}};
        poll(polled, COUNT_OF(polled), supervisor->signals < 0 ? WITHOUT_SIGNALS_MS : -1);
        struct signalfd_siginfo info;
        if (polled[0].revents && read(supervisor->signals, &info, sizeof info) == sizeof info)
            pass_on(supervisor, &info);
        if (polled[1].revents && supervisor->channel >= 0)
            read_notices(supervisor);
    }
}

/* The monitor signals the launcher and the ranks. What is left is a script around them, which must
 * not go on to its next line, or a launcher that outlives its ranks. */
static void finish_killing(struct supervisor *supervisor)
{
    const int64_t grace_ms = supervisor->settings->grace_ms;
    if (supervisor->kills_script)
        kill(supervisor->command, SIGTERM);
    const int64_t deadline = clock_ms() + grace_ms;
    listen_to_monitor(supervisor, grace_ms + MONITOR_EXIT_MS, NULL);
    if (!wait_for_command(supervisor, clock_remaining_ms(deadline) + LAUNCHER_EXIT_MS))
        kill(supervisor->command, SIGKILL);
}

static void dismiss_monitor(struct supervisor *supervisor)
{
    enum { WITHOUT_SAVING_MS = 2000 };
    if (supervisor->monitor <= 0)
        return;
    shutdown(supervisor->channel, SHUT_WR);
    listen_to_monitor(supervisor,
                      supervisor->settings->save_path ? MONITOR_EXIT_MS : WITHOUT_SAVING_MS, NULL);
    const bool has_left = supervisor->channel < 0;
    kill(supervisor->monitor, SIGKILL);
    if (has_left)
        waitpid(supervisor->monitor, NULL, 0);
    file_close(&supervisor->channel);
}

bool supervise(const struct run_settings *settings, const struct launch *launch, int *status)
{
    struct inheritance inherited;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    fflush(NULL);
    struct supervisor supervisor = {.settings = &settings->watchdog, .command = fork()};
    if (supervisor.command == 0)
        _exit(become_command(supervisor.settings, launch, &inherited));
    /* With no process to spare, the job matters more than watching it. */
    if (supervisor.command < 0) {
        supervisor.settings->say(UNWATCHED, strerror(errno));
        *status = W_EXITCODE(become_command(supervisor.settings, launch, &inherited), 0);
        return false;
    }
    start_monitor(&supervisor, settings, launch->counts_folder);
    supervisor.probe = probe_start();
    supervisor.signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    /* Whoever writes to the command, or reads from it, must see it close its end. */
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);

    wait_and_pass_on(&supervisor);
    if (supervisor.killing)
        finish_killing(&supervisor);
    probe_end(&supervisor.probe);
    dismiss_monitor(&supervisor);
    *status = 0;
    waitpid(supervisor.command, status, 0);
    return supervisor.killing;
}

int supervise_end_as(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* Our core file would replace the command's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    raise_unblocked(WTERMSIG(status));
    return EXIT_SIGNALLED + WTERMSIG(status);
}
