/* The agent of each host: getting one started, and keeping it. Several links may race for a host,
 * and the first whose agent says hello wins. */
#pragma once

#include "attach/fleet/link.h"
#include "attach/fleet/routing.h"

struct host {
    /* Its agent. The owner only reads these. */
    struct channel *channel;               /* or NULL */
    struct channel *attempts[ROUTE_LIMIT]; /* that have not said hello yet */
    int64_t next_route_at;
    char *detour; /* the trouble before its agent was reached, or NULL */
    bool ended;

    /* How it has fared. The owner renews these with each order, and the routes add to them. */
    struct route_history history;
    struct buffer trouble; /* with the order in hand */
    char *last_trouble;    /* with the last that failed, unless one has been answered since */
    bool was_silent;

    /* The owner's alone. */
    id_array ranks; /* indexes into the job's */
    bool is_spare;  /* the job lists its ranks' hosts, and this is none of them */
    enum host_state { HOST_IDLE, HOST_WAITING, HOST_ANSWERED, HOST_FAILED } state;
    int64_t deadline;
    int64_t busy_at, moved_at; /* when its agent last said so, and its work last did; or 0 */
    bool is_slow, was_busy;    /* late with this order; still at it when its time ran out */
};

/* Both have the same indexes. */
struct host_table {
    struct host_set set;
    ARRAY(struct host) all;
};

/* Adds to the host's trouble, unless it is said already. `route` may be NULL. */
void host_note_trouble(struct host *host, const struct route_type *route, const char *trouble);

struct agents;

/* Borrows both. NULL, with errno set, when out of descriptors. */
struct agents *agents_create(struct routing *routing, struct host_table *hosts);
void agents_destroy(struct agents *agents);

/* Sends an empty frame to every agent. */
void agents_broadcast(struct agents *agents, uint32_t type, uint32_t id);

/* Ends one agent or attempt, or all. `trouble` is noted for its host, and may be NULL. */
void agents_drop(struct agents *agents, struct channel *channel, const char *trouble);
void agents_dismiss(struct agents *agents);

enum reach {
    REACH_UNDER_WAY,
    REACH_QUEUED, /* behind other hosts of its route */
    REACH_FAILED, /* no route is left */
};

/* For a host with no agent, after agents_check. A route that is slow for `slow_ms` gets the next
 * beside it. agents_start_planned does the starting, so that hosts can share a command. */
enum reach agents_plan(struct agents *agents, uint32_t host, int64_t now, int64_t slow_ms,
                       bool may_start);
void agents_start_planned(struct agents *agents);

/* Whether a readable `fd`, which may be -1, ends a wait. */
void agents_wake_on(struct agents *agents, int fd, bool wake);

/* Keeps the leases up, and waits for input or the next check. True if woken. Take every frame
 * before anything else is waited for or checked. */
bool agents_wait(struct agents *agents);

/* The frame is a bare hello from an agent that can now be given orders, or else busy, a draft, an
 * answer or a failure. It lasts until the next call. */
bool agents_next_frame(struct agents *agents, uint32_t *host, struct wire_frame *frame);

/* Whether an agent has been lost, or has said that its ranks are gone, since the last call. */
bool agents_take_news(struct agents *agents);

/* A check gives up on links that are late, and frees those that are done. It forgets the times
 * that were asked for. False, with nothing done, until the earliest of those. */
bool agents_check(struct agents *agents, int64_t now, bool may_restart);
void agents_check_by(struct agents *agents, int64_t time);
