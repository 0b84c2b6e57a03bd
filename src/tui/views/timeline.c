/* View 5: ranks against time, with the message profile beside or above it. */
#include "timeline/timeline.h"
#include "base/clock.h"
#include "base/text.h"
#include "timeline/recorded.h"
#include "tui/state/describe.h"
#include "tui/state/ui.h"
#include "tui/views/message_map.h"

#include <sys/param.h>

enum { PROFILE_BUCKETS = 64, LABEL_WIDTH = 12, SHARE_WIDTH = 5 };
enum {
    AXIS_STEP = 12,
    LEAST_GRID_ROWS = 4,
    ROOMY_GRID_WIDTH = 70,
    SUMMARY_ROWS = 6,
    LEGEND_ROWS = 2,
    LISTED_ROUTINES = 8
};

struct timeline_view {
    struct pane pane;
    struct timeline timeline;
    struct message_map messages;
    bool is_in_messages; /* the cursor */
    size_t from_end;     /* the cursor's column, counted back from the latest */
};

struct timeline_task {
    struct timeline timeline;
    struct message_profile profile;
};

static void build(void *data, const struct tree *tree)
{
    struct timeline_task *task = data;
    struct timeline_options options = {.ranks = tree->options.ranks};
    task->timeline = timeline_build(tree->session, &options);
    task->profile = message_profile_build(tree->session, options.ranks, PROFILE_BUCKETS);
}

static void destroy(struct pane *pane)
{
    timeline_free(&((struct timeline_view *)pane)->timeline);
    message_profile_free(&((struct timeline_view *)pane)->messages.profile);
}

static void take_timeline(void *data, struct pane *pane, struct ui *ui)
{
    struct timeline_task *task = data;
    struct timeline_view *view = (struct timeline_view *)pane;
    size_t columns = task->timeline.columns.count;
    (void)ui;
    /* A cursor on the latest sample follows; one in the past stays there. */
    if (view->from_end && columns > view->timeline.columns.count)
        view->from_end += columns - view->timeline.columns.count;
    view->from_end = view->from_end < columns ? view->from_end : 0;
    SWAP(view->timeline, task->timeline);
    SWAP(view->messages.profile, task->profile);
    view->is_in_messages &= view->messages.profile.buckets > 0;
    list_resize(&pane->list, view->timeline.rows.count);
}

static void release(void *data)
{
    struct timeline_task *task = data;
    timeline_free(&task->timeline);
    message_profile_free(&task->profile);
}

static void refresh(struct pane *pane, struct ui *ui)
{
    static const struct task_type type = {sizeof(struct timeline_task), build, take_timeline,
                                          release, .kind = TASK_LATEST};
    ui_start_task(ui, &type, pane, &(struct timeline_task){0});
}

static size_t cursor_column(const struct timeline_view *view)
{
    return view->timeline.columns.count - 1 - view->from_end;
}

static uint32_t cursor_rank(const struct timeline_view *view)
{
    if (view->is_in_messages)
        return message_map_sender(&view->messages);
    return rankset_first(&view->timeline.rows.items[view->pane.list.cursor].ranks);
}

static unsigned activity_style(const struct timeline *timeline, uint32_t activity)
{
    const enum timeline_kind kind = timeline->activities.items[activity].kind;
    return kind == TIMELINE_MPI       ? STYLE_WAITING
           : kind == TIMELINE_STOPPED ? STYLE_YELLOW | STYLE_BOLD
                                      : STYLE_AT_WORK | STYLE_BOLD;
}

static bool is_in_hang(const struct timeline *timeline, size_t column)
{
    return column >= timeline->hang_first && column < timeline->hang_end;
}

static void draw_row(const struct timeline_view *view, const struct content *content, size_t number,
                     size_t first, size_t end)
{
    const struct list *list = &view->pane.list;
    const struct timeline *timeline = &view->timeline;
    const struct timeline_row *row = &timeline->rows.items[number];
    const bool has_cursor = number == list->cursor && !view->is_in_messages;
    const enum standing standing = diagnosis_shared_standing(&content->diagnosis, &row->ranks);
    AUTO_FREE char *ranks = rankset_text(&row->ranks, LABEL_WIDTH);
    struct pen pen = pen_at(list->box, (int)(number - list->top));
    pen_format(&pen, standing_style(standing) | (has_cursor ? STYLE_REVERSE : 0), "%c%-*s%c%*.0f%%",
               has_cursor ? '>' : ' ', LABEL_WIDTH, ranks, row->mixed ? '~' : ' ', SHARE_WIDTH - 2,
               100 * row->mpi_share);
    pen_text(&pen, STYLE_PLAIN, " ");
    for (size_t column = first; column < end; column++) {
        const unsigned style = standing == STANDING_SUSPECT && is_in_hang(timeline, column)
                                   ? STYLE_SUSPECT | STYLE_BOLD
                                   : activity_style(timeline, row->cells[column]);
        pen_format(&pen, style | (has_cursor && column == cursor_column(view) ? STYLE_REVERSE : 0),
                   "%c", timeline->activities.items[row->cells[column]].symbol);
    }
}

/* Times of day, and under them a ruler with their ticks, the hang and the cursor's column. */
static void draw_axis(const struct timeline_view *view, struct box box, size_t first, size_t end)
{
    const struct timeline *timeline = &view->timeline;
    struct pen times = pen_at(box, 0), ruler = pen_at(box, 1);
    for (size_t column = first; column < end; column++) {
        AUTO_BUFFER time = {0};
        const bool has_tick = (column - first) % AXIS_STEP == 0;
        if (has_tick)
            timeline_append_time(&time, timeline, column);
        times.x = ruler.x;
        if (times.x + (int)time.length <= times.right)
            pen_text(&times, STYLE_DIM, buffer_text(&time));
        const bool hangs = is_in_hang(timeline, column);
        if (column == cursor_column(view))
            pen_text(&ruler, hangs ? STYLE_ALERT : STYLE_BOLD, "v");
        else if (hangs)
            pen_text(&ruler, STYLE_ALERT, column == timeline->hang_first ? "[" : "=");
        else
            pen_text(&ruler, STYLE_DIM, has_tick ? "|" : canvas_glyph(GLYPH_RULE));
    }
}

static void draw_grid(struct timeline_view *view, const struct content *content, struct box box)
{
    const struct timeline *timeline = &view->timeline;
    int cells_x = LABEL_WIDTH + SHARE_WIDTH + 2;
    size_t room = (size_t)(box.width - cells_x - 1);
    size_t end = timeline->columns.count - view->from_end / room * room;
    size_t first = end > room ? end - room : 0;
    AUTO_BUFFER span = {0};
    duration_format(&span, timeline->columns.items[end - 1].time_ms -
                               timeline->columns.items[first].time_ms);
    struct pen pen = pen_at(box, 0);
    pen_format(&pen, STYLE_BOLD, " %-*s %*s ", LABEL_WIDTH, "RANKS", SHARE_WIDTH - 1, "MPI%");
    if (end - first == 1)
        pen_text(&pen, STYLE_DIM, "(sampled 1 time)");
    else
        pen_format(&pen, STYLE_DIM, "(sampled %zu times in %s)", end - first, span.data);
    draw_axis(view, (struct box){box.x + cells_x, box.y + 1, (int)room, 2}, first, end);
    pen = pen_at(box, 2);
    if (timeline->hang_first < end && timeline->hang_end > first)
        pen_format(&pen, STYLE_ALERT, "%*s", cells_x - 1, "[== hang");
    list_place(&view->pane.list, box_below(box, 3));
    for (size_t row = view->pane.list.top; row < list_end(&view->pane.list); row++)
        draw_row(view, content, row, first, end);
}

static void draw_legend(const struct timeline *timeline, struct box box)
{
    int row = 0;
    struct pen pen = pen_at(box, row);
    for (uint32_t i = 1; i < timeline->activities.count && row < LEGEND_ROWS; i++) {
        const struct timeline_activity *activity = &timeline->activities.items[i];
        if (pen.x > box.x && pen.x + canvas_width(activity->name) + 8 > pen.right)
            pen = pen_at(box, ++row < LEGEND_ROWS ? row : -1);
        pen_format(&pen, activity_style(timeline, i), "%c", activity->symbol);
        pen_format(&pen, STYLE_PLAIN, " %s %.0f%%  ", activity->name, 100 * activity->share);
    }
}

static void describe_cell(struct buffer *out, const struct timeline_view *view)
{
    const struct timeline *timeline = &view->timeline;
    const struct timeline_row *row = &timeline->rows.items[view->pane.list.cursor];
    diagnosis_append_ranks(out, &row->ranks);
    buffer_puts(out, " at ");
    timeline_append_time(out, timeline, cursor_column(view));
    buffer_printf(out, ": %s%s", row->mixed ? "mostly " : "",
                  timeline->activities.items[row->cells[cursor_column(view)]].name);
}

static void draw_summary(const struct timeline_view *view, struct box box)
{
    const struct timeline *timeline = &view->timeline;
    AUTO_BUFFER text = {0};
    if (view->is_in_messages)
        message_map_describe(&text, &view->messages);
    else
        describe_cell(&text, view);
    draw_rule(box, 0, text.data);
    box = box_inside(box);
    draw_legend(timeline, box);
    buffer_truncate(&text, 0);
    for (size_t i = 0; i < timeline->routines.count && i < LISTED_ROUTINES; i++)
        buffer_printf(&text, "%s %s %.0f%%", i ? "," : "Time goes to",
                      timeline->routines.items[i].name, 100 * timeline->routines.items[i].share);
    struct pen pen = pen_at(box, LEGEND_ROWS);
    pen_clipped(&pen, STYLE_PLAIN, buffer_text(&text), box.width);
    buffer_truncate(&text, 0);
    timeline_append_awaited(&text, timeline);
    wrap_draw(box_below(box, LEGEND_ROWS + 1),
              timeline->stragglers.count ? STYLE_BOLD : STYLE_PLAIN, buffer_text(&text), 0);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    struct timeline_view *view = (struct timeline_view *)pane;
    if (draw_waiting(content, box) || !view->timeline.rows.count || !view->timeline.columns.count)
        return;
    draw_summary(view, box_take_bottom(&box, SUMMARY_ROWS));
    struct box profile = box;
    if (content->view.state.stacked) {
        /* The half that has the cursor gets the room. */
        const int most = view->is_in_messages ? box.height - LEAST_GRID_ROWS : box.height / 2;
        profile.height = message_map_height(&view->messages, most);
        box = box_below(box, profile.height);
    } else {
        profile.width = message_map_width(&view->messages,
                                          MAX(box.width * 2 / 5, box.width - ROOMY_GRID_WIDTH));
        box.width -= profile.width;
        profile.x += box.width;
    }
    message_map_draw(&view->messages, profile, view->is_in_messages);
    draw_grid(view, content, box);
}

static void jump_to_sample(const struct timeline_view *view, struct ui *ui)
{
    size_t index = view->timeline.columns.items[cursor_column(view)].sample;
    const struct session *session = ui_content(ui)->session;
    uint32_t rank = cursor_rank(view);
    struct view_state *state = &ui_edit(ui)->state;
    state->first_sample = state->last_sample =
        index + 1 < session->samples.count ? session->samples.items[index].number : 0;
    ui_commit(ui);
    ui_show_rank(ui, rank);
}

static void toggle_layout(struct ui *ui)
{
    struct view_state *state = &ui_edit(ui)->state;
    state->stacked = !state->stacked;
    ui_commit(ui);
}

/* A rank's recent MPI calls, from the recorder. */
struct calls_panel {
    struct pane pane;
    uint32_t rank;
};

static void list_calls(struct pane *pane, struct ui *ui)
{
    const struct content *content = ui_content(ui);
    uint32_t rank = ((struct calls_panel *)pane)->rank;
    const struct sample *sample = recorded_sample(content->session);
    pager_clear(&pane->pager);
    if (!sample) {
        pager_add(&pane->pager, STYLE_PLAIN,
                  "Recent calls need the recorder: start the job with `ranktree run --record`.");
        return;
    }
    pager_add(&pane->pager, STYLE_BOLD, "Rank %u in sample %u, oldest first", rank, sample->number);
    rows_each (row, &sample->history, rank) {
        AUTO_BUFFER text = {0};
        history_append_call(&text, content->session, row);
        pager_add(&pane->pager, STYLE_PLAIN, "  %s", buffer_text(&text))->hang = 4;
    }
}

static const struct pane_type calls_panel = {
    .size = sizeof(struct calls_panel),
    .title = "Recent calls",
    .paged = true,
    .hints = {{ACTION_SEARCH, NULL}, {ACTION_RESAMPLE, NULL}},
    .refresh = list_calls,
    .draw = pane_draw_pager,
};

static bool act_on_messages(struct timeline_view *view, struct ui *ui, enum action action)
{
    if (action != ACTION_CROSS && action != ACTION_BYTES)
        return view->is_in_messages && message_map_move(&view->messages, action);
    if (!view->messages.profile.buckets)
        ui_say(ui, "There is no message profile: start the job with `ranktree run --record`.");
    else if (action == ACTION_CROSS)
        view->is_in_messages = !view->is_in_messages;
    else
        view->messages.by_bytes = !view->messages.by_bytes;
    return true;
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    enum { LONG_STEP = 10 };
    struct timeline_view *view = (struct timeline_view *)pane;
    size_t columns = view->timeline.columns.count;
    size_t step = action == ACTION_SCROLL_LEFT || action == ACTION_SCROLL_RIGHT ? LONG_STEP : 1;
    if (act_on_messages(view, ui, action))
        return true;
    if (action == ACTION_LAYOUT)
        toggle_layout(ui);
    else if (!columns || !pane->list.count)
        return false;
    else if (action == ACTION_COLLAPSE || action == ACTION_SCROLL_LEFT)
        view->from_end = view->from_end + step < columns ? view->from_end + step : columns - 1;
    else if (action == ACTION_EXPAND || action == ACTION_SCROLL_RIGHT)
        view->from_end = view->from_end > step ? view->from_end - step : 0;
    else if (action == ACTION_ENTER)
        jump_to_sample(view, ui);
    else if (action == ACTION_RECENT_CALLS)
        ((struct calls_panel *)ui_open_panel(ui, &calls_panel))->rank = cursor_rank(view);
    else
        return false;
    return true;
}

static uint32_t row_rank(const struct pane *pane)
{
    return pane->list.count ? cursor_rank((const struct timeline_view *)pane) : NO_RANK;
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    const struct timeline_view *view = (const struct timeline_view *)pane;
    size_t columns = view->timeline.columns.count;
    if (columns)
        buffer_printf(text, "column %zu of %zu, %s", cursor_column(view) + 1, columns,
                      content->view.state.stacked ? "stacked" : "side by side");
}

const struct pane_type timeline_view = {
    .size = sizeof(struct timeline_view),
    .scope = SCOPE_TIMELINE,
    .keeps_sampling = true,
    .hints = {{ACTION_LAYOUT, NULL},
              {ACTION_COLLAPSE, "earlier"},
              {ACTION_EXPAND, "later"},
              {ACTION_CROSS, NULL},
              {ACTION_BYTES, NULL},
              {ACTION_RECENT_CALLS, NULL},
              {ACTION_ENTER, "tree"}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
    .act = act,
    .rank = row_rank,
    .destroy = destroy,
};
