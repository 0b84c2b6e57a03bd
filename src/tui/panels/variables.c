/* The parameters and locals of a frame, merged over its ranks. A live job is asked on demand. */
#include "tree/variables.h"
#include "base/short_name.h"
#include "tree/label.h"
#include "tui/panels/panels.h"
#include "tui/state/describe.h"

struct variables_panel {
    struct pane pane;
    struct node_name name;
    uint32_t asked_sample; /* the number of the last sample that values were fetched for */
    struct buffer title;
    const char *absence; /* what to say while there are no lines */
};

struct merge_task {
    uint32_t node;
    struct pager pager;
};

static void merge(void *data, const struct tree *tree)
{
    struct merge_task *task = data;
    merged_variables variables = variables_of_node(tree, task->node);
    array_each (variable, &variables) {
        AUTO_BUFFER values = {0};
        AUTO_BUFFER type = {0};
        short_name_append(&type, variable->type);
        if (variable == variables.items || variable->is_parameter != variable[-1].is_parameter)
            pager_add(&task->pager, STYLE_BOLD, variable->is_parameter ? "Parameters" : "Locals");
        variable_append_values(&values, variable);
        const struct merged_value *odd = variable->values.items;
        unsigned style = variable->values.count > 1 ? STYLE_CYAN : STYLE_PLAIN;
        struct pager_line *line =
            pager_add(&task->pager, odd && odd->row->has_nan ? STYLE_ALERT : style,
                      "  %s = %s  (%s)", variable->name, buffer_text(&values), buffer_text(&type));
        line->hang = 6;
        if (odd && odd->ranks.count)
            line->rank = rankset_first(&odd->ranks);
    }
    merged_variables_free(&variables);
}

static void take_lines(void *data, struct pane *pane, struct ui *ui)
{
    (void)ui;
    SWAP(pane->pager.lines, ((struct merge_task *)data)->pager.lines);
}

static void release(void *data)
{
    pager_clear(&((struct merge_task *)data)->pager);
}

static const char *explain_absence(const struct content *content, const struct frame *frame)
{
    const struct tree *tree = content->tree;
    if (frame->flags & FRAME_PYTHON)
        return "The variables of Python frames cannot be read.";
    if (!frame->line)
        return "This frame has no debug information: compile with -g to see its variables.";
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
    if (content->feed.state != FEED_ATTACHED || tree_last_sample(content->tree) != latest ||
        panel->asked_sample == latest->number)
        return;
    panel->asked_sample = latest->number;
    feed_fetch_variables(ui, ranks);
}

static void refresh(struct pane *pane, struct ui *ui)
{
    static const struct task_type type = {sizeof(struct merge_task), merge, take_lines, release,
                                          TASK_LATEST};
    const struct content *content = ui_content(ui);
    struct variables_panel *panel = (struct variables_panel *)pane;
    const struct tree *tree = content->tree;
    uint32_t number = tree_index_find(&content->model->index, panel->name, 0);
    const struct tree_node *node = &tree->nodes.items[number];
    struct rankset ranks = tree_ranks(tree, node->ranks);
    if (!number) {
        pager_clear(&pane->pager);
        panel->absence = "No rank is in this frame any more.";
        return;
    }
    buffer_truncate(&panel->title, 0);
    buffer_puts(&panel->title, "Variables of ");
    step_append_name(&panel->title, tree, &node->step, true);
    buffer_puts(&panel->title, ", ");
    describe_ranks(&panel->title, content->session, &ranks, node->count);
    fetch_once(panel, ui, &ranks);
    panel->absence = explain_absence(content, session_frame(content->session, node->step.frame));
    ui_start_task(ui, &type, pane, &(struct merge_task){.node = number});
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    const struct variables_panel *panel = (struct variables_panel *)pane;
    draw_rule(box, 0, buffer_text(&panel->title));
    if (pane->pager.lines.count)
        pane_draw_pager(pane, content, box_below(box, 1));
    else
        draw_notice(box_below(box, 1), "%s", pane->holders > 1 ? "Merging..." : panel->absence);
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
    panel->asked_sample = 0;
    panel->pane.pager.list.cursor = 0;
    refresh(&panel->pane, ui);
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    uint32_t rank = pager_rank(&pane->pager);
    if (action == ACTION_ENTER && rank != NO_RANK)
        ui_show_rank(ui, rank);
    else if (action == ACTION_COLLAPSE || action == ACTION_EXPAND)
        step_frame((struct variables_panel *)pane, ui, action == ACTION_COLLAPSE);
    else if (action == ACTION_VARIABLES)
        ui_close_panel(ui);
    else
        return false;
    return true;
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    (void)content;
    if (pane->pager.lines.count)
        buffer_puts(text, "Each value is followed by its ranks; the odd one comes first.");
}

static void destroy(struct pane *pane)
{
    buffer_free(&((struct variables_panel *)pane)->title);
}

static const struct pane_type variables_panel = {
    .size = sizeof(struct variables_panel),
    .paged = true,
    .hints = {{ACTION_COLLAPSE, "caller"},
              {ACTION_EXPAND, "callee"},
              {ACTION_ENTER, "odd rank"},
              {ACTION_RESAMPLE, NULL},
              {ACTION_SOURCE, NULL},
              {ACTION_SEARCH, NULL}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
    .act = act,
    .destroy = destroy,
};

void variables_panel_open(struct ui *ui)
{
    const struct content *content = ui_content(ui);
    uint32_t node = tree_application_node(content->tree, ui_selection(ui).node);
    if (!content->tree->nodes.items[node].step.frame) {
        ui_complain(ui, "This row has no frame, and so no variables.");
        return;
    }
    struct variables_panel *panel = ui_open_panel(ui, &variables_panel);
    panel->name = content->model->index.nodes[node].name;
}
