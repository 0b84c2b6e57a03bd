#include "attach/live/connection.h"

#include "attach/fleet/orders.h"
#include "attach/locate/locate.h"
#include "attach/scan/proc.h"
#include "attach/schedulers/schedulers.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtimes/routes/route.h"
#include "symbols/naming.h"

#include <poll.h>
#include <sys/param.h>

bool connection_open(struct connection *connection, const struct job *job, struct error *err)
{
    connection->fleet = fleet_create(connection->options, connection->wake_fd, err);
    if (!connection->fleet)
        return false;
    connection->namer = namer_create();
    connection->opened_ms = clock_ms();
    job_copy(&connection->job, job);
    job_copy(&connection->chosen, job);
    return true;
}

void connection_close(struct connection *connection)
{
    fleet_destroy(&connection->fleet);
    namer_destroy(connection->namer);
    array_free(&connection->ranks);
    log_finder_free(&connection->log_finder);
    job_free(&connection->job);
    job_free(&connection->chosen);
    free(connection->silence);
}

void connection_note_rank(struct connection *connection, uint32_t rank, int64_t host, pid_t pid)
{
    while (connection->ranks.count <= rank)
        array_push(&connection->ranks, (struct known_rank){0});
    connection->ranks.items[rank] = (struct known_rank){(uint32_t)(host + 1), pid};
}

bool connection_job_is_over(const struct connection *connection)
{
    const struct job *job = &connection->job;
    AUTO_JOB probe = job_on_host(job, NULL);
    struct wait_limit limit = attach_limit(connection->options, connection->wake_fd);
    struct error reason;
    if (job->scheduler && !scheduler_add_hosts(&probe, limit, &reason) &&
        reason.code == ERROR_NOT_FOUND)
        return true;
    return job->host_count == 0 && job->launcher_pid && host_is_local(job->launcher_host) &&
           !proc_is_running(job->launcher_pid, job->launcher_start_ticks);
}

bool connection_end(struct connection *connection, struct error *err)
{
    connection->ended = true;
    return error_set(err, ERROR_NOT_FOUND, "job %s has ended", connection->job.id);
}

static bool identify_batch_job(struct connection *connection, struct error *err)
{
    struct job *job = &connection->job;
    connection->listener(connection->context, LIVE_STARTING,
                         (struct fleet_progress){.asked = (uint32_t)job->host_count});
    if (!connection->options->via || !connection->options->via->needs_launcher)
        return fleet_identify_job(connection->fleet, job, err);
    struct attach_options plain = *connection->options;
    plain.via = NULL;
    AUTO_FLEET *fleet = fleet_create(&plain, connection->wake_fd, err);
    return fleet && fleet_identify_job(fleet, job, err);
}

/* A step that shows no ranks is starting or hides them; only a whole job has a script. */
static bool identify_job_or_script(struct connection *connection, struct error *err)
{
    struct error reason;
    if (identify_batch_job(connection, &reason))
        return true;
    if (reason.code == ERROR_NOT_FOUND && connection->options->shows_script &&
        !*connection->job.step && fleet_list_script(connection->fleet, &connection->job)) {
        free(connection->silence);
        connection->silence = fleet_describe_silence(connection->fleet);
        return true;
    }
    if (reason.code != ERROR_CANCELLED && reason.code != ERROR_USAGE &&
        connection_job_is_over(connection))
        return connection_end(connection, err);
    return error_set(err, reason.code, "%s", reason.message);
}

static bool locate_through_host(struct connection *connection, char *host, struct error *err)
{
    struct job *job = &connection->job;
    AUTO_JOB_LIST found = {0};
    if (!hosts_list_jobs(&(string_list){&host, 1, 1}, job->launcher_pid, connection->options,
                         connection->wake_fd, &found, err))
        return false;
    array_each (seen, &found) {
        if (seen->launcher_pid && (!*job->key || text_equal(seen->key, job->key) ||
                                   (seen->launcher_pid == job->launcher_pid &&
                                    text_starts_with(seen->key, KEY_PROVISIONAL)))) {
            job_replace(job, seen);
            return true;
        }
    }
    return error_set(err, ERROR_NOT_FOUND, "its launcher on %s has died", host);
}

static bool locate(struct connection *connection, struct error *err)
{
    struct job *job = &connection->job;
    connection->listener(connection->context, LIVE_LOCATING, (struct fleet_progress){0});
    AUTO_FREE char *host =
        job->launcher_pid ? xstrdup(job->launcher_host) : launcher_host_of_key(job->key);
    bool by_scheduler = job->scheduler && *job->key;
    if (host && !host_is_local(host) && !by_scheduler)
        return locate_through_host(connection, host, err);
    return job_locate(job, connection->options,
                      attach_limit(connection->options, connection->wake_fd), err);
}

bool connection_prepare(struct connection *connection, struct error *err)
{
    struct job *job = &connection->job;
    if (job->launcher == &launcher_script) { /* it may have moved on, or started its ranks */
        job_replace(job, &connection->chosen);
        connection->ranks.count = 0;
        connection->prepared = false;
    }
    if (connection->prepared && !text_starts_with(job->key, KEY_PROVISIONAL) &&
        (job->located || !connection->lacks_hosts))
        return true;
    if (job->id_is_batch && !*job->key && !job->launcher_pid &&
        !identify_job_or_script(connection, err))
        return false;
    struct error *trouble = &connection->locate_trouble;
    *trouble = (struct error){0};
    if (!job->located && locate(connection, trouble))
        *trouble = (struct error){0};
    if (!fleet_complete_job(connection->fleet, job, err))
        return false;
    if (job->host_count == 0 && connection_job_is_over(connection))
        return error_set(err, ERROR_NOT_FOUND, "job %s has ended", job->id);
    if (job->host_count == 0)
        return error_set(err, ERROR_NOT_FOUND,
                         "cannot find the ranks of job %s: %s. If it is starting, try again; if "
                         "you know its hosts, give --hosts",
                         job->id, trouble->code ? trouble->message : "none has started");
    if (!fleet_set_job(connection->fleet, job, err))
        return false;
    array_each (rank, &job->ranks)
        connection_note_rank(connection, rank->rank,
                             fleet_find_host(connection->fleet, job->hosts[rank->host]), rank->pid);
    connection->inner = NULL;
    connection->may_have_spawned |= job->spawned.count > 0;
    connection->prepared = true;
    return true;
}

/* A launcher can spawn on any host of its batch job, or wherever it holds a remote shell. */
static void add_launchers_hosts(struct connection *connection)
{
    struct job *job = &connection->job;
    if (job->scheduler)
        scheduler_add_hosts(job, attach_limit(connection->options, connection->wake_fd), NULL);
    else if (job->launcher_pid)
        job_add_host(job, job->launcher_host);
}

bool connection_list_worlds(struct connection *connection)
{
    struct job *job = &connection->job;
    if (fleet_is_paused(connection->fleet)) /* agents keep their ranks, and so the numbers */
        return false;
    if (!connection->has_listed_worlds)
        add_launchers_hosts(connection);
    connection->has_listed_worlds = true;
    AUTO_ARRAY world_list before = job_worlds(job);
    connection->has_mixed_worlds = !fleet_list_worlds(connection->fleet, job);
    fleet_set_job(connection->fleet, job, NULL);
    AUTO_ARRAY world_list after = job_worlds(job);
    size_t same = 0;
    while (same < before.count && same < after.count &&
           memcmp(&before.items[same], &after.items[same], sizeof *after.items) == 0)
        same++;
    if (same < before.count)
        connection->ranks.count =
            MIN(connection->ranks.count, MAX(before.items[same].rank, job->size));
    return same < MAX(before.count, after.count);
}

bool connection_pause(struct connection *connection, bool pause, bool *holds, struct error *err)
{
    struct fleet_order order = {.type = pause ? MESSAGE_PAUSE : MESSAGE_RESUME,
                                .connected_only = !pause};
    fleet_set_paused(connection->fleet, pause);
    bool asked =
        (!pause || connection_prepare(connection, err)) && fleet_ask(connection->fleet, &order);
    *holds = false;
    for (uint32_t i = 0; asked && pause && i < fleet_host_count(connection->fleet); i++) {
        struct fleet_host_status host = fleet_host(connection->fleet, i);
        *holds |= host.answered;
        if (host.failed)
            error_set(err, ERROR_FAILED, "%s: %s", host.name, host.trouble);
    }
    bool interrupted = !asked && connection_is_woken(connection);
    fleet_set_paused(connection->fleet, *holds || (pause && interrupted));
    return !interrupted;
}

bool connection_is_woken(const struct connection *connection)
{
    return poll(&(struct pollfd){connection->wake_fd, POLLIN, 0}, 1, 0) > 0;
}

bool connection_take_news(struct connection *connection)
{
    uint32_t connected = 0;
    bool running = connection->ranks.count == 0;
    bool all_known = connection->ranks.count >= connection->job.size;
    array_each (where, &connection->ranks) {
        all_known &= where->host != 0;
        running |= where->host && !fleet_host(connection->fleet, where->host - 1).ended;
    }
    for (uint32_t i = 0; i < fleet_host_count(connection->fleet); i++) {
        struct fleet_host_status host = fleet_host(connection->fleet, i);
        connected += host.connected;
        running |= !all_known && (!host.ended || !connection->job.located);
    }
    if (!connection->ended)
        connection->ended = !running || (connected == 0 && connection_job_is_over(connection));
    return connected > 0 && !connection->ended;
}
