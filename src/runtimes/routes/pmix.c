/* Open MPI 5's mpirun spawns the agents, at the request of ranktree-pmix on its host. */
#include "runtimes/routes/route.h"

#include "base/hosts.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtimes/launchers/launcher.h"

static bool can_serve(const struct route_job *job, struct error *err)
{
    if (job->launcher->pmix_danger)
        return error_set(err, ERROR_FAILED, "%s; leave out --via pmix", job->launcher->pmix_danger);
    if (job->launcher->table != RANK_TABLE_PMIX || !job->launcher_pid)
        return error_set(err, ERROR_FAILED,
                         "--via pmix needs a running mpirun of Open MPI 5; leave it out, or name "
                         "mpirun with --pid [HOST:]PID");
    AUTO_FREE char *helper = path_installed(PMIX_HELPER_FILE, NULL);
    return helper || error_set(err, ERROR_FAILED,
                               "this ranktree was built without PMIx; leave out --via pmix");
}

/* A spawn waits for every host, so it is not the first choice for one that has failed. */
static bool is_last_resort(const struct route_job *job, bool used, bool proven)
{
    return (used && !proven) || !host_is_local(job->launcher_host);
}

static void add_agent_command(string_list *command, const struct route_job *job, const char *agent,
                              const char *const *hosts, size_t count)
{
    (void)hosts, (void)count;
    if (host_is_local(job->launcher_host)) {
        char *path = path_installed(PMIX_HELPER_FILE, NULL);
        array_push(command, path ? path : xstrdup(PMIX_HELPER));
        return;
    }
    AUTO_FREE char *beside =
        xasprintf("%.*s" PMIX_HELPER, (int)(text_basename(agent) - agent), agent);
    ssh_route.add_agent_command(command, job, beside, &job->launcher_host, 1);
}

const struct route_type pmix_route = {
    .name = "pmix",
    .transport = TRANSPORT_CALLBACK,
    .can_serve = can_serve,
    .priority = 20,
    .is_last_resort = is_last_resort,
    .needs_launcher = true,
    .unconfirmed_delay_ms = 10000, /* a spawn that is stuck must not be followed by a heap more */
    .add_agent_command = add_agent_command,
};
