/* The agents of one job, a host each: starting them, and giving all of them an order.
 *
 * Agents start when an order needs them, by the first route that works, and start again for a
 * later order if they were lost. One thread at a time may use a fleet, and the thread that asks
 * must outlive it. */
#pragma once

#include "attach/jobs.h"
#include "attach/wire/messages.h"

struct fleet;

enum answer_outcome {
    ANSWER_TAKEN,
    ANSWER_LAST,    /* taken, and the other hosts need not be waited for */
    ANSWER_SOON,    /* taken, and the other hosts are worth only a short wait */
    ANSWER_REFUSED, /* the error says why; that agent is dropped */
};

struct fleet_progress {
    bool starting;
    uint32_t answered, asked;
    uint32_t slow; /* hosts that are late, and whose agents are still at the order */
};

struct fleet_order {
    enum message_type type;
    const struct buffer *payload; /* may be NULL */
    /* Or a payload for each host; those with an empty one are not asked. */
    const struct buffer *payloads;
    uint32_t work_ms;    /* how long the agent is meant to take */
    bool connected_only; /* start no agent for it */
    enum answer_outcome (*answered)(void *context, uint32_t host, struct decoder *payload,
                                    struct error *err);
    /* Gets what an agent has of an overdue answer, which may still follow. */
    void (*drafted)(void *context, uint32_t host, struct decoder *payload);
    void (*progressed)(void *context, struct fleet_progress progress);
    void *context; /* each callback may be NULL */
};

/* Borrows the options. Waits end early when `wake_fd`, which may be -1, is readable. NULL and an
 * error when out of descriptors. */
struct fleet *fleet_create(const struct attach_options *options, int wake_fd, struct error *err);

/* Ends the agents, and frees the fleet unless that is NULL. */
void fleet_destroy(struct fleet *const *pointer);
#define AUTO_FLEET __attribute__((cleanup(fleet_destroy))) struct fleet

/* Takes a copy of the job, and adds those of its hosts that are new. A host's index never changes.
 * Fails if the route that the user forced cannot serve this job. */
bool fleet_set_job(struct fleet *fleet, const struct job *job, struct error *err);

/* Returns when each host has answered, failed or run out of time. False if it was woken. */
bool fleet_ask(struct fleet *fleet, const struct fleet_order *order);

/* Keeps the leases up until woken, when it returns true, or until an agent has news. News
 * that comes with a wake-up is kept for the next call. */
bool fleet_idle(struct fleet *fleet);

/* Runs `work`, which must not use the fleet, while another thread keeps the leases up. */
void fleet_keep_during(struct fleet *fleet, void (*work)(void *context), void *context);

/* Ends every agent. A later order starts them again. */
void fleet_dismiss(struct fleet *fleet);

/* Whether agents that start from now on are told to pause their ranks. */
void fleet_set_paused(struct fleet *fleet, bool paused);
bool fleet_is_paused(const struct fleet *fleet);

struct fleet_host_status {
    const char *name;
    const struct route_type *route; /* that last reached it; NULL if none has */
    bool connected;
    bool answered; /* the last order */
    bool failed;   /* to answer it; a host that was not asked or waited for has done neither */
    bool was_busy; /* it failed for want of time, with its agent alive */
    bool ended;    /* its agent says that its ranks have gone */
    const char *trouble; /* what went wrong with each route tried, or "" */
    const char *detour;  /* why an earlier route did not reach it, or NULL */
};

uint32_t fleet_host_count(const struct fleet *fleet);
struct fleet_host_status fleet_host(const struct fleet *fleet, uint32_t index);

/* The index of a host, by its short or its full name; -1 if it is not the job's. */
int64_t fleet_find_host(const struct fleet *fleet, const char *name);
