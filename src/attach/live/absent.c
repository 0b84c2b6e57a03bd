#include "attach/live/absent.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"

/* A launcher starts the ranks of one host within this long of each other. */
enum { STARTING_SECONDS = 2, HOSTS_WIDTH = 120 };

/* A host whose agent was alive to the end is not blamed for the hang. */
struct reason reason_of_failure(struct session *session, const char *hosts,
                                const struct fleet_host_status *example)
{
    const char *joint = text_starts_with(example->trouble, "did not") ? " " : ": ";
    return (struct reason){example->was_busy ? PROBLEM_OTHER : PROBLEM_SILENT,
                           session_add_stringf(session, "%s%s%s", hosts, joint, example->trouble),
                           0};
}

static struct reason reason_on_host(const struct fleet *fleet, struct known_rank where,
                                    struct session *session)
{
    struct fleet_host_status host = fleet_host(fleet, where.host - 1);
    struct reason reason = {PROBLEM_GONE, session_add_string(session, "the process has ended"), 0};
    if (!host.answered)
        reason = reason_of_failure(session, host.name, &host);
    else if (!where.pid)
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
    array_each (where, &connection->ranks)
        has_rank[where->host] = true;
    AUTO_ARRAY ARRAY(const char *) names = {0};
    struct fleet_host_status first = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct fleet_host_status host = fleet_host(connection->fleet, i);
        if (host.failed && !has_rank[i + 1]) {
            first = names.count ? first : host;
            array_push(&names, host.name);
        }
    }
    if (names.count == 0)
        return false;
    AUTO_BUFFER hosts = {0};
    hostlist_format(&hosts, names.items, names.count);
    *reason = reason_of_failure(session, buffer_text(&hosts), &first);
    /* Unless every host is known, some of the ranks may be on hosts that only this one knows of. */
    reason->host = names.count == 1 && connection->job.located
                       ? session_add_string(session, names.items[0])
                       : 0;
    return true;
}

static struct reason reason_of_no_process(struct session *session)
{
    const char *text = "no process: not started yet, or already ended";
    return (struct reason){PROBLEM_NOT_STARTED, session_add_string(session, text), 0};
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
        reason = reason_of_no_process(session);
    } else {
        reason.problem = PROBLEM_GONE;
        reason.text = session_add_string(session, "the process has ended");
    }
    if (job->located && job->host_count == 1)
        reason.host = session_add_string(session, fleet_host(connection->fleet, 0).name);
    return reason;
}

bool absent_ranks_add(const struct connection *connection, const struct sample_request *request,
                      uint32_t hidden, struct session *session)
{
    struct reason without_host;
    bool silent = blame_silent_hosts(connection, session, &without_host);
    if (!silent)
        without_host = reason_without_host(connection, hidden, session);
    /* Where the launcher does not tell the size, a silent host still holds at least one rank. */
    uint32_t size = job_rank_count(&connection->job);
    size = size ? size : (uint32_t)connection->ranks.count + silent;
    AUTO_FREE bool *present = xcalloc((size_t)size + 1, sizeof *present);
    array_each (row, &session_last_sample(session)->processes)
        present[row->rank < size ? row->rank : size] = true;
    bool lacks_hosts = false;
    for (uint32_t rank = 0; rank < size; rank++) {
        if (present[rank] || !request_wants_rank(request, rank))
            continue;
        struct known_rank where =
            rank < connection->ranks.count ? connection->ranks.items[rank] : (struct known_rank){0};
        lacks_hosts |= !where.host || !where.pid;
        struct reason reason =
            where.host ? reason_on_host(connection->fleet, where, session) : without_host;
        /* What is known of the job's age and hosts says nothing of a spawned world. */
        if (!where.host && !silent && connection->job.spawned.count && rank >= connection->job.size)
            reason = reason_of_no_process(session);
        array_push(
            &session->ranks,
            (struct rank_row){.rank = rank, .host = reason.host, .pid = (uint32_t)where.pid});
        array_push(&session_last_sample(session)->processes,
                   (struct process_row){.rank = rank,
                                        .problem = (uint8_t)reason.problem,
                                        .problem_text = reason.text});
    }
    return lacks_hosts;
}
