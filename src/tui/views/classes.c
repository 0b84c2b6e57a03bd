/* View 2: a row for each set of ranks that share a whole call path. */
#include "base/text.h"
#include "tree/label.h"
#include "tui/state/describe.h"
#include "tui/state/ui.h"

enum { DETAIL_ROWS = 5, PATH_BYTES = 2000 };

struct classes_view {
    struct pane pane;
    id_array nodes;
    struct node_name chosen; /* the cursor's class, so that it survives a new tree */
    bool has_moved;
};

struct columns {
    int count, ranks, hosts;
};

static const struct class_facts *facts_at(const struct tree_model *model, uint32_t node)
{
    return &model->classes[model->tree->nodes.items[node].class_number - 1];
}

static uint32_t cursor_node(const struct pane *pane)
{
    const struct classes_view *view = (const struct classes_view *)pane;
    return view->nodes.count ? view->nodes.items[pane->list.cursor] : 0;
}

static uint32_t first_class_with_suspect(const struct content *content, const id_array *nodes)
{
    const struct tree *tree = content->model->tree;
    array_each (node, nodes) {
        const struct rankset ranks = tree_ranks(tree, tree_class_at(tree, *node)->ranks);
        if (rankset_contains(&content->diagnosis.suspects, content_representative(content, &ranks)))
            return *node;
    }
    return 0;
}

static void refresh(struct pane *pane, struct ui *ui)
{
    const struct content *content = ui_content(ui);
    struct classes_view *view = (struct classes_view *)pane;
    uint32_t chosen = tree_index_find(&content->model->index, view->chosen, 0);
    tree_model_list_classes(content->model, &view->nodes);
    if (!view->has_moved && content->diagnosis.suspects.count)
        chosen = first_class_with_suspect(content, &view->nodes);
    for (size_t row = 0; chosen && row < view->nodes.count; row++)
        if (view->nodes.items[row] == chosen)
            pane->list.cursor = row;
    list_resize(&pane->list, view->nodes.count);
}

static void moved(struct pane *pane, struct ui *ui)
{
    struct classes_view *view = (struct classes_view *)pane;
    view->chosen = ui_content(ui)->model->index.nodes[cursor_node(pane)].name;
    view->has_moved = true;
}

static void draw_row(const struct content *content, const struct classes_view *view, size_t row,
                     struct columns columns)
{
    const struct list *list = &view->pane.list;
    const uint32_t node = view->nodes.items[row];
    struct pen pen = list_pen(list, row);
    const struct tree_model *model = content->model;
    const struct tree_class *class = tree_class_at(model->tree, node);
    const struct class_facts *facts = facts_at(model, node);
    struct rankset ranks = tree_ranks(model->tree, class->ranks);
    AUTO_BUFFER members = {0};
    describe_members(&members, &ranks, class->count, columns.ranks);
    const char *hosts = intern_bytes(&model->host_lists, facts->hosts);
    uint32_t representative = content_representative(content, &ranks);
    unsigned style = ranks_style(content, &ranks);
    AUTO_BUFFER position = {0};
    describe_position(&position, model->tree, class);
    pen_text(&pen, STYLE_ALERT,
             rankset_contains(&content->diagnosis.suspects, representative) ? "!" : " ");
    pen_format(&pen, style, "%*u  %-*s  ", columns.count, class->count, columns.ranks,
               members.data);
    pen_cell(&pen, STYLE_PLAIN, *hosts ? hosts : "-", columns.hosts);
    pen_format(&pen, STYLE_PLAIN, " %*u  ", columns.count, representative);
    pen.skip = list->left;
    if (facts->whole_hosts)
        pen_format(&pen, STYLE_YELLOW | STYLE_BOLD, "[whole host%s] ",
                   text_plural(facts->host_count));
    pen_clipped(&pen, search_style(content->search, position.data, style), position.data,
                pen.right - pen.x + pen.skip);
}

/* The innermost frames matter most, so a long path loses its start. */
static void describe_path(struct buffer *out, const struct tree *tree,
                          const struct tree_class *class, size_t room)
{
    uint32_t depth = tree->nodes.items[class->node].depth;
    AUTO_BUFFER path = {0};
    for (uint32_t i = depth > PATH_BYTES ? depth - PATH_BYTES : 0; i < depth; i++) {
        buffer_puts(&path, path.length ? " > " : "");
        step_append_name(&path, tree, &class->steps[i], true);
    }
    const char *tail = path.length > room ? strstr(path.data + path.length - room, " > ") : NULL;
    buffer_printf(out, "%s%s", tail ? canvas_glyph(GLYPH_MORE) : "", tail ? tail : path.data);
}

static void draw_detail(const struct content *content, uint32_t node, struct box box)
{
    const struct tree_model *model = content->model;
    const struct tree_class *class = tree_class_at(model->tree, node);
    const struct class_facts *facts = facts_at(model, node);
    struct rankset ranks = tree_ranks(model->tree, class->ranks);
    struct box inner = box_inside(box);
    AUTO_BUFFER text = {0};
    describe_ranks(&text, content->session, &ranks, class->count);
    draw_rule(box, 0, text.data);
    buffer_truncate(&text, 0);
    if (facts->whole_hosts)
        buffer_printf(&text, "This class is exactly the ranks of %s: that suggests a bad node.",
                      (const char *)intern_bytes(&model->host_lists, facts->hosts));
    else if (facts->unmoved)
        buffer_printf(&text, "%u of these stood on the same line in %u samples.", facts->unmoved,
                      model->compared_samples);
    if (text.length)
        inner = box_below(inner, wrap_draw(inner, STYLE_BOLD, text.data, 0));
    buffer_truncate(&text, 0);
    describe_path(&text, model->tree, class, (size_t)(inner.height * inner.width) * 3 / 4);
    wrap_draw(inner, STYLE_PLAIN, text.data, 0);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    const struct classes_view *view = (struct classes_view *)pane;
    if (draw_waiting(content, box))
        return;
    struct columns columns = {count_width(content, sizeof "TASKS" - 1), box.width / 6,
                              box.width / 7};
    struct pen pen = pen_at(box, 0);
    pen_format(&pen, STYLE_BOLD, "  %*s  %-*s  %-*s %*s  WHERE", columns.count, "TASKS",
               columns.ranks, "RANKS", columns.hosts, "HOSTS", columns.count, "REP");
    draw_detail(content, cursor_node(pane), box_take_bottom(&box, DETAIL_ROWS));
    list_place(&pane->list, box_below(box, 1));
    for (size_t row = pane->list.top; row < list_end(&pane->list); row++)
        draw_row(content, view, row, columns);
}

struct path_hits {
    const id_array *nodes;
    const bool *hits;
};

static bool path_is_hit(size_t row, void *context)
{
    const struct path_hits *paths = context;
    return paths->hits[paths->nodes->items[row]];
}

static bool find(struct pane *pane, struct ui *ui, int direction)
{
    const struct content *content = ui_content(ui);
    const struct tree *tree = content->tree;
    AUTO_FREE bool *hits = search_tree(content->search, &content->model->index);
    for (size_t node = 1; node < tree->nodes.count; node++)
        hits[node] |= hits[tree->nodes.items[node].parent];
    struct path_hits paths = {&((struct classes_view *)pane)->nodes, hits};
    bool found = list_seek(&pane->list, direction, path_is_hit, &paths);
    moved(pane, ui);
    return found;
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    buffer_printf(text, "%zu class%s%s", pane->list.count, pane->list.count == 1 ? "" : "es",
                  content->diagnosis.suspects.count ? "; ! has a suspect" : "");
}

static void destroy(struct pane *pane)
{
    array_free(&((struct classes_view *)pane)->nodes);
}

const struct pane_type classes_view = {
    .size = sizeof(struct classes_view),
    .rows = ROWS_CLASSES,
    .hints = {{ACTION_ENTER, "show in tree"},
              {ACTION_SOURCE, NULL},
              {ACTION_VARIABLES, NULL},
              {ACTION_DEBUGGER, NULL},
              {ACTION_SEARCH, NULL}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
    .moved = moved,
    .find = find,
    .node = cursor_node,
    .destroy = destroy,
};
