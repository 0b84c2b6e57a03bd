#include "formats/recorded.h"

#include "base/text.h"
#include "formats/mpi_json.h"
#include "formats/table.h"
#include "timeline/recorded.h"

#include <inttypes.h>

enum { LISTED_PAIRS = 16, LISTED_RANKS = 4, LISTED_CALLS = 8 };

static bool is_chosen(const struct rankset *ranks, uint32_t rank)
{
    return !ranks || rankset_contains(ranks, rank);
}

static void write_message(struct json *json, const struct traffic_row *row)
{
    json_object(json, NULL);
    json_number(json, "from", row->rank);
    json_mpi_value(json, "to", row->peer);
    json_number(json, "sent", (int64_t)row->messages);
    json_number(json, "bytes", (int64_t)row->bytes);
    json_close(json);
}

static void write_collective(struct json *json, const struct session *session,
                             const struct collective_row *row)
{
    json_object(json, NULL);
    json_number(json, "rank", row->rank);
    json_write_comm(json, session, row->comm);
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
    json_mpi_value(json, "peer", row->peer);
    json_mpi_value(json, "tag", row->tag);
    json_write_comm(json, session, row->comm);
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
        if (is_chosen(ranks, row->rank))
            write_message(json, row);
    json_close(json);
    json_array(json, "collectives");
    array_each (row, &sample->collectives)
        if (is_chosen(ranks, row->rank))
            write_collective(json, session, row);
    json_close(json);
    json_array(json, "recent_calls");
    array_each (row, &sample->history)
        if (is_chosen(ranks, row->rank))
            write_recent_call(json, session, row);
    json_close(json);
}

static int compare_traffic(const void *a, const void *b)
{
    const struct traffic_row *left = a, *right = b;
    if (left->bytes != right->bytes)
        return COMPARE(right->bytes, left->bytes);
    if (left->rank != right->rank)
        return COMPARE(left->rank, right->rank);
    return COMPARE(left->peer.number, right->peer.number);
}

static void add_pair(struct text_table *table, const struct traffic_row *row)
{
    AUTO_BUFFER bytes = {0};
    text_append_bytes(&bytes, row->bytes);
    text_table_add(table, "%u", row->rank);
    if (row->peer.state == VALUE_KNOWN)
        text_table_add(table, "%u", row->peer.number);
    else
        text_table_add(table, "others");
    text_table_add(table, "%" PRIu64, row->messages);
    text_table_add(table, "%s", bytes.data);
}

void messages_text_write(FILE *out, const struct session *session, const struct rankset *ranks)
{
    const struct sample *sample = recorded_sample(session);
    if (!sample)
        return;
    ARRAY(struct traffic_row) pairs = {0};
    array_each (row, &sample->traffic)
        if (is_chosen(ranks, row->rank))
            array_push(&pairs, *row);
    if (pairs.count == 0) {
        fputs("\nNo point-to-point message has been sent.\n", out);
        return;
    }
    array_sort(&pairs, compare_traffic);
    fputs("\nMessages sent since the job began", out);
    if (pairs.count > LISTED_PAIRS)
        fprintf(out, " (the %d busiest of %zu pairs; --format json has all)", LISTED_PAIRS,
                pairs.count);
    fputs(":\n", out);
    static const char *const headings[] = {"  FROM", "TO", "MESSAGES", "BYTES"};
    struct text_table table = {.alignment = "rrrr"};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        text_table_add(&table, "%s", headings[i]);
    for (size_t i = 0; i < pairs.count && i < LISTED_PAIRS; i++)
        add_pair(&table, &pairs.items[i]);
    text_table_finish(&table, out);
    array_free(&pairs);
}

static void write_calls_of_rank(FILE *out, const struct session *session,
                                const struct sample *sample, uint32_t rank)
{
    size_t left = 0;
    rows_each (row, &sample->history, rank)
        left++;
    fprintf(out, "\nThe last MPI calls of rank %u, oldest first:\n", rank);
    rows_each (row, &sample->history, rank) {
        if (left-- > LISTED_CALLS)
            continue;
        AUTO_BUFFER line = {0};
        history_append_call(&line, session, row);
        fputs("  ", out);
        text_print_safe(out, buffer_text(&line));
        fputc('\n', out);
    }
}

void recent_calls_text_write(FILE *out, const struct session *session, const struct rankset *ranks)
{
    const struct sample *sample = recorded_sample(session);
    if (!sample)
        return;
    size_t count = 0;
    array_each (row, &sample->history)
        if ((row == sample->history.items || row->rank != row[-1].rank) &&
            is_chosen(ranks, row->rank) && count++ < LISTED_RANKS)
            write_calls_of_rank(out, session, sample, row->rank);
    if (count > LISTED_RANKS)
        fputs("For other ranks' calls, use `ranktree queues --ranks N`.\n", out);
}
