/* Ranks over time as text: the log of changes, and the timeline. */
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/table.h"
#include "formats/text.h"
#include "timeline/timeline.h"

#include <time.h>

enum { SHOWN_CELLS = 48, RANKS_WIDTH = 20, LISTED_ROUTINES = 8, MOST_ROWS = 16 };

static void append_time(struct buffer *out, const struct sample *sample)
{
    const time_t seconds = (time_t)(sample->time_ms / 1000);
    struct tm local;
    char text[32];
    if (sample->time_ms && localtime_r(&seconds, &local) &&
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &local))
        buffer_printf(out, "%s.%03d", text, (int)(sample->time_ms % 1000));
    else
        buffer_printf(out, "sample %u", sample->number);
}

/* Returns a hash of what counts as a change: a routine's own line moves all the time. */
static uint64_t append_position(struct buffer *out, const struct session *session,
                                const struct stack_position *position)
{
    timeline_append_name(out, session, position);
    if (position->routine_in_mpi && position->routine) {
        buffer_puts(out, " in ");
        timeline_append_routine(out, session, position);
    }
    const size_t named = out->length;
    append_bracketed_line(out, session, session_stack_frame(session, position->routine));
    return hash_bytes(0, out->data, position->routine_in_mpi ? out->length : named) | 1;
}

void change_log_write(change_log *log, FILE *out, const struct session *session,
                      const struct sample *sample, const struct rankset *ranks)
{
    AUTO_BUFFER time = {0};
    AUTO_BUFFER text = {0};
    AUTO_FREE struct stack_position *positions = positions_create(session);
    append_time(&time, sample);
    array_each (row, &session->ranks) {
        if (!rankset_admits(ranks, row->rank))
            continue;
        buffer_truncate(&text, 0);
        buffer_puts(&text, sample_rank_is_stopped(sample, row->rank) ? "(stopped) " : "");
        const uint64_t hash =
            append_position(&text, session, &positions[sample_rank_stack(sample, row->rank)]);
        uint64_t *said = map_slot(log, row->rank);
        if (*said == hash)
            continue;
        *said = hash;
        print_safe_line(out, "%s  rank %u  %s  %s", time.data, row->rank,
                        row->host ? session_string(session, row->host) : "-", text.data);
    }
}

static void write_timeline_rows(FILE *out, const struct timeline *timeline, bool *shown)
{
    const size_t columns = timeline->columns.count;
    const size_t width = columns < SHOWN_CELLS ? columns : SHOWN_CELLS;
    struct text_table table = {.alignment = "lrl"};
    text_table_add_row(&table, (const char *[]){"RANKS", "IN MPI", "TIMELINE"});
    array_each (row, &timeline->rows) {
        AUTO_FREE char *ranks = rankset_text(&row->ranks, RANKS_WIDTH);
        char cells[SHOWN_CELLS + 1] = {0};
        for (size_t i = 0; i < width; i++) {
            const uint32_t cell = row->cells[(i + 1) * columns / width - 1];
            cells[i] = timeline->activities.items[cell].symbol;
            shown[cell] = true;
        }
        text_table_add(&table, "%s", ranks);
        text_table_add(&table, "%.0f%%", 100 * row->mpi_share);
        text_table_add(&table, "|%s|%s", cells, row->mixed ? " mostly" : "");
    }
    char hang[SHOWN_CELLS + 1] = {0};
    for (size_t i = 0; i < width; i++) {
        const size_t column = (i + 1) * columns / width - 1;
        hang[i] = column >= timeline->hang_first && column < timeline->hang_end ? '^' : ' ';
    }
    AUTO_FREE char *marks = xasprintf("|%s|", hang);
    if (strchr(hang, '^'))
        text_table_add_row(&table, (const char *[]){"hang", "", marks});
    text_table_finish(&table, out);
}

static void write_legend(FILE *out, const struct timeline *timeline, const bool *shown)
{
    struct text_table table = {.alignment = "lrl"};
    for (size_t i = 1; i < timeline->activities.count; i++) {
        const struct timeline_activity *activity = &timeline->activities.items[i];
        if (!shown[i])
            continue;
        text_table_add(&table, "  %c", activity->symbol);
        text_table_add(&table, "%.0f%%", 100 * activity->share);
        text_table_add(&table, "%s", activity->name);
    }
    text_table_finish(&table, out);
}

static void write_routines(FILE *out, const struct timeline *timeline)
{
    struct text_table table = {.alignment = "rrl"};
    text_table_add_row(&table, (const char *[]){"TIME", "OF THAT IN MPI", "ROUTINE"});
    for (size_t i = 0; i < timeline->routines.count && i < LISTED_ROUTINES; i++) {
        const struct timeline_routine *routine = &timeline->routines.items[i];
        text_table_add(&table, "%.0f%%", 100 * routine->share);
        text_table_add(&table, "%.0f%%", 100 * routine->mpi_share);
        text_table_add(&table, "%s", routine->name);
    }
    text_table_finish(&table, out);
}

static void write_timeline(FILE *out, const struct timeline *timeline)
{
    const size_t count = timeline->columns.count;
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "\nFrom %zu sample%s", count, text_plural(count));
    const int64_t length =
        array_last(&timeline->columns)->time_ms - timeline->columns.items->time_ms;
    if (length > 0) {
        buffer_puts(&text, " over ");
        duration_format(&text, length);
        buffer_puts(&text, ", ");
        timeline_append_time(&text, timeline, 0);
        buffer_puts(&text, " to ");
        timeline_append_time(&text, timeline, count - 1);
    }
    fprintf(out, "%s; what happened between samples is not seen.\n", text.data);
    AUTO_FREE bool *shown = xcalloc(timeline->activities.count, sizeof *shown);
    write_timeline_rows(out, timeline, shown);
    fputc('\n', out);
    write_legend(out, timeline, shown);
    fputc('\n', out);
    write_routines(out, timeline);
    buffer_truncate(&text, 0);
    timeline_append_awaited(&text, timeline);
    fprintf(out, "\n%s\n", text.data);
}

void timeline_text_write(FILE *out, const struct session *session, const struct rankset *ranks)
{
    struct timeline timeline =
        timeline_build(session, &(struct timeline_options){ranks, MOST_ROWS});
    if (timeline.rows.count > 0)
        write_timeline(out, &timeline);
    timeline_free(&timeline);
}
