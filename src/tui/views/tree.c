/* View 1: the call-prefix tree, and the keys that fold and traverse it. */
#include "tui/state/describe.h"
#include "tui/views/findings.h"
#include "tui/views/tree_parts.h"

enum { LEAST_DETAIL_ROWS = 4, SOURCE_ROWS = 5, LEAST_TREE_WIDTH = 80, LEAST_SOURCE_WIDTH = 56 };

struct tree_view {
    struct pane pane;
    struct tree_detail detail; /* for the frame that is being drawn */
    struct pager findings, brief_findings;
    bool has_source; /* for some frame of the tree */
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

static void follow_view(struct pane *pane, const struct view *view)
{
    pane->list.cursor = view->outline.row_of_node.items[view->cursor];
    list_resize(&pane->list, view->outline.rows.count);
}

static void refresh(struct pane *pane, struct ui *ui)
{
    struct tree_view *view = (struct tree_view *)pane;
    const struct content *content = ui_content(ui);
    pager_clear(&view->findings);
    pager_clear(&view->brief_findings);
    view->findings.scrolls = view->brief_findings.scrolls = true;
    if (content->diagnosis.observed_ms) {
        findings_add(&view->findings, content);
        findings_add_brief(&view->brief_findings, content);
    }
    view->has_source = false;
    array_each (node, &content->tree->nodes)
        view->has_source |= session_frame(content->session, node->step.frame)->line != 0;
}

static void prepare(struct pane *pane, struct ui *ui)
{
    struct tree_detail *detail = &((struct tree_view *)pane)->detail;
    detail->selection = ui_selection(ui);
    if (detail->selection.frame->file && detail->selection.frame->line)
        source_file_want(&detail->source, pane, ui, detail->selection.frame);
}

static int clamp(int value, int least, int most)
{
    return value > most ? most : value < least ? least : value;
}

/* On a wide screen, cuts the source's column off the box and returns true. */
static bool draw_source_beside(const struct tree_view *view, const struct content *content,
                               struct box *box)
{
    const int most = box->width - LEAST_SOURCE_WIDTH - 1;
    if (!view->has_source || most < LEAST_TREE_WIDTH)
        return false;
    const int least = box->width / 2 > LEAST_TREE_WIDTH ? box->width / 2 : LEAST_TREE_WIDTH;
    const int width = clamp(tree_rows_width(content), least, most);
    tree_source_draw(content, &view->detail,
                     (struct box){box->x + width + 1, box->y, box->width - width - 1, box->height});
    box->width = width;
    return true;
}

/* If all of them fit above `reserved` rows, cuts their place off the box and returns true. */
static bool draw_findings(struct pager *findings, struct box *box, int reserved)
{
    const int rows = pager_rows(findings, box->width);
    const int spare = box->height - 1 - rows - reserved;
    if (!rows || spare < 0)
        return false;
    draw_rule(*box, 0, "Diagnosis");
    pager_draw(findings, (struct box){box->x, box->y + 1, box->width, rows}, NULL);
    *box = box_below(*box, 1 + rows + (spare > 0));
    return true;
}

/* The tree gets the rows that it needs. What is left goes to the reason for the verdict, or to the
 * whole diagnosis if that fits, and then to the source. The cursor's place changes none of this. */
static void draw_parts(struct tree_view *view, const struct content *content, struct box box)
{
    unsigned parts = draw_source_beside(view, content, &box) ? 0 : DETAIL_PART_SOURCE;
    const int least = clamp(2 + tree_detail_reason_rows(content, box.width), LEAST_DETAIL_ROWS,
                            box.height * 2 / 5);
    const size_t count = view->pane.list.count;
    const int spare = count < (size_t)box.height ? box.height - (int)count - 2 : 0;
    struct box below = box_take_bottom(&box, spare > least ? spare : least);
    tree_rows_draw(content, &view->pane.list, box);

    const int for_detail = parts && view->has_source ? 1 + SOURCE_ROWS : LEAST_DETAIL_ROWS - 1;
    if (!draw_findings(&view->findings, &below, for_detail) &&
        !draw_findings(&view->brief_findings, &below, for_detail))
        parts |= DETAIL_PART_REASON;
    tree_detail_draw(content, &view->detail, parts, below);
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
    draw_parts((struct tree_view *)pane, content, box);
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
    struct tree_view *view = (struct tree_view *)pane;
    source_file_free(&view->detail.source);
    pager_clear(&view->brief_findings);
    pager_clear(&view->findings);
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
    .refresh = refresh,
    .prepare = prepare,
    .draw = draw,
    .status = status,
    .act = act,
    .moved = moved,
    .find = find,
    .destroy = destroy,
};
