/* ranktree-agent: samples the ranks of one host for a front end.
 *
 *   (no argument)  frames on stdin and stdout
 *   --lines        the same as lines of text, under srun
 *   --call         leaves the launcher that spawned it, and calls the front end over TCP */
#include "attach/job.h"
#include "attach/wire/messages.h"
#include "base/file.h"
#include "base/text.h"
#include "programs/agent/serve.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static char *copy_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return xstrdup(value && *value ? value : otherwise);
}

/* Nothing that the agent starts may look like a rank, or be able to talk to the launcher. */
static void clean_environment(void)
{
    AUTO_ARGV names = {0};
    for (char **entry = environ; *entry; entry++)
        if (environment_is_of_job(*entry))
            array_push(&names, xstrndup(*entry, strcspn(*entry, "=")));
    array_each (name, &names)
        unsetenv(*name);
    unsetenv(CONTACT_VARIABLE);
    setenv(HELPER_MARK, "1", 1);
}

static void prepare_process(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGALRM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    file_raise_limit(SIZE_MAX);
}

/* mpirun does not end while a process that it spawned lives or holds its output, and counts that
 * process's fate in its own exit status. So the spawned process ends at once, and its child, which
 * mpirun knows nothing of, is the agent. */
static bool leave_launcher(void)
{
    int parted[2];
    if (pipe(parted) != 0)
        return false;
    pid_t pid = fork();
    if (pid != 0) {
        char byte;
        close(parted[1]);
        _exit(read(parted[0], &byte, 1) < 0); /* returns once the child has its own session */
    }
    setsid();
    redirect_to_null(STDERR_FILENO);
    close(parted[0]);
    close(parted[1]);
    return chdir("/") == 0;
}

/* The connection moves off stdin and stdout, where a library's stray print would corrupt it. */
static void take_stdio(struct wire_stream *stream)
{
    stream->in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    stream->out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    redirect_to_null(STDOUT_FILENO);
}

int main(int argc, char **argv)
{
    bool lines = argc == 2 && text_equal(argv[1], "--lines");
    bool call = argc == 2 && text_equal(argv[1], "--call");
    if (!lines && !call && (argc > 1 || isatty(STDIN_FILENO))) {
        fputs("ranktree-agent " RANKTREE_VERSION ": ranktree starts this by itself\n", stderr);
        return 2;
    }
    AUTO_FREE char *node = copy_variable(lines ? "SLURMD_NODENAME" : "PMIX_HOSTNAME", this_host());
    AUTO_FREE char *contact = copy_variable(CONTACT_VARIABLE, "");
    clean_environment();
    prepare_process();
    struct wire_stream stream = {.host = lines ? node : NULL};
    bool connected;
    if (call) {
        connected = leave_launcher() && agent_dial(&stream, contact, node);
    } else {
        take_stdio(&stream);
        connected = agent_greet(&stream, "", node);
    }
    bool served = connected && agent_serve(&stream);
    wire_stream_free(&stream);
    return served ? 0 : 1;
}
