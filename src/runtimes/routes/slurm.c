/* A step of our own in the job's allocation, beside its tasks. */
#include "runtimes/routes/route.h"

#include "base/hostlist.h"
#include "base/text.h"

/* Always ends well, so that srun neither complains nor ends the other agents. */
#define STEP_SCRIPT "\"$0\" --lines; printf '\\n@%s !%s\\n' \"$SLURMD_NODENAME\" $?"

static bool can_serve(const struct route_job *job, struct error *err)
{
    return text_equal(job->scheduler, "slurm") ||
           error_set(err, ERROR_FAILED,
                     "this job does not run inside Slurm; leave out --via slurm");
}

static void add_srun(string_list *command, const struct route_job *job, const char *const *hosts,
                     size_t count)
{
    struct buffer list = {0};
    buffer_puts(&list, "--nodelist=");
    hostlist_format(&list, hosts, count);
    argv_add(command, "srun", NULL);
    array_push(command, xasprintf("--jobid=%s", job->batch_id));
    array_push(command, xasprintf("--nodes=%zu", count));
    array_push(command, xasprintf("--ntasks=%zu", count));
    array_push(command, buffer_take(&list));
    /* Without --overlap, a full allocation makes srun wait for ever. --mem=0 takes none away. A
     * count of CPUs would confine the agent to them, beside a spinning rank. Slingshot allows a
     * node only three steps with a network id. */
    argv_add(command, "--overlap", "--ntasks-per-node=1", "--network=no_vni", "--gres=none",
             "--mem=0", "--mpi=none", "--cpu-bind=none", "--job-name=" AGENT_STEP_NAME, NULL);
    argv_split(command, getenv("RANKTREE_SRUN_FLAGS"));
}

static void add_agent_command(string_list *command, const struct route_job *job, const char *agent,
                              const char *const *hosts, size_t count)
{
    add_srun(command, job, hosts, count);
    argv_add(command, "--input=all", "--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--quiet",
             "--chdir=/", "/bin/sh", "-c", STEP_SCRIPT, agent, NULL);
}

static void add_terminal_command(string_list *command, const struct route_job *job,
                                 const char *host, const char *const *words)
{
    add_srun(command, job, &host, 1);
    argv_add(command, "--pty", NULL);
    for (; *words; words++)
        argv_add(command, *words, NULL);
}

static bool append_hint(struct buffer *out, const char *job_id)
{
    int digits = (int)strspn(job_id, "0123456789");
    if (digits)
        buffer_printf(out, "srun --jobid=%.*s --overlap -N1 -n1 --pty -w ", digits, job_id);
    return digits > 0;
}

const struct route_type slurm_route = {
    .name = "slurm",
    .transport = TRANSPORT_LINES,
    .can_serve = can_serve,
    .priority = 30,
    .may_miss_this_host = true,                /* a login host is not in the allocation */
    .retry_delay_ms = route_doubling_delay_ms, /* a job may have only so many steps */
    .add_agent_command = add_agent_command,
    .add_terminal_command = add_terminal_command,
    .append_hint = append_hint,
};
