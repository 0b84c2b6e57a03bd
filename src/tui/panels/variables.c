/* The variables of a frame, or those chosen by name, as a tree. A live job is asked on demand. */
#include "base/text.h"
#include "session/position.h"
#include "tree/label.h"
#include "tree/variable_outline.h"
#include "tui/panels/panels.h"
#include "tui/state/describe.h"

enum { RANKS_WIDTH_MAX = 18, INDENT = 2 };

struct variables_panel {
    struct pane pane;
    bool is_by_name;
    struct node_name name; /* of the frame */
    struct variable_outline outline;
    int ranks_width;
    size_t unfolded_row; /* from 1: while the cursor stays there, its parts are kept in view */
    struct buffer title;
    const char *absence; /* what to say while there are no lines */

    /* What the job has been asked about the sample with this number and these ranks. */
    uint32_t asked_sample;
    struct rankset asked_ranks;
    struct intern asked_names;
};

struct outline_task {
    uint32_t node;
    string_list names; /* in place of a node */
    struct variable_outline outline;
    int ranks_width;
};

static string_list copy_strings(const string_list *strings)
{
    string_list copy = {0};
    array_each (text, strings)
        array_push(&copy, xstrdup(*text));
    return copy;
}

static void make_outline(void *data, const struct tree *tree)
{
    struct outline_task *task = data;
    if (task->node)
        variable_outline_add_node(&task->outline, tree, task->node);
    for (size_t i = task->names.count; i-- > 0;)
        variable_outline_add_name(&task->outline, tree, task->names.items[i]);
    array_each (line, &task->outline.lines) {
        AUTO_FREE char *ranks = rankset_text(&line->ranks, RANKS_WIDTH_MAX);
        if ((int)strlen(ranks) > task->ranks_width)
            task->ranks_width = (int)strlen(ranks);
    }
}

static void take_outline(void *data, struct pane *pane, struct ui *ui)
{
    struct variables_panel *panel = (struct variables_panel *)pane;
    struct outline_task *task = data;
    SWAP(panel->outline, task->outline);
    SWAP(panel->outline.open, task->outline.open); /* a key may have changed them meanwhile */
    panel->ranks_width = task->ranks_width;
    list_resize(&pane->list, panel->outline.lines.count);
    array_each (name, &panel->outline.wanted) {
        if (content_can_fetch(ui_content(ui)) &&
            !intern_find(&panel->asked_names, *name, strlen(*name))) {
            intern_add(&panel->asked_names, *name, strlen(*name));
            feed_fetch_value(ui, *name, &panel->outline.wanted_ranks);
        }
    }
}

static void release(void *data)
{
    struct outline_task *task = data;
    variable_outline_free(&task->outline);
    string_list_free(&task->names);
}

static const char *explain_absence(const struct content *content, const struct frame *frame)
{
    const struct tree *tree = content->tree;
    if (frame_needs_debug_option(content->session, frame))
        return "This frame has no debug information: compile with -g to see its variables.";
    if (!frame->line)
        return "This frame has no debug information, and so no variables.";
    if (content->feed.variable_ranks.count)
        return "Reading the variables...";
    if (content->feed.state != FEED_ATTACHED)
        return "No values were taken for this frame, and taking them needs a live job. A session "
               "keeps the values that were looked at, or all with --locals.";
    if (tree_last_sample(tree) != session_last_sample(content->session))
        return "No values were taken in this earlier sample; > steps to the latest.";
    return "This frame has no variables, or its ranks have left it. r samples again, and P holds "
           "the job still.";
}

static void fetch_once(struct variables_panel *panel, struct ui *ui, const struct rankset *ranks)
{
    const struct content *content = ui_content(ui);
    const struct sample *latest = session_last_sample(content->session);
    if (!content_can_fetch(content) ||
        (panel->asked_sample == latest->number && rankset_equal(&panel->asked_ranks, ranks)))
        return;
    panel->asked_sample = latest->number;
    rankset_free(&panel->asked_ranks);
    panel->asked_ranks = rankset_copy(ranks);
    intern_free(&panel->asked_names);
    if (!panel->is_by_name)
        feed_fetch_variables(ui, ranks);
}

static void refresh(struct pane *pane, struct ui *ui)
{
    static const struct task_type type = {sizeof(struct outline_task), make_outline, take_outline,
                                          release, .kind = TASK_LATEST};
    const struct content *content = ui_content(ui);
    struct variables_panel *panel = (struct variables_panel *)pane;
    const struct tree *tree = content->tree;
    struct outline_task task = {
        .node = panel->is_by_name ? 0 : tree_index_find(&content->model->index, panel->name, 0)};
    const struct tree_node *node = &tree->nodes.items[task.node];
    const struct rankset ranks = tree_ranks(tree, node->ranks);
    if (!task.node && !panel->is_by_name) {
        variable_outline_free(&panel->outline);
        list_resize(&pane->list, 0);
        panel->absence = "No rank is in this frame any more.";
        return;
    }
    buffer_truncate(&panel->title, 0);
    buffer_puts(&panel->title, task.node ? "Variables of " : "Variables by name");
    if (task.node)
        step_append_name(&panel->title, tree, &node->step, true);
    else
        task.names = copy_strings(&content->feed.questions.chosen);
    buffer_puts(&panel->title, ", ");
    describe_ranks(&panel->title, content->session, &ranks, node->count);
    fetch_once(panel, ui, &ranks);
    panel->absence = explain_absence(content, session_frame(content->session, node->step.frame));
    task.outline.open = copy_strings(&panel->outline.open);
    task.outline.is_live = content_can_fetch(content);
    ui_start_task(ui, &type, pane, &task);
}

static void draw_line(const struct variables_panel *panel, const struct content *content,
                      size_t row)
{
    const struct variable_line *line = &panel->outline.lines.items[row];
    struct pen pen = list_pen(&panel->pane.list, row);
    if (line->kind == LINE_HEADING) {
        pen_clipped(&pen, STYLE_BOLD, line->value, pen.right - pen.x);
        return;
    }
    AUTO_FREE char *ranks = rankset_text(&line->ranks, RANKS_WIDTH_MAX);
    pen_text(&pen, STYLE_PLAIN, " ");
    pen_cell(&pen, line->ranks.count ? ranks_style(content, &line->ranks) : STYLE_PLAIN, ranks,
             panel->ranks_width);
    pen.skip = panel->pane.list.left;
    pen_format(&pen, STYLE_DIM, " %*s%c ", INDENT * (int)line->depth, "",
               !line->can_open ? ' '
               : line->is_open ? '-'
                               : '+');
    if (line->kind == LINE_NOTE) {
        pen_text(&pen, STYLE_DIM, line->value);
        return;
    }
    pen_text(&pen,
             search_style(content->search, line->name,
                          line->kind == LINE_VARIABLE ? STYLE_BOLD : STYLE_DIM),
             line->name);
    pen_text(&pen, STYLE_DIM, " = ");
    const unsigned style = line->has_nan ? STYLE_ALERT : line->is_odd ? STYLE_BOLD : STYLE_PLAIN;
    pen_clipped(&pen, search_style(content->search, line->value, style), line->value,
                pen.right - pen.x + pen.skip);
}

static void scroll_to_parts(struct list *list, const struct variable_outline *outline, int height)
{
    const struct variable_line *lines = outline->lines.items;
    size_t end = list->cursor + 1;
    while (end < outline->lines.count && lines[end].depth > lines[list->cursor].depth)
        end++;
    while (list->top < list->cursor && end > list->top + (size_t)height)
        list->top++;
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    const struct variables_panel *panel = (struct variables_panel *)pane;
    draw_rule(box, 0, buffer_text(&panel->title));
    if (panel->outline.lines.count == 0) {
        draw_notice(box_below(box, 1), "%s", pane->holders > 1 ? "Merging..." : panel->absence);
        return;
    }
    if (panel->unfolded_row == pane->list.cursor + 1)
        scroll_to_parts(&pane->list, &panel->outline, box.height - 1);
    list_place(&pane->list, box_below(box, 1));
    for (size_t row = pane->list.top; row < list_end(&pane->list); row++)
        draw_line(panel, content, row);
}

/* Sideways steps go along the call path, to the caller and toward its end. */
static void step_frame(struct variables_panel *panel, struct ui *ui, bool outward)
{
    const struct content *content = ui_content(ui);
    const struct tree *tree = content->tree;
    uint32_t node = tree_index_find(&content->model->index, panel->name, 0);
    struct selection selection = ui_selection(ui);
    uint32_t end = content_path_end(content, selection.rank);
    if (!tree_contains(tree, selection.node, end))
        end = selection.node;
    uint32_t next = outward ? tree->nodes.items[node].parent : end;
    while (!outward && next && tree->nodes.items[next].parent != node)
        next = tree->nodes.items[next].parent;
    if (!node || !next) {
        ui_say(ui, "This is the %s frame.", outward ? "outermost" : "innermost");
        return;
    }
    panel->name = content->model->index.nodes[next].name;
    panel->pane.list.cursor = 0;
    string_list_free(&panel->outline.open);
    refresh(&panel->pane, ui);
}

static const struct variable_line *cursor_line(const struct pane *pane)
{
    static const struct variable_line none = {.kind = LINE_HEADING};
    const struct variable_outline *outline = &((const struct variables_panel *)pane)->outline;
    return pane->list.cursor < outline->lines.count ? &outline->lines.items[pane->list.cursor]
                                                    : &none;
}

static void toggle(struct variables_panel *panel, struct ui *ui, const char *path)
{
    string_list *open = &panel->outline.open;
    size_t at = 0;
    while (at < open->count && !text_equal(open->items[at], path))
        at++;
    if (at < open->count) {
        free(open->items[at]);
        open->items[at] = open->items[--open->count];
    } else {
        array_push(open, xstrdup(path));
        panel->unfolded_row = panel->pane.list.cursor + 1;
    }
    refresh(&panel->pane, ui);
}

static void go_to_parent(struct pane *pane)
{
    const unsigned depth = cursor_line(pane)->depth;
    while (pane->list.cursor > 0 &&
           (cursor_line(pane)->depth >= depth || cursor_line(pane)->kind != LINE_VARIABLE))
        pane->list.cursor--;
}

/* As in the tree, a sideways key first opens or closes what it can. */
static void step_sideways(struct variables_panel *panel, struct ui *ui, bool outward)
{
    const struct variable_line *line = cursor_line(&panel->pane);
    if (line->can_open && line->is_open == outward)
        toggle(panel, ui, line->path);
    else if (outward && line->depth > 0)
        go_to_parent(&panel->pane);
    else if (!outward && (line->is_open || line->depth > 0))
        list_act(&panel->pane.list, ACTION_DOWN);
    else if (!panel->is_by_name)
        step_frame(panel, ui, outward);
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    struct variables_panel *panel = (struct variables_panel *)pane;
    const struct variable_line *line = cursor_line(pane);
    if ((action == ACTION_PROGRESS || action == ACTION_PROGRESS_BACK) && line->path)
        questions_choose(feed_questions(ui), line->path); /* and the traversal is by that */
    if (action == ACTION_ENTER && line->can_open)
        toggle(panel, ui, line->path);
    else if (action == ACTION_ENTER && line->ranks.count)
        ui_show_rank(ui, content_representative(ui_content(ui), &line->ranks));
    else if (action == ACTION_COLLAPSE || action == ACTION_EXPAND)
        step_sideways(panel, ui, action == ACTION_COLLAPSE);
    else if (action == ACTION_VARIABLES && !panel->is_by_name)
        ui_close_panel(ui);
    else
        return false;
    return true;
}

struct line_search {
    const struct variable_outline *outline;
    struct search *search;
};

static bool line_matches(size_t row, void *context)
{
    const struct line_search *wanted = context;
    const struct variable_line *line = &wanted->outline->lines.items[row];
    AUTO_FREE char *text = xasprintf("%s = %s", line->name ? line->name : "", line->value);
    return search_matches(wanted->search, text);
}

static bool find(struct pane *pane, struct ui *ui, int direction)
{
    struct line_search wanted = {&((struct variables_panel *)pane)->outline,
                                 ui_content(ui)->search};
    return list_seek(&pane->list, direction, line_matches, &wanted);
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    const struct variable_line *line = cursor_line(pane);
    if (content->feed.questions.names.count > 0)
        buffer_puts(text, "Reading values...");
    else if (line->path)
        buffer_printf(text, "%s: %s", line->path, line->type);
    else if (pane->list.count > 0)
        buffer_puts(text, "Ranks, then their value; the odd one comes first. + unfolds.");
}

static void destroy(struct pane *pane)
{
    struct variables_panel *panel = (struct variables_panel *)pane;
    variable_outline_free(&panel->outline);
    buffer_free(&panel->title);
    rankset_free(&panel->asked_ranks);
    intern_free(&panel->asked_names);
}

#define VARIABLES_PANE                                                                             \
    .size = sizeof(struct variables_panel), .refresh = refresh, .draw = draw, .status = status,    \
    .act = act, .find = find, .destroy = destroy

static const struct pane_type frame_panel = {
    VARIABLES_PANE,
    .hints = {{ACTION_ENTER, "unfold or go"},
              {ACTION_COLLAPSE, "caller"},
              {ACTION_EXPAND, "callee"},
              {ACTION_VARIABLE_NAME, NULL},
              {ACTION_RESAMPLE, NULL},
              {ACTION_SOURCE, NULL},
              {ACTION_SEARCH, NULL}},
};

static const struct pane_type names_panel = {
    VARIABLES_PANE,
    .hints = {{ACTION_ENTER, "unfold or go"},
              {ACTION_PROGRESS, NULL},
              {ACTION_VARIABLE_NAME, "another"},
              {ACTION_RESAMPLE, NULL},
              {ACTION_SEARCH, NULL}},
};

void variables_panel_open(struct ui *ui)
{
    const struct content *content = ui_content(ui);
    uint32_t node = content->tree->nodes.items[ui_selection(ui).node].site;
    if (!content->tree->nodes.items[node].step.frame) {
        ui_complain(ui, "This row has no frame, and so no variables.");
        return;
    }
    struct variables_panel *panel = ui_open_panel(ui, &frame_panel);
    panel->name = content->model->index.nodes[node].name;
}

void named_values_panel_open(struct ui *ui)
{
    ((struct variables_panel *)ui_open_panel(ui, &names_panel))->is_by_name = true;
}
