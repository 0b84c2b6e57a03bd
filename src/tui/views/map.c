/* View 8: the whole job at a glance, with a cell for each rank or bin of ranks, host by host. */
#include "base/text.h"
#include "tree/view/job_map.h"
#include "tui/state/describe.h"
#include "tui/state/ui.h"

#include <sys/param.h>

enum { LEAST_DETAIL_ROWS = 3, LEGEND_WIDTH = 36, NAME_WIDTH = 16, LETTERS = 26 };

/* From the least grave. */
enum state {
    STATE_UNKNOWN,
    STATE_WAITING,
    STATE_AT_WORK,
    STATE_UNREAD,
    STATE_SUSPECT,
    STATE_COUNT
};

static const struct {
    char symbol;
    unsigned style;
    const char *word;
} looks[STATE_COUNT] = {
    [STATE_UNKNOWN] = {'-', STYLE_PLAIN, "not judged"},
    [STATE_WAITING] = {'o', STYLE_WAITING, "waiting"},
    [STATE_AT_WORK] = {'+', STYLE_AT_WORK | STYLE_BOLD, "at work"},
    [STATE_UNREAD] = {'?', STYLE_YELLOW | STYLE_REVERSE, "not sampled"},
    [STATE_SUSPECT] = {'!', STYLE_SUSPECT | STYLE_BOLD | STYLE_REVERSE, "suspect"},
};

struct map_view {
    struct pane pane;
    struct job_map map;
    uint64_t tree_serial;  /* of the map, whose ids mean nothing in another tree */
    ARRAY(uint8_t) states; /* by rank */
    uint32_t counts[STATE_COUNT];
    id_array shown;   /* for each cell, the index of the rank that it shows; empty until laid out */
    struct box box;   /* that it was laid out for */
    bool is_switched; /* to the colouring that is not the default */
    bool was_moved;
    uint32_t cursor_rank;
    size_t cursor; /* the cell that holds that rank */
};

struct map_task {
    struct job_map map;
    uint64_t tree_serial;
};

static void mark(uint8_t *states, uint32_t size, const struct rankset *ranks, enum state state)
{
    array_each (range, ranks)
        if (range->first < size)
            memset(states + range->first, (int)state, MIN(range->last + 1, size) - range->first);
}

static void find_states(struct map_view *view, const struct content *content)
{
    const struct diagnosis *diagnosis = &content->diagnosis;
    const struct sample *sample = tree_last_sample(content->tree);
    uint32_t size = 0;
    array_each (rank, &view->map.ranks)
        size = MAX(size, *rank + 1);
    AUTO_RANKSET unread = sample ? sample_unread_ranks(sample) : (struct rankset){0};
    uint8_t *states = memset(array_reserve(&view->states, size), STATE_UNKNOWN, size);
    mark(states, size, &diagnosis->waiting, STATE_WAITING);
    mark(states, size, &diagnosis->at_work, STATE_AT_WORK);
    mark(states, size, &unread, STATE_UNREAD);
    mark(states, size, &diagnosis->suspects, STATE_SUSPECT);
    memset(view->counts, 0, sizeof view->counts);
    array_each (rank, &view->map.ranks)
        view->counts[states[*rank]]++;
}

static void build(void *data, const struct tree *tree)
{
    ((struct map_task *)data)->map = job_map_build(tree);
}

static void take_map(void *data, struct pane *pane, struct ui *ui)
{
    struct map_task *task = data;
    struct map_view *view = (struct map_view *)pane;
    const struct content *content = ui_content(ui);
    SWAP(view->map, task->map);
    view->tree_serial = task->tree_serial;
    view->shown.count = 0;
    find_states(view, content);
    if (!view->was_moved && content->diagnosis.suspects.count)
        view->cursor_rank = content->diagnosis.first_suspect;
}

static void release(void *data)
{
    job_map_free(&((struct map_task *)data)->map);
}

static void refresh(struct pane *pane, struct ui *ui)
{
    static const struct task_type type = {sizeof(struct map_task), build, take_map, release,
                                          .kind = TASK_LATEST};
    ui_start_task(ui, &type, pane, &(struct map_task){.tree_serial = ui_content(ui)->tree_serial});
}

/* Without a verdict, only the call paths tell ranks apart. */
static bool is_by_class(const struct map_view *view)
{
    const uint32_t *counts = view->counts;
    const bool is_judged = counts[STATE_WAITING] || counts[STATE_AT_WORK] || counts[STATE_SUSPECT];
    return is_judged == view->is_switched;
}

static enum state state_at(const struct map_view *view, uint32_t index)
{
    return view->states.items[view->map.ranks.items[index]];
}

/* A bin shows a rank in trouble if it has one, and else its least usual one. */
static uint64_t weight_at(const struct map_view *view, uint32_t index, bool by_class)
{
    const enum state state = state_at(view, index);
    const uint32_t rarity =
        by_class ? view->map.classes.items[index] : UINT32_MAX - view->counts[state];
    return map_key(state >= STATE_UNREAD ? state : 0, rarity);
}

static void lay_out(struct map_view *view, const struct session *session, struct box box)
{
    struct job_map *map = &view->map;
    int name_width = snprintf(NULL, 0, "%u", session_job_size(session));
    array_each (host, &map->hosts)
        name_width = MAX(name_width, (int)strcspn(session_string(session, host->name), "."));
    job_map_lay_out(map, box.width, box.height, MIN(name_width, NAME_WIDTH));
    view->box = box;
    view->shown.count = view->cursor = 0;
    const bool by_class = is_by_class(view);
    array_each (cell, &map->cells) {
        uint32_t best = cell->first;
        uint64_t most = 0;
        for (uint32_t i = cell->first; i < cell->end; i++) {
            const uint64_t weight = weight_at(view, i, by_class);
            if (weight > most) {
                most = weight;
                best = i;
            }
            if (map->ranks.items[i] == view->cursor_rank)
                view->cursor = view->shown.count;
        }
        array_push(&view->shown, best);
    }
}

static void draw_class(struct pen *pen, uint32_t number, unsigned extra)
{
    pen_format(pen, (number ? style_for_id(number - 1) | STYLE_BOLD : STYLE_DIM) | extra, "%c",
               number < LETTERS ? 'a' + number : '*');
}

/* A host's name without its domain; on its further rows, or if it has none, the first rank. */
static void draw_label(const struct map_view *view, const struct session *session, size_t number,
                       struct pen pen)
{
    const struct job_map *map = &view->map;
    const struct job_map_cell *cell = &map->cells.items[number];
    const struct job_map_host *host = job_map_host_at(map, cell->first);
    const char *name = session_string(session, host->name);
    const int width = map->label_width - 1, length = (int)strcspn(name, ".");
    enum state gravest = STATE_UNKNOWN;
    for (size_t i = number;
         i < map->cells.count && (i == number || !map->cells.items[i].starts_run) &&
         map->cells.items[i].end <= host->end;
         i++)
        gravest = MAX(gravest, state_at(view, view->shown.items[i]));
    if (!*name || cell->first > host->first)
        pen_format(&pen, STYLE_DIM, "%*u", width, map->ranks.items[cell->first]);
    else /* names differ at their ends */
        pen_format(&pen, gravest >= STATE_UNREAD ? looks[gravest].style & ~STYLE_REVERSE : 0,
                   "%.*s", MIN(length, width), name + MAX(length - width, 0));
}

static void draw_cells(const struct map_view *view, const struct session *session)
{
    for (size_t i = 0; i < view->map.cells.count; i++) {
        const struct job_map_cell *cell = &view->map.cells.items[i];
        const uint32_t index = view->shown.items[i];
        const enum state state = state_at(view, index);
        const unsigned cursor = i == view->cursor ? STYLE_REVERSE | STYLE_UNDERLINE : 0;
        struct pen pen = pen_at(view->box, cell->y);
        pen.x += cell->x - view->map.label_width;
        if (cell->starts_run)
            draw_label(view, session, i, pen);
        pen.x += view->map.label_width;
        if (cursor)
            pen_place_cursor(&pen);
        if (is_by_class(view) && state >= STATE_UNREAD)
            pen.force = looks[state].style;
        if (is_by_class(view))
            draw_class(&pen, view->map.classes.items[index], cursor);
        else
            pen_format(&pen, looks[state].style | cursor, "%c", looks[state].symbol);
    }
}

static void append_class(struct buffer *out, const struct map_view *view, const struct tree *tree,
                         uint32_t number)
{
    const struct tree_class *found = tree_class_at(tree, view->map.class_nodes.items[number]);
    if (found)
        describe_position(out, tree, found);
}

static void draw_legend(const struct map_view *view, const struct tree *tree, struct box box)
{
    struct pen pen = pen_at(box, 0);
    for (enum state state = STATE_COUNT; state-- > 0 && !is_by_class(view);) {
        if (!view->counts[state])
            continue;
        pen_format(&pen, looks[state].style, "%c", looks[state].symbol);
        pen_format(&pen, STYLE_PLAIN, " %s: %u   ", looks[state].word, view->counts[state]);
    }
    const uint32_t columns = (uint32_t)MAX(box.width / LEGEND_WIDTH, 1);
    const uint32_t room = is_by_class(view) ? columns * (uint32_t)box.height : 0;
    const int width = box.width / (int)columns;
    for (uint32_t i = 0; i < MIN(room, LETTERS) && i < view->map.class_nodes.count; i++) {
        AUTO_BUFFER text = {0};
        buffer_printf(&text, " %u: ", view->map.class_sizes.items[i]);
        append_class(&text, view, tree, i);
        pen = pen_at(box, (int)(i / columns));
        pen.x += (int)(i % columns) * width;
        draw_class(&pen, i, 0);
        pen_clipped(&pen, STYLE_PLAIN, text.data, width - 2);
    }
}

static void draw_detail(const struct map_view *view, const struct content *content, struct box box)
{
    const struct job_map_cell *cell = &view->map.cells.items[view->cursor];
    const uint32_t index = view->shown.items[view->cursor], count = cell->end - cell->first;
    AUTO_RANKSET ranks = rankset_from_ranks(view->map.ranks.items + cell->first, count);
    AUTO_BUFFER text = {0};
    describe_ranks(&text, content->session, &ranks, count);
    draw_rule(box, 0, text.data);
    box = box_inside(box);
    buffer_truncate(&text, 0);
    const uint32_t rank = view->map.ranks.items[index];
    const string_id host = session_rank(content->session, rank)->host;
    if (count > 1)
        buffer_printf(&text, "rank %u%s%s: ", rank, host ? " on " : "",
                      session_string(content->session, host));
    append_class(&text, view, content->tree, view->map.classes.items[index]);
    struct pen pen = pen_at(box, 0);
    if (is_by_class(view)) {
        draw_class(&pen, view->map.classes.items[index], 0);
        pen.x++;
    }
    pen_clipped(&pen, rank_style(content, rank), buffer_text(&text), pen.right - pen.x);
    draw_legend(view, content->tree, box_below(box, 1));
}

static bool is_ready(const struct map_view *view, const struct content *content)
{
    return view->tree_serial == content->tree_serial && view->map.ranks.count > 0;
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    struct map_view *view = (struct map_view *)pane;
    if (draw_waiting(content, box))
        return;
    if (!is_ready(view, content)) {
        draw_notice(box, "%s",
                    view->tree_serial == content->tree_serial ? "No rank is shown."
                                                              : "Drawing the map...");
        return;
    }
    const struct box detail = box_take_bottom(&box, MAX(box.height / 7, LEAST_DETAIL_ROWS));
    box = (struct box){box.x + 1, box.y, box.width - 2, box.height};
    if (!view->shown.count || box.width != view->box.width || box.height != view->box.height)
        lay_out(view, content->session, box);
    view->box = box;
    if (!view->shown.count)
        return;
    draw_cells(view, content->session);
    draw_detail(view, content, detail);
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    const struct map_view *view = (const struct map_view *)pane;
    const struct job_map *map = &view->map;
    if (!is_ready(view, content) || !view->shown.count)
        return;
    buffer_printf(text, "by %s; a cell is ", is_by_class(view) ? "class" : "state");
    const uint32_t count = map->hosts_per_cell ? map->hosts_per_cell : map->ranks_per_cell;
    buffer_printf(text, "%u %s%s", count, map->hosts_per_cell ? "host" : "rank",
                  text_plural(count));
    if (map->cells.count < map->ranks.count)
        buffer_puts(text, ", shown by its oddest rank");
}

static void move_to(struct map_view *view, size_t cell)
{
    view->cursor = cell;
    view->cursor_rank = view->map.ranks.items[view->shown.items[cell]];
    view->was_moved = true;
}

static size_t nearest_in_row(const struct map_view *view, int y)
{
    const struct job_map_cell *cells = view->map.cells.items, *from = &cells[view->cursor];
    size_t best = view->cursor;
    for (size_t i = 0; i < view->map.cells.count; i++)
        if (cells[i].y == y &&
            (cells[best].y != y || abs(cells[i].x - from->x) < abs(cells[best].x - from->x)))
            best = i;
    return best;
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    enum { LONG_STEP = 8 };
    struct map_view *view = (struct map_view *)pane;
    if (action == ACTION_MAP_COLOURS) {
        view->is_switched = !view->is_switched;
        view->box.width = 0; /* a bin may now show another rank */
        return true;
    }
    if (!is_ready(view, ui_content(ui)) || !view->shown.count)
        return false;
    const size_t at = view->cursor, last = view->shown.count - 1;
    const size_t step =
        action == ACTION_SCROLL_LEFT || action == ACTION_SCROLL_RIGHT ? LONG_STEP : 1;
    const int y = view->map.cells.items[at].y;
    if (action == ACTION_COLLAPSE || action == ACTION_SCROLL_LEFT)
        move_to(view, at - MIN(step, at));
    else if (action == ACTION_EXPAND || action == ACTION_SCROLL_RIGHT)
        move_to(view, MIN(at + step, last));
    else if (action == ACTION_DOWN || action == ACTION_UP)
        move_to(view, nearest_in_row(view, action == ACTION_DOWN ? y + 1 : y - 1));
    else if (action == ACTION_FIRST || action == ACTION_PAGE_UP)
        move_to(view, 0);
    else if (action == ACTION_LAST || action == ACTION_PAGE_DOWN)
        move_to(view, last);
    else
        return false;
    return true;
}

/* A search finds hosts. */
static bool find(struct pane *pane, struct ui *ui, int direction)
{
    struct map_view *view = (struct map_view *)pane;
    const struct content *content = ui_content(ui);
    const struct job_map *map = &view->map;
    if (!is_ready(view, content) || !view->shown.count)
        return false;
    const struct job_map_cell *from = &map->cells.items[view->cursor];
    const size_t count = map->hosts.count;
    size_t at = (size_t)(job_map_host_at(map, direction > 0 ? from->end - 1 : from->first) -
                         map->hosts.items);
    for (size_t tried = 0; tried < count; tried++) {
        at = (at + (direction > 0 ? 1 : count - 1)) % count;
        const struct job_map_host *host = &map->hosts.items[at];
        if (search_matches(content->search, session_string(content->session, host->name))) {
            move_to(view,
                    binary_search(i, map->cells.count, map->cells.items[i].end <= host->first));
            return true;
        }
    }
    return false;
}

static uint32_t cursor_rank(const struct pane *pane)
{
    const struct map_view *view = (const struct map_view *)pane;
    return view->shown.count ? view->map.ranks.items[view->shown.items[view->cursor]] : NO_RANK;
}

static void destroy(struct pane *pane)
{
    struct map_view *view = (struct map_view *)pane;
    job_map_free(&view->map);
    array_free(&view->shown);
    array_free(&view->states);
}

const struct pane_type map_view = {
    .size = sizeof(struct map_view),
    .scope = SCOPE_MAP,
    .hints = {{ACTION_ENTER, "show in tree"},
              {ACTION_MAP_COLOURS, NULL},
              {ACTION_SEARCH, "find host"},
              {ACTION_HOSTS, NULL},
              {ACTION_RESAMPLE, NULL}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
    .act = act,
    .find = find,
    .rank = cursor_rank,
    .destroy = destroy,
};
