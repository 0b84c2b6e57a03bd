/* View 3: a row for each rank, to sort and filter. */
#include "base/text.h"
#include "formats/process_table.h"
#include "tui/state/describe.h"
#include "tui/state/ui.h"

enum { DETAIL_ROWS = 3, HOST_WIDTH_LIMIT = 24 };

/* A saved view has these numbers. */
enum table_column {
    COLUMN_RANK,
    COLUMN_HOST,
    COLUMN_PID,
    COLUMN_STATE,
    COLUMN_CPU,
    COLUMN_MEMORY,
    COLUMN_THREADS,
    COLUMN_CORE,
    COLUMN_WHERE,
    COLUMN_COMMAND,
    COLUMN_COUNT,
};

/* WHERE alone is no field of the process: it comes from the tree. */
static const enum process_field fields[COLUMN_COUNT] = {
    PROCESS_FIELD_RANK,    PROCESS_FIELD_HOST, PROCESS_FIELD_PID,
    PROCESS_FIELD_STATE,   PROCESS_FIELD_CPU,  PROCESS_FIELD_RESIDENT,
    PROCESS_FIELD_THREADS, PROCESS_FIELD_CORE, [COLUMN_COMMAND] = PROCESS_FIELD_COMMAND};

struct process_order {
    enum table_column column;
    bool inverted;
};

struct processes_view {
    struct pane pane;
    struct process_order order; /* these two as last taken from the view state */
    char *filter;
    id_array ranks;
    uint64_t orders_asked, orders_made;
    bool from_top; /* after a new sort or filter; otherwise the cursor stays with its rank */
};

struct order_task {
    struct process_order order;
    struct search filter;
    uint64_t serial;
    id_array ranks;
};

struct keyed_rank {
    struct process_value key;
    uint32_t rank;
};

static const char *heading_of(enum table_column column)
{
    return column == COLUMN_WHERE ? "WHERE" : process_fields[fields[column]].screen_heading;
}

static struct process_row process_of(const struct tree *tree, uint32_t rank)
{
    const struct sample *sample = tree_last_sample(tree);
    const struct process_row *row = sample ? rows_find(&sample->processes, rank) : NULL;
    return row ? *row : (struct process_row){.rank = rank};
}

static uint32_t end_node(const struct tree *tree, uint32_t rank)
{
    const struct sample *sample = tree_last_sample(tree);
    const struct thread_row *thread = sample ? sample_main_thread(sample, rank) : NULL;
    return thread && thread->stack ? tree_node_of_thread(tree, thread) : 0;
}

static struct process_value value_of(const struct tree *tree, const struct process_row *process,
                                     enum table_column column)
{
    if (column == COLUMN_WHERE)
        return (struct process_value){.number = end_node(tree, process->rank)};
    return process_value(tree->session, process, fields[column]);
}

static void append_cell(struct buffer *out, const struct tree *tree, uint32_t rank,
                        enum table_column column)
{
    const struct process_row process = process_of(tree, rank);
    uint32_t end = column == COLUMN_WHERE ? end_node(tree, rank) : 0;
    if (column != COLUMN_WHERE)
        process_append_cell(out, tree->session, &process, fields[column], PROCESS_STYLE_SCREEN);
    else if (end)
        describe_thread_position(out, tree, sample_main_thread(tree_last_sample(tree), rank));
    else
        buffer_printf(out, "(not sampled: %s)",
                      session_string(tree->session, process.problem_text));
}

/* Most cells repeat from rank to rank, so each distinct one is matched once. */
static bool has_match(const struct tree *tree, const struct process_row *process,
                      struct search *filter, struct map *known, struct pattern_timer *timer)
{
    for (enum table_column column = 0; column < COLUMN_COUNT; column++) {
        struct process_value key = value_of(tree, process, column);
        uint64_t value = key.text ? (uintptr_t)key.text : (uint64_t)key.number;
        /* WHERE also names the file that a rank is blocked on. */
        bool repeats =
            column != COLUMN_RANK && column != COLUMN_PID &&
            (column != COLUMN_WHERE ||
             (value && !sample_main_thread(tree_last_sample(tree), process->rank)->waits_on));
        uint64_t unshared = 0;
        uint64_t *result = repeats ? map_slot(known, value << 4 | column) : &unshared;
        if (!*result) {
            AUTO_BUFFER cell = {0};
            append_cell(&cell, tree, process->rank, column);
            *result = 1 + search_matches_patiently(filter, buffer_text(&cell), timer);
        }
        if (*result == 2)
            return true;
    }
    return false;
}

static int compare_ranks(const void *a, const void *b, void *context)
{
    const struct keyed_rank *left = a;
    const struct keyed_rank *right = b;
    int order = COMPARE(left->key.number, right->key.number);
    if (left->key.text)
        order = left->key.text == right->key.text ? 0 : strverscmp(left->key.text, right->key.text);
    return order ? *(const int *)context * order : COMPARE(left->rank, right->rank);
}

/* With a pattern, only those that have a cell that matches. Amounts come largest first. */
static id_array list_ranks(const struct tree *tree, struct process_order order,
                           struct search *filter)
{
    struct rankset all = tree_ranks(tree, tree->nodes.items[0].ranks);
    ARRAY(struct keyed_rank) rows = {0};
    struct map known = {0};
    struct pattern_timer timer = {0};
    rankset_each (rank, &all) {
        const struct process_row process = process_of(tree, rank);
        if (!filter->pattern ||
            (!filter->ran_away && has_match(tree, &process, filter, &known, &timer)))
            array_push(&rows, (struct keyed_rank){value_of(tree, &process, order.column), rank});
    }
    map_free(&known);
    bool is_amount = order.column >= COLUMN_CPU && order.column <= COLUMN_THREADS;
    int sign = is_amount != order.inverted ? -1 : 1;
    if (rows.count && (order.column != COLUMN_RANK || sign < 0))
        qsort_r(rows.items, rows.count, sizeof *rows.items, compare_ranks, &sign);
    id_array ranks = {0};
    array_each (row, &rows)
        array_push(&ranks, row->rank);
    array_free(&rows);
    return ranks;
}

static uint32_t cursor_rank(const struct pane *pane)
{
    const struct processes_view *view = (const struct processes_view *)pane;
    return view->ranks.count ? view->ranks.items[pane->list.cursor] : NO_RANK;
}

static void put_in_order(void *data, const struct tree *tree)
{
    struct order_task *task = data;
    task->ranks = list_ranks(tree, task->order, &task->filter);
}

static void take_order(void *data, struct pane *pane, struct ui *ui)
{
    struct order_task *task = data;
    struct processes_view *view = (struct processes_view *)pane;
    if (task->filter.ran_away)
        ui_complain(ui, SEARCH_RAN_AWAY);
    if (task->serial != view->orders_asked)
        return;
    uint32_t rank = view->from_top ? NO_RANK : cursor_rank(pane);
    SWAP(view->ranks, task->ranks);
    pane->list.cursor = 0;
    for (size_t row = 0; rank != NO_RANK && row < view->ranks.count; row++)
        if (view->ranks.items[row] == rank)
            pane->list.cursor = row;
    list_resize(&pane->list, view->ranks.count);
    view->from_top = false;
    view->orders_made = view->orders_asked;
}

static void release(void *data)
{
    struct order_task *task = data;
    array_free(&task->ranks);
    search_free(&task->filter);
}

static struct process_order order_of(const struct view_state *state)
{
    return (struct process_order){state->process_column % COLUMN_COUNT, state->process_inverted};
}

static bool is_stale(const struct pane *pane, const struct content *content)
{
    const struct processes_view *view = (const struct processes_view *)pane;
    const struct view_state *state = &content->view.state;
    struct process_order order = order_of(state);
    return order.column != view->order.column || order.inverted != view->order.inverted ||
           !text_equal(view->filter ? view->filter : "",
                       state->process_filter ? state->process_filter : "");
}

static void refresh(struct pane *pane, struct ui *ui)
{
    static const struct task_type sorting = {sizeof(struct order_task), put_in_order, take_order,
                                             release, .kind = TASK_LATEST};
    static const struct task_type filtering = {
        sizeof(struct order_task), put_in_order, take_order, release, TASK_LATEST,
        .may_be_slow = true};
    const struct content *content = ui_content(ui);
    struct processes_view *view = (struct processes_view *)pane;
    view->from_top |= is_stale(pane, content);
    view->order = order_of(&content->view.state);
    view_state_set_text(&view->filter, content->view.state.process_filter);
    struct order_task task = {.order = view->order, .serial = ++view->orders_asked};
    search_set(&task.filter, view->filter ? view->filter : "", NULL);
    ui_start_task(ui, task.filter.pattern ? &filtering : &sorting, pane, &task);
}

static void measure_columns(const struct processes_view *view, const struct tree *tree,
                            int widths[COLUMN_COUNT])
{
    const struct list *list = &view->pane.list;
    for (enum table_column column = 0; column < COLUMN_COUNT; column++) {
        int limit = column == COLUMN_HOST ? HOST_WIDTH_LIMIT : list->box.width * 3 / 4;
        widths[column] = (int)strlen(heading_of(column));
        for (size_t row = list->top; row < list_end(list); row++) {
            AUTO_BUFFER cell = {0};
            append_cell(&cell, tree, view->ranks.items[row], column);
            int width = canvas_width(buffer_text(&cell));
            if (width > widths[column])
                widths[column] = width < limit ? width : limit;
        }
        if (column != COLUMN_HOST && column < COLUMN_WHERE)
            widths[column] = -widths[column];
    }
}

/* The rank stays put while the rest scrolls. A stub of the command would only be noise. */
static void draw_cell(const struct processes_view *view, struct pen *pen, unsigned style,
                      const char *text, enum table_column column, int width)
{
    int room = pen->right - pen->x + pen->skip;
    if (column == COLUMN_COMMAND && room < (int)strlen(heading_of(column)))
        return;
    pen_cell(pen, style, text, width < room ? width : room);
    bool wide_gap = column == COLUMN_RANK || column >= COLUMN_CORE;
    pen_text(pen, STYLE_PLAIN, wide_gap ? "  " : " ");
    if (column == COLUMN_RANK)
        pen->skip = view->pane.list.left;
}

static void draw_row(const struct processes_view *view, const struct content *content, size_t row,
                     const int *widths)
{
    uint32_t rank = view->ranks.items[row];
    bool suspect = rankset_contains(&content->diagnosis.suspects, rank);
    bool unmoved = rankset_contains(&content->model->unmoved, rank);
    struct pen pen = list_pen(&view->pane.list, row);
    pen_text(&pen, suspect ? STYLE_ALERT : STYLE_DIM, suspect ? "!" : unmoved ? "=" : " ");
    for (enum table_column column = 0; column < COLUMN_COUNT; column++) {
        AUTO_BUFFER cell = {0};
        append_cell(&cell, content->tree, rank, column);
        draw_cell(view, &pen, rank_style(content, rank), buffer_text(&cell), column,
                  widths[column]);
    }
}

static void draw_headings(const struct processes_view *view, struct pen pen, const int *widths)
{
    pen_text(&pen, STYLE_PLAIN, "  ");
    for (enum table_column column = 0; column < COLUMN_COUNT; column++)
        draw_cell(view, &pen, STYLE_BOLD | (column == view->order.column ? STYLE_REVERSE : 0),
                  heading_of(column), column, widths[column]);
}

static void draw_detail(const struct content *content, uint32_t rank, struct box box)
{
    struct rankset one = {&(struct rank_range){rank, rank}, 1, 0};
    AUTO_BUFFER title = {0};
    describe_ranks(&title, content->session, &one, 1);
    draw_rule(box, 0, title.data);
    for (int row = 1; row < DETAIL_ROWS; row++) {
        AUTO_BUFFER cell = {0};
        struct pen pen = pen_at(box, row);
        append_cell(&cell, content->tree, rank, COLUMN_WHERE + row - 1);
        pen.x++;
        pen_clipped(&pen, row == 1 ? STYLE_PLAIN : STYLE_DIM, buffer_text(&cell), box.width - 2);
    }
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    const struct processes_view *view = (struct processes_view *)pane;
    int widths[COLUMN_COUNT];
    if (draw_waiting(content, box))
        return;
    if (!view->ranks.count) {
        draw_notice(box, view->orders_made != view->orders_asked
                             ? "Sorting..."
                             : "No process matches. & and Enter shows them all.");
        return;
    }
    draw_detail(content, cursor_rank(pane), box_take_bottom(&box, DETAIL_ROWS));
    list_place(&pane->list, box_below(box, 1));
    measure_columns(view, content->tree, widths);
    draw_headings(view, pen_at(box, 0), widths);
    for (size_t row = pane->list.top; row < list_end(&pane->list); row++)
        draw_row(view, content, row, widths);
}

static void set_filter(struct ui *ui, const char *pattern)
{
    view_state_set_text(&ui_edit(ui)->state.process_filter, pattern);
    ui_commit(ui);
}

static void answer_filter(struct ui *ui, struct reply *reply)
{
    struct search trial = {0};
    if (search_set(&trial, reply->text, &reply->err))
        set_filter(ui, reply->text);
    search_free(&trial);
}

static void change_order(struct ui *ui, enum action action)
{
    struct view_state *state = &ui_edit(ui)->state;
    unsigned step = action == ACTION_SORT_NEXT ? 1 : COLUMN_COUNT - 1;
    state->process_inverted = action == ACTION_SORT_INVERT && !state->process_inverted;
    if (action != ACTION_SORT_INVERT)
        state->process_column = (state->process_column + step) % COLUMN_COUNT;
    ui_commit(ui);
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    static const struct prompt_type filter = {
        PROMPT_PATTERN, "A regular expression for any one cell. Nothing shows all processes.",
        answer_filter, NULL};
    (void)pane;
    if (action == ACTION_SEARCH || action == ACTION_KEEP)
        ui_ask(ui, &filter, NULL, "Filter");
    else if (action >= ACTION_SORT_NEXT && action <= ACTION_SORT_INVERT)
        change_order(ui, action);
    else if (action == ACTION_LEAVE && ui_content(ui)->view.state.process_filter)
        set_filter(ui, NULL);
    else
        return false;
    return true;
}

static bool find(struct pane *pane, struct ui *ui, int direction)
{
    (void)ui;
    return list_act(&pane->list, direction > 0 ? ACTION_DOWN : ACTION_UP);
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    const struct processes_view *view = (const struct processes_view *)pane;
    buffer_printf(
        text, "%s by %s%s", view->orders_made == view->orders_asked ? "sorted" : "sorting",
        view->order.column == COLUMN_WHERE ? "where"
                                           : process_fields[fields[view->order.column]].name,
        view->order.inverted ? ", inverted" : "");
    if (view->filter)
        buffer_printf(text, "   filter: %s", view->filter);
    if (content->diagnosis.suspects.count)
        buffer_puts(text, "   ! suspect");
    if (content->model->unmoved.count)
        buffer_puts(text, "   = not moved");
}

static void destroy(struct pane *pane)
{
    struct processes_view *view = (struct processes_view *)pane;
    array_free(&view->ranks);
    free(view->filter);
}

const struct pane_type processes_view = {
    .size = sizeof(struct processes_view),
    .scope = SCOPE_PROCESSES,
    .hints = {{ACTION_ENTER, "show in tree"},
              {ACTION_SORT_NEXT, NULL},
              {ACTION_SORT_INVERT, NULL},
              {ACTION_KEEP, NULL},
              {ACTION_SOURCE, NULL},
              {ACTION_DEBUGGER, NULL},
              {ACTION_SCROLL_RIGHT, NULL}},
    .refresh = refresh,
    .is_stale = is_stale,
    .draw = draw,
    .status = status,
    .act = act,
    .find = find,
    .rank = cursor_rank,
    .destroy = destroy,
};
