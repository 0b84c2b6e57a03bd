#include "formats/diagnosis_json.h"

#include "diagnose/queues.h"
#include "diagnose/words/phrases.h"
#include "timeline/recorded.h"

#include <string.h>

enum { TAIL_LINES = 100 };

static void write_mpi_value(struct json *json, const char *key, struct mpi_value value)
{
    if (value.state == VALUE_ANY)
        json_string(json, key, "any");
    else if (value.state == VALUE_NONE)
        json_string(json, key, "none");
    else
        json_number_if(json, key, value.state == VALUE_KNOWN, value.number);
}

static void write_comm(struct json *json, const struct session *session, comm_id id)
{
    const struct comm *comm = session_comm(session, id);
    struct rankset members = session_rankset(session, comm->members);
    json_known(json, "comm", comm_name(session, id));
    json_number_if(json, "comm_context", comm->flags & COMM_HAS_CONTEXT, (int64_t)comm->context);
    json_rankset(json, "comm_members", members.count ? &members : NULL);
    if (comm->remote) {
        struct rankset remote = session_rankset(session, comm->remote);
        json_rankset(json, "comm_remote", &remote);
    }
}

static void write_diagnosis(struct json *json, const struct diagnosis *diagnosis)
{
    static const char *const kinds[] = {"suspect", "state", "explanation", "missing"};
    AUTO_FREE char *headline = xasprintf("%s: %s", diagnosis->label, diagnosis->summary);
    json_object(json, "diagnosis");
    json_string(json, "verdict", verdict_name(diagnosis->verdict));
    json_rankset(json, "suspects", &diagnosis->suspects);
    json_string(json, "cause", cause_name(diagnosis->cause));
    json_string(json, "hosts", diagnosis->hosts);
    json_real(json, "observed_seconds", (double)diagnosis->observed_ms / 1000);
    json_string(json, "headline", headline);
    json_array(json, "findings");
    array_each (finding, &diagnosis->findings) {
        json_object(json, NULL);
        json_rankset(json, "ranks", &finding->ranks);
        json_string(json, "kind", kinds[finding->kind]);
        json_string(json, "text", finding->text);
        json_close(json);
    }
    json_close(json);
    json_string(json, "next", diagnosis->next_command);
    json_close(json);
}

static void write_call(struct json *json, const struct session *session,
                       const struct call_row *call, const struct rankset *waits_for)
{
    static const char *const progress[] = {NULL, "blocked", "unchanged", "polling", "moving"};
    json_object(json, NULL);
    json_number(json, "rank", call->rank);
    json_known(json, "call", session_string(session, call->name));
    write_mpi_value(json, "peer", call->peer);
    write_mpi_value(json, "tag", call->tag);
    if (call->source.state != VALUE_UNKNOWN || call->source_tag.state != VALUE_UNKNOWN) {
        write_mpi_value(json, "source", call->source);
        write_mpi_value(json, "source_tag", call->source_tag);
    }
    write_mpi_value(json, "root", call->root);
    json_number_if(json, "bytes", call->has_bytes, (int64_t)call->bytes);
    write_comm(json, session, call->comm);
    json_rankset(json, "waits_for", waits_for);
    json_number(json, "tid", call->tid);
    json_string(json, "progress", progress[call->progress]);
    if (call->polls)
        json_number(json, "polls", call->polls);
    json_close(json);
}

typedef ARRAY(struct rankset) rankset_list;

/* The set of the key that has id N is item N - 1. */
static void add_under_key(rankset_list *sets, uint32_t key_id, uint32_t rank)
{
    if (key_id > sets->count)
        array_push(sets, (struct rankset){0});
    rankset_add(&sets->items[key_id - 1], rank);
}

/* Ranks with the same library and the same limits share an entry. */
static void write_libraries(struct json *json, const struct session *session,
                            const struct sample *sample, const struct rankset *ranks)
{
    struct intern kinds = {0};
    AUTO_ARRAY rankset_list sets = {0};
    array_each (mpi, &sample->mpi) {
        const string_id key[] = {mpi->library, mpi->limitation, mpi->unwatched};
        if (rankset_admits(ranks, mpi->rank))
            add_under_key(&sets, intern_add(&kinds, key, sizeof key), mpi->rank);
    }
    json_array(json, "mpi");
    array_each (set, &sets) {
        const struct mpi_row *mpi = rows_find(&sample->mpi, rankset_first(set));
        json_object(json, NULL);
        json_rankset(json, "ranks", set);
        json_known(json, "library", session_string(session, mpi->library));
        json_known(json, "limitation", session_string(session, mpi->limitation));
        json_known(json, "unwatched", session_string(session, mpi->unwatched));
        json_close(json);
        rankset_free(set);
    }
    json_close(json);
    intern_free(&kinds);
}

void json_write_calls(struct json *json, const struct session *session, const struct sample *sample,
                      const struct diagnosis *diagnosis, const struct rankset *ranks)
{
    write_libraries(json, session, sample, ranks);
    json_array(json, "calls");
    array_each (call, &sample->calls) {
        if (!call_is_shown(call) || !rankset_admits(ranks, call->rank))
            continue;
        bool stands_for_rank = call->tid == diagnosis_thread(diagnosis, call->rank);
        write_call(json, session, call,
                   stands_for_rank ? diagnosis_waits_for(diagnosis, call->rank) : NULL);
    }
    json_close(json);
}

static void write_message(struct json *json, const struct messages *messages,
                          const struct operation *message)
{
    json_object(json, NULL);
    json_number(json, "rank", message->rank);
    json_string(json, "queue", queue_name(message->kind));
    write_mpi_value(json, "peer", message->peer);
    write_mpi_value(json, "tag", message->tag);
    json_number_if(json, "bytes", message->has_bytes, (int64_t)message->bytes);
    write_comm(json, messages->session, message->group);
    json_bool(json, "awaited", message->awaited);
    struct counterpart other = messages_counterpart(messages, message);
    if (fit_is_near_miss(other.fit)) {
        AUTO_BUFFER text = {0};
        phrase_near_miss(&text, messages->session, message, other);
        json_string(json, "near_miss", buffer_text(&text));
    }
    json_close(json);
}

static void write_unavailable(struct json *json, const struct session *session,
                              const struct sample *sample, const struct rankset *ranks,
                              unsigned queue)
{
    struct intern reasons = {0};
    AUTO_ARRAY rankset_list sets = {0};
    array_each (process, &sample->processes) {
        const char *reason = queue_absence(session, sample, process->rank, queue);
        if (reason && rankset_admits(ranks, process->rank))
            add_under_key(&sets, intern_add(&reasons, reason, strlen(reason)), process->rank);
    }
    for (uint32_t i = 0; i < sets.count; i++) {
        const struct mpi_row *mpi = rows_find(&sample->mpi, rankset_first(&sets.items[i]));
        json_object(json, NULL);
        json_rankset(json, "ranks", &sets.items[i]);
        json_string(json, "queue", queue_name(queue));
        json_bool(json, "partial", mpi && mpi->queue_state[queue] == QUEUE_PARTIAL);
        json_string(json, "reason", intern_bytes(&reasons, i + 1));
        json_close(json);
        rankset_free(&sets.items[i]);
    }
    intern_free(&reasons);
}

void json_write_queues(struct json *json, const struct session *session,
                       const struct sample *sample, const struct rankset *ranks)
{
    struct messages messages = messages_of_sample(session, sample);
    json_array(json, "queues");
    array_each (message, &messages.all)
        if (rankset_admits(ranks, message->rank))
            write_message(json, &messages, message);
    json_close(json);
    messages_free(&messages);

    json_array(json, "queues_unavailable");
    for (unsigned queue = 0; queue < MESSAGE_QUEUE_COUNT; queue++)
        write_unavailable(json, session, sample, ranks, queue);
    json_close(json);
}

static void write_traffic(struct json *json, const struct traffic_row *row)
{
    json_object(json, NULL);
    json_number(json, "from", row->rank);
    write_mpi_value(json, "to", row->peer);
    json_number(json, "sent", (int64_t)row->messages);
    json_number(json, "bytes", (int64_t)row->bytes);
    json_close(json);
}

static void write_collective(struct json *json, const struct session *session,
                             const struct collective_row *row)
{
    json_object(json, NULL);
    json_number(json, "rank", row->rank);
    write_comm(json, session, row->comm);
    json_number(json, "count", (int64_t)row->count);
    json_known(json, "last", session_string(session, row->last));
    json_close(json);
}

static void write_recent_call(struct json *json, const struct session *session,
                              const struct history_row *row)
{
    const struct frame *site = session_stack_frame(session, row->site);
    json_object(json, NULL);
    json_number(json, "rank", row->rank);
    json_number(json, "tid", row->tid);
    json_string(json, "call", session_string(session, row->name));
    write_mpi_value(json, "peer", row->peer);
    write_mpi_value(json, "tag", row->tag);
    write_comm(json, session, row->comm);
    json_number_if(json, "bytes", row->has_bytes, (int64_t)row->bytes);
    json_number(json, "times", (int64_t)row->repeats + 1);
    json_bool(json, "returned", !row->unfinished);
    json_known(json, "function", session_string(session, site->function));
    json_known(json, "file", session_string(session, site->file));
    json_number_if(json, "line", site->line != 0, site->line);
    json_close(json);
}

void json_write_recorded(struct json *json, const struct session *session,
                         const struct rankset *ranks)
{
    const struct sample *sample = recorded_sample(session);
    if (!sample)
        return;
    json_array(json, "messages");
    array_each (row, &sample->traffic)
        if (rankset_admits(ranks, row->rank))
            write_traffic(json, row);
    json_close(json);
    json_array(json, "collectives");
    array_each (row, &sample->collectives)
        if (rankset_admits(ranks, row->rank))
            write_collective(json, session, row);
    json_close(json);
    json_array(json, "recent_calls");
    array_each (row, &sample->history)
        if (rankset_admits(ranks, row->rank))
            write_recent_call(json, session, row);
    json_close(json);
}

static void write_logs(struct json *json, const struct session *session,
                       const struct rankset *ranks, const struct rankset *suspects)
{
    AUTO_ARRAY log_list logs = logs_choose(session, ranks, suspects);
    json_array(json, "output");
    array_each (each, &logs) {
        const struct log_row *log = *each;
        const struct rankset writers = session_rankset(session, log->ranks);
        AUTO_STRING_LIST lines = log_lines(session, log);
        json_object(json, NULL);
        json_string(json, "path", session_string(session, log->path));
        json_known(json, "host", session_string(session, log->host));
        json_rankset(json, "ranks", writers.count ? &writers : NULL);
        json_number_if(json, "age_seconds", log->state == LOG_READ, (int64_t)log->age_ms / 1000);
        json_number_if(json, "bytes", log->state == LOG_READ, (int64_t)log->size);
        json_array(json, "tail");
        for (size_t i = lines.count > TAIL_LINES ? lines.count - TAIL_LINES : 0; i < lines.count;
             i++)
            json_string(json, NULL, lines.items[i]);
        json_close(json);
        json_close(json);
    }
    json_close(json);
}

void json_write_evidence(struct json *json, const struct session *session,
                         const struct sample *sample, const struct diagnosis *diagnosis,
                         const struct rankset *ranks)
{
    write_diagnosis(json, diagnosis);
    if (sample->contents & SAMPLE_CALLS)
        json_write_calls(json, session, sample, diagnosis, ranks);
    if (sample->contents & SAMPLE_QUEUES)
        json_write_queues(json, session, sample, ranks);
    if (logs_sample(session))
        write_logs(json, session, ranks, &diagnosis->suspects);
    json_write_recorded(json, session, ranks);
}
