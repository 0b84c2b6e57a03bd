/* A task of the PBS or LSF job that ranktree itself runs in, for sites that bar ssh. Such a task
 * has no input from us, and its output is the job's, so its agent calls back. */
#include "runtimes/routes/route.h"

#include "base/paths.h"
#include "base/text.h"

/* Prints nothing and always ends well, even on a host that cannot see the script. */
#define TASK_SCRIPT                                                                                \
    "exec </dev/null >/dev/null 2>&1; " NODE_VARIABLE "=\"$1\" /bin/sh \"$0\"; exit 0"

static bool is_inside(const struct route_job *job, const char *scheduler, struct error *err)
{
    return (text_equal(job->scheduler, scheduler) && job->inside) ||
           error_set(err, ERROR_FAILED,
                     "--via %s works only from inside a job of that batch system, as under "
                     "`ranktree run` in the job's script; leave it out",
                     scheduler);
}

static bool pbs_can_serve(const struct route_job *job, struct error *err)
{
    return is_inside(job, "pbs", err);
}

/* Torque has no pbs_tmrsh, and the pbsdsh of most other versions takes no host name. */
static void add_pbs_command(string_list *command, const struct route_job *job, const char *script,
                            const char *const *hosts, size_t count)
{
    (void)job, (void)count;
    AUTO_FREE char *tmrsh = program_find("pbs_tmrsh");
    if (tmrsh)
        argv_add(command, "pbs_tmrsh", hosts[0], NULL);
    else
        argv_add(command, "pbsdsh", "-h", hosts[0], "--", NULL);
    argv_add(command, "/bin/sh", "-c", TASK_SCRIPT, script, hosts[0], NULL);
}

const struct route_type pbs_route = {
    .name = "pbs",
    .transport = TRANSPORT_SCRIPT,
    .can_serve = pbs_can_serve,
    .priority = 5,
    .may_miss_this_host = true,
    .retry_delay_ms = route_doubling_delay_ms,
    .at_once = 64,
    .add_agent_command = add_pbs_command,
};

static bool lsf_can_serve(const struct route_job *job, struct error *err)
{
    const char *action = getenv("LSB_DJOB_RTASK_GONE_ACTION");
    if (action && strstr(action, "KILLJOB_TASKDONE"))
        return error_set(err, ERROR_FAILED,
                         "LSF would end this job with the first task that ends (KILLJOB_TASKDONE); "
                         "leave out --via lsf");
    return is_inside(job, "lsf", err);
}

/* As with ssh, a shell there reads the command. */
static void add_lsf_command(string_list *command, const struct route_job *job, const char *script,
                            const char *const *hosts, size_t count)
{
    (void)job, (void)count;
    /* By default, losing touch with any task ends the whole job. */
    argv_add(command, "env", "LSB_DJOB_COMMFAIL_ACTION=KILL_TASKS", "blaunch", "-n", hosts[0],
             "/bin/sh", "-c", NULL);
    argv_add_quoted(command, TASK_SCRIPT);
    argv_add_quoted(command, script);
    argv_add_quoted(command, hosts[0]);
}

const struct route_type lsf_route = {
    .name = "lsf",
    .transport = TRANSPORT_SCRIPT,
    .can_serve = lsf_can_serve,
    .priority = 5,
    .may_miss_this_host = true,
    .retry_delay_ms = route_doubling_delay_ms,
    .at_once = 64,
    .add_agent_command = add_lsf_command,
};
