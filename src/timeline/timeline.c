#include "base/text.h"
#include "timeline/grid.h"
#include "tree/label.h"

#include <ctype.h>
#include <time.h>

enum { DEFAULT_ROWS = 32 };

void timeline_append_routine(struct buffer *out, const struct session *session,
                             const struct stack_position *position)
{
    if (!position->routine)
        return;
    /* With its offset, every instruction of stripped code would be a routine of its own. */
    const struct frame *frame = session_stack_frame(session, position->routine);
    const char *path = session_string(session, session_module(session, frame->module)->path);
    if (frame->function || !*path)
        frame_append_name(out, session, frame, DETAIL_FUNCTION, true);
    else
        buffer_printf(out, "%s (no symbols)", text_basename(path));
}

void timeline_append_name(struct buffer *out, const struct session *session,
                          const struct stack_position *position)
{
    const struct frame *call = session_stack_frame(session, position->routine_call);
    if (position->routine && !position->routine_in_mpi)
        timeline_append_routine(out, session, position);
    else if (position->routine_call)
        buffer_puts(out, session_string(session, call->function));
    else
        buffer_puts(out, position->routine_in_mpi ? "MPI (call not known)" : "(not sampled)");
}

void timeline_append_time(struct buffer *out, const struct timeline *timeline, size_t column)
{
    const time_t seconds = (time_t)(timeline->columns.items[column].time_ms / 1000);
    struct tm local;
    if (seconds && localtime_r(&seconds, &local))
        buffer_printf(out, "%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
    else
        buffer_printf(out, "#%zu", column + 1);
}

/* What a stack means, worked out once. */
struct meaning {
    bool known;
    uint32_t activity;
    uint32_t routine; /* from 1 */
};

struct builder {
    const struct session *session;
    struct timeline *timeline;
    const struct stack_position *positions; /* these two by stack id */
    struct meaning *meanings;
    struct intern activity_names, routine_names;
};

static uint32_t add_activity(struct builder *builder, enum timeline_kind kind, const char *name)
{
    AUTO_FREE char *key = xasprintf("%d%s", kind, name);
    const uint32_t index = intern_add(&builder->activity_names, key, strlen(key)) - 1;
    if (index == builder->timeline->activities.count)
        array_push(&builder->timeline->activities,
                   (struct timeline_activity){xstrdup(name), kind, ' ', 0, index});
    return index;
}

static uint32_t activity_at(struct builder *builder, const struct stack_position *position)
{
    const enum timeline_kind kind = position->routine_in_mpi ? TIMELINE_MPI
                                    : position->routine      ? TIMELINE_ROUTINE
                                                             : TIMELINE_UNSEEN;
    AUTO_BUFFER name = {0};
    timeline_append_name(&name, builder->session, position);
    return add_activity(builder, kind, buffer_text(&name));
}

static uint32_t add_routine(struct builder *builder, const struct stack_position *position)
{
    AUTO_BUFFER name = {0};
    timeline_append_routine(&name, builder->session, position);
    const uint32_t id = intern_add(&builder->routine_names, buffer_text(&name), name.length);
    if (id > builder->timeline->routines.count)
        array_push(&builder->timeline->routines,
                   (struct timeline_routine){.name = buffer_take(&name)});
    return id;
}

static const struct meaning *meaning_of(struct builder *builder, stack_id stack)
{
    struct meaning *meaning = &builder->meanings[stack];
    if (!meaning->known) {
        const struct stack_position *position = &builder->positions[stack];
        *meaning =
            (struct meaning){true, activity_at(builder, position), add_routine(builder, position)};
    }
    return meaning;
}

static void add_columns(struct timeline *timeline, const struct session *session)
{
    const struct sample *samples = session->samples.items;
    for (size_t i = 0; i < session->samples.count; i++) {
        const size_t later = i ? i : 1;
        int64_t span = 0;
        if (later < session->samples.count && samples[later - 1].time_ms)
            span = samples[later].time_ms - samples[later - 1].time_ms;
        if (i == 0 && span > 0)
            span /= (int64_t)samples[later].thinned + 1;
        array_push(&timeline->columns,
                   (struct timeline_column){i, samples[i].time_ms, span > 0 ? span : 1});
    }
}

/* Returns the time for which the rank was seen. Shares are left as times. */
static double trace_rank(struct builder *builder, struct timeline_rank *rank, uint32_t *cells)
{
    struct timeline *timeline = builder->timeline;
    double seen = 0, in_mpi = 0, stopped = 0;
    array_each (column, &timeline->columns) {
        const struct sample *sample = &builder->session->samples.items[column->sample];
        const struct meaning *meaning = meaning_of(builder, sample_rank_stack(sample, rank->rank));
        const uint32_t cell = sample_rank_is_stopped(sample, rank->rank)
                                  ? add_activity(builder, TIMELINE_STOPPED, "(stopped)")
                                  : meaning->activity;
        *cells++ = cell;
        if (!cell)
            continue;
        struct timeline_activity *activity = &timeline->activities.items[cell];
        const double span = (double)column->span_ms;
        const double mpi_span = activity->kind == TIMELINE_MPI ? span : 0;
        activity->share += span;
        seen += span;
        in_mpi += mpi_span;
        stopped += activity->kind == TIMELINE_STOPPED ? span : 0;
        if (meaning->routine) {
            timeline->routines.items[meaning->routine - 1].share += span;
            timeline->routines.items[meaning->routine - 1].mpi_share += mpi_span;
        }
    }
    rank->seen = seen > 0;
    rank->mpi_share = rank->seen ? in_mpi / seen : 0;
    rank->stopped_share = rank->seen ? stopped / seen : 0;
    timeline->mpi_share += in_mpi;
    return seen;
}

static int compare_routines(const void *a, const void *b)
{
    const struct timeline_routine *left = a, *right = b;
    const int order = COMPARE(right->share, left->share);
    return order ? order : strcmp(left->name, right->name);
}

static void turn_times_into_shares(struct timeline *timeline, double total)
{
    if (total <= 0)
        return;
    timeline->mpi_share /= total;
    array_each (activity, &timeline->activities)
        activity->share /= total;
    array_each (routine, &timeline->routines) {
        routine->mpi_share /= routine->share;
        routine->share /= total;
    }
    array_sort(&timeline->routines, compare_routines);
}

static int compare_activities(const void *a, const void *b)
{
    const struct timeline_activity *left = a, *right = b;
    const int order = COMPARE(right->share, left->share);
    return order ? order : strcmp(left->name, right->name);
}

static void sort_activities(struct timeline *timeline, struct grid *grid)
{
    struct timeline_activity *all = timeline->activities.items;
    AUTO_FREE uint32_t *numbers = xcalloc(timeline->activities.count, sizeof *numbers);
    qsort(all + 1, timeline->activities.count - 1, sizeof *all, compare_activities);
    for (uint32_t i = 0; i < timeline->activities.count; i++)
        numbers[all[i].found_as] = i;
    for (size_t i = 0; i < timeline->ranks.count * grid->columns; i++)
        grid->cells[i] = numbers[grid->cells[i]];
}

/* The first free letter of the name's last part, else any free letter. */
static char choose_symbol(const struct timeline_activity *activity, bool *taken)
{
    if (activity->kind == TIMELINE_STOPPED)
        return '!';
    const bool is_mpi = activity->kind == TIMELINE_MPI;
    const char *last_part = strrchr(activity->name, is_mpi ? '_' : ':');
    AUTO_FREE char *letters =
        xasprintf("%sabcdefghijklmnopqrstuvwxyz", last_part ? last_part : activity->name);
    for (const unsigned char *at = (const unsigned char *)letters; *at; at++) {
        if (!isascii(*at) || !isalpha(*at))
            continue;
        const int letter = is_mpi ? *at & ~0x20 : *at | 0x20;
        if (!taken[letter]) {
            taken[letter] = true;
            return (char)letter;
        }
    }
    return is_mpi ? '#' : '.';
}

struct timeline timeline_build(const struct session *session,
                               const struct timeline_options *options)
{
    struct timeline timeline = {0};
    AUTO_FREE struct meaning *meanings =
        xcalloc(session_pool_limit(session, POOL_STACK), sizeof *meanings);
    AUTO_FREE struct stack_position *positions = positions_create(session);
    struct builder builder = {
        .session = session, .timeline = &timeline, .positions = positions, .meanings = meanings};
    meaning_of(&builder, 0);
    add_columns(&timeline, session);
    array_each (row, &session->ranks)
        if (!options->ranks || rankset_contains(options->ranks, row->rank))
            array_push(&timeline.ranks, (struct timeline_rank){.rank = row->rank});

    AUTO_FREE uint32_t *cells =
        xcalloc(timeline.ranks.count * timeline.columns.count + 1, sizeof *cells);
    struct grid grid = {cells, timeline.columns.count};
    double total = 0;
    for (size_t i = 0; i < timeline.ranks.count; i++)
        total += trace_rank(&builder, &timeline.ranks.items[i], grid_row(&grid, i));
    intern_free(&builder.activity_names);
    intern_free(&builder.routine_names);

    turn_times_into_shares(&timeline, total);
    sort_activities(&timeline, &grid);
    bool taken[128] = {0};
    for (size_t i = 1; i < timeline.activities.count; i++)
        timeline.activities.items[i].symbol = choose_symbol(&timeline.activities.items[i], taken);
    if (timeline.ranks.count && grid.columns) {
        grid_fold(&grid, &timeline, options->most_rows ? options->most_rows : DEFAULT_ROWS);
        grid_find_awaited(&grid, &timeline, session, positions);
        timeline_find_hang(&timeline, session, positions);
    }
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    array_each (activity, &timeline->activities)
        free(activity->name);
    array_each (routine, &timeline->routines)
        free(routine->name);
    array_each (row, &timeline->rows) {
        rankset_free(&row->ranks);
        free(row->cells);
    }
    array_free(&timeline->activities);
    array_free(&timeline->columns);
    array_free(&timeline->rows);
    array_free(&timeline->ranks);
    array_free(&timeline->routines);
    array_free(&timeline->awaited);
    rankset_free(&timeline->stragglers);
    rankset_free(&timeline->suspects);
}
