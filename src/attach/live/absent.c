/* Ranks that no agent has reported are rows too, and say why. */
#include "attach/live/connection.h"

#include "attach/job.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "session/request.h"
#include "session/session.h"

/* A launcher starts the ranks of one host within this long of each other. */
enum { STARTING_SECONDS = 2, HOSTS_WIDTH = 120 };

struct reason {
    enum rank_problem problem;
    string_id text, host;
};

static struct reason reason_of_silence(struct session *session, const char *hosts,
                                       const char *trouble)
{
    const char *joint = text_starts_with(trouble, "did not") ? " " : ": ";
    return (struct reason){PROBLEM_SILENT,
                           session_add_stringf(session, "%s%s%s", hosts, joint, trouble), 0};
}

static struct reason reason_on_host(const struct connection *connection, struct known_rank known,
                                    struct session *session)
{
    struct fleet_host_status host = fleet_host(connection->fleet, known.host - 1);
    struct reason reason = {PROBLEM_GONE, session_add_string(session, "the process has ended"), 0};
    if (!host.answered)
        reason = reason_of_silence(session, host.name, host.trouble);
    else if (!known.pid)
        reason =
            (struct reason){PROBLEM_NOT_STARTED, session_add_string(session, "not started yet"), 0};
    reason.host = session_add_string(session, host.name);
    return reason;
}

/* The ranks that have no known host must be on the hosts that failed and hold no known rank. */
static bool blame_silent_hosts(const struct connection *connection, struct session *session,
                               struct reason *reason)
{
    uint32_t count = fleet_host_count(connection->fleet);
    AUTO_FREE bool *has_rank = xcalloc(count + 1, sizeof *has_rank);
    array_each (known, &connection->ranks)
        has_rank[known->host] = true;
    ARRAY(const char *) names = {0};
    const char *trouble = "";
    for (uint32_t i = 0; i < count; i++) {
        struct fleet_host_status host = fleet_host(connection->fleet, i);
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

static struct reason reason_without_host(const struct connection *connection, uint32_t hidden,
                                         struct session *session)
{
    const struct job *job = &connection->job;
    struct reason reason = {PROBLEM_NOT_STARTED, 0, 0};
    if (!job->located) {
        AUTO_FREE char *hosts = job_hosts_text(job);
        reason.text = session_add_stringf(
            session, "not found on %.*s, and %s; name the job's other hosts with --hosts",
            HOSTS_WIDTH, hosts,
            connection->locate_trouble.code ? connection->locate_trouble.message
                                            : "the launcher does not list every host");
    } else if (hidden > 0) {
        reason.problem = PROBLEM_DENIED;
        reason.text = session_add_string(
            session, "not identified: some of the job's processes hide their environment (not "
                     "dumpable, or cleared); name them with --processes");
    } else if (job->age_seconds >= 0 &&
               job->age_seconds + (clock_ms() - connection->opened_ms) / 1000 < STARTING_SECONDS &&
               connection->ranks.count < job->size) {
        reason.text = session_add_string(session, "no process: not started yet, or already ended");
    } else {
        reason.problem = PROBLEM_GONE;
        reason.text = session_add_string(session, "the process has ended");
    }
    if (job->located && job->host_count == 1)
        reason.host = session_add_string(session, fleet_host(connection->fleet, 0).name);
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

void connection_explain_absent(struct connection *connection, const struct sample_request *request,
                               uint32_t hidden, struct session *session)
{
    struct reason without_host;
    bool silent = blame_silent_hosts(connection, session, &without_host);
    if (!silent)
        without_host = reason_without_host(connection, hidden, session);
    /* Where the launcher does not tell the size, a silent host still holds at least one rank. */
    uint32_t size =
        connection->job.size ? connection->job.size : (uint32_t)connection->ranks.count + silent;
    AUTO_FREE bool *present = xcalloc((size_t)size + 1, sizeof *present);
    array_each (row, &session_last_sample(session)->processes)
        present[row->rank < size ? row->rank : size] = true;
    connection->lacks_hosts = false;
    for (uint32_t rank = 0; rank < size; rank++) {
        if (present[rank] || !request_wants_rank(request, rank))
            continue;
        struct known_rank known =
            rank < connection->ranks.count ? connection->ranks.items[rank] : (struct known_rank){0};
        connection->lacks_hosts |= !known.host || !known.pid;
        add_row(session, rank, known.pid,
                known.host ? reason_on_host(connection, known, session) : without_host);
    }
}
