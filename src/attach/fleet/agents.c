#include "attach/fleet/agents.h"

#include "attach/fleet/listener.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    CONNECTING_MS = 1000, /* after this a command no longer counts against `at_once` */
    QUEUE_MS = 20,
    REGROUP_FRACTION = 5, /* of the timeout */
    EVENT_BATCH = 256,
    ACCEPTS_AT_ONCE = 64,
    /* Callers that have not shown the token. The oldest makes way, so that they cannot use up our
     * descriptors. An agent sends its hello at once, so it is never among them for long. */
    STRANGER_LIMIT = 128,
};

typedef ARRAY(struct link *) link_list;

struct agents {
    struct routing *routing;
    struct host_table *hosts;
    int64_t timeout;
    struct listener listener;
    link_list links;
    int epoll;
    int64_t next_heartbeat, next_check;
    bool has_news;

    size_t connecting[ROUTE_LIMIT]; /* as of the last check */
    id_array planned[ROUTE_LIMIT];

    /* What the last wait brought, and how much of it has been taken. */
    link_list ready;
    size_t ready_taken;
    id_array connected; /* hosts of which the owner has yet to hear */
    bool has_new_callers;
};

struct agents *agents_create(struct routing *routing, struct host_table *hosts)
{
    struct agents agents = {routing, hosts, attach_timeout(routing->options), .listener.fd = -1,
                            .epoll = epoll_create1(EPOLL_CLOEXEC)};
    return agents.epoll < 0 ? NULL : xmemdup(&agents, sizeof agents);
}

void agents_broadcast(struct agents *agents, uint32_t type, uint32_t id)
{
    array_each (link, &agents->links)
        link_broadcast(*link, type, id);
}

void agents_check_by(struct agents *agents, int64_t time)
{
    agents->next_check = MIN(agents->next_check, time);
}

bool agents_take_news(struct agents *agents)
{
    bool had_news = agents->has_news;
    agents->has_news = false;
    return had_news;
}

/* Losing agents. `trouble` is what their hosts are told, or NULL if nothing went wrong. */

void host_note_trouble(struct host *host, const struct route_type *route, const char *trouble)
{
    if (strstr(buffer_text(&host->trouble), trouble))
        return;
    buffer_puts(&host->trouble, host->trouble.length ? "; " : "");
    if (route && route != &local_route)
        buffer_printf(&host->trouble, "by %s, ", route->name);
    buffer_puts(&host->trouble, trouble);
}

static void leave_host(struct agents *agents, const struct channel *channel, const char *trouble)
{
    if (channel->closed || channel->host == NO_HOST)
        return;
    struct host *host = &agents->hosts->all.items[channel->host];
    struct channel **attempt = &host->attempts[route_index(channel->link->route)];
    if (*attempt == channel)
        *attempt = NULL;
    if (host->channel == channel) {
        host->channel = NULL;
        agents->has_news = true;
    }
    if (host->channel)
        return;
    if (trouble)
        host_note_trouble(host, channel->link->route, trouble);
    agents_check_by(agents, 0);
}

void agents_drop(struct agents *agents, struct channel *channel, const char *trouble)
{
    leave_host(agents, channel, trouble);
    channel_close(channel);
    if (channel->link->closed)
        agents_check_by(agents, channel->link->expires);
}

static void drop_link(struct agents *agents, struct link *link, const char *trouble)
{
    for (uint32_t i = 0; i < link->channel_count; i++)
        leave_host(agents, &link->channels[i], trouble);
    link_close(link);
    agents_check_by(agents, link->expires);
}

static void drop_strangers(struct agents *agents, size_t keep)
{
    size_t seen = 0;
    for (size_t i = agents->links.count; i-- > 0;) {
        struct link *link = agents->links.items[i];
        if (link->is_caller && !link->up && !link->closed && ++seen > keep)
            drop_link(agents, link, NULL);
    }
}

void agents_dismiss(struct agents *agents)
{
    array_each (link, &agents->links)
        drop_link(agents, *link, NULL);
}

void agents_destroy(struct agents *agents)
{
    if (!agents)
        return;
    listener_close(&agents->listener, agents->epoll);
    agents_dismiss(agents);
    array_each (link, &agents->links)
        link_free(*link, (*link)->expires);
    array_free(&agents->links);
    array_free(&agents->ready);
    array_free(&agents->connected);
    file_close(&agents->epoll);
    free(agents);
}

/* Starting agents. */

static struct link *add_link(struct agents *agents, const struct route_type *route,
                             struct child child, const id_array *hosts)
{
    struct link *link =
        link_create(agents->epoll, route, child, &agents->hosts->set, hosts, agents->timeout);
    for (size_t i = 0; hosts && i < hosts->count; i++)
        agents->hosts->all.items[hosts->items[i]].attempts[route_index(route)] = &link->channels[i];
    array_push(&agents->links, link);
    agents_check_by(agents, link->expires);
    return link;
}

static void start_link(struct agents *agents, const struct route_type *route, const id_array *hosts)
{
    struct error reason;
    struct child child;
    AUTO_BUFFER input = {0};
    if ((!transport_calls_back(route->transport) ||
         listener_open(&agents->listener, agents->epoll, &reason)) &&
        routing_start(agents->routing, route, &agents->hosts->set, hosts, &agents->listener, &child,
                      &input, &reason)) {
        struct link *link = add_link(agents, route, child, hosts);
        if (input.length > 0)
            link_send(link, NULL, &input);
        return;
    }
    array_each (host, hosts)
        host_note_trouble(&agents->hosts->all.items[*host], route, reason.message);
    agents_check_by(agents, 0);
}

enum reach agents_plan(struct agents *agents, uint32_t index, int64_t now, int64_t slow_ms,
                       bool may_start)
{
    struct host *host = &agents->hosts->all.items[index];
    unsigned under_way = 0;
    for (size_t i = 0; i < ROUTE_LIMIT; i++)
        under_way |= host->attempts[i] ? 1U << i : 0;
    if (under_way && now < host->next_route_at) {
        agents_check_by(agents, host->next_route_at);
        return REACH_UNDER_WAY;
    }
    if (!may_start)
        return REACH_FAILED;
    const struct route_type *route =
        routing_choose(agents->routing, agents->hosts->set.names.items[index], &host->history,
                       under_way, host->last_trouble != NULL);
    if (!route)
        return under_way ? REACH_UNDER_WAY : REACH_FAILED;
    size_t slot = route_index(route);
    if (route->at_once &&
        agents->connecting[slot] + agents->planned[slot].count >= route->at_once) {
        agents_check_by(agents, now + QUEUE_MS);
        return REACH_QUEUED;
    }
    host->history.tried |= 1U << slot;
    host->next_route_at = now + slow_ms;
    agents_check_by(agents, host->next_route_at);
    array_push(&agents->planned[slot], index);
    return REACH_UNDER_WAY;
}

void agents_start_planned(struct agents *agents)
{
    for (size_t i = 0; route_types[i]; i++) {
        id_array *hosts = &agents->planned[i];
        size_t share = transport_serves_one_host(route_types[i]->transport) ? 1 : hosts->count;
        for (size_t first = 0; first < hosts->count; first += share)
            start_link(agents, route_types[i], &(id_array){hosts->items + first, share, share});
        array_free(hosts);
    }
}

/* One dead host keeps a whole step from working, and soon ends it. So the hosts that did start
 * get a step of their own, and the others another. */
static void regroup(struct agents *agents, struct link *link)
{
    id_array groups[2] = {{0}, {0}};
    for (uint32_t i = 0; i < link->channel_count; i++)
        if (!link->channels[i].closed)
            array_push(&groups[link->channels[i].heard], link->channels[i].host);
    drop_link(agents, link, NULL);
    for (size_t heard = 0; heard < COUNT_OF(groups); heard++) {
        if (groups[heard].count > 0)
            start_link(agents, link->route, &groups[heard]);
        array_each (host, &groups[heard])
            agents->hosts->all.items[*host].next_route_at =
                heard ? clock_ms() + agents->timeout / 3 : 0;
        array_free(&groups[heard]);
    }
}

static int64_t regroup_time(const struct agents *agents, const struct link *link)
{
    bool is_split = link->transport == TRANSPORT_LINES && !link->up && link->heard_count > 0;
    return is_split ? link->last_heard + agents->timeout / REGROUP_FRACTION : INT64_MAX;
}

static void check_starting_link(struct agents *agents, struct link *link, int64_t now,
                                bool may_restart)
{
    int64_t regroup_at = may_restart ? regroup_time(agents, link) : INT64_MAX;
    if (now >= link->expires)
        drop_link(agents, link, NULL);
    else if (now >= regroup_at)
        regroup(agents, link);
    else
        agents_check_by(agents, MIN(regroup_at, link->expires));
}

static void free_ended_links(struct agents *agents, int64_t now)
{
    size_t kept = 0;
    array_each (slot, &agents->links) {
        struct link *link = *slot;
        if (link->closed &&
            (!link->child.pid || now >= link->expires || child_has_ended(&link->child))) {
            link_free(link, 0);
            continue;
        }
        if (link->closed)
            agents_check_by(agents, link->expires);
        agents->links.items[kept++] = link;
    }
    agents->links.count = kept;
}

bool agents_check(struct agents *agents, int64_t now, bool may_restart)
{
    if (now < agents->next_check)
        return false;
    agents->next_check = INT64_MAX;
    memset(agents->connecting, 0, sizeof agents->connecting);
    bool expects_callers = false;
    for (size_t i = 0; i < agents->links.count; i++) {
        struct link *link = agents->links.items[i];
        if (!link->closed && !link->up)
            check_starting_link(agents, link, now, may_restart);
        if (!link->closed && !link->up && link->route && now < link->started + CONNECTING_MS)
            agents->connecting[route_index(link->route)]++;
        expects_callers |= transport_calls_back(link->transport) && !link->closed;
    }
    if (!expects_callers && agents->listener.fd >= 0) {
        listener_close(&agents->listener, agents->epoll);
        drop_strangers(agents, 0);
    }
    free_ended_links(agents, now);
    return true;
}

/* Hearing from agents. */

static void adopt(struct agents *agents, struct channel *channel)
{
    struct host *host = &agents->hosts->all.items[channel->host];
    const struct route_type *route = channel->link->route;
    host->channel = channel;
    host->history.reached_by = route;
    channel->link->up = true;
    for (size_t i = 0; route_types[i]; i++) {
        struct channel *attempt = host->attempts[i];
        host->attempts[i] = NULL;
        if (!attempt || attempt == channel)
            continue;
        if (route_types[i] != route && attempt->link->started < channel->link->started)
            host_note_trouble(host, route_types[i], "no agent was heard from in time");
        agents_drop(agents, attempt, NULL);
    }
    host->was_silent = host->ended = false;
    free(host->detour);
    host->detour = host->trouble.length > 0 && host->history.tried != 1U << route_index(route)
                       ? buffer_take(&host->trouble)
                       : NULL;
    array_push(&agents->connected, channel->host);
}

/* A caller gets not one byte from us until it has shown the token. */
static bool admit_caller(struct agents *agents, struct channel *channel, const struct hello *hello)
{
    if (!token_equal(agents->listener.agent_token, hello->token))
        return false;
    int64_t host = host_set_find(&agents->hosts->set, hello->node);
    if (host < 0)
        host = host_set_find(&agents->hosts->set, hello->host);
    for (size_t i = 0; host >= 0 && route_types[i]; i++)
        if (transport_calls_back(route_types[i]->transport) &&
            agents->hosts->all.items[host].attempts[i])
            channel->link->route = route_types[i];
    if (!channel->link->route)
        return false;
    channel->host = (uint32_t)host;
    AUTO_BUFFER token = {0};
    AUTO_BUFFER welcome = {0};
    codec_put_text(&token, agents->listener.front_token);
    wire_put(&welcome, MESSAGE_WELCOME, 0, &token);
    link_send(channel->link, channel, &welcome);
    return true;
}

static void take_hello(struct agents *agents, struct channel *channel, struct wire_frame *frame)
{
    struct hello hello = {0};
    bool valid = frame->type == MESSAGE_HELLO && message_get_hello(&frame->payload, &hello);
    if (!valid || (channel->host == NO_HOST && !admit_caller(agents, channel, &hello))) {
        agents_drop(agents, channel, LINK_GARBAGE);
    } else if (hello.protocol != PROTOCOL_VERSION || !text_equal(hello.version, RANKTREE_VERSION)) {
        AUTO_FREE char *trouble =
            xasprintf("the agent there is version %.20s and this is %s; install the same version "
                      "on every host",
                      hello.version, RANKTREE_VERSION);
        struct channel *attempt =
            agents->hosts->all.items[channel->host].attempts[route_index(channel->link->route)];
        agents_drop(agents, channel, trouble);
        if (attempt)
            agents_drop(agents, attempt, NULL);
    } else {
        channel->greeted = true;
        if (channel->link->transport != TRANSPORT_LINES || channel->link->up)
            adopt(agents, channel);
    }
    hello_free(&hello);
}

/* True if the frame is the owner's to deal with. */
static bool take_frame(struct agents *agents, struct channel *channel, struct wire_frame *frame)
{
    if (!channel->greeted) {
        take_hello(agents, channel, frame);
        return false;
    }
    struct host *host = &agents->hosts->all.items[channel->host];
    if (host->channel != channel)
        return false;
    if (frame->type == MESSAGE_BUSY || frame->type == MESSAGE_DRAFT ||
        frame->type == MESSAGE_ANSWER || frame->type == MESSAGE_FAILURE)
        return true;
    if (frame->type == MESSAGE_ENDED)
        host->ended = agents->has_news = true;
    else
        agents_drop(agents, channel, "the agent sent a message that is not known");
    return false;
}

static void take_link_news(struct agents *agents, struct link *link, const struct link_event *event)
{
    if (event->kind == LINK_CONFIRMED) {
        routing_confirm(agents->routing, link->route);
    } else if (event->kind == LINK_COMPLETE) {
        for (uint32_t i = 0; i < link->channel_count; i++)
            if (link->channels[i].greeted && !link->channels[i].closed)
                adopt(agents, &link->channels[i]);
    } else {
        AUTO_FREE char *trouble =
            event->kind == LINK_EXITED
                ? routing_explain_exit(agents->routing, event->status, event->text)
                : xstrdup(event->text);
        if (event->channel)
            agents_drop(agents, event->channel, trouble);
        else
            drop_link(agents, link, trouble);
    }
}

bool agents_next_frame(struct agents *agents, uint32_t *host, struct wire_frame *frame)
{
    while (agents->connected.count == 0) {
        if (agents->ready_taken == agents->ready.count) {
            if (agents->has_new_callers)
                drop_strangers(agents, STRANGER_LIMIT);
            return false;
        }
        struct link *link = agents->ready.items[agents->ready_taken];
        struct link_event news;
        if (!link_next_event(link, &news)) {
            agents->ready_taken++;
            agents_check_by(agents, regroup_time(agents, link));
        } else if (news.kind != LINK_FRAME) {
            take_link_news(agents, link, &news);
        } else if (take_frame(agents, news.channel, &news.frame)) {
            *host = news.channel->host;
            *frame = news.frame;
            return true;
        }
    }
    *host = agents->connected.items[--agents->connected.count];
    *frame = (struct wire_frame){.type = MESSAGE_HELLO};
    return true;
}

static void receive(struct agents *agents, const struct link_source *source, uint32_t epoll_events)
{
    link_transfer(source, epoll_events);
    if (!source->is_errors)
        array_push(&agents->ready, source->link);
}

static void accept_callers(struct agents *agents)
{
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int fd = accept4(agents->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            break;
        struct link *link = add_link(agents, NULL, (struct child){0, fd, -1}, NULL);
        receive(agents, &link->data_source, EPOLLIN);
    }
    agents->has_new_callers = true;
}

void agents_wake_on(struct agents *agents, int fd, bool wake)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = NULL};
    if (fd >= 0)
        epoll_ctl(agents->epoll, wake ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, fd, &event);
}

bool agents_wait(struct agents *agents)
{
    if (clock_ms() >= agents->next_heartbeat) {
        agents_broadcast(agents, MESSAGE_HEARTBEAT, 0);
        agents->next_heartbeat = clock_ms() + HEARTBEAT_MS;
    }
    int64_t until = MIN(agents->next_check, agents->next_heartbeat);
    struct epoll_event events[EVENT_BATCH];
    int count = epoll_wait(agents->epoll, events, EVENT_BATCH, clock_remaining_ms(until));
    agents->ready.count = agents->ready_taken = 0;
    agents->has_new_callers = false;
    bool woken = false;
    for (int i = 0; i < count; i++) {
        if (!events[i].data.ptr)
            woken = true;
        else if (events[i].data.ptr == &agents->listener)
            accept_callers(agents);
        else
            receive(agents, events[i].data.ptr, events[i].events);
    }
    return woken;
}
