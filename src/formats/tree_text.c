#include "base/text.h"
#include "formats/text.h"
#include "tree/label.h"
#include "tree/variables.h"

#include <inttypes.h>
#include <string.h>

enum {
    PATH_WIDTH_LIMIT = 72, /* a longer row pushes its own ranks to the right, not everyone's */
    RANKS_WIDTH = 60,
    DEEPEST_INDENT = 3 * 40,
    FIRST_COLOR = 31,
    COLOR_COUNT = 6,
};

void job_text_write(FILE *out, const struct session *session)
{
    AUTO_BUFFER line = {0};
    const uint32_t size = session_job_size(session);
    const size_t hosts = session_format_hosts(NULL, session, NULL);
    if (session->job.name)
        buffer_printf(&line, "%s: ", session_string(session, session->job.name));
    /* The id of loose processes is the whole list of their pids. */
    if (session->job.id && !strchr(session_string(session, session->job.id), ','))
        buffer_printf(&line, "job %s, ", session_string(session, session->job.id));
    buffer_printf(&line, "%" PRIu32 " rank%s", size, text_plural(size));
    if (hosts)
        buffer_printf(&line, " on %zu host%s", hosts, text_plural(hosts));
    if (session->job.launcher && session->job.via)
        buffer_printf(&line, " (%s, via %s)", session_string(session, session->job.launcher),
                      session_string(session, session->job.via));
    text_print_safe(out, line.data);
    fputc('\n', out);
    array_each (note, &session->notes) {
        fputs("Note: ", out);
        text_print_safe(out, session_string(session, note->text));
        fputc('\n', out);
    }
}

struct row_maker {
    const struct tree *tree;
    struct buffer indent;
    uint32_t *indent_after; /* for each depth, the length of the indent below that node */
    struct buffer path;
};

/* Indents only where the tree splits. Call it for the nodes in order. Returns whether the row
 * shows its count and ranks, which it does where they change. */
static bool make_row(struct row_maker *maker, uint32_t number)
{
    const struct tree_node *nodes = maker->tree->nodes.items;
    const struct tree_node *node = &nodes[number];
    const struct tree_node *parent = &nodes[node->parent];
    const bool splits = parent->class_number || nodes[parent->first_child].next_sibling;
    buffer_truncate(&maker->indent, maker->indent_after[node->depth - 1]);
    buffer_truncate(&maker->path, 0);
    buffer_puts(&maker->path, buffer_text(&maker->indent));
    if (splits && node->parent) {
        buffer_puts(&maker->path, node->next_sibling ? "|- " : "`- ");
        if (maker->indent.length < DEEPEST_INDENT)
            buffer_puts(&maker->indent, node->next_sibling ? "|  " : "   ");
    }
    maker->indent_after[node->depth] = (uint32_t)maker->indent.length;

    AUTO_BUFFER label = {0};
    step_append_label(&label, maker->tree, &node->step);
    gil_append_label(&label, maker->tree, number);
    const bool changes = splits || !node->parent;
    if (changes && maker->tree->options.threads && maker->tree->options.sample_count == 1 &&
        node->threads > node->count)
        buffer_printf(&label, "  [%" PRIu32 " threads]", node->threads);
    text_append_safe(&maker->path, buffer_text(&label));
    return changes;
}

static size_t measure_paths(struct row_maker *maker)
{
    size_t widest = strlen("CALL PATH");
    for (uint32_t number = 1; number < maker->tree->nodes.count; number++) {
        const size_t width = make_row(maker, number) ? text_width(maker->path.data) : 0;
        if (width > widest && width <= PATH_WIDTH_LIMIT)
            widest = width;
    }
    return widest;
}

static void write_ranks(FILE *out, const struct tree *tree, const struct tree_node *node,
                        bool color)
{
    const struct rankset ranks = tree_ranks(tree, node->ranks);
    AUTO_FREE char *text = rankset_text(&ranks, RANKS_WIDTH);
    if (color)
        fprintf(out, "\033[%" PRIu32 "m%s\033[0m", FIRST_COLOR + node->ranks % COLOR_COUNT, text);
    else
        fputs(text, out);
    if (node->count > rankset_size(&ranks))
        fprintf(out, " and %" PRIu32 " more", node->count - rankset_size(&ranks));
}

struct layout {
    int count_width;
    size_t path_width;
    bool color;
};

static void write_row(FILE *out, struct row_maker *maker, uint32_t number,
                      const struct layout *layout)
{
    const struct tree_node *node = &maker->tree->nodes.items[number];
    if (!make_row(maker, number)) {
        fprintf(out, "%*s  %s\n", layout->count_width, "", maker->path.data);
        return;
    }
    const size_t width = text_width(maker->path.data);
    fprintf(out, "%*" PRIu32 "  %s%*s  ", layout->count_width, node->count, maker->path.data,
            (int)(width < layout->path_width ? layout->path_width - width : 0), "");
    write_ranks(out, maker->tree, node, layout->color);
    fputc('\n', out);
}

static void write_variables(FILE *out, const struct tree *tree, uint32_t node, const char *indent)
{
    merged_variables variables = variables_of_node(tree, node);
    array_each (variable, &variables) {
        AUTO_BUFFER line = {0};
        buffer_printf(&line, "%s%s = ", indent, variable->name);
        variable_append_values(&line, variable);
        text_print_safe(out, line.data);
        fputc('\n', out);
    }
    merged_variables_free(&variables);
}

void tree_text_write(FILE *out, const struct tree *tree, const struct text_style *style)
{
    AUTO_FREE uint32_t *indent_after = xcalloc(tree->nodes.count, sizeof *indent_after);
    struct row_maker maker = {.tree = tree, .indent_after = indent_after};
    const int digits = snprintf(NULL, 0, "%" PRIu32, tree->nodes.items[0].count);
    const struct layout layout = {.count_width = digits > 5 ? digits : 5,
                                  .path_width = measure_paths(&maker),
                                  .color = style && style->color};
    fprintf(out, "%*s  %-*s  RANKS\n", layout.count_width, "TASKS", (int)layout.path_width,
            "CALL PATH");
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        write_row(out, &maker, number, &layout);
        if (style && style->locals) {
            AUTO_FREE char *indent =
                xasprintf("%*s  %s    ", layout.count_width, "", buffer_text(&maker.indent));
            write_variables(out, tree, number, indent);
        }
    }
    buffer_free(&maker.indent);
    buffer_free(&maker.path);
}
