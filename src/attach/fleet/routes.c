/* The ways to start agents, and the order in which they are tried. */
#include "attach/fleet/commands.h"
#include "attach/fleet/internal.h"

#include "attach/job.h"
#include "attach/launchers/launchers.h"
#include "base/clock.h"
#include "base/paths.h"
#include "base/text.h"

enum { STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL = 128, STATUS_SSH = 255 };

#define PMIX_HELPER "ranktree-pmix"

/* Always ends well, so that srun neither complains nor ends the other agents. */
#define STEP_SCRIPT "\"$0\" --lines; printf '\\n@%s !%s\\n' \"$SLURMD_NODENAME\" $?"

static bool has_pmix_helper(void)
{
    AUTO_FREE char *path = path_installed("libexec/ranktree/" PMIX_HELPER, NULL);
    return path != NULL;
}

bool route_can_serve(const struct fleet *fleet, enum route route, struct error *err)
{
    const struct job *job = &fleet->job;
    if (route == ROUTE_SLURM && job->scheduler != SCHEDULER_SLURM)
        return error_set(err, ERROR_FAILED,
                         "this job does not run inside Slurm; leave out --via slurm");
    if (route == ROUTE_PMIX && job->launcher == LAUNCHER_OPENMPI4)
        return error_set(err, ERROR_FAILED,
                         "Open MPI 4's mpirun crashes when a tool contacts it over PMIx; leave out "
                         "--via pmix");
    if (route == ROUTE_PMIX && (job->launcher != LAUNCHER_OPENMPI5 || !job->launcher_pid))
        return error_set(err, ERROR_FAILED,
                         "--via pmix needs a running mpirun of Open MPI 5; leave it out, or name "
                         "mpirun with --pid [HOST:]PID");
    if (route == ROUTE_PMIX && !has_pmix_helper())
        return error_set(err, ERROR_FAILED,
                         "this ranktree was built without PMIx; leave out --via pmix");
    return true;
}

static bool is_open(const struct fleet *fleet, const struct host *host, enum route route)
{
    if (route == ROUTE_AUTO || (host->tried & 1U << route) || host->attempts[route])
        return false;
    if (route == ROUTE_SLURM && clock_ms() < host->step_not_before)
        return false;
    if (route == ROUTE_PMIX)
        return clock_ms() >= fleet->pmix_not_before && route_can_serve(fleet, route, NULL);
    return route_can_serve(fleet, route, NULL);
}

enum route route_next(const struct fleet *fleet, const struct host *host)
{
    enum route via = fleet->options->via;
    enum route order[] = {via, ROUTE_AUTO, ROUTE_AUTO};
    if (host_is_local(host->name) && via != ROUTE_SSH && via != ROUTE_PMIX) {
        order[0] = ROUTE_LOCAL;
        if (via == ROUTE_SLURM) { /* a login host is not in the allocation */
            order[0] = ROUTE_SLURM;
            order[1] = ROUTE_LOCAL;
        }
    } else if (via == ROUTE_LOCAL) {
        order[0] = ROUTE_AUTO;
    } else if (via == ROUTE_AUTO) {
        /* A spawn waits for every host, so it is not the first choice for one that has failed. */
        bool pmix_first =
            (!fleet->pmix_used || (host->route == ROUTE_PMIX && !host->last_trouble)) &&
            host_is_local(fleet->job.launcher_host);
        order[0] = ROUTE_SLURM;
        order[1] = pmix_first ? ROUTE_PMIX : ROUTE_SSH;
        order[2] = pmix_first ? ROUTE_SSH : ROUTE_PMIX;
    }
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (is_open(fleet, host, order[i]))
            return order[i];
    return ROUTE_AUTO;
}

char *route_explain_exit(const struct fleet *fleet, int status, const char *messages)
{
    AUTO_FREE char *message = last_message(messages);
    if (status == STATUS_NOT_FOUND && strstr(message, "shared librar"))
        return xasprintf("the agent lacks a library there: %s", message);
    if (status == STATUS_NOT_FOUND || status == STATUS_NOT_RUNNABLE) {
        AUTO_FREE char *path = agent_path_remote(fleet->options, NULL);
        return xasprintf("the agent is missing there (%s); install ranktree on a shared file "
                         "system, or give --agent PATH",
                         path ? path : "ranktree-agent");
    }
    if (status > STATUS_SIGNAL && status < STATUS_SSH)
        return xasprintf("the agent was killed by signal %d", status - STATUS_SIGNAL);
    return xstrdup(*message ? message : "the agent ended without an answer");
}

static void add_quoted(string_list *command, const char *word)
{
    struct buffer quoted = {0};
    text_append_quoted(&quoted, word);
    array_push(command, buffer_take(&quoted));
}

static struct link *start_link(struct fleet *fleet, enum link_kind kind, enum route route,
                               string_list *command, const id_array *hosts, struct error *err)
{
    struct child child;
    bool started = child_start(&child, command, err);
    string_list_free(command);
    return started ? link_create(fleet, kind, route, child, hosts) : NULL;
}

static bool start_pipe(struct fleet *fleet, enum route route, const char *agent, uint32_t host,
                       struct error *err)
{
    const char *name = fleet->hosts.items[host].name;
    if (!host_is_valid(name))
        return error_set(err, ERROR_USAGE, "that is not a host name");
    string_list command = {0};
    if (route == ROUTE_SSH) {
        command_add_remote_shell(&command, fleet->options, name, false);
        add_quoted(&command, agent);
    } else {
        argv_add(&command, agent, NULL);
    }
    id_array hosts = {&host, 1, 1};
    return start_link(fleet, LINK_PIPE, route, &command, &hosts, err);
}

static bool start_step(struct fleet *fleet, const char *agent, const id_array *hosts,
                       struct error *err)
{
    AUTO_FREE const char **names = xcalloc(hosts->count, sizeof *names);
    for (size_t i = 0; i < hosts->count; i++)
        names[i] = fleet->hosts.items[hosts->items[i]].name;
    string_list command = {0};
    command_add_srun(&command, &fleet->job, names, hosts->count);
    argv_add(&command, "--input=all", "--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--quiet",
             "--chdir=/", "/bin/sh", "-c", STEP_SCRIPT, agent, NULL);
    return start_link(fleet, LINK_LINES, ROUTE_SLURM, &command, hosts, err);
}

static void add_helper_command(const struct fleet *fleet, const char *agent, string_list *command)
{
    if (host_is_local(fleet->job.launcher_host)) {
        char *path = path_installed("libexec/ranktree/" PMIX_HELPER, NULL);
        array_push(command, path ? path : xstrdup(PMIX_HELPER));
        return;
    }
    AUTO_FREE char *beside =
        xasprintf("%.*s" PMIX_HELPER, (int)(text_basename(agent) - agent), agent);
    command_add_remote_shell(command, fleet->options, fleet->job.launcher_host, false);
    add_quoted(command, beside);
}

static bool start_spawn(struct fleet *fleet, const char *agent, const id_array *hosts,
                        struct error *err)
{
    if (!listener_open(fleet, err))
        return false;
    string_list command = {0};
    add_helper_command(fleet, agent, &command);
    struct link *link = start_link(fleet, LINK_HELPER, ROUTE_PMIX, &command, hosts, err);
    if (!link)
        return false;
    struct pmix_order order = {fleet->job.launcher_pid, (uint32_t)fleet->timeout,
                               xstrdup(pmix_namespace(&fleet->job)), xstrdup(agent),
                               xstrdup(fleet->listener.contact)};
    AUTO_BUFFER frame = {0};
    message_put_pmix_order(&frame, &order);
    pmix_order_free(&order);
    link_write(fleet, link, &frame);
    fleet->pmix_used = true;
    fleet->pmix_not_before = clock_ms() + fleet->timeout + LEASE_MS;
    return true;
}

void route_start(struct fleet *fleet, enum route route, const id_array *hosts)
{
    struct error reason;
    AUTO_FREE char *agent = route == ROUTE_LOCAL ? agent_path_local(fleet->options, &reason)
                                                 : agent_path_remote(fleet->options, &reason);
    bool together = route == ROUTE_SLURM || route == ROUTE_PMIX;
    if (agent && together &&
        (route == ROUTE_SLURM ? start_step : start_spawn)(fleet, agent, hosts, &reason))
        return;
    array_each (host, hosts) {
        if (agent && !together && start_pipe(fleet, route, agent, *host, &reason))
            continue;
        host_note_trouble(&fleet->hosts.items[*host], route, reason.message);
        fleet_check_by(fleet, 0);
    }
}
