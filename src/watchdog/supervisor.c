#include "watchdog/supervisor.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/message.h"
#include "watchdog/monitor.h"
#include "watchdog/watcher.h"
#include "watchdog/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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
    WATCHER_EXIT_MS = 30000, /* to save and to dismiss its agents */
    LAUNCHER_EXIT_MS = 1000, /* after its ranks have gone */
};

struct supervisor {
    const struct options *options;
    pid_t command, watcher;
    struct witness witness;
    int signals, channel;
    bool saved, killing, kills_script;
};

/* What the command would have inherited without us. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

static _Noreturn void become_command(const struct launch *launch,
                                     const struct inheritance *inherited)
{
    array_each (setting, &launch->settings)
        putenv(*setting);
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    execvp(launch->words.items[0], launch->words.items);
    const int cause = errno;
    message("cannot run %s: %s; check the command after --", launch->words.items[0],
            strerror(cause));
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* In a session of its own, with every signal blocked, it outlasts whatever ends the job. */
static void start_watcher(struct supervisor *supervisor, const char *tally_folder)
{
    int ends[2] = {-1, -1};
    const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    supervisor->watcher = connected ? fork() : -1;
    if (supervisor->watcher == 0) {
        setsid();
        close(ends[0]);
        const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        watcher_run(supervisor->options, supervisor->command, ends[1], tally_folder);
        _exit(0);
    }
    if (supervisor->watcher < 0)
        message(UNWATCHED, strerror(errno));
    file_close(&ends[1]);
    supervisor->channel = ends[0];
}

static void read_words(struct supervisor *supervisor)
{
    char word;
    ssize_t got;
    while ((got = recv(supervisor->channel, &word, 1, MSG_DONTWAIT)) == 1) {
        supervisor->saved |= word == WORD_SAVED;
        supervisor->kills_script |= word == WORD_KILLING_SCRIPT;
        supervisor->killing |= word == WORD_KILLING || word == WORD_KILLING_SCRIPT;
    }
    if (got == 0 || errno != EAGAIN)
        file_close(&supervisor->channel);
}

/* Until the watcher has gone, the time is up or `done` is set. */
static void listen_to_watcher(struct supervisor *supervisor, int64_t length_ms, const bool *done)
{
    const int64_t deadline = clock_ms() + length_ms;
    while (supervisor->channel >= 0 && !(done && *done) && clock_ms() < deadline) {
        struct pollfd channel = {.fd = supervisor->channel, .events = POLLIN};
        if (poll(&channel, 1, clock_remaining_ms(deadline)) > 0)
            read_words(supervisor);
    }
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
    if (!witness_take(&supervisor->witness, number)) {
        poll(NULL, 0, BROADCAST_MS);
        if (!witness_take(&supervisor->witness, number))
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
        signal_is_warning(number) || (number == SIGTERM && supervisor->options->save_path);
    if (stops || number == SIGCONT)
        watcher_say(supervisor->channel, WORD_CONTINUED);
    const bool has_it = was_broadcast(supervisor, number);
    /* Most programs die of the warning, so it waits for the sample. */
    supervisor->saved = false;
    if (warns && watcher_say(supervisor->channel, WORD_WARNING))
        listen_to_watcher(supervisor, LAST_SAMPLE_MS, &supervisor->saved);
    if (!has_it)
        kill(supervisor->command, number);
    if (stops)
        raise_unblocked(number);
}

static void wait_and_pass_on(struct supervisor *supervisor)
{
    enum { WITHOUT_SIGNALS_MS = 100 };
    while (!supervisor->killing && !has_ended(supervisor->command)) {
        struct pollfd watched[] = {{.fd = supervisor->signals, .events = POLLIN},
                                   {.fd = supervisor->channel, .events = POLLIN}};
        poll(watched, COUNT_OF(watched), supervisor->signals < 0 ? WITHOUT_SIGNALS_MS : -1);
        struct signalfd_siginfo info;
        if (watched[0].revents && read(supervisor->signals, &info, sizeof info) == sizeof info)
            pass_on(supervisor, &info);
        if (watched[1].revents && supervisor->channel >= 0)
            read_words(supervisor);
    }
}

/* The watcher signals the launcher and the ranks. What is left is a script around them, which must
 * not go on to its next line, or a launcher that outlives its ranks. */
static void finish_killing(struct supervisor *supervisor)
{
    const struct options *options = supervisor->options;
    const int64_t grace_ms = options->grace_ms ? options->grace_ms : DEFAULT_GRACE_MS;
    if (supervisor->kills_script)
        kill(supervisor->command, SIGTERM);
    const int64_t deadline = clock_ms() + grace_ms;
    listen_to_watcher(supervisor, grace_ms + WATCHER_EXIT_MS, NULL);
    if (!wait_for_command(supervisor, clock_remaining_ms(deadline) + LAUNCHER_EXIT_MS))
        kill(supervisor->command, SIGKILL);
}

static void dismiss_watcher(struct supervisor *supervisor)
{
    enum { WITHOUT_SAVING_MS = 2000 };
    if (supervisor->watcher <= 0)
        return;
    shutdown(supervisor->channel, SHUT_WR);
    listen_to_watcher(supervisor,
                      supervisor->options->save_path ? WATCHER_EXIT_MS : WITHOUT_SAVING_MS, NULL);
    const bool has_left = supervisor->channel < 0;
    kill(supervisor->watcher, SIGKILL);
    if (has_left)
        waitpid(supervisor->watcher, NULL, 0);
    file_close(&supervisor->channel);
}

static int end_as(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* Our core file would replace the command's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    raise_unblocked(WTERMSIG(status));
    return EXIT_SIGNALLED + WTERMSIG(status);
}

int supervise(const struct options *options, const struct launch *launch)
{
    struct inheritance inherited;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    fflush(NULL);
    struct supervisor supervisor = {.options = options, .command = fork()};
    if (supervisor.command == 0)
        become_command(launch, &inherited);
    /* With no process to spare, the job matters more than watching it. */
    if (supervisor.command < 0) {
        message(UNWATCHED, strerror(errno));
        become_command(launch, &inherited);
    }
    start_watcher(&supervisor, launch->tally_folder);
    supervisor.witness = witness_start();
    supervisor.signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    /* Whoever writes to the command, or reads from it, must see it close its end. */
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);

    wait_and_pass_on(&supervisor);
    if (supervisor.killing)
        finish_killing(&supervisor);
    witness_end(&supervisor.witness);
    dismiss_watcher(&supervisor);
    int status = 0;
    waitpid(supervisor.command, &status, 0);
    return supervisor.killing ? EXIT_HANG : end_as(status);
}
