/* View 5: ranks against time, with the message profile beside or above it. */
#include "timeline/timeline.h"
#include "base/clock.h"
#include "base/text.h"
#include "timeline/recorded.h"
#include "tui/state/describe.h"
#include "tui/state/ui.h"

enum { PROFILE_BUCKETS = 64, PROFILE_WIDTH = 32, LABEL_WIDTH = 12, SHARE_WIDTH = 5 };
enum { SUMMARY_ROWS = 6, LEGEND_ROWS = 2, LISTED_ROUTINES = 8 };

struct timeline_view {
    struct pane pane;
    struct timeline timeline;
    struct message_profile profile;
    size_t from_end; /* the cursor's column, counted back from the latest */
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
    message_profile_free(&((struct timeline_view *)pane)->profile);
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
    SWAP(view->profile, task->profile);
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
                                          release, TASK_LATEST};
    ui_start_task(ui, &type, pane, &(struct timeline_task){0});
}

static size_t cursor_column(const struct timeline_view *view)
{
    return view->timeline.columns.count - 1 - view->from_end;
}

static uint32_t cursor_rank(const struct timeline_view *view)
{
    return rankset_first(&view->timeline.rows.items[view->pane.list.cursor].ranks);
}

static unsigned activity_style(const struct timeline *timeline, uint32_t activity)
{
    bool in_mpi = timeline->activities.items[activity].kind == TIMELINE_MPI;
    return style_for_id(activity) | (in_mpi ? 0 : STYLE_BOLD);
}

static void draw_row(const struct timeline_view *view, size_t number, size_t first, size_t end)
{
    const struct list *list = &view->pane.list;
    const struct timeline_row *row = &view->timeline.rows.items[number];
    AUTO_FREE char *ranks = rankset_text(&row->ranks, LABEL_WIDTH);
    struct pen pen = pen_at(list->box, (int)(number - list->top));
    pen_format(&pen, number == list->cursor ? STYLE_REVERSE : STYLE_PLAIN, "%c%-*s%c%*.0f%%",
               number == list->cursor ? '>' : ' ', LABEL_WIDTH, ranks, row->mixed ? '~' : ' ',
               SHARE_WIDTH - 2, 100 * row->mpi_share);
    pen_text(&pen, STYLE_PLAIN, " ");
    for (size_t column = first; column < end; column++) {
        bool chosen = number == list->cursor && column == cursor_column(view);
        pen_format(&pen,
                   activity_style(&view->timeline, row->cells[column]) |
                       (chosen ? STYLE_REVERSE : 0),
                   "%c", view->timeline.activities.items[row->cells[column]].symbol);
    }
}

static void draw_grid(struct timeline_view *view, struct box box)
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
    pen = pen_at(box, 1);
    pen.x += cells_x + (int)(cursor_column(view) - first);
    pen_text(&pen, STYLE_BOLD, "v");
    list_place(&view->pane.list, box_below(box, 2));
    for (size_t row = view->pane.list.top; row < list_end(&view->pane.list); row++)
        draw_row(view, row, first, end);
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

static void draw_summary(const struct timeline_view *view, struct box box)
{
    const struct timeline *timeline = &view->timeline;
    const struct timeline_row *row = &timeline->rows.items[view->pane.list.cursor];
    AUTO_BUFFER text = {0};
    diagnosis_append_ranks(&text, &row->ranks);
    buffer_printf(&text, ": %s%s", row->mixed ? "mostly " : "",
                  timeline->activities.items[row->cells[cursor_column(view)]].name);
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

enum { FRAME_ROWS = 3 }; /* of the heat map: the title, the receivers' numbers and the scale */

/* Ink as well as colour carries the amount. */
static const char shades[] = ".:+*#@";
static const unsigned shade_styles[] = {STYLE_BLUE,   STYLE_CYAN, STYLE_GREEN,
                                        STYLE_YELLOW, STYLE_RED,  STYLE_ALERT};

struct map_layout {
    uint32_t joined; /* buckets to a cell */
    uint32_t cells;
    int label_width, cell_width;
};

static uint64_t messages_in(const struct message_profile *profile, uint32_t joined, uint32_t row,
                            uint32_t column)
{
    uint64_t sum = 0;
    for (uint32_t from = row * joined; from < (row + 1) * joined && from < profile->buckets; from++)
        for (uint32_t to = column * joined; to < (column + 1) * joined && to < profile->buckets;
             to++)
            sum += profile->cells[(size_t)from * profile->buckets + to].messages;
    return sum;
}

static struct map_layout lay_out(const struct message_profile *profile, struct box box)
{
    struct map_layout layout = {.label_width = snprintf(NULL, 0, "%u", profile->rank_count) + 1};
    int room = box.width - layout.label_width - 1;
    int side = room < box.height - FRAME_ROWS ? room : box.height - FRAME_ROWS;
    uint32_t most = side > 1 ? (uint32_t)side : 1;
    layout.joined = (profile->buckets + most - 1) / most;
    layout.cells = (profile->buckets + layout.joined - 1) / layout.joined;
    layout.cell_width = room >= 2 * (int)layout.cells ? 2 : 1;
    return layout;
}

static void draw_receivers(const struct message_profile *profile, struct map_layout layout,
                           struct pen pen)
{
    int left = pen.x + layout.label_width + 1;
    for (uint32_t column = 0; column < layout.cells; column++) {
        int x = left + (int)column * layout.cell_width;
        char number[16];
        int length =
            snprintf(number, sizeof number, "%u ", column * layout.joined * profile->bucket_size);
        if (x >= pen.x && x + length - 1 <= pen.right) {
            pen.x = x;
            pen_text(&pen, STYLE_DIM, number);
        }
    }
}

/* Senders down and receivers across. Joins neighbouring buckets until the map fits the box. */
static void draw_heat_map(const struct message_profile *profile, struct box box)
{
    struct map_layout layout = lay_out(profile, box);
    uint64_t most = 0;
    for (uint32_t cell = 0; cell < layout.cells * layout.cells; cell++) {
        uint64_t sum =
            messages_in(profile, layout.joined, cell / layout.cells, cell % layout.cells);
        most = sum > most ? sum : most;
    }
    struct pen pen = pen_at(box, 0);
    pen_text(&pen, STYLE_BOLD, " MESSAGES from down, to across");
    draw_receivers(profile, layout, pen_at(box, 1));
    for (uint32_t row = 0; row < layout.cells; row++) {
        pen = pen_at(box, (int)row + 2);
        pen_format(&pen, STYLE_DIM, "%*u ", layout.label_width,
                   row * layout.joined * profile->bucket_size);
        for (uint32_t column = 0; column < layout.cells; column++) {
            uint64_t sum = messages_in(profile, layout.joined, row, column);
            size_t shade = sum ? (size_t)((double)sum / (double)most * (sizeof shades - 2)) : 0;
            pen_format(&pen, shade_styles[shade], "%-*c", layout.cell_width,
                       sum ? shades[shade] : ' ');
        }
    }
    AUTO_BUFFER bytes = {0};
    text_append_bytes(&bytes, profile->total.bytes);
    pen = pen_at(box, (int)layout.cells + 2);
    pen_format(&pen, STYLE_DIM, " %s to %llu; %s in all", shades, (unsigned long long)most,
               bytes.data);
}

static void draw_profile(const struct timeline_view *view, struct box box)
{
    if (view->profile.buckets)
        draw_heat_map(&view->profile, box);
    else
        wrap_draw((struct box){box.x + 1, box.y, box.width - 2, box.height}, STYLE_DIM,
                  "No message profile: start the job with `ranktree run --record`.", 0);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    struct timeline_view *view = (struct timeline_view *)pane;
    if (draw_waiting(content, box) || !view->timeline.rows.count || !view->timeline.columns.count)
        return;
    draw_summary(view, box_take_bottom(&box, SUMMARY_ROWS));
    struct box profile = box;
    if (content->view.state.stacked) {
        int wanted = view->profile.buckets ? (int)view->profile.buckets + FRAME_ROWS : 1;
        profile.height = wanted < box.height * 3 / 5 ? wanted : box.height * 3 / 5;
        box = box_below(box, profile.height);
    } else {
        profile.width = !view->profile.buckets          ? PROFILE_WIDTH * 2 / 3
                        : box.width / 3 > PROFILE_WIDTH ? box.width / 3
                                                        : PROFILE_WIDTH;
        box.width -= profile.width;
        profile.x += box.width;
    }
    draw_profile(view, profile);
    draw_grid(view, box);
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

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    enum { LONG_STEP = 10 };
    struct timeline_view *view = (struct timeline_view *)pane;
    size_t columns = view->timeline.columns.count;
    size_t step = action == ACTION_SCROLL_LEFT || action == ACTION_SCROLL_RIGHT ? LONG_STEP : 1;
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
              {ACTION_ENTER, "tree"},
              {ACTION_RECENT_CALLS, NULL}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
    .act = act,
    .rank = row_rank,
    .destroy = destroy,
};
