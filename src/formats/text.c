/* The text format. text.h lists the parts that other files write. */
#include "formats/text.h"

#include "attach/jobs.h"
#include "base/clock.h"
#include "base/text.h"
#include "diagnose/queues.h"
#include "formats/table.h"
#include "timeline/recorded.h"

#include <inttypes.h>

enum { PARAGRAPH_WIDTH = 100, NARROWEST_RANKS = 13, WIDEST_RANKS = 30 };
enum { LISTED_PAIRS = 16, LISTED_RANKS = 4, LISTED_CALLS = 8 };

/* Sentences are wrapped for a mail or a ticket; rows are not, so that grep finds them whole. */
static void write_paragraph(FILE *out, const char *label, const char *text)
{
    AUTO_BUFFER safe = {0};
    text_append_safe(&safe, text);
    size_t indent = strlen(label), column = indent;
    fputs(label, out);
    for (const char *word = buffer_text(&safe); *word;) {
        size_t length = strcspn(word, " ");
        if (column > indent && column + 1 + length > PARAGRAPH_WIDTH) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            column += (size_t)fprintf(out, " ");
        }
        column += fwrite(word, 1, length, out);
        word += length + strspn(word + length, " ");
    }
    fputc('\n', out);
}

static size_t widen_for(size_t width, const struct rankset *ranks)
{
    AUTO_BUFFER text = {0};
    diagnosis_append_ranks(&text, ranks);
    return text.length > width && text.length <= WIDEST_RANKS ? text.length : width;
}

static void write_row(FILE *out, const struct rankset *ranks, size_t width, const char *text)
{
    AUTO_BUFFER subject = {0};
    diagnosis_append_ranks(&subject, ranks);
    print_safe_line(out, "  %-*s   %s", (int)width, buffer_text(&subject), text);
}

static void write_headline(FILE *out, const struct diagnosis *diagnosis, bool color)
{
    const char *start = verdict_is_hang(diagnosis->verdict)         ? "\033[1;31m"
                        : diagnosis->verdict == VERDICT_PROGRESSING ? "\033[1;32m"
                                                                    : "\033[1m";
    fprintf(out, "%s%s%s: ", color ? start : "", diagnosis->label, color ? "\033[0m" : "");
    text_print_safe(out, diagnosis->summary);
    fputs("\n\n", out);
}

void diagnosis_text_write(FILE *out, const struct diagnosis *diagnosis,
                          const struct text_style *style)
{
    write_headline(out, diagnosis, style && style->color);
    size_t width = NARROWEST_RANKS;
    array_each (finding, &diagnosis->findings)
        if (finding->kind <= FINDING_STATE)
            width = widen_for(width, &finding->ranks);
    array_each (finding, &diagnosis->findings) {
        if (finding->kind <= FINDING_STATE) {
            write_row(out, &finding->ranks, width, finding->text);
            continue;
        }
        fputc('\n', out);
        write_paragraph(out,
                        finding->kind == FINDING_MISSING ? "Not known: " : "Why: ", finding->text);
    }
    if (diagnosis->next_command) {
        fputc('\n', out);
        print_safe_line(out, "Next: %s", diagnosis->next_command);
    }
}

void queues_text_write(FILE *out, const struct session *session, const struct sample *sample,
                       const struct rankset *ranks)
{
    queue_lines lines = queues_merge(session, sample, ranks);
    size_t width = NARROWEST_RANKS;
    array_each (line, &lines)
        width = widen_for(width, &line->ranks);
    array_each (line, &lines) {
        if (line->kind == QUEUE_LINE_ENTRY || line->kind == QUEUE_LINE_NOTE) {
            write_row(out, &line->ranks, width, line->text);
            continue;
        }
        fputs(line->kind == QUEUE_LINE_NEAR_MISS ? "  ! " : line == lines.items ? "" : "\n", out);
        print_safe_line(out, "%s", line->text);
    }
    queue_lines_free(&lines);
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

/* The busiest pairs of sender and receiver; nothing for a job with no recorder. */
static void write_traffic(FILE *out, const struct session *session, const struct rankset *ranks)
{
    const struct sample *sample = recorded_sample(session);
    if (!sample)
        return;
    AUTO_ARRAY ARRAY(struct traffic_row) pairs = {0};
    array_each (row, &sample->traffic)
        if (rankset_admits(ranks, row->rank))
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
    struct text_table table = {.alignment = "rrrr"};
    text_table_add_row(&table, (const char *[]){"  FROM", "TO", "MESSAGES", "BYTES"});
    for (size_t i = 0; i < pairs.count && i < LISTED_PAIRS; i++)
        add_pair(&table, &pairs.items[i]);
    text_table_finish(&table, out);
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
        print_safe_line(out, "  %s", buffer_text(&line));
    }
}

/* The last few calls of the first few of these ranks; nothing for a job with no recorder. */
static void write_recent_calls(FILE *out, const struct session *session,
                               const struct rankset *ranks)
{
    const struct sample *sample = recorded_sample(session);
    if (!sample)
        return;
    size_t count = 0;
    array_each (row, &sample->history)
        if ((row == sample->history.items || row->rank != row[-1].rank) &&
            rankset_admits(ranks, row->rank) && count++ < LISTED_RANKS)
            write_calls_of_rank(out, session, sample, row->rank);
    if (count > LISTED_RANKS)
        fputs("For other ranks' calls, use `ranktree queues --ranks N`.\n", out);
}

/* One line that names the job, then the session's notes. */
static void write_job(FILE *out, const struct session *session)
{
    AUTO_BUFFER line = {0};
    const uint32_t size = session_job_size(session);
    const size_t hosts = session_format_hosts(NULL, session, NULL);
    if (session->job.name)
        buffer_printf(&line, "%s: ", session_string(session, session->job.name));
    /* The id of loose processes is the whole list of their pids. */
    if (session->job.id && !strchr(session_string(session, session->job.id), ','))
        buffer_printf(&line, "job %s, ", session_string(session, session->job.id));
    buffer_printf(&line, "%" PRIu32 " rank%s", size, text_plural(size));
    if (hosts)
        buffer_printf(&line, " on %zu host%s", hosts, text_plural(hosts));
    if (session->job.launcher && session->job.via)
        buffer_printf(&line, " (%s, via %s)", session_string(session, session->job.launcher),
                      session_string(session, session->job.via));
    print_safe_line(out, "%s", line.data);
    array_each (note, &session->notes)
        print_safe_line(out, "Note: %s", session_string(session, note->text));
}

static void print_tree(FILE *out, const struct output *output)
{
    write_job(out, output->session);
    tree_text_write(out, output->tree, &output->style);
    if (output->style.names)
        values_text_write(out, output->tree, output->style.names);
}

static void print_report(FILE *out, const struct output *output)
{
    diagnosis_text_write(out, output->diagnosis, &output->style);
    if (!rankset_is_empty(output->suspects))
        write_recent_calls(out, output->session, output->suspects);
    logs_text_write(out, output->session, output->diagnosis, output->ranks);
    fputc('\n', out);
    print_tree(out, output);
}

static void print_queues(FILE *out, const struct output *output)
{
    write_job(out, output->session);
    fputc('\n', out);
    queues_text_write(out, output->session, output->sample, output->ranks);
    write_traffic(out, output->session, output->ranks);
    write_recent_calls(out, output->session, output->ranks);
}

static void print_timeline(FILE *out, const struct output *output)
{
    timeline_text_write(out, output->session, output->ranks);
    write_traffic(out, output->session, output->ranks);
}

static void add_job(struct text_table *table, const struct job *job)
{
    AUTO_FREE char *hosts = job_hosts_text(job);
    AUTO_FREE char *size = xasprintf("%u", job_rank_count(job));
    AUTO_BUFFER age = {0};
    if (job->age_seconds >= 1)
        duration_format(&age, job->age_seconds * 1000);
    else
        buffer_puts(&age, job->age_seconds == 0 ? "0 s" : "-");
    text_table_add_row(
        table, (const char *[]){job->id, *job->name ? job->name : "-", job_launcher_name(job),
                                job_rank_count(job) ? size : "-", *hosts ? hosts : "-", age.data});
}

static void print_jobs(FILE *out, const struct output *output)
{
    struct text_table table = {.alignment = "lllrlr"};
    if (output->jobs->count > 0)
        text_table_add_row(&table,
                           (const char *[]){"ID", "NAME", "LAUNCHER", "RANKS", "HOSTS", "AGE"});
    array_each (job, output->jobs)
        add_job(&table, job);
    text_table_finish(&table, out);
}

const struct format text_format = {
    .name = "text",
    .suffixes = {".txt", ".text"},
    .description = "text",
    .write = {[OUTPUT_TREE] = print_tree,
              [OUTPUT_REPORT] = print_report,
              [OUTPUT_PROCESSES] = process_table_write,
              [OUTPUT_QUEUES] = print_queues,
              [OUTPUT_TIMELINE] = print_timeline,
              [OUTPUT_DIFF] = diff_text_write,
              [OUTPUT_JOBS] = print_jobs},
};
