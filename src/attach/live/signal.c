/* Ending a job on the user's order. */
#include "attach/live/connection.h"

#include "attach/child.h"
#include "attach/job.h"
#include "attach/launchers/launchers.h"
#include "attach/scan/proc.h"
#include "base/clock.h"
#include "base/text.h"

#include <signal.h>

static enum answer_outcome add_count(void *context, uint32_t host, struct decoder *payload,
                                     struct error *err)
{
    (void)host;
    (void)err;
    *(uint64_t *)context += codec_get_bounded(payload, JOB_SIZE_LIMIT);
    return ANSWER_TAKEN;
}

static bool ask_to_signal(struct fleet *fleet, struct signal_order order)
{
    uint64_t count = 0;
    AUTO_BUFFER payload = {0};
    message_put_signal_order(&payload, &order);
    struct question question = {
        .type = MESSAGE_SIGNAL, .payload = &payload, .answered = add_count, .context = &count};
    fleet_ask(fleet, &question);
    return count > 0;
}

static bool signal_launcher(const struct connection *connection, int signal)
{
    const struct job *job = &connection->job;
    if (host_is_local(job->launcher_host))
        return proc_signal(job->launcher_pid, job->launcher_start_ticks, signal);
    struct attach_options plain = *connection->options;
    plain.via = ROUTE_AUTO;
    struct job there;
    job_copy(&there, job);
    job_clear_places(&there);
    job_append_host(&there, job->launcher_host);
    there.launcher_pid = 0; /* so that PMIx is not among the routes */
    struct fleet *fleet = fleet_create(&plain, -1, NULL);
    bool sent = fleet && fleet_set_job(fleet, &there, NULL) &&
                ask_to_signal(fleet, (struct signal_order){signal, job->launcher_pid,
                                                           job->launcher_start_ticks});
    fleet_destroy(fleet);
    job_free(&there);
    return sent;
}

static bool signal_step(const struct connection *connection, int signal)
{
    const struct job *job = &connection->job;
    string_list command = {0};
    AUTO_BUFFER output = {0};
    argv_add(&command, "scancel", NULL);
    array_push(&command, xasprintf("--signal=%d", signal));
    array_push(&command, xasprintf("%s.%s", job->batch_id, job->step));
    struct wait_limit limit = {clock_ms() + attach_timeout(connection->options), -1};
    bool sent = child_run(&command, NULL, limit, &output, NULL);
    string_list_free(&command);
    return sent;
}

bool connection_signal(struct connection *connection, int signal, struct error *err)
{
    const struct job *job = &connection->job;
    struct signal_order to_ranks = {.signal = signal};
    /* First, because the agents may go with the launcher. */
    bool sent = signal == SIGKILL && ask_to_signal(connection->fleet, to_ranks);
    /* A standing `prte` also runs other jobs, and an mpirun's first job is the one it is for. */
    bool shared = job->launcher == LAUNCHER_OPENMPI5 &&
                  (text_starts_with(job->key, KEY_PMIX "prte-") || !text_ends_with(job->key, "@1"));
    if (job->launcher_pid && !shared)
        sent |= signal_launcher(connection, signal);
    else if (job->launcher == LAUNCHER_SRUN && *job->step && job_id_is_plausible(job->batch_id))
        sent |= signal_step(connection, signal);
    if (!sent && signal != SIGKILL)
        sent = ask_to_signal(connection->fleet, to_ranks);
    return sent || error_set(err, ERROR_FAILED, "no process of job %s could be signalled", job->id);
}
