/* One sample: the hosts' reports are checked, joined and named. */
#include "attach/live/connection.h"

#include "attach/job_name.h"
#include "attach/live/absent.h"
#include "attach/schedulers/batch.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "runtimes/mpi_calls.h"
#include "runtimes/programs.h"
#include "runtimes/routes/route.h"
#include "session/absorb.h"
#include "session/encoding.h"
#include "session/request.h"
#include "session/send_tracing.h"
#include "symbols/naming.h"

/* What is kept of one host while a sample is gathered. */
struct host_part {
    struct buffer draft;   /* a report of its stacks alone, if its answer was overdue */
    struct session *reply; /* if it brought new frames, which it may have to name */
};

struct gathering {
    struct connection *connection;
    const struct sample_request *request;
    struct session *session;
    uint32_t host_count;
    struct host_part *parts;       /* for each host */
    struct buffer *unnamed_frames; /* likewise */
    bool has_unnamed, any_alive;
    uint32_t ranks_reported, hidden;
};

static bool rows_are_of_listed_ranks(const struct session *reply, const struct table_kind *kind)
{
    const struct table *table = table_of(session_last_sample(reply), kind);
    size_t listed = 0;
    for (size_t i = 0; i < table->count; i++) {
        uint32_t rank = table_rank_at(table, kind->schema->row_size, i);
        while (listed < reply->ranks.count && reply->ranks.items[listed].rank < rank)
            listed++;
        if (listed == reply->ranks.count || reply->ranks.items[listed].rank != rank)
            return false;
    }
    return true;
}

/* Fails if a host speaks of what is not its own. `size` is the job's by its word, or 0. */
static bool check_reply(const struct connection *connection, uint32_t host, uint32_t size,
                        const struct session *reply, struct error *err)
{
    if (reply->samples.count != 1)
        return error_set(err, ERROR_FORMAT, "the agent sent no sample");
    if (size && connection->job.size && size != connection->job.size)
        return error_set(err, ERROR_FORMAT, "its ranks are of a job of %u ranks, not %u", size,
                         connection->job.size);
    const bool has_worlds = connection->job.spawned.count > 0;
    if (size && has_worlds && !connection->job.size)
        return error_set(err, ERROR_FORMAT, "it has ranks that it did not list; sample again");
    size = size && !has_worlds ? size : job_rank_count(&connection->job);
    array_each (row, &reply->ranks) {
        uint32_t owner =
            row->rank < connection->ranks.count ? connection->ranks.items[row->rank].host : 0;
        if ((size && row->rank >= size) || (owner && owner != host + 1))
            return error_set(err, ERROR_FORMAT,
                             "the agent spoke of rank %u, which is not on that host", row->rank);
    }
    for (size_t i = 0; i < sample_table_count; i++)
        if (!rows_are_of_listed_ranks(reply, &sample_tables[i]))
            return error_set(err, ERROR_FORMAT, "the agent spoke of ranks that it does not have");
    return true;
}

/* The route that reached most other hosts, or NULL if none reached any; and a note for those that
 * needed a second choice. */
static const struct route_type *describe_routes(const struct fleet *fleet, struct session *session)
{
    uint32_t counts[ROUTE_LIMIT] = {0};
    AUTO_ARRAY ARRAY(const char *) diverted = {0};
    struct fleet_host_status example = {0};
    for (uint32_t i = 0; i < fleet_host_count(fleet); i++) {
        struct fleet_host_status host = fleet_host(fleet, i);
        if (host.route)
            counts[route_index(host.route)]++;
        if (host.answered && host.detour) {
            example = host;
            array_push(&diverted, host.name);
        }
    }
    if (diverted.count > 0) {
        AUTO_BUFFER hosts = {0};
        hostlist_format(&hosts, diverted.items, diverted.count);
        session_add_note(session, "reached %s by %s after a failure: %s", buffer_text(&hosts),
                         example.route->name, example.detour);
    }
    const struct route_type *most = counts[route_index(&local_route)] ? &local_route : NULL;
    uint32_t highest = 0;
    for (size_t i = 0; route_types[i]; i++) {
        if (route_types[i] != &local_route && counts[i] > highest) {
            most = route_types[i];
            highest = counts[i];
        }
    }
    return most;
}

static void describe_job(const struct job *job, const struct fleet *fleet, struct session *session)
{
    AUTO_FREE char *arguments = job_arguments(job);
    const struct route_type *via = describe_routes(fleet, session);
    session->job.size = job_rank_count(job);
    session->job.id = session_add_string(session, job->id);
    /* Hydra's mpiexec does not show what it runs. */
    const char *command =
        session_string(session, session->ranks.count ? session->ranks.items[0].command : 0);
    AUTO_FREE char *program = command_program(command);
    const char *name = *job->name ? job->name : program;
    AUTO_FREE char *script = program_is_python(name) ? job_name_of_script(command) : NULL;
    session->job.name = session_add_string(session, script ? script : name);
    session->job.launcher = session_add_string(session, job_launcher_name(job));
    session->job.scheduler = job->scheduler ? session_add_string(session, job->scheduler->name) : 0;
    session->job.via = via ? session_add_string(session, via->name) : 0;
    session->job.arguments = session_add_string(session, arguments);
    session->job.front_host = session_add_string(session, this_host());
}

/* What the outer launcher said of sizes and ranks was about its tasks. */
static void renumber_by_inner(struct connection *connection, const struct host_report *report)
{
    connection->inner = report->inner;
    connection->job.located &= connection->job.size >= report->inner_copies;
    connection->job.size = report->job_size;
    connection->job.ranks.count = connection->ranks.count = 0;
}

static void note_script(const struct connection *connection, struct session *session)
{
    session_add_note(session, "no MPI rank was found, so the processes of the job's script are "
                              "shown, and numbered like ranks");
    if (connection->silence)
        session_add_note(session, "%s", connection->silence);
}

/* The session in a host's report; NULL if that cannot be read or believed. */
static struct session *read_report(struct gathering *gathering, uint32_t host,
                                   struct decoder *payload, struct error *err)
{
    struct connection *connection = gathering->connection;
    struct host_report report;
    struct session *reply =
        message_get_report(payload, &report)
            ? session_decode(report.session.at, decoder_left(&report.session), WIRE_LIMIT, err)
            : NULL;
    if (!reply)
        error_set(err, ERROR_FORMAT, "the agent sent a sample that cannot be read");
    else if (report.inner && !connection->inner && gathering->ranks_reported == 0)
        renumber_by_inner(connection, &report);
    if (!reply || !check_reply(connection, host, report.job_size, reply, err)) {
        session_destroy(reply);
        return NULL;
    }
    if (report.job_size)
        connection->job.size = report.job_size;
    gathering->hidden += report.hidden;
    gathering->any_alive |= report.alive;
    connection->may_have_spawned |= report.has_spawned;
    return reply;
}

/* Takes the reply over. */
static void join_reply(struct gathering *gathering, uint32_t host, struct session *reply)
{
    struct connection *connection = gathering->connection;
    string_id name = session_add_string(reply, fleet_host(connection->fleet, host).name);
    array_each (row, &reply->ranks) {
        row->host = name;
        connection_note_rank(connection, row->rank, host, (pid_t)row->pid);
    }
    gathering->ranks_reported += (uint32_t)session_last_sample(reply)->processes.count;
    const uint32_t frames = session_pool_limit(gathering->session, POOL_FRAME);
    /* A host without ranks has observed nothing, and must not shorten the observed time. */
    if (reply->ranks.count > 0)
        session_join(gathering->session, reply);
    if (session_pool_limit(gathering->session, POOL_FRAME) > frames)
        gathering->parts[host].reply = reply;
    else
        session_destroy(reply);
}

static void keep_draft(void *context, uint32_t host, struct decoder *payload)
{
    struct buffer *draft = &((struct gathering *)context)->parts[host].draft;
    buffer_truncate(draft, 0);
    buffer_append(draft, payload->at, decoder_left(payload));
}

/* Its ranks have stacks, but also a problem, so that no verdict and no kill rests on them. */
static void join_draft(struct gathering *gathering, uint32_t index)
{
    const struct fleet_host_status host = fleet_host(gathering->connection->fleet, index);
    const struct buffer *draft = &gathering->parts[index].draft;
    if (!host.failed || draft->length == 0)
        return;
    struct decoder payload = decoder_over(draft->data, draft->length);
    struct session *reply = read_report(gathering, index, &payload, NULL);
    if (!reply)
        return;
    AUTO_FREE char *subject = xasprintf("only the stacks were read: %s", host.name);
    const struct reason reason = reason_of_failure(reply, subject, &host);
    struct sample *sample = session_last_sample(reply);
    array_each (row, &sample->processes) {
        if (row->problem == PROBLEM_NONE) {
            row->problem = (uint8_t)reason.problem;
            row->problem_text = reason.text;
        }
    }
    const struct sample *others = session_last_sample(gathering->session);
    sample->observed_ms = others ? others->observed_ms : 0;
    join_reply(gathering, index, reply);
}

/* Whether `host`, which is answering, is the last of those that the request is limited to. */
static bool ends_chosen_hosts(const struct gathering *gathering, uint32_t host)
{
    const struct connection *connection = gathering->connection;
    if (!gathering->request->hosts || !connection->job.size)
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
    struct session *reply = read_report(gathering, host, payload, err);
    if (!reply)
        return ANSWER_REFUSED;
    join_reply(gathering, host, reply);
    if (ends_chosen_hosts(gathering, host))
        return ANSWER_LAST;
    const struct rankset *chosen = &gathering->request->ranks;
    uint32_t wanted =
        rankset_is_empty(chosen) ? job_rank_count(&connection->job) : rankset_size(chosen);
    return wanted && gathering->ranks_reported == wanted ? ANSWER_LAST : ANSWER_TAKEN;
}

static void pass_on_progress(void *context, struct fleet_progress hosts)
{
    const struct connection *connection = ((struct gathering *)context)->connection;
    connection->listener(connection->context, hosts.starting ? LIVE_STARTING : LIVE_SAMPLING,
                         hosts);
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

static void find_unnamed_frames(void *context)
{
    struct gathering *gathering = context;
    for (uint32_t host = 0; host < gathering->host_count; host++) {
        const struct session *reply = gathering->parts[host].reply;
        AUTO_SESSION *unnamed =
            reply ? namer_unresolved(gathering->connection->namer, reply) : NULL;
        if (unnamed)
            session_encode(unnamed, 0, &gathering->unnamed_frames[host]);
        gathering->has_unnamed |= unnamed != NULL;
    }
}

static void name_frames(void *context)
{
    const struct gathering *gathering = context;
    namer_name(gathering->connection->namer, gathering->session);
}

/* The files may be slow to read here too, so the leases are kept up meanwhile. */
static void name_sample(struct gathering *gathering)
{
    struct connection *connection = gathering->connection;
    const uint32_t hosts = gathering->host_count;
    connection->listener(connection->context, LIVE_NAMING,
                         (struct fleet_progress){.answered = hosts, .asked = hosts});
    fleet_keep_during(connection->fleet, find_unnamed_frames, gathering);
    struct fleet_order order = {.type = MESSAGE_NAME,
                                .payloads = gathering->unnamed_frames,
                                .connected_only = true,
                                .answered = take_names,
                                .context = connection->namer};
    if (gathering->has_unnamed)
        fleet_ask(connection->fleet, &order);
    /* Even when woken: the namer asks about a frame only once until it has named a session. */
    fleet_keep_during(connection->fleet, name_frames, gathering);
}

static void describe_worlds(const struct connection *connection, struct session *session)
{
    world_list *worlds = &session_last_sample(session)->worlds;
    array_free(worlds);
    *worlds = job_worlds(&connection->job);
    if (worlds->count > 0)
        session_add_note(session,
                         "ranks from %u on are those that MPI_Comm_spawn started, world "
                         "after world; the program numbers each from 0",
                         connection->job.size);
    /* The ranks of worlds that have ended stay in a session of many samples, but not in the job. */
    if (connection->has_listed_worlds && worlds->count == 0 && connection->job.size)
        array_push(worlds, (struct world_row){.size = connection->job.size});
    if (connection->has_mixed_worlds)
        session_add_note(session, "the job's spawned worlds cannot be told apart, and are left "
                                  "out; name their processes with --processes");
}

/* The first that failed; one that has not, if none did. */
static struct fleet_host_status first_failed(const struct fleet *fleet)
{
    struct fleet_host_status host = {0};
    for (uint32_t i = 0; i < fleet_host_count(fleet) && !host.failed; i++)
        host = fleet_host(fleet, i);
    return host;
}

/* The launcher may be here, where no rank is and so no agent has looked. */
static void complete_logs(struct connection *connection, struct session *session)
{
    struct sample *sample = session_last_sample(session);
    bool has_launchers = false;
    array_each (log, &sample->logs)
        has_launchers |= log->is_launchers;
    if (!has_launchers && session->ranks.count)
        logs_add(&connection->log_finder, &connection->job, false, session);
    logs_merge(session, sample);
}

static bool complete_sample(struct gathering *gathering, struct error *err)
{
    struct connection *connection = gathering->connection;
    struct session *session = gathering->session;
    for (uint32_t i = 0; i < gathering->host_count; i++)
        join_draft(gathering, i);
    const struct fleet_host_status host = first_failed(connection->fleet);
    if (host.failed && !gathering->any_alive && connection_job_is_over(connection))
        return connection_end(connection, err);
    if (!job_rank_count(&connection->job) && connection->ranks.count == 0)
        return host.failed
                   ? error_set(err, ERROR_FAILED, "cannot reach %s: %s", host.name, host.trouble)
                   : error_set(err, ERROR_NOT_FOUND,
                               "job %s has no ranks at the moment; if it is starting, try again",
                               connection->job.id);
    if (session->samples.count == 0)
        session_add_sample(session);
    struct sample *sample = session_last_sample(session);
    sample->time_ms = clock_wall_ms(); /* the hosts' clocks may differ */
    sample->contents |= gathering->request->contents;
    connection->lacks_hosts =
        absent_ranks_add(connection, gathering->request, gathering->hidden, session);
    describe_worlds(connection, session);
    session_sort(session);
    sample_trace_sends(session, sample);
    const bool is_script = connection->job.launcher == &launcher_script;
    if (is_script)
        note_script(connection, session);
    describe_job(&connection->job, connection->fleet, session);
    if (sample->contents & SAMPLE_LOGS)
        complete_logs(connection, session);
    if (connection->inner)
        session->job.launcher = session_add_string(session, connection->inner->name);
    connection->ended = !is_script && !host.failed && !gathering->any_alive &&
                        connection->job.located && connection->ranks.count > 0 &&
                        !gathering->request->hosts && rankset_is_empty(&gathering->request->ranks);
    return true;
}

static struct session *gather_sample(struct connection *connection,
                                     const struct sample_request *request, struct error *err)
{
    uint32_t hosts = fleet_host_count(connection->fleet);
    struct gathering gathering = {.connection = connection,
                                  .request = request,
                                  .session = session_create(),
                                  .host_count = hosts,
                                  .parts = xcalloc(hosts, sizeof(struct host_part)),
                                  .unnamed_frames = xcalloc(hosts, sizeof(struct buffer))};
    AUTO_BUFFER payload = {0};
    request_encode(request, &payload);
    struct fleet_order order = {.type = MESSAGE_SAMPLE,
                                .payload = &payload,
                                .work_ms = request->observe_ms,
                                .answered = take_report,
                                .drafted = keep_draft,
                                .progressed = pass_on_progress,
                                .context = &gathering};
    bool whole = fleet_ask(connection->fleet, &order)
                     ? complete_sample(&gathering, err)
                     : error_set(err, ERROR_CANCELLED, "cancelled");
    if (whole)
        name_sample(&gathering);
    for (uint32_t i = 0; i < hosts; i++) {
        buffer_free(&gathering.parts[i].draft);
        session_destroy(gathering.parts[i].reply);
        buffer_free(&gathering.unnamed_frames[i]);
    }
    free(gathering.parts);
    free(gathering.unnamed_frames);
    if (!whole)
        session_destroy(gathering.session);
    return whole ? gathering.session : NULL;
}

/* The only sign of a world that shares no host with the ranks that we know. */
static bool waits_for_outsiders(const struct session *session)
{
    for (comm_id id = 1; id < session_pool_limit(session, POOL_COMM); id++) {
        const struct comm *comm = session_comm(session, id);
        if (!comm->members || (comm->flags & COMM_INTER && !comm->remote))
            return true;
    }
    array_each (call, &session_last_sample(session)->calls)
        if (mpi_call_has(mpi_call_find(session_string(session, call->name)), TRAIT_SPAWNS))
            return true;
    return false;
}

struct session *connection_sample(struct connection *connection,
                                  const struct sample_request *request, struct error *err)
{
    const bool is_ready =
        connection->ended ? connection_end(connection, err) : connection_prepare(connection, err);
    if (!is_ready)
        return NULL;
    if (!connection->may_have_spawned) {
        struct session *session = gather_sample(connection, request, err);
        connection->may_have_spawned |=
            session && connection->job.launcher->world_of_rank && waits_for_outsiders(session);
        if (!session || !connection->may_have_spawned)
            return session;
        if (!connection_list_worlds(connection)) {
            describe_worlds(connection, session);
            return session;
        }
        session_destroy(session);
        connection->ended = false;
    } else {
        connection_list_worlds(connection);
    }
    return gather_sample(connection, request, err);
}
