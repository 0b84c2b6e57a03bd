/* flux exec, by which the job's own shell on each node starts a process beside its tasks. */
#include "runtimes/routes/route.h"

#include "base/hostlist.h"
#include "base/hosts.h"
#include "base/rankset.h"
#include "base/text.h"

/* flux exec holds its output back unless that is a terminal. It also makes its input non-blocking,
 * and would lose output if the two were still one socket; cat must end with it, for us to see the
 * end. If it dies of a closed output, Flux writes an error into the job's. */
#define CLIENT_SCRIPT                                                                              \
    "trap '' PIPE; exec < <(exec cat); stdbuf -oL flux exec \"$@\"; s=$?; kill $! 2>&-; exit $s"

/* Drops stdbuf's library, always ends well, and says how the agent ended. */
#define EXEC_SCRIPT                                                                                \
    "unset LD_PRELOAD; \"$0\" --lines; s=$?; printf '\\n@%s !%s\\n' \"$(uname -n)\" $s"

static bool can_serve(const struct route_job *job, struct error *err)
{
    return (text_equal(job->scheduler, "flux") && *job->allocation) ||
           error_set(err, ERROR_FAILED,
                     "the Flux instance here does not list this job; leave out --via flux");
}

/* Flux names a job's nodes by their places in its list. */
static char *rank_option(const struct route_job *job, const char *const *hosts, size_t count)
{
    AUTO_STRING_LIST nodes = {0};
    struct host_set wanted = {0};
    hostlist_parse(&nodes, job->allocation, NULL);
    for (size_t i = 0; i < count; i++)
        host_set_add(&wanted, hosts[i]);
    AUTO_FREE bool *placed = xcalloc(count, sizeof *placed);
    AUTO_RANKSET places = {0};
    for (uint32_t place = 0; place < nodes.count; place++) {
        int64_t host = host_set_find(&wanted, nodes.items[place]);
        if (host >= 0 && !placed[host]) { /* a host may have several brokers */
            placed[host] = true;
            rankset_add(&places, place);
        }
    }
    host_set_free(&wanted);
    struct buffer option = {0};
    buffer_puts(&option, "--rank=");
    rankset_format(&option, &places, 0);
    return buffer_take(&option);
}

static void add_agent_command(string_list *command, const struct route_job *job, const char *agent,
                              const char *const *hosts, size_t count)
{
    argv_add(command, "bash", "--norc", "-c", CLIENT_SCRIPT, "flux", "--dir=/", NULL);
    array_push(command, xasprintf("--jobid=%s", job->batch_id));
    array_push(command, rank_option(job, hosts, count));
    argv_add(command, "/bin/sh", "-c", EXEC_SCRIPT, agent, NULL);
}

const struct route_type flux_route = {
    .name = "flux",
    .transport = TRANSPORT_LINES,
    .can_serve = can_serve,
    .priority = 30,
    .may_miss_this_host = true,
    .add_agent_command = add_agent_command,
};
