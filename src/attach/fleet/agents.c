#include "attach/fleet/agents.h"

#include "attach/fleet/listener.h"
#include "attach/fleet/routing.h"
#include "attach/job.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <sys/epoll.h>

enum {
    SILENT_PATIENCE_MS = 1500, /* for a host that has already cost one whole timeout */
    CONNECTING_MS = 1000,      /* after this a command no longer counts against `at_once` */
    QUEUE_MS = 20,
    REGROUP_FRACTION = 5, /* of the timeout */
    EVENT_BATCH = 256,
    ACCEPTS_AT_ONCE = 64,
    /* Callers that have not shown the token. The oldest makes way, so that they cannot use up our
     * descriptors. An agent sends its hello at once, so it is never among them for long. */
    STRANGER_LIMIT = 128,
};

struct host {
    struct channel *channel;               /* of its agent, or NULL */
    struct channel *attempts[ROUTE_LIMIT]; /* that have not said hello yet */
    struct route_history history;
    int64_t next_route_at;
    bool failed, was_silent, ended;
    struct buffer trouble; /* with the order in hand */
    char *last_trouble;    /* with the last that failed, unless one has been answered since */
    char *detour;          /* the trouble before its agent was reached, or NULL */
};

typedef ARRAY(struct link *) link_list;

struct agents {
    const struct host_set *names;
    ARRAY(struct host) hosts;
    int64_t timeout;
    struct routing routing;
    struct listener listener;
    link_list links;
    int epoll;
    int64_t next_heartbeat, next_check;
    bool has_news;

    size_t connecting[ROUTE_LIMIT]; /* as of the last check */
    id_array planned[ROUTE_LIMIT];

    /* What the last wait brought, and how much of it has been taken. */
    link_list ready;
    id_array connected;
    size_t ready_taken, connected_taken;
    bool has_new_callers;
};

struct agents *agents_create(const struct attach_options *options, const struct host_set *hosts)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct agents agents = {.names = hosts,
                            .timeout = attach_timeout(options),
                            .routing.options = options,
                            .listener.fd = -1,
                            .epoll = epoll};
    return epoll < 0 ? NULL : xmemdup(&agents, sizeof agents);
}

bool agents_set_job(struct agents *agents, const struct job *job, struct error *err)
{
    while (agents->hosts.count < agents->names->names.count)
        array_push(&agents->hosts, (struct host){0});
    return routing_set_job(&agents->routing, job, err);
}

struct fleet_host_status agents_status(const struct agents *agents, uint32_t index)
{
    const struct host *host = &agents->hosts.items[index];
    return (struct fleet_host_status){.name = agents->names->names.items[index],
                                      .route = host->history.reached_by,
                                      .connected = host->channel != NULL,
                                      .ended = host->ended,
                                      .trouble = buffer_text(&host->trouble),
                                      .detour = host->detour};
}

struct channel *agents_channel(const struct agents *agents, uint32_t host)
{
    return agents->hosts.items[host].channel;
}

void agents_broadcast(struct agents *agents, uint32_t type, uint32_t id)
{
    array_each (link, &agents->links)
        link_broadcast(*link, type, id);
}

void agents_check_by(struct agents *agents, int64_t time)
{
    if (time < agents->next_check)
        agents->next_check = time;
}

bool agents_check_is_due(const struct agents *agents)
{
    return clock_ms() >= agents->next_check;
}

bool agents_take_news(struct agents *agents)
{
    bool had_news = agents->has_news;
    agents->has_news = false;
    return had_news;
}

/* Losing agents. `trouble` is what their hosts are told, or NULL if nothing went wrong. */

static void note_trouble(struct host *host, const struct route_type *route, const char *trouble)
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
    struct host *host = &agents->hosts.items[channel->host];
    struct channel **attempt = &host->attempts[route_index(channel->link->route)];
    if (*attempt == channel)
        *attempt = NULL;
    if (host->channel == channel) {
        host->channel = NULL;
        agents->has_news = true;
    }
    if (trouble && !host->channel)
        note_trouble(host, channel->link->route, trouble);
    if (!host->channel)
        agents_check_by(agents, 0);
}

static void drop_channel(struct agents *agents, struct channel *channel, const char *trouble)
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
    array_each (host, &agents->hosts) {
        free(host->detour);
        free(host->last_trouble);
        buffer_free(&host->trouble);
    }
    array_free(&agents->links);
    array_free(&agents->hosts);
    array_free(&agents->ready);
    array_free(&agents->connected);
    file_close(&agents->epoll);
    free(agents);
}

/* A host's part in an order. */

void agents_begin(struct agents *agents, uint32_t index)
{
    struct host *host = &agents->hosts.items[index];
    if (host->failed)
        job_set(&host->last_trouble, buffer_text(&host->trouble));
    host->failed = false;
    host->history.tried = 0;
    buffer_truncate(&host->trouble, 0);
}

void agents_succeed(struct agents *agents, uint32_t index)
{
    struct host *host = &agents->hosts.items[index];
    route_history_settle(&host->history, true);
    free(host->last_trouble);
    host->last_trouble = NULL;
}

void agents_fail(struct agents *agents, uint32_t index, const char *trouble, bool drop)
{
    struct host *host = &agents->hosts.items[index];
    host->failed = true;
    route_history_settle(&host->history, false);
    if (drop && host->channel)
        drop_channel(agents, host->channel, trouble);
    else if (trouble)
        note_trouble(host, NULL, trouble);
}

void agents_time_out(struct agents *agents, uint32_t index)
{
    struct host *host = &agents->hosts.items[index];
    AUTO_FREE char *before = buffer_take(&host->trouble);
    buffer_puts(&host->trouble, "did not answer in ");
    duration_format(&host->trouble, agents->timeout);
    if (*before)
        buffer_printf(&host->trouble, " (%s)", before);
    host->was_silent = true;
    agents_fail(agents, index, NULL, true);
}

int64_t agents_patience(const struct agents *agents, uint32_t host)
{
    bool cut = agents->hosts.items[host].was_silent && agents->timeout > SILENT_PATIENCE_MS;
    return cut ? SILENT_PATIENCE_MS : agents->timeout;
}

/* Starting agents. */

static struct link *add_link(struct agents *agents, const struct route_type *route,
                             struct child child, const id_array *hosts)
{
    struct link *link =
        link_create(agents->epoll, route, child, agents->names, hosts, agents->timeout);
    for (size_t i = 0; hosts && i < hosts->count; i++)
        agents->hosts.items[hosts->items[i]].attempts[route_index(route)] = &link->channels[i];
    array_push(&agents->links, link);
    agents_check_by(agents, link->expires);
    return link;
}

static void start_link(struct agents *agents, const struct route_type *route, const id_array *hosts)
{
    AUTO_FREE const char **names = xcalloc(hosts->count, sizeof *names);
    for (size_t i = 0; i < hosts->count; i++)
        names[i] = agents->names->names.items[hosts->items[i]];
    struct error reason;
    struct child child;
    AUTO_BUFFER input = {0};
    if ((route->transport != TRANSPORT_CALLBACK ||
         listener_open(&agents->listener, agents->epoll, &reason)) &&
        routing_start(&agents->routing, route, names, hosts->count, agents->listener.contact,
                      &child, &input, &reason)) {
        struct link *link = add_link(agents, route, child, hosts);
        if (input.length > 0)
            link_write(link, &input);
        return;
    }
    array_each (host, hosts)
        note_trouble(&agents->hosts.items[*host], route, reason.message);
    agents_check_by(agents, 0);
}

/* The next route starts when the last has failed, or beside it when it is slow. */
enum reach agents_plan(struct agents *agents, uint32_t index, int64_t now, bool may_start)
{
    struct host *host = &agents->hosts.items[index];
    unsigned under_way = 0;
    for (size_t i = 0; i < ROUTE_LIMIT; i++)
        under_way |= host->attempts[i] ? 1U << i : 0;
    if (under_way && now < host->next_route_at) {
        agents_check_by(agents, host->next_route_at);
        return REACH_UNDER_WAY;
    }
    const struct route_type *route =
        may_start ? routing_choose(&agents->routing, agents->names->names.items[index],
                                   &host->history, under_way, host->last_trouble != NULL)
                  : NULL;
    if (!route && under_way && may_start)
        return REACH_UNDER_WAY;
    if (!route) {
        const char *before = host->last_trouble ? host->last_trouble : "its agent was lost";
        if (agents->routing.options->via == &local_route)
            before = "--via local reaches only this host";
        agents_fail(agents, index, host->trouble.length ? NULL : before, false);
        return REACH_FAILED;
    }
    size_t slot = route_index(route);
    if (route->at_once &&
        agents->connecting[slot] + agents->planned[slot].count >= route->at_once) {
        agents_check_by(agents, now + QUEUE_MS);
        return REACH_QUEUED;
    }
    host->history.tried |= 1U << slot;
    host->next_route_at = now + agents_patience(agents, index) / 3;
    agents_check_by(agents, host->next_route_at);
    array_push(&agents->planned[slot], index);
    return REACH_UNDER_WAY;
}

void agents_start_planned(struct agents *agents)
{
    for (size_t i = 0; route_types[i]; i++) {
        id_array *hosts = &agents->planned[i];
        size_t share = route_types[i]->transport == TRANSPORT_PIPE ? 1 : hosts->count;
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
            agents->hosts.items[*host].next_route_at = heard ? clock_ms() + agents->timeout / 3 : 0;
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
        agents_check_by(agents, regroup_at < link->expires ? regroup_at : link->expires);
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

void agents_check(struct agents *agents, int64_t now, bool may_restart)
{
    agents->next_check = INT64_MAX;
    memset(agents->connecting, 0, sizeof agents->connecting);
    bool expects_callers = false;
    for (size_t i = 0; i < agents->links.count; i++) {
        struct link *link = agents->links.items[i];
        if (!link->closed && !link->up)
            check_starting_link(agents, link, now, may_restart);
        if (!link->closed && !link->up && link->route && now < link->started + CONNECTING_MS)
            agents->connecting[route_index(link->route)]++;
        expects_callers |= link->transport == TRANSPORT_CALLBACK && !link->closed;
    }
    if (!expects_callers && agents->listener.fd >= 0) {
        listener_close(&agents->listener, agents->epoll);
        drop_strangers(agents, 0);
    }
    free_ended_links(agents, now);
}

/* Hearing from agents. */

static void adopt(struct agents *agents, struct channel *channel)
{
    struct host *host = &agents->hosts.items[channel->host];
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
            note_trouble(host, route_types[i], "no agent was heard from in time");
        drop_channel(agents, attempt, NULL);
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
    int64_t host = host_set_find(agents->names, hello->node);
    if (host < 0)
        host = host_set_find(agents->names, hello->host);
    for (size_t i = 0; host >= 0 && route_types[i]; i++)
        if (route_types[i]->transport == TRANSPORT_CALLBACK &&
            agents->hosts.items[host].attempts[i])
            channel->link->route = route_types[i];
    if (!channel->link->route)
        return false;
    channel->host = (uint32_t)host;
    AUTO_BUFFER token = {0};
    AUTO_BUFFER welcome = {0};
    codec_put_text(&token, agents->listener.front_token);
    wire_put(&welcome, MESSAGE_WELCOME, 0, &token);
    channel_send(channel, &welcome);
    return true;
}

static void take_hello(struct agents *agents, struct channel *channel, struct wire_frame *frame)
{
    struct hello hello = {0};
    bool valid = frame->type == MESSAGE_HELLO && message_get_hello(&frame->payload, &hello);
    if (!valid || (channel->host == NO_HOST && !admit_caller(agents, channel, &hello))) {
        drop_channel(agents, channel, LINK_GARBAGE);
    } else if (hello.protocol != PROTOCOL_VERSION || !text_equal(hello.version, RANKTREE_VERSION)) {
        AUTO_FREE char *trouble =
            xasprintf("the agent there is version %.20s and this is %s; install the same version "
                      "on every host",
                      hello.version, RANKTREE_VERSION);
        struct channel *attempt =
            agents->hosts.items[channel->host].attempts[route_index(channel->link->route)];
        drop_channel(agents, channel, trouble);
        if (attempt)
            drop_channel(agents, attempt, NULL);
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
    struct host *host = &agents->hosts.items[channel->host];
    if (host->channel != channel)
        return false;
    if (frame->type == MESSAGE_BUSY || frame->type == MESSAGE_ANSWER ||
        frame->type == MESSAGE_FAILURE)
        return true;
    if (frame->type == MESSAGE_ENDED)
        host->ended = agents->has_news = true;
    else
        drop_channel(agents, channel, "the agent sent a message that is not known");
    return false;
}

static void take_link_news(struct agents *agents, struct link *link, const struct link_event *event)
{
    if (event->kind == LINK_CONFIRMED) {
        routing_confirm(&agents->routing, link->route);
    } else if (event->kind == LINK_COMPLETE) {
        for (uint32_t i = 0; i < link->channel_count; i++)
            if (link->channels[i].greeted && !link->channels[i].closed)
                adopt(agents, &link->channels[i]);
    } else {
        AUTO_FREE char *trouble =
            event->kind == LINK_EXITED
                ? routing_explain_exit(&agents->routing, event->status, event->text)
                : xstrdup(event->text);
        if (event->channel)
            drop_channel(agents, event->channel, trouble);
        else
            drop_link(agents, link, trouble);
    }
}

bool agents_next_event(struct agents *agents, struct agent_event *event)
{
    while (agents->connected_taken == agents->connected.count) {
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
            *event = (struct agent_event){AGENT_FRAME, news.channel->host, news.frame};
            return true;
        }
    }
    *event = (struct agent_event){.kind = AGENT_CONNECTED,
                                  .host = agents->connected.items[agents->connected_taken++]};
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
    for (int i = 0, fd; i < ACCEPTS_AT_ONCE && (fd = listener_accept(&agents->listener)) >= 0;
         i++) {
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
    int64_t until =
        agents->next_check < agents->next_heartbeat ? agents->next_check : agents->next_heartbeat;
    struct epoll_event events[EVENT_BATCH];
    int count = epoll_wait(agents->epoll, events, EVENT_BATCH, clock_remaining_ms(until));
    agents->ready.count = agents->ready_taken = 0;
    agents->connected.count = agents->connected_taken = 0;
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
