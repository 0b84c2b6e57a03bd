#include "attach/fleet/link.h"

#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum {
    PARTING_MS = 400,      /* for a process to end by itself after its input has closed */
    EXIT_WAIT_MS = 100,    /* for the status of one whose output has closed */
    MESSAGES_LIMIT = 4096, /* of stderr, of which the end is kept */
    NOISE_LIMIT = 1 << 20,
};

static void change_epoll(struct link *link, int operation, int fd, struct link_source *source)
{
    struct epoll_event event = {.events = EPOLLIN | (link->wants_to_write ? EPOLLOUT : 0),
                                .data.ptr = source};
    if (fd >= 0)
        epoll_ctl(link->epoll, operation, fd, &event);
}

/* Closing alone would not do: a child between fork and exec may hold a copy. */
static void remove_and_close(struct link *link, int *fd)
{
    change_epoll(link, EPOLL_CTL_DEL, *fd, NULL);
    file_close(fd);
}

struct link *link_create(int epoll, const struct route_type *route, struct child child,
                         const struct host_set *hosts, const id_array *served, int64_t timeout)
{
    struct link *link = xmalloc(sizeof *link);
    uint32_t count = served ? (uint32_t)served->count : 1;
    *link = (struct link){.route = route,
                          .transport = route ? route->transport : TRANSPORT_PIPE,
                          .is_caller = !route,
                          .hosts = hosts,
                          .child = child,
                          .epoll = epoll,
                          .data_source = {link, false},
                          .errors_source = {link, true},
                          .channels = xcalloc(count, sizeof *link->channels),
                          .channel_count = count,
                          .open_count = count,
                          .started = clock_ms(),
                          .expires = clock_ms() + timeout + timeout / 10};
    for (uint32_t i = 0; i < count; i++)
        link->channels[i] =
            (struct channel){.link = link, .host = served ? served->items[i] : NO_HOST};
    change_epoll(link, EPOLL_CTL_ADD, child.channel, &link->data_source);
    change_epoll(link, EPOLL_CTL_ADD, child.errors, &link->errors_source);
    return link;
}

void link_free(struct link *link, int64_t deadline)
{
    child_finish(&link->child, deadline);
    for (uint32_t i = 0; i < link->channel_count; i++)
        buffer_free(&link->channels[i].in);
    free(link->channels);
    buffer_free(&link->in);
    buffer_free(&link->out);
    buffer_free(&link->messages);
    free(link);
}

static void flush(struct link *link)
{
    ssize_t sent = send(link->child.channel, link->out.data, link->out.length, MSG_NOSIGNAL);
    if (sent > 0)
        buffer_consume(&link->out, (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR)
        buffer_truncate(&link->out, 0); /* reading will find out why */
    if (link->wants_to_write != (link->out.length > 0)) {
        link->wants_to_write = link->out.length > 0;
        change_epoll(link, EPOLL_CTL_MOD, link->child.channel, &link->data_source);
    }
}

void link_send(struct link *link, const struct channel *channel, const struct buffer *frames)
{
    if (link->child.channel < 0)
        return;
    if (link->transport == TRANSPORT_LINES)
        wire_put_lines(&link->out,
                       channel ? link->hosts->names.items[channel->host] : WIRE_EVERY_HOST,
                       frames->data, frames->length);
    else
        buffer_append(&link->out, frames->data, frames->length);
    if (!link->wants_to_write)
        flush(link);
}

static void send_empty(struct link *link, const struct channel *channel, uint32_t type, uint32_t id)
{
    AUTO_BUFFER frame = {0};
    wire_put(&frame, type, id, NULL);
    link_send(link, channel, &frame);
}

void link_broadcast(struct link *link, uint32_t type, uint32_t id)
{
    if (link->up && !link->closed)
        send_empty(link, NULL, type, id);
}

void link_close(struct link *link)
{
    if (link->closed)
        return;
    link_broadcast(link, MESSAGE_BYE, 0);
    link->closed = true;
    for (uint32_t i = 0; i < link->channel_count; i++)
        link->channels[i].closed = true;
    remove_and_close(link, &link->child.channel);
    change_epoll(link, EPOLL_CTL_DEL, link->child.errors, NULL);
    /* A batch system may hold a task whose starter was killed against the job. */
    if (link->transport != TRANSPORT_SCRIPT)
        link->expires = clock_ms() + (link->up ? PARTING_MS : 0);
}

void channel_close(struct channel *channel)
{
    if (channel->closed)
        return;
    channel->closed = true;
    if (--channel->link->open_count == 0)
        link_close(channel->link);
    else if (channel->link->up)
        send_empty(channel->link, channel, MESSAGE_BYE, 0);
}

static void read_messages(struct link *link)
{
    if (link->child.errors >= 0 && !read_available(link->child.errors, &link->messages))
        remove_and_close(link, &link->child.errors);
    if (link->messages.length > MESSAGES_LIMIT)
        buffer_consume(&link->messages, link->messages.length - MESSAGES_LIMIT / 2);
}

void link_transfer(const struct link_source *source, uint32_t epoll_events)
{
    struct link *link = source->link;
    if (link->closed)
        return;
    if (source->is_errors) {
        read_messages(link);
        return;
    }
    if (epoll_events & EPOLLOUT)
        flush(link);
    link->reading = link->transport == TRANSPORT_PIPE ? link->channels : NULL;
    link->at_end =
        !read_available(link->child.channel, link->reading ? &link->reading->in : &link->in);
}

static bool next_frame(struct channel *channel, struct link_event *event)
{
    struct buffer *in = &channel->in;
    if (!channel->greeted && channel->link->transport == TRANSPORT_PIPE &&
        !channel->link->is_caller) {
        size_t noise = wire_noise_length(in->data, in->length);
        buffer_consume(in, noise);
        channel->noise += noise;
    }
    if (!channel->closed) {
        *event = (struct link_event){.kind = LINK_FRAME, .channel = channel};
        enum wire_status status =
            wire_parse(buffer_text(in) + channel->taken, in->length - channel->taken,
                       channel->greeted ? WIRE_LIMIT : WIRE_GREETING_LIMIT, &event->frame);
        if (status == WIRE_BAD || channel->noise > NOISE_LIMIT) {
            *event = (struct link_event){LINK_BROKEN, channel, .text = LINK_GARBAGE};
            return true;
        }
        if (status == WIRE_WHOLE) {
            channel->taken += event->frame.length;
            return true;
        }
    }
    if (channel->taken == in->length || channel->closed)
        buffer_free(in);
    else if (channel->taken > 0)
        buffer_consume(in, channel->taken);
    channel->taken = 0;
    return false;
}

/* The channel of the host that a line is from, which has then been heard; or NULL. */
static struct channel *hear_from(struct link *link, const char *name)
{
    int64_t host = host_set_find(link->hosts, name);
    size_t at = binary_search(i, link->channel_count, link->channels[i].host < host);
    if (at == link->channel_count || link->channels[at].host != host)
        return NULL;
    struct channel *channel = &link->channels[at];
    if (!channel->heard) {
        channel->heard = true;
        link->heard_count++;
        link->last_heard = clock_ms();
    }
    return channel;
}

static bool next_event_of_lines(struct link *link, struct link_event *event)
{
    for (struct wire_line line; wire_next_line(&link->in, &link->taken, &line);) {
        struct channel *channel = hear_from(link, line.host);
        if (!channel || channel->closed)
            continue;
        if (line.ended) {
            *event = (struct link_event){LINK_EXITED, channel, .status = line.status, .text = ""};
            return true;
        }
        buffer_append(&channel->in, line.bytes, line.length);
        link->reading = channel;
        if (next_frame(channel, event))
            return true;
        link->reading = NULL;
    }
    /* srun holds its input back until the tasks of all its hosts have started. */
    if (link->up || link->heard_count < link->channel_count)
        return false;
    link->up = true;
    for (uint32_t i = 0; i < link->channel_count; i++)
        if (link->channels[i].closed)
            send_empty(link, &link->channels[i], MESSAGE_BYE, 0);
    *event = (struct link_event){.kind = LINK_COMPLETE};
    return true;
}

/* The command that starts callers gives one answer. */
static bool next_event_of_starter(struct link *link, struct link_event *event)
{
    struct wire_frame frame;
    buffer_consume(&link->in, wire_noise_length(link->in.data, link->in.length));
    if (link->heard_count > 0 ||
        wire_parse(link->in.data, link->in.length, WIRE_GREETING_LIMIT, &frame) != WIRE_WHOLE)
        return false;
    if (frame.type == MESSAGE_ANSWER) {
        link->heard_count = link->channel_count;
        *event = (struct link_event){.kind = LINK_CONFIRMED};
        return true;
    }
    struct error reason;
    message_get_failure(&frame.payload, &reason);
    buffer_truncate(&link->messages, 0);
    buffer_puts(&link->messages, reason.message);
    *event = (struct link_event){LINK_BROKEN, .text = buffer_text(&link->messages)};
    return true;
}

static bool event_of_end(struct link *link, struct link_event *event)
{
    link->at_end = false;
    remove_and_close(link, &link->child.channel);
    if (link->transport == TRANSPORT_CALLBACK && link->heard_count > 0)
        return false; /* its agents are on their way */
    int status = -1;
    if (link->child.pid) {
        /* Its last words may come after it has closed its output. */
        int errors = link->child.errors;
        link->child.errors = -1;
        status = child_finish(&link->child, clock_ms() + EXIT_WAIT_MS);
        link->child.errors = errors;
        read_messages(link);
    }
    if (link->transport == TRANSPORT_SCRIPT && status == 0)
        return false; /* its agent is on its way */
    *event =
        (struct link_event){LINK_EXITED, .status = status, .text = buffer_text(&link->messages)};
    return true;
}

bool link_next_event(struct link *link, struct link_event *event)
{
    if (link->reading && next_frame(link->reading, event))
        return true;
    link->reading = NULL;
    if (link->closed)
        return false;
    if (link->at_end)
        return event_of_end(link, event);
    if (link->transport == TRANSPORT_LINES)
        return next_event_of_lines(link, event);
    return link->transport == TRANSPORT_CALLBACK && next_event_of_starter(link, event);
}
