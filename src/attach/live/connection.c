#include "attach/live/connection.h"

#include "attach/fleet/orders.h"
#include "attach/live/assemble.h"
#include "attach/locate/locate.h"
#include "attach/scan/proc.h"
#include "attach/schedulers/schedulers.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtimes/routes/route.h"
#include "session/absorb.h"
#include "session/encoding.h"
#include "session/request.h"
#include "symbols/naming.h"

#include <poll.h>

struct connection {
    const struct attach_options *options;
    int wake_fd;
    connection_listener *listener;
    void *context;
    struct fleet *fleet;
    struct namer *namer;
    struct known_job known;
    bool prepared;
    bool lacks_hosts; /* the last sample had ranks that are on no known host */
    bool ended;
};

struct connection *connection_create(const struct job *job, const struct attach_options *options,
                                     int wake_fd, connection_listener *listener, void *context,
                                     struct error *err)
{
    struct fleet *fleet = fleet_create(options, wake_fd, err);
    if (!fleet)
        return NULL;
    struct connection connection = {
        options, wake_fd, listener, context, fleet, namer_create(), .known.opened_ms = clock_ms()};
    job_copy(&connection.known.job, job);
    return xmemdup(&connection, sizeof connection);
}

void connection_destroy(struct connection *connection)
{
    fleet_destroy(connection->fleet);
    namer_destroy(connection->namer);
    array_free(&connection->known.ranks);
    job_free(&connection->known.job);
    free(connection);
}

struct fleet *connection_fleet(const struct connection *connection)
{
    return connection->fleet;
}

bool connection_has_ended(const struct connection *connection)
{
    return connection->ended;
}

static void note_rank(struct known_job *known, uint32_t rank, int64_t host, pid_t pid)
{
    while (known->ranks.count <= rank)
        array_push(&known->ranks, (struct known_rank){0});
    known->ranks.items[rank] = (struct known_rank){(uint32_t)(host + 1), pid};
}

/* Judged without an agent. Can take as long as the batch system does. */
static bool job_is_over(const struct connection *connection)
{
    const struct job *job = &connection->known.job;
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

static bool identify_batch_job(struct connection *connection, struct error *err)
{
    struct job *job = &connection->known.job;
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
    struct job *job = &connection->known.job;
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
    struct job *job = &connection->known.job;
    connection->listener(connection->context, LIVE_LOCATING, 0, 0);
    AUTO_FREE char *host =
        job->launcher_pid ? xstrdup(job->launcher_host) : launcher_host_of_key(job->key);
    bool by_scheduler = job->scheduler && *job->key;
    if (host && !host_is_local(host) && !by_scheduler)
        return locate_through_host(connection, host, err);
    return job_locate(job, connection->options,
                      attach_limit(connection->options, connection->wake_fd), err);
}

/* Finds out which job a batch job runs and where its ranks are, if that is not known. */
static bool prepare(struct connection *connection, struct error *err)
{
    struct job *job = &connection->known.job;
    if (connection->prepared && (job->located || !connection->lacks_hosts))
        return true;
    if (job->id_is_batch && !*job->key && !job->launcher_pid &&
        !identify_batch_job(connection, err))
        return false;
    connection->known.locate_trouble = (struct error){0};
    if (!job->located && locate(connection, &connection->known.locate_trouble))
        connection->known.locate_trouble = (struct error){0};
    if (job->host_count == 0 && job_is_over(connection))
        return error_set(err, ERROR_NOT_FOUND, "job %s has ended", job->id);
    if (job->host_count == 0)
        return error_set(err, ERROR_NOT_FOUND,
                         "cannot find the ranks of job %s: %s. If it is starting, try again; if "
                         "you know its hosts, give --hosts",
                         job->id,
                         connection->known.locate_trouble.code
                             ? connection->known.locate_trouble.message
                             : "none has started");
    if (!fleet_set_job(connection->fleet, job, err))
        return false;
    array_each (rank, &job->ranks)
        note_rank(&connection->known, rank->rank,
                  fleet_find_host(connection->fleet, job->hosts[rank->host]), rank->pid);
    connection->prepared = true;
    return true;
}

/* One sample: the hosts' reports are checked, joined and named. */
struct gathering {
    struct connection *connection;
    const struct sample_request *request;
    struct session *session;
    struct buffer *unnamed_frames; /* for each host */
    bool has_unnamed, any_alive;
    uint32_t ranks_reported, hidden;
};

static void take_reply(struct gathering *gathering, uint32_t host, struct session *reply)
{
    struct connection *connection = gathering->connection;
    string_id name = session_add_string(reply, fleet_host(connection->fleet, host).name);
    array_each (row, &reply->ranks) {
        row->host = name;
        note_rank(&connection->known, row->rank, host, (pid_t)row->pid);
    }
    AUTO_SESSION *unnamed = namer_unresolved(connection->namer, reply);
    if (unnamed)
        session_encode(unnamed, 0, &gathering->unnamed_frames[host]);
    gathering->has_unnamed |= unnamed != NULL;
    gathering->ranks_reported += (uint32_t)session_last_sample(reply)->processes.count;
    /* A host without ranks has observed nothing, and must not shorten the observed time. */
    if (reply->ranks.count > 0)
        session_join(gathering->session, reply);
}

/* Whether `host`, which is answering, is the last of those that the request is limited to. */
static bool ends_chosen_hosts(const struct gathering *gathering, uint32_t host)
{
    const struct connection *connection = gathering->connection;
    if (!gathering->request->hosts || !connection->known.job.size)
        return false;
    array_each (name, gathering->request->hosts) {
        int64_t chosen = fleet_find_host(connection->fleet, *name);
        if (chosen != host &&
            (chosen < 0 || !fleet_host(connection->fleet, (uint32_t)chosen).answered))
            return false;
    }
    return true;
}

static enum answer_outcome take_report(void *context, uint32_t host, struct decoder *payload,
                                       struct error *err)
{
    struct gathering *gathering = context;
    struct connection *connection = gathering->connection;
    struct host_report report;
    AUTO_SESSION *reply =
        message_get_report(payload, &report)
            ? session_decode(report.session.at, decoder_left(&report.session), WIRE_LIMIT, err)
            : NULL;
    if (!reply)
        error_set(err, ERROR_FORMAT, "the agent sent a sample that cannot be read");
    if (!reply || !assemble_check_reply(&connection->known, host, report.job_size, reply, err))
        return ANSWER_REFUSED;
    if (report.job_size)
        connection->known.job.size = report.job_size;
    gathering->hidden += report.hidden;
    gathering->any_alive |= report.alive;
    take_reply(gathering, host, reply);
    if (ends_chosen_hosts(gathering, host))
        return ANSWER_LAST;
    const struct rankset *chosen = &gathering->request->ranks;
    uint32_t wanted = rankset_is_empty(chosen) ? connection->known.job.size : rankset_size(chosen);
    return wanted && gathering->ranks_reported == wanted ? ANSWER_LAST : ANSWER_TAKEN;
}

static void pass_on_progress(void *context, bool starting, uint32_t answered, uint32_t asked)
{
    const struct connection *connection = ((struct gathering *)context)->connection;
    connection->listener(connection->context, starting ? LIVE_STARTING : LIVE_SAMPLING, answered,
                         asked);
}

static enum answer_outcome take_names(void *context, uint32_t host, struct decoder *payload,
                                      struct error *err)
{
    (void)host;
    AUTO_SESSION *answers = session_decode(payload->at, decoder_left(payload), WIRE_LIMIT, err);
    if (!answers)
        return ANSWER_REFUSED;
    namer_learn(context, answers);
    return ANSWER_TAKEN;
}

/* Even when woken: the namer asks about a frame only once until it has named a session. */
static void name_frames(struct gathering *gathering, bool ask)
{
    struct connection *connection = gathering->connection;
    struct fleet_order order = {.type = MESSAGE_NAME,
                                .payloads = gathering->unnamed_frames,
                                .connected_only = true,
                                .answered = take_names,
                                .context = connection->namer};
    if (ask && gathering->has_unnamed)
        fleet_ask(connection->fleet, &order);
    fleet_lend(connection->fleet);
    namer_name(connection->namer, gathering->session);
    fleet_reclaim(connection->fleet);
}

static const char *first_trouble(const struct connection *connection, const char **host)
{
    for (uint32_t i = 0; i < fleet_host_count(connection->fleet); i++) {
        struct fleet_host_status status = fleet_host(connection->fleet, i);
        *host = status.name;
        if (status.failed)
            return status.trouble;
    }
    return NULL;
}

static bool complete_sample(struct gathering *gathering, struct error *err)
{
    struct connection *connection = gathering->connection;
    struct session *session = gathering->session;
    const char *host;
    const char *trouble = first_trouble(connection, &host);
    if (trouble && gathering->ranks_reported == 0 && job_is_over(connection)) {
        connection->ended = true;
        return error_set(err, ERROR_NOT_FOUND, "job %s has ended", connection->known.job.id);
    }
    if (!connection->known.job.size && connection->known.ranks.count == 0)
        return trouble
                   ? error_set(err, ERROR_FAILED, "cannot reach %s: %s", host, trouble)
                   : error_set(err, ERROR_NOT_FOUND,
                               "job %s has no ranks at the moment; if it is starting, try again",
                               connection->known.job.id);
    if (session->samples.count == 0)
        session_add_sample(session);
    struct sample *sample = session_last_sample(session);
    sample->time_ms = clock_wall_ms(); /* the hosts' clocks may differ */
    sample->contents |= gathering->request->contents;
    connection->lacks_hosts = assemble_absent_ranks(&connection->known, connection->fleet,
                                                    gathering->request, gathering->hidden, session);
    session_sort(session);
    assemble_description(&connection->known.job, connection->fleet, session);
    connection->ended = !trouble && !gathering->any_alive && connection->known.job.located &&
                        connection->known.ranks.count > 0 && !gathering->request->hosts &&
                        rankset_is_empty(&gathering->request->ranks);
    return true;
}

struct session *connection_sample(struct connection *connection,
                                  const struct sample_request *request, struct error *err)
{
    if (connection->ended)
        error_set(err, ERROR_NOT_FOUND, "job %s has ended", connection->known.job.id);
    if (connection->ended || !prepare(connection, err))
        return NULL;
    uint32_t hosts = fleet_host_count(connection->fleet);
    struct gathering gathering = {.connection = connection,
                                  .request = request,
                                  .session = session_create(),
                                  .unnamed_frames = xcalloc(hosts, sizeof(struct buffer))};
    AUTO_BUFFER payload = {0};
    request_encode(request, &payload);
    struct fleet_order order = {.type = MESSAGE_SAMPLE,
                                .payload = &payload,
                                .work_ms = request->observe_ms,
                                .answered = take_report,
                                .progressed = pass_on_progress,
                                .context = &gathering};
    bool whole = fleet_ask(connection->fleet, &order)
                     ? complete_sample(&gathering, err)
                     : error_set(err, ERROR_CANCELLED, "cancelled");
    if (!whole) {
        session_destroy(gathering.session);
        gathering.session = session_create();
        session_add_sample(gathering.session);
    }
    connection->listener(connection->context, LIVE_NAMING, hosts, hosts);
    name_frames(&gathering, whole);
    for (uint32_t i = 0; i < hosts; i++)
        buffer_free(&gathering.unnamed_frames[i]);
    free(gathering.unnamed_frames);
    if (whole)
        return gathering.session;
    session_destroy(gathering.session);
    return NULL;
}

bool connection_pause(struct connection *connection, bool pause, bool *holds, struct error *err)
{
    struct fleet_order order = {.type = pause ? MESSAGE_PAUSE : MESSAGE_RESUME,
                                .connected_only = !pause};
    fleet_set_paused(connection->fleet, pause);
    bool asked = (!pause || prepare(connection, err)) && fleet_ask(connection->fleet, &order);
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
    bool running = connection->known.ranks.count == 0;
    bool all_known = connection->known.ranks.count >= connection->known.job.size;
    array_each (where, &connection->known.ranks) {
        all_known &= where->host != 0;
        running |= where->host && !fleet_host(connection->fleet, where->host - 1).ended;
    }
    for (uint32_t i = 0; i < fleet_host_count(connection->fleet); i++) {
        struct fleet_host_status host = fleet_host(connection->fleet, i);
        connected += host.connected;
        running |= !all_known && (!host.ended || !connection->known.job.located);
    }
    if (!connection->ended)
        connection->ended = !running || (connected == 0 && job_is_over(connection));
    return connected > 0 && !connection->ended;
}

bool connection_signal(struct connection *connection, int signal, struct error *err)
{
    return prepare(connection, err) && fleet_signal_job(connection->fleet, &connection->known.job,
                                                        connection->options, signal, err);
}
