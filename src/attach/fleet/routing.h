/* Which route to try next for a host, and starting agents by it. */
#pragma once

#include "attach/fleet/listener.h"
#include "attach/job.h"
#include "runtimes/routes/route.h"

/* Arrays and bits go by route_index. */
struct routing {
    const struct attach_options *options;
    struct route_job job;
    const char *namespace; /* of the job, for PMIx */
    struct {
        bool serves, used;
        int64_t not_before;
    } routes[ROUTE_LIMIT];
};

/* How the routes have fared with one host. */
struct route_history {
    const struct route_type *reached_by; /* last; NULL if none has */
    unsigned tried;                      /* for the order in hand */
    unsigned failures[ROUTE_LIMIT];
    int64_t not_before[ROUTE_LIMIT];
};

/* What a route may know of them. It borrows from both. */
struct route_job route_job_of(const struct job *job, const struct attach_options *options);

/* Borrows the job. Fails if the route that the user forced cannot serve it. */
bool routing_set_job(struct routing *routing, const struct job *job, struct error *err);

/* NULL if none is left. `under_way` has a bit for each route whose agent may yet answer. */
const struct route_type *routing_choose(const struct routing *routing, const char *host,
                                        const struct route_history *history, unsigned under_way,
                                        bool has_failed);

/* Applies the back-off of the routes that were tried, or ends it. */
void route_history_settle(struct route_history *history, bool answered);

/* Starts the route's command for these hosts, and appends to `input` what it must be given.
 * The listener must be open if its agents are to call. */
bool routing_start(struct routing *routing, const struct route_type *route,
                   const struct host_set *set, const id_array *hosts, struct listener *listener,
                   struct child *child, struct buffer *input, struct error *err);

/* The command has said that its agents are started, so the route may be used again. */
void routing_confirm(struct routing *routing, const struct route_type *route);

/* What an exit status and last message of an agent or its remote shell mean. The caller frees. */
char *routing_explain_exit(const struct routing *routing, int status, const char *messages);
