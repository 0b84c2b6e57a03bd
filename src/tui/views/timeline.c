/* View 5: ranks against time, with the message profile beside or above it. */
#include "timeline/timeline.h"
#include "base/clock.h"
#include "timeline/recorded.h"
#include "tui/app.h"
#include "tui/describe.h"
#include "tui/panels/panels.h"
#include "tui/views/heat_map.h"
#include "tui/views/views.h"

enum { PROFILE_BUCKETS = 64, PROFILE_WIDTH = 32, LABEL_WIDTH = 12, SHARE_WIDTH = 5 };
enum { SUMMARY_ROWS = 6, LEGEND_ROWS = 2, LISTED_ROUTINES = 8 };

struct timeline_view {
    struct pane pane;
    struct timeline timeline;
    struct message_profile profile;
    size_t from_end; /* the cursor's column, counted back from the latest */
};

struct timeline_task {
    struct task task;
    struct timeline_view *view;
    struct scene *scene;
    struct timeline timeline;
    struct message_profile profile;
};

static void build(struct task *task)
{
    struct timeline_task *building = (struct timeline_task *)task;
    const struct tree *tree = building->scene->tree;
    struct timeline_options options = {.ranks = tree->options.ranks};
    building->timeline = timeline_build(tree->session, &options);
    building->profile = message_profile_build(tree->session, options.ranks, PROFILE_BUCKETS);
}

static void destroy(struct pane *pane)
{
    timeline_free(&((struct timeline_view *)pane)->timeline);
    message_profile_free(&((struct timeline_view *)pane)->profile);
}

static void finish_build(struct task *task, struct app *app)
{
    struct timeline_task *building = (struct timeline_task *)task;
    struct timeline_view *view = building->view;
    if (app) {
        size_t columns = building->timeline.columns.count;
        /* A cursor on the latest sample follows; one in the past stays there. */
        if (view->from_end && columns > view->timeline.columns.count)
            view->from_end += columns - view->timeline.columns.count;
        view->from_end = view->from_end < columns ? view->from_end : 0;
        destroy(&view->pane);
        view->timeline = building->timeline;
        view->profile = building->profile;
        list_resize(&view->pane.list, view->timeline.rows.count);
    } else {
        timeline_free(&building->timeline);
        message_profile_free(&building->profile);
    }
    scene_release(building->scene);
    pane_release(&view->pane);
    free(building);
}

static void refresh(struct pane *pane, struct app *app)
{
    struct timeline_task *building = xmalloc(sizeof *building);
    *building =
        (struct timeline_task){.task = {.run = build, .finish = finish_build, .latest_only = true},
                               .view = pane_hold(pane),
                               .scene = scene_hold(app->scene)};
    app_run(app, &building->task);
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
    bool in_mpi = timeline->activities.items[activity].kind == DOING_MPI;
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
    box = (struct box){box.x + 1, box.y + 1, box.width - 2, box.height - 1};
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

static void draw_profile(const struct timeline_view *view, struct box box)
{
    if (view->profile.buckets)
        heat_map_draw(&view->profile, box);
    else
        wrap_draw((struct box){box.x + 1, box.y, box.width - 2, box.height}, STYLE_DIM,
                  "No message profile: start the job with `ranktree run --record`.", 0);
}

static void draw(struct pane *pane, struct app *app, struct box box)
{
    struct timeline_view *view = (struct timeline_view *)pane;
    if (draw_waiting(app, box) || !view->timeline.rows.count || !view->timeline.columns.count)
        return;
    draw_summary(view, box_below(box, box.height - SUMMARY_ROWS));
    box.height -= SUMMARY_ROWS;
    struct box profile = box;
    if (app->view.state.stacked) {
        int wanted = view->profile.buckets ? heat_map_rows(&view->profile) : 1;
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

static void jump_to_sample(const struct timeline_view *view, struct app *app)
{
    size_t index = view->timeline.columns.items[cursor_column(view)].sample;
    const struct session *session = app->session;
    uint32_t rank = cursor_rank(view);
    char *before = view_begin(&app->view);
    app->view.state.first_sample = app->view.state.last_sample =
        index + 1 < session->samples.count ? session->samples.items[index].number : 0;
    app_commit(app, before);
    app_show_rank(app, rank);
}

static void toggle_layout(struct app *app)
{
    char *before = view_begin(&app->view);
    app->view.state.stacked = !app->view.state.stacked;
    app_commit(app, before);
}

static bool act(struct pane *pane, struct app *app, enum action action)
{
    enum { LONG_STEP = 10 };
    struct timeline_view *view = (struct timeline_view *)pane;
    size_t columns = view->timeline.columns.count;
    size_t step = action == ACTION_SCROLL_LEFT || action == ACTION_SCROLL_RIGHT ? LONG_STEP : 1;
    if (action == ACTION_LAYOUT)
        toggle_layout(app);
    else if (!columns || !pane->list.count)
        return false;
    else if (action == ACTION_COLLAPSE || action == ACTION_SCROLL_LEFT)
        view->from_end = view->from_end + step < columns ? view->from_end + step : columns - 1;
    else if (action == ACTION_EXPAND || action == ACTION_SCROLL_RIGHT)
        view->from_end = view->from_end > step ? view->from_end - step : 0;
    else if (action == ACTION_ENTER)
        jump_to_sample(view, app);
    else if (action == ACTION_RECENT_CALLS)
        app_open_panel(app, calls_panel_create(cursor_rank(view)));
    else
        return false;
    return true;
}

static uint32_t row_rank(const struct pane *pane)
{
    return pane->list.count ? cursor_rank((const struct timeline_view *)pane) : PAGER_NO_RANK;
}

static void status(struct pane *pane, struct app *app, struct buffer *text)
{
    const struct timeline_view *view = (struct timeline_view *)pane;
    size_t columns = view->timeline.columns.count;
    if (columns)
        buffer_printf(text, "column %zu of %zu, %s", cursor_column(view) + 1, columns,
                      app->view.state.stacked ? "stacked" : "side by side");
}

struct pane *timeline_view_create(void)
{
    static const struct hint hints[] = {
        {ACTION_LAYOUT, NULL},  {ACTION_COLLAPSE, "earlier"}, {ACTION_EXPAND, "later"},
        {ACTION_ENTER, "tree"}, {ACTION_RECENT_CALLS, NULL},  {ACTION_NONE, NULL},
    };
    static const struct pane_type type = {
        .scope = SCOPE_TIMELINE,
        .hints = hints,
        .refresh = refresh,
        .draw = draw,
        .act = act,
        .rank = row_rank,
        .status = status,
        .destroy = destroy,
    };
    return pane_create(&type, sizeof(struct timeline_view));
}
