/* ranktree-agent: samples the ranks of one host for a front end.
 *
 *   (no argument)  frames on stdin and stdout
 *   --group GROUP  the same, for a job that may run under that group
 *   --lines        the same as lines of text, under srun or flux exec
 *   --call         leaves the launcher that spawned it, and calls the front end over TCP */
#include "attach/job.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "programs/agent/agent.h"
#include "runtimes/routes/route.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum { AGENT_TOKEN, FRONT_TOKEN, FRONT_HOST, PORT, FIRST_ADDRESS };
enum { DIAL_MS = 5000 };

static bool greet(const struct wire_stream *stream, const char *token, const char *node)
{
    AUTO_BUFFER hello = {0};
    AUTO_BUFFER frame = {0};
    message_put_hello(&hello, token, node);
    wire_put(&frame, MESSAGE_HELLO, 0, &hello);
    return wire_stream_send(stream, &frame);
}

static int begin_call(const char *address, const char *port)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    if (getaddrinfo(address, port, &hints, &found) != 0)
        return -1;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS)
        file_close(&fd);
    freeaddrinfo(found);
    return fd;
}

static bool shake_hands(struct wire_stream *stream, int fd, const string_list *contact,
                        const char *node)
{
    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    wire_stream_free(stream);
    *stream = (struct wire_stream){.in = fd, .out = fd};
    struct wire_frame frame;
    if (!greet(stream, contact->items[AGENT_TOKEN], node) ||
        wire_stream_receive(stream, clock_ms() + DIAL_MS, &frame) != WIRE_WHOLE ||
        frame.type != MESSAGE_WELCOME)
        return false;
    AUTO_FREE char *token = codec_get_text(&frame.payload);
    return !frame.payload.failed && token_equal(contact->items[FRONT_TOKEN], token);
}

/* Calls the front end that the value of CONTACT_VARIABLE describes, at every address at once since
 * some may lead nowhere. The stream gets the first on which each side has shown its token. */
static bool dial(struct wire_stream *stream, const char *description, const char *node)
{
    AUTO_STRING_LIST contact = {0};
    argv_split(&contact, description);
    if (contact.count < FIRST_ADDRESS)
        return false;
    AUTO_ARRAY ARRAY(struct pollfd) calls = {0};
    const char *port = contact.items[PORT];
    bool same_host = text_equal(contact.items[FRONT_HOST], this_host());
    if (same_host)
        array_push(&calls, (struct pollfd){begin_call("127.0.0.1", port), POLLOUT, 0});
    /* A bridge for containers has the same address on every host. Calling it would give our token
     * to whoever listens on that port here. */
    AUTO_STRING_LIST own = host_addresses(false);
    for (size_t i = FIRST_ADDRESS; i < contact.count && !same_host; i++)
        if (!argv_has(&own, contact.items[i]))
            array_push(&calls, (struct pollfd){begin_call(contact.items[i], port), POLLOUT, 0});
    size_t open = 0;
    array_each (call, &calls)
        open += call->fd >= 0;
    bool connected = false;
    int64_t deadline = clock_ms() + DIAL_MS;
    while (!connected && open > 0 &&
           poll(calls.items, calls.count, clock_remaining_ms(deadline)) > 0) {
        array_each (call, &calls) {
            if (connected || !call->revents)
                continue;
            connected = !(call->revents & POLLERR) && shake_hands(stream, call->fd, &contact, node);
            if (!connected)
                file_close(&call->fd);
            open--;
        }
    }
    array_each (call, &calls)
        if (!connected || call->fd != stream->in)
            file_close(&call->fd);
    return connected;
}

static char *copy_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return xstrdup(value && *value ? value : otherwise);
}

/* Nothing that the agent starts may look like a rank, or be able to talk to the launcher. */
static void clean_environment(void)
{
    AUTO_STRING_LIST names = {0};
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
    bool group = argc == 3 && text_equal(argv[1], "--group");
    if (!lines && !call && ((argc > 1 && !group) || isatty(STDIN_FILENO))) {
        fputs("ranktree-agent " RANKTREE_VERSION ": ranktree starts this by itself\n", stderr);
        return 2;
    }
    struct error reason;
    if (group && !agent_join_group(argv[2], &reason)) {
        fprintf(stderr, "%s\n", reason.message);
        return 1;
    }
    AUTO_FREE char *own_name =
        copy_variable(lines ? "SLURMD_NODENAME" : "PMIX_HOSTNAME", this_host());
    AUTO_FREE char *node = copy_variable(NODE_VARIABLE, own_name);
    AUTO_FREE char *contact = copy_variable(CONTACT_VARIABLE, "");
    clean_environment();
    prepare_process();
    AUTO_WIRE_STREAM stream = {.host = lines ? node : NULL};
    if (!call)
        take_stdio(&stream);
    bool connected =
        call ? leave_launcher() && dial(&stream, contact, node) : greet(&stream, "", node);
    return connected && agent_serve(&stream) ? 0 : 1;
}
