/* The rows of the Tree view. */
#include "base/text.h"
#include "tree/label.h"
#include "tui/state/describe.h"
#include "tui/views/tree_parts.h"

#include <limits.h>

enum { INDENT_WIDTH = 3, SUSPECTS_WIDTH = 12, JOINED_FRAME_LIMIT = 200, MEASURED_ROWS = 300 };
enum { LEAST_NAME = 22, LEAST_RANKS = 9, MOST_RANKS = 30, RUN_ENDS_WIDTH = 60 };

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

/* A joined row gives up its middle frames before its last. */
static void append_joined(struct buffer *out, const struct tree *tree,
                          const struct outline_row *row, int room)
{
    AUTO_BUFFER last = {0};
    step_append_name(&last, tree, &tree->nodes.items[row->last].step, true);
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
    buffer_puts(out, buffer_text(&last));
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

static struct rankset ranks_of_row(const struct painter *painter, const struct outline_row *row)
{
    return tree_ranks(painter->tree, painter->tree->nodes.items[row->node].ranks);
}

/* The user's own functions are bold, and the path of a traversal is underlined. */
static unsigned name_style(const struct painter *painter, const struct outline_row *row)
{
    const struct tree_index *index = &painter->content->model->index;
    const struct tree_node *node = &painter->tree->nodes.items[row->last];
    const struct rankset ranks = ranks_of_row(painter, row);
    unsigned style = node->step.unsampled ? STYLE_YELLOW : ranks_style(painter->content, &ranks);
    if (painter->path_end && tree_contains(painter->tree, row->node, painter->path_end))
        style |= STYLE_UNDERLINE;
    if (row_leaves_out_frames(row))
        return style;
    return search_style(painter->content->search,
                        intern_bytes(&index->texts, index->nodes[row->last].function),
                        style | (node->is_own ? STYLE_BOLD : 0));
}

/* The parts of a row after its guides, in their order. */
enum { PART_NAME, PART_ENDS, PART_LINES, PART_CALLER, PART_SUSPECTS, PART_NOTES, PART_COUNT };

struct label {
    struct buffer parts[PART_COUNT];
};

static int part_width(const struct label *label, size_t part)
{
    return canvas_width(buffer_text(&label->parts[part]));
}

static int label_width(const struct label *label)
{
    int width = 0;
    for (size_t part = 0; part < PART_COUNT; part++)
        width += part_width(label, part);
    return width;
}

static void label_free(struct label *label)
{
    for (size_t part = 0; part < PART_COUNT; part++)
        buffer_free(&label->parts[part]);
}

static struct label make_label(const struct painter *painter, const struct outline_row *row,
                               int room)
{
    const struct tree *tree = painter->tree;
    const struct tree_node *last = &tree->nodes.items[row->last];
    struct label label = {0};
    struct buffer *parts = label.parts;
    if (!row_leaves_out_frames(row)) {
        AUTO_BUFFER lines = {0};
        step_append_lines(&lines, tree, &last->step);
        buffer_printf(&parts[PART_LINES], "%s%s", lines.length ? "  " : "", buffer_text(&lines));
        step_append_notes(&parts[PART_NOTES], tree, &last->step);
    }
    node_append_calling_line(&parts[PART_CALLER], tree, row->node);
    append_suspects(&parts[PART_SUSPECTS], painter, row->last);
    if (painter->flags[row->last] & NODE_FOLDED)
        buffer_printf(&parts[PART_NOTES], "  [+%u]", last->size - 1);
    append_class_tags(&parts[PART_NOTES], painter, row->last);

    if (row->kind == ROW_ELIDED) {
        buffer_printf(&parts[PART_NAME], "%s %u more frames (Enter shows them)",
                      canvas_glyph(GLYPH_MORE), row->last - row->node + 1);
    } else if (row->kind == ROW_LIBRARY) {
        run_append_libraries(&parts[PART_NAME], tree, row->node, row->last);
        const int spare = room - label_width(&label);
        if (spare > 0)
            run_append_ends(&parts[PART_ENDS], tree, row->node, row->last,
                            (size_t)(spare < RUN_ENDS_WIDTH ? spare : RUN_ENDS_WIDTH));
    } else {
        append_joined(&parts[PART_NAME], tree, row, room - label_width(&label));
    }
    return label;
}

/* Notes that do not fit go whole, from the last: half of one says nothing. */
static void fit_notes(struct buffer *notes, int room)
{
    while (notes->length && canvas_width(notes->data) > room) {
        const char *last = strrchr(notes->data, '[');
        buffer_truncate(notes, last ? (size_t)(last - notes->data) - strlen("  ") : 0);
    }
}

/* When room is short the name shrinks, down to what still tells it apart. */
static void draw_path(const struct painter *painter, struct pen *pen, const struct outline_row *row)
{
    draw_guides(painter, pen, row);
    const int room = pen->right - pen->x + pen->skip;
    struct label label = make_label(painter, row, room);
    int for_name = room - (label_width(&label) - part_width(&label, PART_NAME));
    if (for_name < LEAST_NAME)
        for_name = room < LEAST_NAME ? room : LEAST_NAME;
    /* Which rank is the suspect matters more than its line, which the pane below has too. */
    int marked =
        part_width(&label, PART_NAME) < for_name ? part_width(&label, PART_NAME) : for_name;
    for (size_t part = PART_LINES; part <= PART_SUSPECTS; part++)
        marked += part_width(&label, part);
    if (marked > room && label.parts[PART_SUSPECTS].length)
        buffer_truncate(&label.parts[PART_CALLER], 0);

    const unsigned styles[PART_COUNT] = {
        [PART_NAME] = name_style(painter, row),
        [PART_ENDS] = STYLE_DIM,
        [PART_SUSPECTS] = STYLE_SUSPECT | STYLE_BOLD,
        [PART_NOTES] = STYLE_DIM,
    };
    for (size_t part = 0; part < PART_COUNT; part++) {
        const int left = pen->right - pen->x + pen->skip;
        const bool is_short = part == PART_NOTES && part_width(&label, part) > left;
        if (is_short) {
            fit_notes(&label.parts[part], left - 1 - canvas_width(canvas_glyph(GLYPH_MORE)));
            buffer_printf(&label.parts[part], " %s", canvas_glyph(GLYPH_MORE));
        }
        pen_clipped(pen, styles[part], buffer_text(&label.parts[part]),
                    part == PART_NAME ? for_name : left);
    }
    label_free(&label);
}

static void draw_row(const struct painter *painter, const struct list *list, size_t number)
{
    const struct outline_row *row = &painter->content->view.outline.rows.items[number];
    const struct tree_node *node = &painter->tree->nodes.items[row->node];
    const struct tree_node *parent = &painter->tree->nodes.items[node->parent];
    const struct rankset ranks = ranks_of_row(painter, row);
    const unsigned style = ranks_style(painter->content, &ranks);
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
    AUTO_BUFFER text = {0};
    describe_members(&text, &ranks, node->count, pen.right - painter->ranks_x);
    pen_format(&pen, style, "%*u", painter->count_width, node->count);
    pen.x = painter->ranks_x;
    pen_text(&pen, style, buffer_text(&text));
}

static struct painter make_painter(const struct content *content)
{
    return (struct painter){
        .content = content,
        .tree = content->tree,
        .flags = content->view.outline.flags.items,
        .count_width = count_width(content, sizeof "TASKS" - 1),
        .path_end = view_traversal_node(&content->view),
    };
}

/* Where RANKS starts if no row is cut short. All rows count, so that scrolling never moves it. */
static int paths_end(const struct painter *painter, bool with_ends)
{
    const struct outline *outline = &painter->content->view.outline;
    int widest = sizeof "CALL PATH" - 1;
    if (outline->rows.count > MEASURED_ROWS)
        return INT_MAX / 2;
    array_each (row, &outline->rows) {
        struct label label = make_label(painter, row, INT_MAX / 2);
        const int width = (int)row->indent * INDENT_WIDTH + label_width(&label) -
                          (with_ends ? 0 : part_width(&label, PART_ENDS));
        widest = width > widest ? width : widest;
        label_free(&label);
    }
    return 1 + painter->count_width + 2 + widest + 2;
}

static int ranks_width(const struct painter *painter, size_t first, size_t end, int most)
{
    int width = LEAST_RANKS;
    for (size_t number = first; number < end && width < most; number++) {
        const struct rankset ranks =
            ranks_of_row(painter, &painter->content->view.outline.rows.items[number]);
        AUTO_FREE char *text = rankset_text(&ranks, (size_t)most);
        if ((int)strlen(text) > width)
            width = text_ends_with(text, "...") ? most : (int)strlen(text);
    }
    return width;
}

int tree_rows_width(const struct content *content)
{
    const struct painter painter = make_painter(content);
    const size_t count = content->view.outline.rows.count;
    return count > MEASURED_ROWS
               ? INT_MAX
               : paths_end(&painter, false) + ranks_width(&painter, 0, count, MOST_RANKS);
}

void tree_rows_draw(const struct content *content, struct list *list, struct box box)
{
    struct painter painter = make_painter(content);
    list_place(list, box_below(box, 1));
    const int latest = box.width - ranks_width(&painter, list->top, list_end(list), box.width / 4);
    const int natural = paths_end(&painter, true);
    painter.ranks_x = box.x + (natural < latest ? natural : latest);
    uint32_t indent_limit = (uint32_t)latest / 2 / INDENT_WIDTH;
    uint32_t indent = view_cursor_row(&content->view)->indent;
    painter.dropped_indent = indent > indent_limit ? indent - indent_limit : 0;

    struct pen pen = pen_at(box, 0);
    pen_format(&pen, STYLE_BOLD, " %*s  CALL PATH", painter.count_width, "TASKS");
    pen.x = painter.ranks_x;
    pen_text(&pen, STYLE_BOLD, "RANKS");
    for (size_t number = list->top; number < list_end(list); number++)
        draw_row(&painter, list, number);
}
