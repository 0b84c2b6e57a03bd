#include "attach/live/assemble.h"

#include "attach/job.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "runtimes/routes/route.h"
#include "session/request.h"
#include "session/session.h"

/* A launcher starts the ranks of one host within this long of each other. */
enum { STARTING_SECONDS = 2, HOSTS_WIDTH = 120 };

struct reason {
    enum rank_problem problem;
    string_id text, host;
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

bool assemble_check_reply(const struct known_job *known, uint32_t host, uint32_t size,
                          const struct session *reply, struct error *err)
{
    if (reply->samples.count != 1)
        return error_set(err, ERROR_FORMAT, "the agent sent no sample");
    if (size && known->job.size && size != known->job.size)
        return error_set(err, ERROR_FORMAT, "its ranks are of a job of %u ranks, not %u", size,
                         known->job.size);
    size = size ? size : known->job.size;
    array_each (row, &reply->ranks) {
        uint32_t owner = row->rank < known->ranks.count ? known->ranks.items[row->rank].host : 0;
        if ((size && row->rank >= size) || (owner && owner != host + 1))
            return error_set(err, ERROR_FORMAT,
                             "the agent spoke of rank %u, which is not on that host", row->rank);
    }
    for (size_t i = 0; i < sample_table_count; i++)
        if (!rows_are_of_listed_ranks(reply, &sample_tables[i]))
            return error_set(err, ERROR_FORMAT, "the agent spoke of ranks that it does not have");
    return true;
}

static struct reason reason_of_silence(struct session *session, const char *hosts,
                                       const char *trouble)
{
    const char *joint = text_starts_with(trouble, "did not") ? " " : ": ";
    return (struct reason){PROBLEM_SILENT,
                           session_add_stringf(session, "%s%s%s", hosts, joint, trouble), 0};
}

static struct reason reason_on_host(const struct fleet *fleet, struct known_rank where,
                                    struct session *session)
{
    struct fleet_host_status host = fleet_host(fleet, where.host - 1);
    struct reason reason = {PROBLEM_GONE, session_add_string(session, "the process has ended"), 0};
    if (!host.answered)
        reason = reason_of_silence(session, host.name, host.trouble);
    else if (!where.pid)
        reason =
            (struct reason){PROBLEM_NOT_STARTED, session_add_string(session, "not started yet"), 0};
    reason.host = session_add_string(session, host.name);
    return reason;
}

/* The ranks that have no known host must be on the hosts that failed and hold no known rank. */
static bool blame_silent_hosts(const struct known_job *known, const struct fleet *fleet,
                               struct session *session, struct reason *reason)
{
    uint32_t count = fleet_host_count(fleet);
    AUTO_FREE bool *has_rank = xcalloc(count + 1, sizeof *has_rank);
    array_each (where, &known->ranks)
        has_rank[where->host] = true;
    ARRAY(const char *) names = {0};
    const char *trouble = "";
    for (uint32_t i = 0; i < count; i++) {
        struct fleet_host_status host = fleet_host(fleet, i);
        if (host.failed && !has_rank[i + 1]) {
            trouble = names.count ? trouble : host.trouble;
            array_push(&names, host.name);
        }
    }
    bool any = names.count > 0;
    if (any) {
        AUTO_BUFFER hosts = {0};
        hostlist_format(&hosts, names.items, names.count);
        *reason = reason_of_silence(session, buffer_text(&hosts), trouble);
        reason->host = names.count == 1 ? session_add_string(session, names.items[0]) : 0;
    }
    array_free(&names);
    return any;
}

static struct reason reason_without_host(const struct known_job *known, const struct fleet *fleet,
                                         uint32_t hidden, struct session *session)
{
    const struct job *job = &known->job;
    struct reason reason = {PROBLEM_NOT_STARTED, 0, 0};
    if (!job->located) {
        AUTO_FREE char *hosts = job_hosts_text(job);
        reason.text = session_add_stringf(
            session, "not found on %.*s, and %s; name the job's other hosts with --hosts",
            HOSTS_WIDTH, hosts,
            known->locate_trouble.code ? known->locate_trouble.message
                                       : "the launcher does not list every host");
    } else if (hidden > 0) {
        reason.problem = PROBLEM_DENIED;
        reason.text = session_add_string(
            session, "not identified: some of the job's processes hide their environment (not "
                     "dumpable, or cleared); name them with --processes");
    } else if (job->age_seconds >= 0 &&
               job->age_seconds + (clock_ms() - known->opened_ms) / 1000 < STARTING_SECONDS &&
               known->ranks.count < job->size) {
        reason.text = session_add_string(session, "no process: not started yet, or already ended");
    } else {
        reason.problem = PROBLEM_GONE;
        reason.text = session_add_string(session, "the process has ended");
    }
    if (job->located && job->host_count == 1)
        reason.host = session_add_string(session, fleet_host(fleet, 0).name);
    return reason;
}

static void add_row(struct session *session, uint32_t rank, pid_t pid, struct reason reason)
{
    array_push(&session->ranks,
               (struct rank_row){.rank = rank, .host = reason.host, .pid = (uint32_t)pid});
    array_push(&session_last_sample(session)->processes,
               (struct process_row){
                   .rank = rank, .problem = (uint8_t)reason.problem, .problem_text = reason.text});
}

bool assemble_absent_ranks(const struct known_job *known, const struct fleet *fleet,
                           const struct sample_request *request, uint32_t hidden,
                           struct session *session)
{
    struct reason without_host;
    bool silent = blame_silent_hosts(known, fleet, session, &without_host);
    if (!silent)
        without_host = reason_without_host(known, fleet, hidden, session);
    /* Where the launcher does not tell the size, a silent host still holds at least one rank. */
    uint32_t size = known->job.size ? known->job.size : (uint32_t)known->ranks.count + silent;
    AUTO_FREE bool *present = xcalloc((size_t)size + 1, sizeof *present);
    array_each (row, &session_last_sample(session)->processes)
        present[row->rank < size ? row->rank : size] = true;
    bool lacks_hosts = false;
    for (uint32_t rank = 0; rank < size; rank++) {
        if (present[rank] || !request_wants_rank(request, rank))
            continue;
        struct known_rank where =
            rank < known->ranks.count ? known->ranks.items[rank] : (struct known_rank){0};
        lacks_hosts |= !where.host || !where.pid;
        add_row(session, rank, where.pid,
                where.host ? reason_on_host(fleet, where, session) : without_host);
    }
    return lacks_hosts;
}

/* The route that reached most other hosts, or NULL if none reached any; and a note for those that
 * needed a second choice. */
static const struct route_type *describe_routes(const struct fleet *fleet, struct session *session)
{
    uint32_t counts[ROUTE_LIMIT] = {0};
    ARRAY(const char *) diverted = {0};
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
    array_free(&diverted);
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

void assemble_description(const struct job *job, const struct fleet *fleet, struct session *session)
{
    AUTO_FREE char *arguments = job_arguments(job);
    const struct route_type *via = describe_routes(fleet, session);
    session->job.size = job->size;
    session->job.id = session_add_string(session, job->id);
    /* Hydra's mpiexec does not show what it runs. */
    const char *command =
        session_string(session, session->ranks.count ? session->ranks.items[0].command : 0);
    AUTO_FREE char *program = xstrndup(command, strcspn(command, " "));
    session->job.name =
        session_add_string(session, *job->name ? job->name : text_basename(program));
    session->job.launcher = session_add_string(session, job_launcher_name(job));
    session->job.via = via ? session_add_string(session, via->name) : 0;
    session->job.arguments = session_add_string(session, arguments);
    session->job.front_host = session_add_string(session, this_host());
}
