#include "attach/fleet/routing.h"

#include "attach/schedulers/batch.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/text.h"

#include <unistd.h>

#include <signal.h>

#define AGENT_FILE "libexec/ranktree/ranktree-agent"

enum { STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL = 128, STATUS_SSH = 255 };

static const char *setting(const char *option, const char *variable)
{
    const char *value = option ? option : getenv(variable);
    return value && value[strspn(value, " \t")] ? value : NULL;
}

static bool runs_inside(const struct job *job)
{
    AUTO_BUFFER environment = {0};
    for (char **entry = environ; job->scheduler && *entry; entry++)
        buffer_append(&environment, *entry, strlen(*entry) + 1);
    AUTO_FREE char *id = job->scheduler ? job->scheduler->job_of_process(&environment) : NULL;
    return id && text_equal(id, job->batch_id);
}

struct route_job route_job_of(const struct job *job, const struct attach_options *options)
{
    return (struct route_job){
        .scheduler = job->scheduler ? job->scheduler->name : "",
        .batch_id = job->batch_id,
        .group = job->group,
        .allocation = job->allocation,
        .inside = runs_inside(job),
        .launcher = job->launcher,
        .launcher_host = job->launcher_host,
        .launcher_pid = job->launcher_pid,
        .remote_shell = setting(options->remote_shell, "RANKTREE_REMOTE_SHELL"),
        .timeout_ms = attach_timeout(options),
    };
}

bool routing_set_job(struct routing *routing, const struct job *job, struct error *err)
{
    const struct route_type *forced = routing->options->via;
    routing->job = route_job_of(job, routing->options);
    routing->namespace = job_pmix_namespace(job);
    for (size_t i = 0; route_types[i]; i++) {
        const struct route_type *route = route_types[i];
        routing->routes[i].serves =
            !route->can_serve || route->can_serve(&routing->job, route == forced ? err : NULL);
    }
    return !forced || routing->routes[route_index(forced)].serves;
}

/* The highest is tried first, and 0 is never tried. */
static unsigned preference(const struct routing *routing, size_t index, bool is_local, bool proven)
{
    const struct route_type *route = route_types[index];
    const struct route_type *forced = routing->options->via;
    if (route == &local_route)
        return is_local && (!forced || forced == route || forced->may_miss_this_host);
    if (forced || is_local)
        return route == forced ? 2 : 0;
    if (route->is_last_resort &&
        route->is_last_resort(&routing->job, routing->routes[index].used, proven))
        return 1;
    return 2 + route->priority;
}

const struct route_type *routing_choose(const struct routing *routing, const char *host,
                                        const struct route_history *history, unsigned under_way,
                                        bool has_failed)
{
    const struct route_type *best = NULL;
    unsigned best_preference = 0;
    const bool is_local = host_is_local(host);
    const int64_t now = clock_ms();
    for (size_t i = 0; route_types[i]; i++) {
        if (!routing->routes[i].serves || ((history->tried | under_way) & 1U << i) ||
            now < routing->routes[i].not_before || now < history->not_before[i])
            continue;
        bool proven = history->reached_by == route_types[i] && !has_failed;
        unsigned own = preference(routing, i, is_local, proven);
        if (own > best_preference) {
            best = route_types[i];
            best_preference = own;
        }
    }
    return best;
}

void route_history_settle(struct route_history *history, bool answered)
{
    for (size_t i = 0; route_types[i]; i++) {
        if (answered)
            history->failures[i] = 0;
        else if ((history->tried & 1U << i) && route_types[i]->retry_delay_ms)
            history->not_before[i] =
                clock_ms() + route_types[i]->retry_delay_ms(history->failures[i]++);
    }
}

/* The user's path may exist only on the compute nodes. */
static char *agent_path(const struct attach_options *options, bool here, struct error *err)
{
    const char *path = setting(options->agent_path, "RANKTREE_AGENT");
    if (path && !here) {
        char *absolute = *path != '/' && strchr(path, '/') ? realpath(path, NULL) : NULL;
        return absolute ? absolute : xstrdup(path);
    }
    char *found = path ? program_find(path) : NULL;
    return found ? found : path_installed(AGENT_FILE, err);
}

bool routing_start(struct routing *routing, const struct route_type *route,
                   const struct host_set *set, const id_array *hosts, struct listener *listener,
                   struct child *child, struct buffer *input, struct error *err)
{
    const struct route_job *job = &routing->job;
    AUTO_FREE char *agent = agent_path(routing->options, route == &local_route, err);
    if (!agent)
        return false;
    AUTO_FREE const char **names = xcalloc(hosts->count, sizeof *names);
    for (size_t i = 0; i < hosts->count; i++)
        names[i] = set->names.items[hosts->items[i]];
    if (transport_serves_one_host(route->transport) && !host_is_valid(names[0]))
        return error_set(err, ERROR_USAGE, "that is not a host name");
    AUTO_STRING_LIST command = {0};
    const char *program =
        route->transport == TRANSPORT_SCRIPT ? listener_script(listener, agent, err) : agent;
    if (!program)
        return false;
    route->add_agent_command(&command, job, program, names, hosts->count);
    /* Whatever a batch system starts has the job's group already. A shell may read these words. */
    if (route->transport == TRANSPORT_PIPE && *job->group && host_is_valid(job->group))
        argv_add(&command, "--group", job->group, NULL);
    if (!child_start(child, &command, err))
        return false;
    if (route->transport == TRANSPORT_CALLBACK)
        message_put_pmix_order(input, job->launcher_pid, (uint32_t)job->timeout_ms,
                               routing->namespace, agent, listener->contact);
    routing->routes[route_index(route)].used = true;
    if (route->unconfirmed_delay_ms)
        routing->routes[route_index(route)].not_before =
            clock_ms() + job->timeout_ms + route->unconfirmed_delay_ms;
    return true;
}

void routing_confirm(struct routing *routing, const struct route_type *route)
{
    routing->routes[route_index(route)].not_before = 0;
}

char *routing_explain_exit(const struct routing *routing, int status, const char *messages)
{
    AUTO_FREE char *message = last_message(messages);
    if (status == STATUS_NOT_FOUND && strstr(message, "shared librar"))
        return xasprintf("the agent lacks a library there: %s", message);
    if (status == STATUS_NOT_FOUND || status == STATUS_NOT_RUNNABLE) {
        AUTO_FREE char *path = agent_path(routing->options, false, NULL);
        return xasprintf("the agent is missing there (%s); install ranktree on a shared file "
                         "system, or give --agent PATH",
                         path ? path : "ranktree-agent");
    }
    if (status > STATUS_SIGNAL && status < STATUS_SIGNAL + NSIG)
        return xasprintf("the agent was killed by signal %d", status - STATUS_SIGNAL);
    return xstrdup(*message ? message : "the agent ended without an answer");
}
