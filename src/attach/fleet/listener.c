#include "attach/fleet/listener.h"

#include "base/file.h"
#include "base/hosts.h"
#include "base/paths.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

enum { DEFER_SECONDS = 5 };

static bool make_token(char token[TOKEN_LENGTH + 1])
{
    unsigned char bytes[TOKEN_LENGTH / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

static int listen_anywhere(int family, uint16_t *port)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } address = {.six = {.sin6_family = (sa_family_t)family}};
    socklen_t size = family == AF_INET6 ? sizeof address.six : sizeof address.four;
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    if (family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){DEFER_SECONDS}, sizeof(int));
    if (bind(fd, &address.any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address.any, &size) != 0)
        file_close(&fd);
    *port = ntohs(family == AF_INET6 ? address.six.sin6_port : address.four.sin_port);
    return fd;
}

bool listener_open(struct listener *listener, int epoll, struct error *err)
{
    if (listener->fd >= 0)
        return true;
    if (!make_token(listener->agent_token) || !make_token(listener->front_token))
        return error_errno(err, "cannot make a random token");
    uint16_t port = 0;
    listener->fd = listen_anywhere(AF_INET6, &port);
    bool with_ipv6 = listener->fd >= 0;
    if (!with_ipv6)
        listener->fd = listen_anywhere(AF_INET, &port);
    if (listener->fd < 0)
        return error_errno(err, "cannot listen for agents");
    struct buffer contact = {0};
    buffer_printf(&contact, "%s %s %s %u", listener->agent_token, listener->front_token,
                  this_host(), port);
    AUTO_STRING_LIST addresses = host_addresses(true);
    array_each (address, &addresses)
        if (with_ipv6 || !strchr(*address, ':'))
            buffer_printf(&contact, " %s", *address);
    listener->contact = buffer_take(&contact);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = listener};
    epoll_ctl(epoll, EPOLL_CTL_ADD, listener->fd, &event);
    return true;
}

void listener_close(struct listener *listener, int epoll)
{
    if (listener->fd < 0)
        return;
    epoll_ctl(epoll, EPOLL_CTL_DEL, listener->fd, NULL);
    file_close(&listener->fd);
    free(listener->contact);
    if (listener->script)
        unlink(listener->script);
    free(listener->script);
    listener->contact = listener->script = NULL;
}

const char *listener_script(struct listener *listener, const char *agent, struct error *err)
{
    if (listener->script)
        return listener->script;
    AUTO_BUFFER text = {0};
    buffer_puts(&text, CONTACT_VARIABLE "=");
    text_append_quoted(&text, listener->contact);
    buffer_putc(&text, ' ');
    text_append_quoted(&text, agent);
    buffer_puts(&text, " --call\n");
    AUTO_FREE char *path = path_in_home(".ranktree-contact-XXXXXX");
    AUTO_CLOSE int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (fd >= 0 && file_write_all(fd, text.data, text.length))
        return listener->script = xstrdup(path);
    error_errno(err, "cannot write the agents' script in the home folder");
    if (fd >= 0)
        unlink(path);
    return NULL;
}
