#include "attach/child.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "runtimes/launchers/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { READ_SIZE = 65536, OUTPUT_LIMIT = 256 << 20, KILL_WAIT_MS = 500 };

bool environment_is_of_job(const char *entry)
{
    static const char *const kept[] = {
        "SLURM_CONF=", "SLURM_CONF_SERVER=", "SLURM_JWT=", "SLURM_CLUSTERS="};
    static const char *const formats[] = {"SQUEUE_", "SCANCEL_", "LSB_BJOBS_"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (text_starts_with(entry, kept[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (text_starts_with(entry, formats[i]))
            return true;
    return launcher_owns_variable(entry);
}

/* The strings are borrowed. */
static char **clean_environment(void)
{
    static char mark[] = HELPER_MARK "=1";
    static char no_prompt[] = "SSH_ASKPASS_REQUIRE=never";
    string_list entries = {0};
    array_push(&entries, mark);
    array_push(&entries, no_prompt);
    for (char **entry = environ; *entry; entry++)
        if (!environment_is_of_job(*entry))
            array_push(&entries, *entry);
    array_push(&entries, NULL);
    return entries.items;
}

/* Runs between fork and exec in a threaded program: system calls only. */
static void prepare_child(int channel, int errors, pid_t parent)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(1);
    /* Out of the way first, in case our own standard descriptors were closed. */
    channel = channel > STDERR_FILENO ? channel : fcntl(channel, F_DUPFD_CLOEXEC, 3);
    errors = errors > STDERR_FILENO ? errors : fcntl(errors, F_DUPFD_CLOEXEC, 3);
    if (dup2(channel, STDIN_FILENO) < 0 || dup2(channel, STDOUT_FILENO) < 0 ||
        dup2(errors, STDERR_FILENO) < 0)
        _exit(126);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static pid_t fork_and_exec(const char *path, const string_list *command, int channel, int errors)
{
    AUTO_FREE char **environment = clean_environment();
    AUTO_FREE char **arguments = xcalloc(command->count + 1, sizeof *arguments);
    memcpy(arguments, command->items, command->count * sizeof *arguments);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        prepare_child(channel, errors, parent);
        execvpe(path, arguments, environment);
        _exit(126);
    }
    return pid;
}

bool child_start(struct child *child, const string_list *command, struct error *err)
{
    *child = (struct child){.channel = -1, .errors = -1};
    AUTO_FREE char *path = program_find(command->items[0]);
    if (!path)
        return error_set(err, ERROR_NOT_FOUND, "%s is not installed here, or not on PATH",
                         command->items[0]);
    int channel[2] = {-1, -1};
    int errors[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 &&
        pipe2(errors, O_CLOEXEC) == 0)
        child->pid = fork_and_exec(path, command, channel[1], errors[1]);
    file_close(&channel[1]);
    file_close(&errors[1]);
    if (child->pid <= 0) {
        child->pid = 0;
        file_close(&channel[0]);
        file_close(&errors[0]);
        return error_errno(err, "cannot start %s (see ulimit -n and ulimit -u)", path);
    }
    child->channel = channel[0];
    child->errors = errors[0];
    fcntl(child->channel, F_SETFL, O_NONBLOCK);
    fcntl(child->errors, F_SETFL, O_NONBLOCK);
    return true;
}

static bool reap_by(pid_t pid, int64_t deadline, int *status)
{
    struct timespec pause = {.tv_nsec = 50000};
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (clock_ms() >= deadline)
            return false;
        nanosleep(&pause, NULL);
        if (pause.tv_nsec < 4000000)
            pause.tv_nsec += pause.tv_nsec / 16;
    }
    return true;
}

bool child_has_ended(const struct child *child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

int child_finish(struct child *child, int64_t deadline)
{
    int status = 0;
    file_close(&child->channel);
    if (child->pid && !reap_by(child->pid, deadline, &status)) {
        /* Not SIGKILL for the group: srun has a child that cancels the step when srun dies. */
        kill(-child->pid, SIGTERM);
        kill(child->pid, SIGKILL);
        reap_by(child->pid, clock_ms() + KILL_WAIT_MS, &status);
    }
    file_close(&child->errors);
    child->pid = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void redirect_to_null(int last_fd)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= last_fd; fd++)
        dup2(null, fd);
    close(null);
}

bool read_available(int fd, struct buffer *into)
{
    /* Not straight into the buffer: thousands of connections would each keep this much. */
    char bytes[READ_SIZE];
    ssize_t length = read(fd, bytes, sizeof bytes);
    if (length > 0)
        buffer_append(into, bytes, (size_t)length);
    return length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR));
}

char *last_message(const char *messages)
{
    size_t end = strlen(messages);
    while (end > 0 && strchr(" \t\r\n", messages[end - 1]))
        end--;
    size_t start = end;
    while (start > 0 && messages[start - 1] != '\n')
        start--;
    return xstrndup(messages + start, end - start < 200 ? end - start : 200);
}

static bool collect_output(struct child *child, struct wait_limit limit, struct buffer *output,
                           struct buffer *messages)
{
    while (clock_ms() < limit.deadline && output->length + messages->length < OUTPUT_LIMIT) {
        struct pollfd fds[] = {
            {child->channel, POLLIN, 0}, {child->errors, POLLIN, 0}, {limit.abort_fd, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), clock_remaining_ms(limit.deadline));
        if (fds[2].revents)
            return false;
        if (fds[1].revents && !read_available(child->errors, messages))
            file_close(&child->errors);
        if (fds[0].revents && !read_available(child->channel, output))
            return true;
    }
    return false;
}

bool child_run(const string_list *command, const struct buffer *input, struct wait_limit limit,
               struct buffer *output, struct error *err)
{
    struct child child;
    if (!child_start(&child, command, err))
        return false;
    if (input)
        send(child.channel, input->data, input->length, MSG_NOSIGNAL);
    shutdown(child.channel, SHUT_WR);
    AUTO_BUFFER messages = {0};
    bool ended = collect_output(&child, limit, output, &messages);
    if (child.errors >= 0)
        read_available(child.errors, &messages);
    int status = child_finish(&child, ended ? limit.deadline : 0);
    const char *name = text_basename(command->items[0]);
    if (!ended)
        return error_set(err, ERROR_TIMEOUT,
                         "%s did not answer in time; try again, or raise --timeout", name);
    if (status == 0)
        return true;
    AUTO_FREE char *message = last_message(buffer_text(&messages));
    if (*message)
        return error_set(err, ERROR_FAILED, "%s", message);
    return error_set(err, ERROR_FAILED, "%s ended with status %d", name, status);
}
