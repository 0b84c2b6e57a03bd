#include "tree/view/view.h"

#include "base/text.h"

static const struct tree_node *node_at(const struct view *view, uint32_t node)
{
    return &view->index->tree->nodes.items[node];
}

static bool has_flag(const struct view *view, uint32_t node, unsigned flag)
{
    return view->outline.flags.items[node] & flag;
}

static void forget_kept(struct view *view)
{
    free(view->kept);
    view->kept = NULL;
    view_state_set_text(&view->kept_pattern, NULL);
}

static void set_cursor(struct view *view, uint32_t node)
{
    view->cursor = node;
    view->state.cursor = view->index->nodes[node].name;
}

/* A cursor that is no longer on a row goes to the nearest ancestor that is. */
static void lay_out(struct view *view)
{
    const char *keep = view->state.keep;
    if (!keep || !view->kept_pattern || !text_equal(keep, view->kept_pattern)) {
        forget_kept(view);
        view_state_set_text(&view->kept_pattern, keep);
        view->kept = keep ? view->matcher(view->index, keep, view->matcher_context) : NULL;
    }
    outline_lay_out(&view->outline, view->index, &view->state, view->kept);
    const struct outline_row *row = view_cursor_row(view);
    if (!row)
        view->cursor = 0;
    else if (view->cursor < row->node || view->cursor > row->last)
        view->cursor = row->last;
}

/* The state keeps naming a cursor that was not found: the tree that has it may be on its way. */
static void follow_state(struct view *view)
{
    uint32_t named = tree_index_find(view->index, view->state.cursor, 0);
    view->cursor = named ? named : view->cursor;
    lay_out(view);
}

/* The same path if the new tree has it, else the longest part of it, else the same rank. */
static uint32_t carry_cursor(const struct view *view, const struct tree_index *index)
{
    if (!view->cursor)
        return tree_index_find(index, view->state.cursor, 0);
    struct rankset ranks = tree_ranks(view->index->tree, node_at(view, view->cursor)->ranks);
    uint32_t rank = rankset_first(&ranks);
    uint32_t found = tree_index_find(index, view->state.cursor, rank);
    for (uint32_t node = view->cursor; node && !found; node = node_at(view, node)->parent)
        found = tree_index_find(index, view->index->nodes[node].name, rank);
    return found ? found : index->tree->nodes.items[tree_node_of_rank(index->tree, rank)].site;
}

void view_show(struct view *view, const struct tree_index *index)
{
    view->cursor = carry_cursor(view, index);
    view->index = index;
    view_rematch(view);
}

void view_rematch(struct view *view)
{
    forget_kept(view);
    lay_out(view);
}

void view_free(struct view *view)
{
    forget_kept(view);
    view_state_free(&view->state);
    view_history_free(&view->history);
    outline_free(&view->outline);
    *view = (struct view){.matcher = view->matcher, .matcher_context = view->matcher_context};
}

char *view_begin(struct view *view)
{
    struct buffer text = {0};
    set_cursor(view, view->cursor);
    view_state_format(&view->state, &text);
    return buffer_take(&text);
}

void view_commit(struct view *view, char *before)
{
    lay_out(view);
    view_history_record(&view->history, before, &view->state);
    free(before);
}

void view_load(struct view *view, const char *text)
{
    view_state_parse(&view->state, text);
    follow_state(view);
}

bool view_undo(struct view *view)
{
    set_cursor(view, view->cursor);
    if (!view_history_undo(&view->history, &view->state))
        return false;
    follow_state(view);
    return true;
}

bool view_redo(struct view *view)
{
    set_cursor(view, view->cursor);
    if (!view_history_redo(&view->history, &view->state))
        return false;
    follow_state(view);
    return true;
}

const struct outline_row *view_cursor_row(const struct view *view)
{
    const struct outline *outline = &view->outline;
    return outline->rows.count ? &outline->rows.items[outline->row_of_node.items[view->cursor]]
                               : NULL;
}

void view_move_to_row(struct view *view, size_t row)
{
    if (row < view->outline.rows.count)
        set_cursor(view, view->outline.rows.items[row].last);
}

static void add_mark(struct view *view, uint32_t node, enum mark_kind kind)
{
    array_push(&view->state.marks, (struct view_mark){view->index->nodes[node].name, kind});
}

/* `kinds` has a bit for each kind of mark to drop. */
static void drop_marks(struct view *view, uint32_t node, unsigned kinds)
{
    size_t kept = 0;
    array_each (mark, &view->state.marks)
        if (!(kinds >> mark->kind & 1) ||
            !node_name_means(mark->name, view->index->nodes[node].name))
            view->state.marks.items[kept++] = *mark;
    view->state.marks.count = kept;
}

static void set_folded(struct view *view, uint32_t node, bool folded)
{
    drop_marks(view, node, NODE_MARK_FOLD | NODE_MARK_OPEN);
    if (folded != outline_limit_folds(view->index, &view->state, node))
        add_mark(view, node, folded ? MARK_FOLD : MARK_OPEN);
}

static void open_run_at_cursor(struct view *view, enum row_kind kind)
{
    const struct outline_row *row = view_cursor_row(view);
    if (row && row->kind == kind) {
        add_mark(view, row->node, MARK_OPEN_RUN);
        lay_out(view);
    }
}

void view_reveal(struct view *view, uint32_t node)
{
    if (!has_flag(view, node, NODE_SHOWN)) {
        for (uint32_t at = node; at; at = node_at(view, at)->parent)
            drop_marks(view, at, NODE_MARK_HIDE);
        view->state.focus = (struct node_name){0};
        view_state_set_text(&view->state.keep, NULL);
        lay_out(view);
    }
    for (uint32_t at = node_at(view, node)->parent; at; at = node_at(view, at)->parent)
        if (has_flag(view, at, NODE_FOLDED))
            set_folded(view, at, false);
    set_cursor(view, node);
    lay_out(view);
    open_run_at_cursor(view, ROW_ELIDED);
}

/* Returns false if the cursor's row has nothing to open. */
static bool open_row(struct view *view, const struct outline_row *row)
{
    if (row_leaves_out_frames(row)) {
        add_mark(view, row->node, MARK_OPEN_RUN);
        set_cursor(view, row->node);
        return true;
    }
    if (!has_flag(view, row->last, NODE_FOLDED))
        return false;
    set_folded(view, row->last, false);
    return true;
}

static bool has_rows_below(const struct view *view, const struct outline_row *row)
{
    return row != array_last(&view->outline.rows) &&
           tree_contains(view->index->tree, row->last, row[1].node);
}

void view_expand(struct view *view)
{
    const struct outline_row *row = view_cursor_row(view);
    if (row && !open_row(view, row) && has_rows_below(view, row))
        set_cursor(view, row[1].last);
}

void view_collapse(struct view *view)
{
    const struct outline_row *row = view_cursor_row(view);
    if (row && row->kind != ROW_ELIDED && has_rows_below(view, row))
        set_folded(view, row->last, true);
    else if (row && node_at(view, row->node)->parent)
        set_cursor(view, node_at(view, row->node)->parent);
}

void view_toggle(struct view *view)
{
    const struct outline_row *row = view_cursor_row(view);
    if (row && !open_row(view, row) && has_rows_below(view, row))
        set_folded(view, row->last, true);
}

void view_collapse_to_depth(struct view *view, uint32_t depth)
{
    size_t kept = 0;
    array_each (mark, &view->state.marks)
        if (mark->kind == MARK_HIDE)
            view->state.marks.items[kept++] = *mark;
    view->state.marks.count = kept;
    view->state.depth_limit = depth;
    view->state.split_limit = 0;
    view->state.all_runs_open = depth == 0;
    if (view->state.traversal == TRAVERSAL_SPLITS)
        view->state.traversal = view->state.step = 0;
}

void view_focus(struct view *view)
{
    struct node_name name = view->index->nodes[view->cursor].name;
    view->state.focus = node_name_means(view->state.focus, name) ? (struct node_name){0} : name;
}

void view_hide(struct view *view)
{
    const struct outline_row *row = view_cursor_row(view);
    if (row)
        add_mark(view, row->node, MARK_HIDE);
}

static uint32_t first_split_at(const struct view *view, uint32_t level)
{
    for (uint32_t node = 1; node < view->index->tree->nodes.count; node++)
        if (view->index->nodes[node].split_level == level)
            return node;
    return view->cursor;
}

bool view_traverse(struct view *view, enum traversal traversal, int direction)
{
    struct view_state *state = &view->state;
    uint32_t steps = tree_index_steps(view->index, traversal);
    uint32_t step = 1;
    if (state->traversal == traversal)
        step = (state->step < steps ? state->step : steps) + (uint32_t)direction;
    if (step < 1 || step > steps)
        return false;
    view_state_unfold(state);
    state->traversal = traversal;
    state->step = step;
    state->split_limit = traversal == TRAVERSAL_SPLITS ? step : 0;
    lay_out(view);
    view_reveal(view, state->split_limit ? first_split_at(view, step) : view_traversal_node(view));
    return true;
}

uint32_t view_traversal_node(const struct view *view)
{
    const id_array *paths = &view->index->paths[view->state.traversal];
    uint32_t step = view->state.step;
    return step >= 1 && step <= paths->count ? paths->items[step - 1] : 0;
}

uint32_t view_find(struct view *view, const bool *hits, int direction, uint32_t *total)
{
    id_array found = {0};
    size_t before = 0;
    for (uint32_t node = 1; node < view->index->tree->nodes.count; node++) {
        if (hits[node] && has_flag(view, node, NODE_SHOWN)) {
            array_push(&found, node);
            before += direction > 0 ? node <= view->cursor : node < view->cursor;
        }
    }
    *total = (uint32_t)found.count;
    if (!found.count)
        return 0;
    size_t chosen = (direction > 0 ? before : before + found.count - 1) % found.count;
    view_reveal(view, found.items[chosen]);
    open_run_at_cursor(view, ROW_LIBRARY);
    array_free(&found);
    return (uint32_t)chosen + 1;
}

bool view_shown_ranks(const struct view *view, struct rankset *ranks)
{
    const struct tree *tree = view->index->tree;
    bool partial = false;
    array_each (class, &tree->classes)
        partial |= !has_flag(view, class->node, NODE_SHOWN);
    if (!partial)
        return false;
    id_array members = {0};
    array_each (class, &tree->classes) {
        struct rankset set = tree_ranks(tree, class->ranks);
        if (has_flag(view, class->node, NODE_SHOWN))
            rankset_each (rank, &set)
                array_push(&members, rank);
    }
    *ranks = rankset_from_ranks(members.items, members.count);
    array_free(&members);
    return true;
}
