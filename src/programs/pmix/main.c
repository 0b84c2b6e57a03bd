/* ranktree-pmix: takes one order on stdin, and answers on stdout.
 *
 * This process only passes the order on, and may be killed at any instant. The PMIx calls are made
 * by a detached server, one for each launcher, which always finishes what it has begun. */
#include "attach/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "programs/pmix/tool.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { ORDER_WAIT_MS = 5000, ATTEMPTS = 20, RETRY_MS = 10 };

/* An abstract name: it is no file, and goes when its server does. */
static struct sockaddr_un address_for(pid_t launcher)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "ranktree-pmix-%d-%u-%d",
             PROTOCOL_VERSION, geteuid(), launcher);
    return address;
}

/* Anyone can take an abstract name, and the order holds our tokens. */
static int call_server(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 ||
                    !peer_is_own_user(fd)))
        file_close(&fd);
    return fd;
}

static void detach(void)
{
    setsid();
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    redirect_to_null(STDERR_FILENO);
    if (chdir("/") != 0)
        _exit(1);
}

/* Unless `alone`, it fails if another server has the name. */
static int start_server(pid_t launcher, const struct sockaddr_un *address, bool alone)
{
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && (bind(listener, (const struct sockaddr *)address, sizeof *address) != 0 ||
                          listen(listener, SOMAXCONN) != 0))
        file_close(&listener);
    int pair[2];
    if ((listener < 0 && !alone) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return -1;
    if (fork() == 0) {
        close(pair[0]);
        detach();
        server_run(launcher, listener, pair[1]);
    }
    close(pair[1]);
    return pair[0];
}

/* `frames` is the order as it came. */
static bool pass_on(const struct pmix_order *order, const struct buffer *frames,
                    struct buffer *answer, struct error *err)
{
    struct sockaddr_un address = address_for(order->launcher);
    int64_t deadline = clock_ms() + order->timeout_ms;
    /* A server that is leaving closes on those who have just called: they try again. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++, poll(NULL, 0, RETRY_MS)) {
        if (!tool_check_launcher(order->launcher, err))
            return false;
        AUTO_CLOSE int server = call_server(&address);
        if (server < 0) /* if someone else holds the name, the lock still keeps their ends apart */
            server = start_server(order->launcher, &address, attempt == ATTEMPTS - 1);
        AUTO_WIRE_STREAM stream = {.in = server, .out = server};
        struct wire_frame frame;
        enum wire_status status = server >= 0 && wire_stream_send(&stream, frames)
                                      ? wire_stream_receive(&stream, deadline, &frame)
                                      : WIRE_BAD;
        if (status == WIRE_WHOLE)
            buffer_append(answer, stream.bytes.data, frame.length);
        if (status != WIRE_BAD)
            return status == WIRE_WHOLE || error_set(err, ERROR_TIMEOUT, "mpirun did not answer");
        if (server >= 0 && attempt >= 2) /* it may be the order that ends the server */
            break;
    }
    return error_set(err, ERROR_FAILED,
                     "the process that talks to mpirun could not be kept running");
}

int main(int argc, char **argv)
{
    (void)argv;
    AUTO_WIRE_STREAM stream = {.in = STDIN_FILENO, .out = STDOUT_FILENO};
    struct wire_frame frame;
    struct pmix_order order = {0};
    signal(SIGPIPE, SIG_IGN);
    bool ordered = argc == 1 && !isatty(STDIN_FILENO) &&
                   wire_stream_receive(&stream, clock_ms() + ORDER_WAIT_MS, &frame) == WIRE_WHOLE &&
                   frame.type == MESSAGE_PMIX && message_get_pmix_order(&frame.payload, &order);
    AUTO_BUFFER answer = {0};
    struct error reason;
    if (!ordered)
        fputs("ranktree-pmix " RANKTREE_VERSION ": ranktree starts this by itself\n", stderr);
    else if (!pass_on(&order, &stream.bytes, &answer, &reason))
        message_put_failure(&answer, 0, reason.message);
    wire_stream_send(&stream, &answer);
    pmix_order_free(&order);
    return ordered ? 0 : 2;
}
