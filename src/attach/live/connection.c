#include "attach/live/connection.h"

#include "attach/fleet/listing.h"
#include "attach/locate/locate.h"
#include "attach/scan/proc.h"
#include "attach/schedulers/schedulers.h"
#include "base/text.h"
#include "runtimes/routes/route.h"

#include <signal.h>

struct known_rank *connection_rank(struct connection *connection, uint32_t rank)
{
    while (connection->ranks.count <= rank)
        array_push(&connection->ranks, (struct known_rank){0});
    return &connection->ranks.items[rank];
}

static bool identify_batch_job(struct connection *connection, struct error *err)
{
    struct job *job = &connection->job;
    connection->listener(connection->context, LIVE_STARTING, 0, (uint32_t)job->host_count);
    if (!connection->options->via || !connection->options->via->needs_launcher)
        return fleet_identify_job(connection->fleet, job, err);
    struct attach_options plain = *connection->options;
    plain.via = NULL;
    struct fleet *fleet = fleet_create(&plain, connection->wake_fd, err);
    bool identified = fleet && fleet_identify_job(fleet, job, err);
    fleet_destroy(fleet);
    return identified;
}

static bool locate_through_host(struct connection *connection, char *host, struct error *err)
{
    struct job *job = &connection->job;
    struct job_list found = {0};
    struct list_order order = {.pid = job->launcher_pid, .locate = true};
    if (!hosts_list_jobs(&(string_list){&host, 1, 1}, order, connection->options,
                         connection->wake_fd, &found, err))
        return false;
    bool located = false;
    array_each (seen, &found) {
        if (located || !seen->launcher_pid || (*job->key && !text_equal(seen->key, job->key)))
            continue;
        job_replace(job, seen);
        located = true;
    }
    job_list_free(&found);
    return located || error_set(err, ERROR_NOT_FOUND, "its launcher on %s has died", host);
}

static bool locate(struct connection *connection, struct error *err)
{
    struct job *job = &connection->job;
    connection->listener(connection->context, LIVE_LOCATING, 0, 0);
    AUTO_FREE char *host =
        job->launcher_pid ? xstrdup(job->launcher_host) : launcher_host_of_key(job->key);
    bool by_scheduler = job->scheduler && *job->key;
    if (host && !host_is_local(host) && !by_scheduler)
        return locate_through_host(connection, host, err);
    return job_locate(job, connection->options,
                      attach_limit(connection->options, connection->wake_fd), err);
}

static void note_known_ranks(struct connection *connection)
{
    const struct job *job = &connection->job;
    array_each (rank, &job->ranks) {
        struct known_rank *known = connection_rank(connection, rank->rank);
        int64_t host = fleet_find_host(connection->fleet, job->hosts[rank->host]);
        *known = (struct known_rank){(uint32_t)(host + 1), rank->pid};
    }
}

bool connection_prepare(struct connection *connection, struct error *err)
{
    struct job *job = &connection->job;
    if (connection->prepared && (job->located || !connection->lacks_hosts))
        return true;
    if (job->id_is_batch && !*job->key && !job->launcher_pid &&
        !identify_batch_job(connection, err))
        return false;
    connection->locate_trouble = (struct error){0};
    if (!job->located && locate(connection, &connection->locate_trouble))
        connection->locate_trouble = (struct error){0};
    if (job->host_count == 0 && connection_job_is_over(connection))
        return error_set(err, ERROR_NOT_FOUND, "job %s has ended", job->id);
    if (job->host_count == 0)
        return error_set(err, ERROR_NOT_FOUND,
                         "cannot find the ranks of job %s: %s. If it is starting, try again; if "
                         "you know its hosts, give --hosts",
                         job->id,
                         connection->locate_trouble.code ? connection->locate_trouble.message
                                                         : "none has started");
    if (!fleet_set_job(connection->fleet, job, err))
        return false;
    note_known_ranks(connection);
    connection->prepared = true;
    return true;
}

bool connection_job_is_over(const struct connection *connection)
{
    const struct job *job = &connection->job;
    if (job->scheduler) {
        struct job probe;
        struct error reason;
        job_copy(&probe, job);
        probe.located = false;
        bool over = !scheduler_add_hosts(
                        &probe, attach_limit(connection->options, connection->wake_fd), &reason) &&
                    reason.code == ERROR_NOT_FOUND;
        job_free(&probe);
        if (over)
            return true;
    }
    return job->host_count == 0 && job->launcher_pid && host_is_local(job->launcher_host) &&
           !proc_is_running(job->launcher_pid, job->launcher_start_ticks);
}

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
    struct fleet_order fleet_order = {
        .type = MESSAGE_SIGNAL, .payload = &payload, .answered = add_count, .context = &count};
    fleet_ask(fleet, &fleet_order);
    return count > 0;
}

static bool signal_launcher(const struct connection *connection, int signal)
{
    const struct job *job = &connection->job;
    if (host_is_local(job->launcher_host))
        return proc_signal(job->launcher_pid, job->launcher_start_ticks, signal);
    struct attach_options plain = *connection->options;
    plain.via = NULL;
    struct job there = job_on_host(job, job->launcher_host);
    there.launcher_pid = 0; /* so that no route goes through it */
    struct fleet *fleet = fleet_create(&plain, -1, NULL);
    bool sent = fleet && fleet_set_job(fleet, &there, NULL) &&
                ask_to_signal(fleet, (struct signal_order){signal, job->launcher_pid,
                                                           job->launcher_start_ticks});
    fleet_destroy(fleet);
    job_free(&there);
    return sent;
}

bool connection_signal(struct connection *connection, int signal, struct error *err)
{
    const struct job *job = &connection->job;
    struct signal_order to_ranks = {.signal = signal};
    /* First, because the agents may go with the launcher. */
    bool sent = signal == SIGKILL && ask_to_signal(connection->fleet, to_ranks);
    bool shared = job->launcher->is_shared && job->launcher->is_shared(job->key);
    bool is_step = job->launcher->runs_steps && *job->step && job->scheduler &&
                   job->scheduler->signal_step && job->scheduler->is_job_id(job->batch_id);
    if (job->launcher_pid && !shared)
        sent |= signal_launcher(connection, signal);
    else if (is_step)
        sent |= job->scheduler->signal_step(job->batch_id, job->step, signal,
                                            attach_limit(connection->options, -1));
    if (!sent && signal != SIGKILL)
        sent = ask_to_signal(connection->fleet, to_ranks);
    return sent || error_set(err, ERROR_FAILED, "no process of job %s could be signalled", job->id);
}
