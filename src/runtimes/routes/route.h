/* The ways to run something on a job's hosts. Each has a file here and a row in route.c.
 *
 * A route only makes command lines and says when it may be used: src/attach/fleet runs them. What
 * a route does not need is left zero. */
#pragma once

#include "base/argv.h"
#include "base/error.h"

#include <sys/types.h>

struct launcher_type;

/* The name of the batch steps that our agents run in. */
#define AGENT_STEP_NAME "ranktree-agent"
/* Tells an agent what the front end calls its host. */
#define NODE_VARIABLE "RANKTREE_NODE"
#define PMIX_HELPER "ranktree-pmix"
#define PMIX_HELPER_FILE "libexec/ranktree/" PMIX_HELPER

/* What a route may know of the job and of the user's options. Borrowed; "" is not known. */
struct route_job {
    const char *scheduler, *batch_id; /* "slurm", "81734" */
    const char *group, *allocation;   /* as in struct job */
    bool inside;                      /* ranktree itself runs in that batch job */
    const struct launcher_type *launcher;
    const char *launcher_host;
    pid_t launcher_pid;
    const char *remote_shell; /* NULL for ssh */
    int64_t timeout_ms;
};

/* How the agents that a route has started are heard from. */
enum transport {
    TRANSPORT_PIPE,     /* a command for each host, with frames on its stdio */
    TRANSPORT_LINES,    /* one command for all, whose stdio they share as lines of text */
    TRANSPORT_CALLBACK, /* one command, which takes a struct pmix_order; the agents call by TCP */
    TRANSPORT_SCRIPT, /* a command for each host, whose `agent` is a script for /bin/sh; the same */
};

static inline bool transport_calls_back(enum transport transport)
{
    return transport == TRANSPORT_CALLBACK || transport == TRANSPORT_SCRIPT;
}

static inline bool transport_serves_one_host(enum transport transport)
{
    return transport == TRANSPORT_PIPE || transport == TRANSPORT_SCRIPT;
}

struct route_type {
    const char *name; /* as in --via */
    enum transport transport;

    /* Fails with what to tell a user who has forced the route. NULL if it serves every job. */
    bool (*can_serve)(const struct route_job *job, struct error *err);
    /* Of the routes that can serve another host, the one of the highest priority is tried first. */
    unsigned priority;
    /* Whether it comes after all others, in spite of that. `used`: it has been started before;
     * `proven`: it reached this host last, and the host has not failed since. */
    bool (*is_last_resort)(const struct route_job *job, bool used, bool proven);
    bool needs_launcher;     /* it goes through the launcher, which other routes must find first */
    bool may_miss_this_host; /* so that, even when it is forced, the local route follows it */

    /* Its back-off: how long to leave a host alone that has failed once more after `failures`; */
    int64_t (*retry_delay_ms)(unsigned failures);
    /* how long past the timeout a start that was never confirmed keeps it from all hosts; */
    int64_t unconfirmed_delay_ms;
    /* and how many of its commands may be connecting at once. */
    size_t at_once;

    /* Appends the command that starts `agent` on the hosts. */
    void (*add_agent_command)(string_list *command, const struct route_job *job, const char *agent,
                              const char *const *hosts, size_t count);
    /* Appends the command that runs `words`, up to their NULL, on the host with a terminal. */
    void (*add_terminal_command)(string_list *command, const struct route_job *job,
                                 const char *host, const char *const *words);
    /* The shortest form of that for a person to type, up to the host's name, if it is not ssh.
     * False, having appended nothing, if the job's id does not tell enough. */
    bool (*append_hint)(struct buffer *out, const char *job_id);
};

enum { ROUTE_LIMIT = 8 };

/* Ends in NULL, and has at most ROUTE_LIMIT routes. */
extern const struct route_type *const route_types[];
extern const struct route_type local_route, ssh_route;

/* NULL if there is none. */
const struct route_type *route_named(const char *name);
size_t route_index(const struct route_type *route);

/* A retry_delay_ms for routes of which the batch system keeps count: it doubles up to 5 minutes. */
int64_t route_doubling_delay_ms(unsigned failures);

/* These two give the way to a host that `route` has reached. If that is NULL or has no terminal
 * to offer, they give the remote shell. */
void route_add_terminal_command(string_list *command, const struct route_type *route,
                                const struct route_job *job, const char *host,
                                const char *const *words);
/* Appends what to type before a command, such as "ssh -t node1 ". */
void route_append_hint(struct buffer *out, const struct route_type *route, const char *job_id,
                       const char *host);
