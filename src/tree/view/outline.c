#include "tree/view/outline.h"

#include <string.h>

/* A run longer than LONG_RUN shows its first RUN_HEAD and its last RUN_TAIL frames. */
enum { LONG_RUN = 14, RUN_HEAD = 4, RUN_TAIL = 5 };

struct layout {
    struct outline *outline;
    const struct tree_index *index;
    const struct view_state *state;
    const struct tree_node *nodes;
    uint32_t count;
    uint8_t *flags;
};

bool node_name_means(struct node_name name, struct node_name node)
{
    return name.exact && (name.detail == node.detail ? name.exact == node.exact
                                                     : name.functions == node.functions);
}

bool outline_limit_folds(const struct tree_index *index, const struct view_state *state,
                         uint32_t node)
{
    const struct node_facts *facts = &index->nodes[node];
    return (state->depth_limit && index->tree->nodes.items[node].depth >= state->depth_limit) ||
           (state->split_limit && facts->starts_branch && facts->split_level >= state->split_limit);
}

static void apply_marks(const struct layout *layout)
{
    struct map by_functions = {0};
    array_each (mark, &layout->state->marks) {
        if (mark->name.detail == layout->index->tree->options.detail)
            layout->flags[tree_index_find(layout->index, mark->name, 0)] |= 1U << mark->kind;
        else
            *map_slot(&by_functions, mark->name.functions) |= 1U << mark->kind;
    }
    for (uint32_t node = 1; by_functions.count && node < layout->count; node++) {
        const uint64_t *marks = map_find(&by_functions, layout->index->nodes[node].name.functions);
        layout->flags[node] |= marks ? *marks : 0;
    }
    layout->flags[0] = 0;
    map_free(&by_functions);
}

/* Leaves shown only the paths that pass through a chosen node. */
static void keep_paths_through(const struct layout *layout, const bool *chosen)
{
    AUTO_FREE bool *on_path = xmemdup(chosen, layout->count * sizeof *on_path);
    for (uint32_t node = 1; node < layout->count; node++)
        on_path[node] |= on_path[layout->nodes[node].parent];
    for (uint32_t node = layout->count - 1; node > 0; node--) {
        on_path[layout->nodes[node].parent] |= on_path[node];
        if (!on_path[node])
            layout->flags[node] &= ~NODE_SHOWN;
    }
}

/* A focus on a path that this tree lacks shows everything. */
static void apply_focus(const struct layout *layout)
{
    AUTO_FREE bool *focused = xcalloc(layout->count, sizeof *focused);
    bool any = false;
    for (uint32_t node = 1; node < layout->count; node++) {
        focused[node] = node_name_means(layout->state->focus, layout->index->nodes[node].name);
        any |= focused[node];
    }
    if (any)
        keep_paths_through(layout, focused);
}

static void find_shown(const struct layout *layout, const bool *kept)
{
    uint8_t *flags = layout->flags;
    flags[0] = NODE_SHOWN;
    for (uint32_t node = 1; node < layout->count; node++)
        if (!(flags[node] & NODE_MARK_HIDE))
            flags[node] |= flags[layout->nodes[node].parent] & NODE_SHOWN;
    if (layout->state->focus.exact)
        apply_focus(layout);
    if (kept)
        keep_paths_through(layout, kept);
}

static void mark_children(const struct layout *layout, uint32_t node)
{
    uint8_t *flags = layout->flags;
    uint32_t last = 0;
    for (uint32_t child = layout->nodes[node].first_child; child;
         child = layout->nodes[child].next_sibling) {
        if (!(flags[child] & NODE_SHOWN))
            continue;
        if (last && node) {
            flags[last] |= NODE_BRANCH;
            flags[child] |= NODE_BRANCH;
        }
        last = child;
    }
    if (!last)
        return;
    flags[last] |= NODE_IS_LAST;
    bool limited =
        !(flags[node] & NODE_MARK_OPEN) && outline_limit_folds(layout->index, layout->state, node);
    if (node && (limited || (flags[node] & NODE_MARK_FOLD)))
        flags[node] |= NODE_FOLDED;
}

enum run_kind { RUN_OF_APPLICATION, RUN_OF_RUNTIME, RUN_TO_FOLD };

static enum run_kind run_kind_of(const struct layout *layout, uint32_t node)
{
    const frame_id frame = layout->nodes[node].step.frame;
    if (layout->nodes[node].foldable)
        return RUN_TO_FOLD;
    return frame_is_application(session_frame(layout->index->tree->session, frame))
               ? RUN_OF_APPLICATION
               : RUN_OF_RUNTIME;
}

/* The last node of the run that starts here. Unless runs are joined, one also ends where the
 * user's code calls a library, so that this call is never left out. */
static uint32_t run_end(const struct layout *layout, uint32_t first)
{
    uint32_t last = first;
    while (layout->nodes[last].size > 1 && !(layout->flags[last] & NODE_FOLDED) &&
           (layout->flags[last + 1] & NODE_SHOWN) &&
           !layout->index->nodes[last + 1].starts_branch &&
           (layout->state->joined || run_kind_of(layout, first) == run_kind_of(layout, last + 1)))
        last++;
    return last;
}

static void add_row(const struct layout *layout, struct outline_row row)
{
    for (uint32_t node = row.node; node <= row.last; node++)
        layout->outline->row_of_node.items[node] = (uint32_t)layout->outline->rows.count;
    array_push(&layout->outline->rows, row);
}

static void add_run(const struct layout *layout, uint32_t first, uint32_t last)
{
    const struct outline *outline = layout->outline;
    uint32_t parent = layout->nodes[first].parent;
    uint32_t indent = parent ? outline->rows.items[outline->row_of_node.items[parent]].indent : 0;
    indent += (layout->flags[first] & NODE_BRANCH) != 0;
    if (layout->state->joined) {
        add_row(layout, (struct outline_row){first, last, indent, ROW_JOINED});
        return;
    }
    const bool folds = layout->nodes[first].foldable;
    if (folds && last > first && !layout->state->all_runs_open &&
        !(layout->flags[first] & NODE_MARK_OPEN_RUN)) {
        add_row(layout, (struct outline_row){first, last, indent, ROW_LIBRARY});
        return;
    }
    bool elide = !folds && last - first >= LONG_RUN && !layout->state->all_runs_open &&
                 !(layout->flags[first + RUN_HEAD] & NODE_MARK_OPEN_RUN);
    for (uint32_t node = first; node <= last; node++) {
        if (elide && node == first + RUN_HEAD) {
            add_row(layout, (struct outline_row){node, last - RUN_TAIL, indent, ROW_ELIDED});
            node = last - RUN_TAIL;
        } else {
            add_row(layout, (struct outline_row){node, node, indent, ROW_FRAME});
        }
    }
}

static void add_rows(const struct layout *layout)
{
    uint32_t *row_of_node = layout->outline->row_of_node.items;
    uint32_t folded_until = 0;
    row_of_node[0] = 0;
    for (uint32_t node = 1; node < layout->count; node++) {
        if (node < folded_until || !(layout->flags[node] & NODE_SHOWN)) {
            row_of_node[node] = row_of_node[layout->nodes[node].parent];
            continue;
        }
        uint32_t last = run_end(layout, node);
        add_run(layout, node, last);
        node = last;
        if (layout->flags[last] & NODE_FOLDED)
            folded_until = last + layout->nodes[last].size;
    }
}

void outline_lay_out(struct outline *outline, const struct tree_index *index,
                     const struct view_state *state, const bool *kept)
{
    uint32_t count = (uint32_t)index->tree->nodes.count;
    array_reserve(&outline->flags, count);
    array_reserve(&outline->row_of_node, count);
    outline->flags.count = outline->row_of_node.count = count;
    outline->rows.count = 0;
    memset(outline->flags.items, 0, count);
    struct layout layout = {
        outline, index, state, index->tree->nodes.items, count, outline->flags.items};
    apply_marks(&layout);
    find_shown(&layout, kept);
    for (uint32_t node = 0; node < count; node++)
        mark_children(&layout, node);
    add_rows(&layout);
}

void outline_free(struct outline *outline)
{
    array_free(&outline->rows);
    array_free(&outline->flags);
    array_free(&outline->row_of_node);
}
