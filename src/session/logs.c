#include "session/logs.h"

#include "base/clock.h"
#include "base/text.h"
#include "session/session.h"

enum { TAB_STOP = 8, RANKS_WIDTH = 24 };

static const struct column log_columns[] = {
    COLUMN_RANK(struct log_row, 1, rank),
    COLUMN_ID(struct log_row, 2, ranks, POOL_RANKSET),
    COLUMN_STRING(struct log_row, 3, path),
    COLUMN_STRING(struct log_row, 4, host),
    COLUMN_STRING(struct log_row, 5, tail),
    COLUMN_UP_TO(struct log_row, 6, state, LOG_STATE_COUNT - 1),
    COLUMN_BOOL(struct log_row, 7, is_launchers),
    COLUMN_NUMBER(struct log_row, 8, inode),
    COLUMN_UP_TO(struct log_row, 9, size, INT64_MAX),
    COLUMN_UP_TO(struct log_row, 10, age_ms, (uint64_t)1 << 48),
};
const struct schema log_schema = SCHEMA("logs", struct log_row, log_columns);

static int compare_files(const void *a, const void *b)
{
    const struct log_row *left = a, *right = b;
    if (left->path != right->path)
        return COMPARE(left->path, right->path);
    return left->inode != right->inode ? COMPARE(left->inode, right->inode)
                                       : COMPARE(left->rank, right->rank);
}

/* Hosts read a growing file at different moments, and the launcher's is read further back. */
static bool shows_more(const struct log_row *log, const struct log_row *other)
{
    return log->is_launchers != other->is_launchers ? log->is_launchers : log->size > other->size;
}

static struct log_row merge_rows(struct session *session, const struct log_row *rows, size_t count)
{
    struct log_row merged = *rows;
    AUTO_RANKSET ranks = {0};
    for (const struct log_row *row = rows; row < rows + count; row++) {
        const struct rankset own = session_rankset(session, row->ranks);
        array_each (range, &own)
            rankset_add_range(&ranks, range->first, range->last);
        if (shows_more(row, &merged))
            merged = *row;
    }
    if (merged.is_launchers)
        rankset_add_range(&ranks, 0, session_job_size(session) - 1);
    merged.ranks = session_add_rankset(session, &ranks);
    merged.rank = ranks.count ? rankset_first(&ranks) : merged.rank;
    return merged;
}

void logs_merge(struct session *session, struct sample *sample)
{
    struct log_row *rows = sample->logs.items;
    array_sort(&sample->logs, compare_files);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < sample->logs.count; first = end) {
        while (end < sample->logs.count && rows[end].path == rows[first].path &&
               rows[end].inode == rows[first].inode)
            end++;
        rows[kept++] = merge_rows(session, &rows[first], end - first);
    }
    sample->logs.count = kept;
    table_sort((struct table *)&sample->logs, sizeof *rows);
}

void logs_drop(struct session *session)
{
    array_each (sample, &session->samples) {
        if (sample->logs.count) {
            sample_unshare(sample);
            array_free(&sample->logs);
        }
        sample->contents &= ~(uint32_t)SAMPLE_LOGS;
    }
}

const struct sample *logs_sample(const struct session *session)
{
    return session_last_sample_with(session, SAMPLE_LOGS);
}

struct ranked_log {
    const struct log_row *log;
    unsigned weight;
};

static int compare_ranked(const void *a, const void *b)
{
    const struct ranked_log *left = a, *right = b;
    if (left->weight != right->weight)
        return COMPARE(right->weight, left->weight);
    /* By the second, so that files that grew together stay in rank order. */
    const uint64_t left_age = left->log->age_ms / 1000, right_age = right->log->age_ms / 1000;
    return left_age != right_age ? COMPARE(left_age, right_age) : COMPARE(left->log, right->log);
}

log_list logs_choose(const struct session *session, const struct rankset *ranks,
                     const struct rankset *suspects)
{
    const struct sample *sample = logs_sample(session);
    log_list chosen = {0};
    if (!sample)
        return chosen;
    AUTO_ARRAY ARRAY(struct ranked_log) ranked = {0};
    array_each (log, &sample->logs) {
        const struct rankset own = session_rankset(session, log->ranks);
        if (log->state == LOG_NOT_A_FILE || (ranks && own.count && !rankset_overlaps(ranks, &own)))
            continue;
        const bool tells = log->is_launchers || (suspects && rankset_overlaps(suspects, &own));
        const bool is_empty = log->state == LOG_READ && !log->tail;
        array_push(&ranked, (struct ranked_log){log, (is_empty ? 0U : 2U) + tells});
    }
    array_sort(&ranked, compare_ranked);
    array_each (each, &ranked)
        array_push(&chosen, each->log);
    return chosen;
}

void log_describe(struct buffer *out, const struct session *session, const struct log_row *log)
{
    const struct rankset ranks = session_rankset(session, log->ranks);
    const uint32_t count = rankset_size(&ranks);
    buffer_puts(out, session_string(session, log->path));
    if (count > 1 && count == session_job_size(session)) {
        buffer_puts(out, " (all ranks)");
    } else if (count) {
        buffer_puts(out, " (");
        rankset_describe(out, &ranks, RANKS_WIDTH);
        buffer_putc(out, ')');
    }
    if (log->state == LOG_SILENT) {
        buffer_printf(out, " was not read: its file system did not answer on %s",
                      session_string(session, log->host));
    } else if (log->state == LOG_DENIED) {
        buffer_puts(out, " could not be opened for reading");
    } else if (log->size == 0) {
        buffer_puts(out, " is empty");
    } else if (log->age_ms < 1000) {
        buffer_puts(out, " last grew under a second ago");
    } else {
        buffer_puts(out, " last grew ");
        duration_format(out, (int64_t)log->age_ms);
        buffer_puts(out, " ago");
    }
}

static const char *kind_of_stream(const char *path)
{
    if (text_starts_with(path, "/dev/pts/") || text_starts_with(path, "/dev/tty"))
        return "a terminal";
    if (text_starts_with(path, "socket:"))
        return "a socket";
    return text_starts_with(path, "/dev/") ? path : "a pipe";
}

void logs_describe_absence(struct buffer *out, const struct session *session)
{
    const struct sample *sample = logs_sample(session);
    if (!sample) {
        buffer_puts(out, "This session does not hold the job's output.");
        return;
    }
    array_each (log, &sample->logs) {
        if (log->state == LOG_NOT_A_FILE) {
            buffer_printf(out, "The job prints to %s, and only files are read.",
                          kind_of_stream(session_string(session, log->path)));
            return;
        }
    }
    buffer_puts(out, "No file was found that these ranks or their launcher print to.");
}

string_list log_lines(const struct session *session, const struct log_row *log)
{
    string_list lines = {0};
    for (const char *at = session_string(session, log->tail); *at; at += *at == '\n') {
        struct buffer line = {0};
        for (; *at && *at != '\n'; at++) {
            if (*at == '\t')
                buffer_printf(&line, "%*s", (int)(TAB_STOP - line.length % TAB_STOP), "");
            else
                buffer_putc(&line, *at);
        }
        array_push(&lines, buffer_take(&line));
    }
    return lines;
}
