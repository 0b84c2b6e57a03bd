#include "programs/agent/serve.h"

#include "attach/job.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

enum { AGENT_TOKEN, FRONT_TOKEN, FRONT_HOST, PORT, FIRST_ADDRESS };
enum { DIAL_MS = 5000 };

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
    if (!agent_greet(stream, contact->items[AGENT_TOKEN], node) ||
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

bool agent_dial(struct wire_stream *stream, const char *contact, const char *node)
{
    AUTO_ARGV words = {0};
    argv_split(&words, contact);
    return words.count >= FIRST_ADDRESS && call_any(stream, &words, node);
}
