/* The choice of a job, when the command line fits several. */
#include "base/clock.h"
#include "tui/panels/panels.h"

enum { COLUMNS = 6, NAME_LIMIT = 20 };

static void make_cells(const struct job *job, char *cells[COLUMNS])
{
    struct buffer age = {0};
    if (job->age_seconds >= 0)
        duration_format(&age, job->age_seconds * 1000);
    cells[0] = xstrdup(job->id);
    cells[1] = xstrdup(job->name);
    cells[2] = xstrdup(job_launcher_name(job));
    cells[3] = job_rank_count(job) ? xasprintf("%u", job_rank_count(job)) : xstrdup("-");
    cells[4] = buffer_take(&age);
    cells[5] = job_hosts_text(job);
}

static void draw_cells(struct pen pen, unsigned style, const char *const *cells, const int *widths)
{
    for (int column = 0; column < COLUMNS - 1; column++) {
        pen_text(&pen, style, " ");
        pen_cell(&pen, style, cells[column], widths[column] + 1);
    }
    pen_text(&pen, style, " ");
    pen_clipped(&pen, style, cells[COLUMNS - 1], pen.right - pen.x);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    static const char *const headings[COLUMNS] = {"ID",    "NAME", "LAUNCHER",
                                                  "RANKS", "AGE",  "HOSTS"};
    struct list *list = &pane->list;
    string_list cells = {0};
    int widths[COLUMNS];
    list_place(list, box_below(box, 1));
    array_reserve(&cells, (list_end(list) - list->top) * COLUMNS + 1);
    for (size_t row = list->top; row < list_end(list); row++, cells.count += COLUMNS)
        make_cells(&content->setup->jobs->items[row], cells.items + cells.count);
    for (int column = 0; column < COLUMNS; column++) {
        widths[column] = canvas_width(headings[column]);
        for (size_t i = (size_t)column; i < cells.count; i += COLUMNS)
            if (canvas_width(cells.items[i]) > widths[column])
                widths[column] = canvas_width(cells.items[i]);
    }
    widths[1] = widths[1] < NAME_LIMIT ? widths[1] : NAME_LIMIT;
    struct pen pen = pen_at(box, 0);
    pen.x++;
    draw_cells(pen, STYLE_BOLD, headings, widths);
    for (size_t row = list->top; row < list_end(list); row++)
        draw_cells(list_pen(list, row), STYLE_PLAIN,
                   (const char *const *)cells.items + (row - list->top) * COLUMNS, widths);
    string_list_free(&cells);
}

static void refresh(struct pane *pane, struct ui *ui)
{
    list_resize(&pane->list, ui_content(ui)->setup->jobs->count);
}

/* There is nothing behind this panel yet, so only the keys that make sense here get through. */
static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    if (action == ACTION_ENTER) {
        ui_close_panel(ui);
        feed_attach(ui, &ui_content(ui)->setup->jobs->items[pane->list.cursor]);
    } else if (action == ACTION_CLOSE || action == ACTION_LEAVE || action == ACTION_QUIT) {
        ui_quit(ui);
    } else {
        list_act(&pane->list, action);
    }
    return action != ACTION_HELP && action != ACTION_OPEN && action != ACTION_REDRAW;
}

const struct pane_type picker_panel = {
    .size = sizeof(struct pane),
    .title = "Choose a job",
    .hints = {{ACTION_ENTER, "attach"},
              {ACTION_DOWN, NULL},
              {ACTION_UP, NULL},
              {ACTION_OPEN, "open a file"}},
    .refresh = refresh,
    .draw = draw,
    .act = act,
};
