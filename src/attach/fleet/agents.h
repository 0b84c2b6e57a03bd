/* The agent of each host: getting one started, and keeping it. Several links may race for a host,
 * and the first whose agent says hello wins. Hosts are indexes into a set that the owner fills. */
#pragma once

#include "attach/fleet/fleet.h"
#include "attach/fleet/link.h"

struct agents;

/* Borrows both. NULL, with errno set, when out of descriptors. */
struct agents *agents_create(const struct attach_options *options, const struct host_set *hosts);
void agents_destroy(struct agents *agents);

/* Borrows the job, and takes on the hosts that are new in the set. Fails as fleet_set_job does. */
bool agents_set_job(struct agents *agents, const struct job *job, struct error *err);

/* All but `answered` and `failed`. */
struct fleet_host_status agents_status(const struct agents *agents, uint32_t host);

/* NULL if the host has no agent. */
struct channel *agents_channel(const struct agents *agents, uint32_t host);

/* Sends an empty frame to every agent. */
void agents_broadcast(struct agents *agents, uint32_t type, uint32_t id);
void agents_dismiss(struct agents *agents);

/* A host's part in one order lasts from agents_begin to one of the three below it. */
void agents_begin(struct agents *agents, uint32_t host);
void agents_succeed(struct agents *agents, uint32_t host);
/* With `drop`, the host loses its agent too. */
void agents_fail(struct agents *agents, uint32_t host, const char *trouble, bool drop);
void agents_time_out(struct agents *agents, uint32_t host);

/* How long the host may stay silent. */
int64_t agents_patience(const struct agents *agents, uint32_t host);

enum reach {
    REACH_UNDER_WAY,
    REACH_QUEUED, /* behind other hosts of its route */
    REACH_FAILED, /* no route is left, which ends its part */
};

/* For a host with no agent, after agents_check. agents_start_planned does the starting, so that
 * hosts can share a command. */
enum reach agents_plan(struct agents *agents, uint32_t host, int64_t now, bool may_start);
void agents_start_planned(struct agents *agents);

/* Whether a readable `fd`, which may be -1, ends a wait. */
void agents_wake_on(struct agents *agents, int fd, bool wake);

/* Keeps the leases up, and waits for input or the next check. True if woken. Take every event
 * before anything else is waited for or checked. */
bool agents_wait(struct agents *agents);

struct agent_event {
    enum { AGENT_CONNECTED, AGENT_FRAME } kind;
    uint32_t host;
    struct wire_frame frame; /* busy, an answer or a failure; it lasts until the next call */
};

bool agents_next_event(struct agents *agents, struct agent_event *event);

/* Whether an agent has been lost, or has said that its ranks are gone, since the last call. */
bool agents_take_news(struct agents *agents);

/* A check gives up on links that are late, and frees those that are done. It forgets the times
 * that were asked for. */
void agents_check_by(struct agents *agents, int64_t time);
bool agents_check_is_due(const struct agents *agents);
void agents_check(struct agents *agents, int64_t now, bool may_restart);
