/* ranktree-agent: samples the ranks of one host for a front end.
 *
 *   (no argument)  frames on stdin and stdout
 *   --lines        the same as lines of text, under srun
 *   --call         leaves the launcher that spawned it, and calls the front end over TCP */
#include "attach/job.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "programs/agent/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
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

/* A bridge for containers has the same address on every host. Calling it would give our token to
 * whoever listens on that port here. */
static bool is_own_address(const char *address)
{
    struct ifaddrs *interfaces;
    bool own = false;
    if (getifaddrs(&interfaces) != 0)
        return false;
    for (const struct ifaddrs *at = interfaces; at && !own; at = at->ifa_next) {
        char text[NI_MAXHOST];
        socklen_t size = at->ifa_addr && at->ifa_addr->sa_family == AF_INET
                             ? sizeof(struct sockaddr_in)
                             : sizeof(struct sockaddr_in6);
        own = at->ifa_addr &&
              getnameinfo(at->ifa_addr, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0 &&
              text_equal(text, address);
    }
    freeifaddrs(interfaces);
    return own;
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

/* Calls every address at once, since some may lead nowhere, and takes the first that answers. */
static bool call_any(struct wire_stream *stream, const string_list *contact, const char *node)
{
    ARRAY(struct pollfd) calls = {0};
    bool same_host = text_equal(contact->items[FRONT_HOST], this_host());
    if (same_host)
        array_push(&calls,
                   (struct pollfd){begin_call("127.0.0.1", contact->items[PORT]), POLLOUT, 0});
    for (size_t i = FIRST_ADDRESS; i < contact->count && !same_host; i++)
        if (!is_own_address(contact->items[i]))
            array_push(&calls, (struct pollfd){begin_call(contact->items[i], contact->items[PORT]),
                                               POLLOUT, 0});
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
            connected = !(call->revents & POLLERR) && shake_hands(stream, call->fd, contact, node);
            if (!connected)
                file_close(&call->fd);
            open--;
        }
    }
    array_each (call, &calls)
        if (!connected || call->fd != stream->in)
            file_close(&call->fd);
    array_free(&calls);
    return connected;
}

/* Calls the front end that CONTACT_VARIABLE describes, and sets the stream's descriptors once each
 * side has shown its token. */
static bool dial(struct wire_stream *stream, const char *contact, const char *node)
{
    AUTO_ARGV words = {0};
    argv_split(&words, contact);
    return words.count >= FIRST_ADDRESS && call_any(stream, &words, node);
}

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
        connected = leave_launcher() && dial(&stream, contact, node);
    } else {
        take_stdio(&stream);
        connected = greet(&stream, "", node);
    }
    bool served = connected && agent_serve(&stream);
    wire_stream_free(&stream);
    return served ? 0 : 1;
}
