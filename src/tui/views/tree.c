/* View 1: the call-prefix tree, and the keys that fold and traverse it. */
#include "base/text.h"
#include "tree/label.h"
#include "tui/state/describe.h"
#include "tui/state/source_file.h"

enum { INDENT_WIDTH = 3, SUSPECTS_WIDTH = 12, JOINED_FRAME_LIMIT = 200, DETAIL_ROWS = 4 };

struct tree_view {
    struct pane pane;
    struct selection selection; /* for the frame that is being drawn */
    struct source_file source;
};

static const struct {
    const char *name;
    enum action next, back;
} traversals[TRAVERSAL_COUNT] = {
    [TRAVERSAL_SHORTEST] = {"Shortest path", ACTION_SHORTEST, ACTION_SHORTEST_BACK},
    [TRAVERSAL_LONGEST] = {"Longest path", ACTION_LONGEST, ACTION_LONGEST_BACK},
    [TRAVERSAL_FEWEST] = {"Fewest tasks", ACTION_FEWEST, ACTION_FEWEST_BACK},
    [TRAVERSAL_MOST] = {"Most tasks", ACTION_MOST, ACTION_MOST_BACK},
    [TRAVERSAL_SPLITS] = {"Class splits", ACTION_SPLIT, ACTION_SPLIT_BACK},
};

struct painter {
    const struct content *content;
    const struct tree *tree;
    const uint8_t *flags;
    int count_width, ranks_x;
    uint32_t dropped_indent; /* in a deep tree, so that the cursor's row stays readable */
    uint32_t path_end;       /* of the traversal */
};

/* Each branch above a row gives it three columns: a stem while that branch has later siblings. */
static void draw_guides(const struct painter *painter, struct pen *pen,
                        const struct outline_row *row)
{
    AUTO_FREE const char **guides = xcalloc(row->indent, sizeof *guides);
    uint32_t level = row->indent;
    for (uint32_t node = row->node; level > painter->dropped_indent;
         node = painter->tree->nodes.items[node].parent) {
        bool last = painter->flags[node] & NODE_IS_LAST;
        if (!(painter->flags[node] & NODE_BRANCH))
            continue;
        if (node == row->node)
            guides[--level] = canvas_glyph(last ? GLYPH_LAST_BRANCH : GLYPH_BRANCH);
        else
            guides[--level] = last ? "   " : canvas_glyph(GLYPH_STEM);
    }
    if (painter->dropped_indent && row->indent)
        pen_text(pen, STYLE_DIM, canvas_glyph(GLYPH_MORE));
    for (; level < row->indent && pen->x < pen->right; level++)
        pen_text(pen, STYLE_DIM, guides[level]);
}

static void append_label(struct buffer *out, const struct painter *painter,
                         const struct outline_row *row, int room)
{
    const struct tree *tree = painter->tree;
    if (row->kind == ROW_ELIDED) {
        buffer_printf(out, "%s %u more frames (Enter shows them)", canvas_glyph(GLYPH_MORE),
                      row->last - row->node + 1);
        return;
    }
    AUTO_BUFFER last = {0};
    step_append_label(&last, tree, &tree->nodes.items[row->last].step);
    /* A joined row gives up its middle frames before its last. */
    for (uint32_t node = row->node; node < row->last; node++) {
        size_t before = out->length;
        step_append_name(out, tree, &tree->nodes.items[node].step, true);
        buffer_puts(out, " > ");
        int reserve = node + 1 < row->last ? 6 : 0;
        if (node > row->node + JOINED_FRAME_LIMIT ||
            (node > row->node && canvas_width(out->data) + (int)last.length + reserve > room)) {
            buffer_truncate(out, before);
            buffer_printf(out, "%s > ", canvas_glyph(GLYPH_MORE));
            break;
        }
    }
    buffer_puts(out, last.data);
}

static void append_class_tags(struct buffer *out, const struct painter *painter, uint32_t node)
{
    const struct tree *tree = painter->tree;
    const struct tree_class *class = tree_class_at(tree, node);
    if (!class)
        return;
    uint32_t unmoved = painter->content->model->classes[class - tree->classes.items].unmoved;
    if (tree->nodes.items[node].size > 1)
        buffer_printf(out, "  [%u end%s here]", class->count, class->count == 1 ? "s" : "");
    if (tree->options.threads && tree->options.sample_count == 1 && class->threads > class->count)
        buffer_printf(out, "  [%u threads]", class->threads);
    gil_append_label(out, tree, node);
    if (unmoved == class->count)
        buffer_puts(out, "  [not moved]");
    else if (unmoved)
        buffer_printf(out, "  [%u not moved]", unmoved);
}

static void append_suspects(struct buffer *out, const struct painter *painter, uint32_t node)
{
    const struct tree_class *class = tree_class_at(painter->tree, node);
    bool folded = painter->flags[node] & NODE_FOLDED;
    const struct rankset *suspects = &painter->content->diagnosis.suspects;
    if (!suspects->count || (!folded && !class))
        return;
    struct rankset ranks =
        tree_ranks(painter->tree, folded ? painter->tree->nodes.items[node].ranks : class->ranks);
    AUTO_RANKSET both = rankset_intersection(&ranks, suspects);
    if (!both.count)
        return;
    buffer_printf(out, "  <- suspect%s", text_plural(rankset_size(&both)));
    if (!rankset_equal(&both, &ranks)) {
        buffer_putc(out, ' ');
        rankset_format(out, &both, SUSPECTS_WIDTH);
    }
}

static unsigned label_style(const struct painter *painter, const struct outline_row *row)
{
    const struct tree_index *index = &painter->content->model->index;
    const struct step *step = &painter->tree->nodes.items[row->last].step;
    const struct rankset ranks =
        tree_ranks(painter->tree, painter->tree->nodes.items[row->last].ranks);
    unsigned style = ranks_style(painter->content, &ranks);
    if (row->kind == ROW_ELIDED)
        return STYLE_DIM;
    if (step->unsampled)
        style = STYLE_RED;
    if (painter->path_end && tree_contains(painter->tree, row->node, painter->path_end))
        style |= STYLE_BOLD;
    return search_style(painter->content->search,
                        intern_bytes(&index->texts, index->nodes[row->last].function), style);
}

/* Marks outlast the label when room is short, as long as a name still fits. */
static void draw_path(const struct painter *painter, struct pen *pen, const struct outline_row *row)
{
    enum { LEAST_LABEL = 22 };
    AUTO_BUFFER label = {0};
    AUTO_BUFFER tags = {0};
    AUTO_BUFFER suspects = {0};
    draw_guides(painter, pen, row);
    if (painter->flags[row->last] & NODE_FOLDED)
        buffer_printf(&tags, "  [+%u]", painter->tree->nodes.items[row->last].size - 1);
    append_class_tags(&tags, painter, row->last);
    append_suspects(&suspects, painter, row->last);
    int room = pen->right - pen->x + pen->skip;
    int for_label = room - (int)suspects.length - (int)tags.length;
    if (for_label < LEAST_LABEL)
        for_label = room < LEAST_LABEL ? room : LEAST_LABEL;
    append_label(&label, painter, row, for_label);
    pen_clipped(pen, label_style(painter, row), buffer_text(&label), for_label);
    pen_text(pen, STYLE_ALERT, buffer_text(&suspects));
    pen_clipped(pen, STYLE_DIM, buffer_text(&tags), pen->right - pen->x + pen->skip);
}

static void draw_row(const struct painter *painter, const struct list *list, size_t number)
{
    const struct outline_row *row = &painter->content->view.outline.rows.items[number];
    const struct tree_node *node = &painter->tree->nodes.items[row->node];
    const struct tree_node *parent = &painter->tree->nodes.items[node->parent];
    bool changes = !node->parent || node->ranks != parent->ranks || node->count != parent->count ||
                   (painter->flags[row->node] & NODE_BRANCH);
    bool counted = changes || number == list->cursor || number == list->top;
    struct pen pen = list_pen(list, number);
    struct pen path = pen;
    path.x += painter->count_width + 2;
    path.skip = list->left;
    /* A sentence takes the room of the ranks where they are not repeated. */
    path.right = counted ? painter->ranks_x - 1 : pen.right;
    draw_path(painter, &path, row);
    if (!counted)
        return;
    struct rankset ranks = tree_ranks(painter->tree, node->ranks);
    const unsigned style = ranks_style(painter->content, &ranks);
    AUTO_BUFFER text = {0};
    describe_members(&text, &ranks, node->count, pen.right - painter->ranks_x);
    pen_format(&pen, style, "%*u", painter->count_width, node->count);
    pen.x = painter->ranks_x;
    pen_text(&pen, style, buffer_text(&text));
}

static int ranks_width(const struct painter *painter, const struct list *list)
{
    size_t most = (size_t)list->box.width / 4;
    size_t width = sizeof "RANKS" + 4;
    for (size_t number = list->top; number < list_end(list); number++) {
        uint32_t node = painter->content->view.outline.rows.items[number].node;
        struct rankset ranks = tree_ranks(painter->tree, painter->tree->nodes.items[node].ranks);
        AUTO_FREE char *text = rankset_text(&ranks, most);
        if (strlen(text) > width)
            return (int)most;
    }
    return (int)width;
}

static void draw_rows(const struct content *content, struct list *list, struct box box)
{
    struct painter painter = {
        .content = content,
        .tree = content->tree,
        .flags = content->view.outline.flags.items,
        .count_width = count_width(content, sizeof "TASKS" - 1),
        .path_end = view_traversal_node(&content->view),
    };
    list_place(list, box_below(box, 1));
    painter.ranks_x = box.x + box.width - ranks_width(&painter, list);
    uint32_t indent_limit = (uint32_t)painter.ranks_x / 2 / INDENT_WIDTH;
    uint32_t indent = view_cursor_row(&content->view)->indent;
    painter.dropped_indent = indent > indent_limit ? indent - indent_limit : 0;

    struct pen pen = pen_at(box, 0);
    pen_format(&pen, STYLE_BOLD, " %*s  CALL PATH", painter.count_width, "TASKS");
    pen.x = painter.ranks_x;
    pen_text(&pen, STYLE_BOLD, "RANKS");
    for (size_t number = list->top; number < list_end(list); number++)
        draw_row(&painter, list, number);
}

static void describe_frame(struct buffer *out, const struct content *content, uint32_t node)
{
    const struct tree *tree = content->tree;
    const struct step *step = &tree->nodes.items[node].step;
    const struct frame *frame = session_frame(content->session, step->frame);
    const struct module *module = session_module(content->session, frame->module);
    step_append_name(out, tree, step, false);
    if (frame->flags & FRAME_INLINED)
        buffer_puts(out, ", inlined");
    if (frame->file && step->lines_differ) {
        buffer_printf(out, ", on several lines of %s (p splits them)",
                      text_basename(session_string(content->session, frame->file)));
    } else if (frame->file && frame->line) {
        buffer_puts(out, " at ");
        frame_append_source_location(out, content->session, frame);
    }
    if (module->path && frame->function)
        buffer_printf(out, ", in %s",
                      text_basename(session_string(content->session, module->path)));
}

/* What the verdict says of the row's chosen rank, if that is a suspect or the same holds for all.
 */
static void describe_finding(struct buffer *out, const struct content *content, uint32_t rank,
                             const struct rankset *ranks)
{
    bool singled_out =
        rankset_contains(&content->diagnosis.suspects, rank) ||
        (content->view.cursor == content->sought.node && rank == content->sought.rank);
    array_each (finding, &content->diagnosis.findings) {
        if (finding->kind > FINDING_STATE || !rankset_contains(&finding->ranks, rank))
            continue;
        AUTO_RANKSET others = rankset_difference(ranks, &finding->ranks);
        if (singled_out || !others.count) {
            diagnosis_append_ranks(out, &finding->ranks);
            buffer_printf(out, " %s", finding->text);
        }
        return;
    }
}

/* Whether the row's ranks may stand on other lines than the one that is shown. */
static bool lines_differ(const struct tree *tree, uint32_t node, const struct frame *shown)
{
    const struct step *step = &tree->nodes.items[node].step;
    const struct frame *own = session_frame(tree->session, step->frame);
    if (tree->nodes.items[node].count == 1)
        return false;
    if (own->line && own->file == shown->file)
        return step->lines_differ;
    /* The line is a caller's, and that caller's node may have other ranks than these. */
    uint32_t depth = tree->nodes.items[tree_application_node(tree, node)].depth;
    for (uint32_t below = node; tree_contains(tree, node, below); below++) {
        const struct tree_class *class = tree_class_at(tree, below);
        if (!class)
            continue;
        const struct step *caller = &class->steps[depth - 1];
        if (caller->lines_differ ||
            session_frame(tree->session, caller->frame)->line != shown->line)
            return true;
    }
    return false;
}

static void draw_source_line(const struct content *content, const struct tree_view *view,
                             struct pen pen)
{
    const struct source_file *source = &view->source;
    const struct frame *frame = view->selection.frame;
    if (!frame->file || !frame->line) {
        if (frame->module && frame_is_application(frame))
            pen_text(&pen, STYLE_DIM, "No source lines here: compile with -g.");
        return;
    }
    if (source->loading)
        return;
    const char *line = source_text_line(&source->text, frame->line);
    if (lines_differ(content->tree, content->view.cursor, frame))
        pen_format(&pen, STYLE_PLAIN, "rank %u: ", view->selection.rank);
    pen_format(&pen, STYLE_BOLD, "%s:%u  ", text_basename(source->name), frame->line);
    if (line)
        pen_clipped(&pen, STYLE_PLAIN, line + strspn(line, " \t"), pen.right - pen.x);
    else
        pen_text(&pen, STYLE_DIM, "(the source is not at hand; v says more)");
}

/* Under the rows: whose row this is, its source line, its whole name, its finding. */
static void draw_detail(const struct content *content, const struct tree_view *view,
                        struct box *whole)
{
    const struct tree_node *node = &content->tree->nodes.items[content->view.cursor];
    struct rankset ranks = tree_ranks(content->tree, node->ranks);
    AUTO_BUFFER title = {0};
    AUTO_BUFFER name = {0};
    AUTO_BUFFER finding = {0};
    describe_ranks(&title, content->session, &ranks, node->count);
    describe_frame(&name, content, content->view.cursor);
    describe_finding(&finding, content, view->selection.rank, &ranks);

    int name_rows = wrap_rows(buffer_text(&name), whole->width - 2, 0);
    int rows = DETAIL_ROWS + name_rows - 1;
    rows = rows < whole->height - DETAIL_ROWS ? rows : whole->height - DETAIL_ROWS;
    struct box box = box_take_bottom(whole, rows);
    draw_rule(box, 0, buffer_text(&title));
    struct box inner = box_inside(box);
    draw_source_line(content, view, pen_at(inner, 0));
    struct pen pen = pen_at(inner, inner.height - 1);
    pen_clipped(&pen, STYLE_PLAIN, buffer_text(&finding), inner.width);
    wrap_draw((struct box){inner.x, inner.y + 1, inner.width, inner.height - 2}, STYLE_DIM,
              buffer_text(&name), 0);
}

static void follow_view(struct pane *pane, const struct view *view)
{
    pane->list.cursor = view->outline.row_of_node.items[view->cursor];
    list_resize(&pane->list, view->outline.rows.count);
}

static void prepare(struct pane *pane, struct ui *ui)
{
    struct tree_view *view = (struct tree_view *)pane;
    view->selection = ui_selection(ui);
    if (view->selection.frame->file && view->selection.frame->line)
        source_file_want(&view->source, pane, ui, view->selection.frame);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    follow_view(pane, &content->view);
    if (draw_waiting(content, box))
        return;
    if (!pane->list.count) {
        draw_notice(box, "Every path is hidden. u undoes the last change, and 0 resets the view.");
        return;
    }
    draw_detail(content, (struct tree_view *)pane, &box);
    draw_rows(content, &pane->list, box);
}

static void moved(struct pane *pane, struct ui *ui)
{
    struct view *view = ui_edit(ui);
    view->cursor_is_users = true;
    view_move_to_row(view, pane->list.cursor);
}

static bool traverse(struct ui *ui, struct view *view, enum action action)
{
    for (enum traversal kind = TRAVERSAL_SHORTEST; kind < TRAVERSAL_COUNT; kind++) {
        bool forward = action == traversals[kind].next;
        if (!forward && action != traversals[kind].back)
            continue;
        uint32_t steps = tree_index_steps(view->index, kind);
        if (view_traverse(view, kind, forward ? 1 : -1))
            return true;
        if (steps)
            ui_say(ui, "%s %u of %u: that is the %s.", traversals[kind].name, forward ? steps : 1,
                   steps, forward ? "last" : "first");
        else
            ui_say(ui, kind == TRAVERSAL_SPLITS ? "The tree does not split: there is one class."
                                                : "No rank has a stack.");
        return true;
    }
    return false;
}

static bool fold(struct view *view, enum action action)
{
    switch (action) {
    case ACTION_EXPAND:
        view_expand(view);
        return true;
    case ACTION_COLLAPSE:
        view_collapse(view);
        return true;
    case ACTION_ENTER:
        view_toggle(view);
        return true;
    case ACTION_EXPAND_ALL:
    case ACTION_COLLAPSE_ALL:
        view_collapse_to_depth(view, action == ACTION_COLLAPSE_ALL);
        return true;
    case ACTION_COLLAPSE_DEPTH:
        view_collapse_to_depth(view, view->index->tree->nodes.items[view->cursor].depth);
        return true;
    case ACTION_FOCUS:
        view_focus(view);
        return true;
    case ACTION_HIDE:
        view_hide(view);
        return true;
    case ACTION_JOIN:
        view->state.joined = !view->state.joined;
        return true;
    default:
        return false;
    }
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    struct view *view = ui_edit(ui);
    follow_view(pane, view);
    if (!fold(view, action) && !traverse(ui, view, action))
        return false;
    view->cursor_is_users = true;
    ui_commit(ui);
    return true;
}

static bool find(struct pane *pane, struct ui *ui, int direction)
{
    const struct content *content = ui_content(ui);
    (void)pane;
    AUTO_FREE bool *hits = search_tree(content->search, content->view.index);
    uint32_t total = 0;
    struct view *view = ui_edit(ui);
    uint32_t number = view_find(view, hits, direction, &total);
    ui_commit(ui);
    if (number) {
        view->cursor_is_users = true;
        ui_say(ui, "Match %u of %u for %s (n next, N back, Esc ends)", number, total,
               pattern_text(content->search->pattern));
    }
    return number != 0;
}

static void add_word(struct buffer *text, bool wanted, const char *word)
{
    if (wanted)
        buffer_printf(text, "%s%s", text->length ? "   " : "", word);
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    (void)pane;
    const struct view_state *state = &content->view.state;
    uint32_t steps = tree_index_steps(content->view.index, state->traversal);
    bool hides = false;
    if (state->step && state->step <= steps) {
        char next[ACTION_KEYS_TEXT];
        char back[ACTION_KEYS_TEXT];
        buffer_printf(text, "%s %u of %u (%s next, %s back)", traversals[state->traversal].name,
                      state->step, steps, action_keys(traversals[state->traversal].next, 1, next),
                      action_keys(traversals[state->traversal].back, 1, back));
    }
    const struct rankset *suspects = &content->diagnosis.suspects;
    add_word(text,
             !text->length && suspects->count &&
                 content_leaves_out_thread(content, content->diagnosis.first_suspect),
             "the suspect is another thread (t shows it)");
    array_each (mark, &state->marks)
        hides |= mark->kind == MARK_HIDE;
    add_word(text, state->focus.exact, "focused (0 resets)");
    add_word(text, hides, "some hidden (0 resets)");
    add_word(text, state->joined, "joined");
    add_word(text, state->keep, "keep: ");
    buffer_puts(text, state->keep ? state->keep : "");
}

static void destroy(struct pane *pane)
{
    source_file_free(&((struct tree_view *)pane)->source);
}

const struct pane_type tree_view = {
    .size = sizeof(struct tree_view),
    .rows = ROWS_FRAMES,
    .hints = {{ACTION_SEARCH, NULL},
              {ACTION_FEWEST, NULL},
              {ACTION_SPLIT, NULL},
              {ACTION_SOURCE, NULL},
              {ACTION_RESAMPLE, NULL},
              {ACTION_UNDO, NULL},
              {ACTION_VARIABLES, NULL},
              {ACTION_MODELS, NULL},
              {ACTION_SAVE, NULL},
              {ACTION_DEBUGGER, NULL}},
    .prepare = prepare,
    .draw = draw,
    .status = status,
    .act = act,
    .moved = moved,
    .find = find,
    .destroy = destroy,
};
