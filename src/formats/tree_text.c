/* A tree as text, and the difference between two. */
#include "base/clock.h"
#include "base/text.h"
#include "formats/table.h"
#include "formats/text.h"
#include "tree/label.h"
#include "tree/sites.h"
#include "tree/variables.h"

#include <inttypes.h>

enum {
    PATH_WIDTH_LIMIT = 72, /* a longer row pushes its own ranks to the right, not everyone's */
    RANKS_WIDTH = 60,
    RUN_WIDTH = 90, /* of a run's row, unless its ranks follow */
    DEEPEST_INDENT = 3 * 40,
    FIRST_COLOR = 31,
    COLOR_COUNT = 6,
};

struct row_maker {
    const struct tree *tree;
    struct buffer indent;
    uint32_t *indent_after; /* for each depth, the length of the indent below that node */
    struct buffer path;
    int count_width;
    size_t path_width;
    bool color;
};

static void append_label(struct buffer *out, const struct tree *tree, uint32_t first, uint32_t last,
                         size_t room)
{
    const struct step *step = &tree->nodes.items[last].step;
    AUTO_BUFFER caller = {0};
    node_append_calling_line(&caller, tree, first);
    if (last > first) {
        run_append_libraries(out, tree, first, last);
        if (room > out->length + caller.length)
            run_append_ends(out, tree, first, last, room - out->length - caller.length);
    } else {
        AUTO_BUFFER lines = {0};
        step_append_name(out, tree, step, true);
        step_append_lines(&lines, tree, step);
        buffer_printf(out, "%s%s", lines.length ? "  " : "", buffer_text(&lines));
    }
    buffer_puts(out, buffer_text(&caller));
    step_append_notes(out, tree, step);
    gil_append_label(out, tree, last);
}

/* A run of library frames is one row. */
static uint32_t next_row(const struct tree *tree, uint32_t number)
{
    return tree_fold_end(tree, number) + 1;
}

/* Indents only where the tree splits. Call it for the rows in order. Returns whether the row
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
    const uint32_t last = tree_fold_end(maker->tree, number);
    maker->indent_after[nodes[last].depth] = (uint32_t)maker->indent.length;

    AUTO_BUFFER label = {0};
    const bool changes = splits || !node->parent;
    const size_t width = changes ? PATH_WIDTH_LIMIT : RUN_WIDTH;
    append_label(&label, maker->tree, number, last,
                 width > maker->path.length ? width - maker->path.length : 0);
    if (changes && maker->tree->options.threads && maker->tree->options.sample_count == 1 &&
        node->threads > node->count)
        buffer_printf(&label, "  [%" PRIu32 " threads]", node->threads);
    text_append_safe(&maker->path, buffer_text(&label));
    return changes;
}

static size_t measure_paths(struct row_maker *maker)
{
    size_t widest = strlen("CALL PATH");
    for (uint32_t number = 1; number < maker->tree->nodes.count;
         number = next_row(maker->tree, number)) {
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

static void write_row(FILE *out, struct row_maker *maker, uint32_t number)
{
    const struct tree_node *node = &maker->tree->nodes.items[number];
    if (!make_row(maker, number)) {
        fprintf(out, "%*s  %s\n", maker->count_width, "", maker->path.data);
        return;
    }
    const size_t width = text_width(maker->path.data);
    fprintf(out, "%*" PRIu32 "  %s%*s  ", maker->count_width, node->count, maker->path.data,
            (int)(width < maker->path_width ? maker->path_width - width : 0), "");
    write_ranks(out, maker->tree, node, maker->color);
    fputc('\n', out);
}

static void write_variables(FILE *out, const struct row_maker *maker, uint32_t node)
{
    merged_variables variables = variables_of_node(maker->tree, node);
    array_each (variable, &variables) {
        AUTO_BUFFER values = {0};
        variable_append_values(&values, variable);
        print_safe_line(out, "%*s  %s    %s = %s", maker->count_width, "",
                        buffer_text(&maker->indent), variable->name, buffer_text(&values));
    }
    merged_variables_free(&variables);
}

void tree_text_write(FILE *out, const struct tree *tree, const struct text_style *style)
{
    AUTO_FREE uint32_t *indent_after = xcalloc(tree->nodes.count, sizeof *indent_after);
    const int digits = snprintf(NULL, 0, "%" PRIu32, tree->nodes.items[0].count);
    struct row_maker maker = {.tree = tree,
                              .indent_after = indent_after,
                              .count_width = digits > 5 ? digits : 5,
                              .color = style && style->color};
    maker.path_width = measure_paths(&maker);
    fprintf(out, "%*s  %-*s  RANKS\n", maker.count_width, "TASKS", (int)maker.path_width,
            "CALL PATH");
    for (uint32_t number = 1; number < tree->nodes.count; number = next_row(tree, number)) {
        write_row(out, &maker, number);
        if (style && style->locals)
            write_variables(out, &maker, number);
    }
    buffer_free(&maker.indent);
    buffer_free(&maker.path);
}

static void put_ranks(FILE *out, const struct rankset *ranks)
{
    AUTO_BUFFER text = {0};
    rankset_describe(&text, ranks, RANKS_WIDTH);
    fputs(buffer_text(&text), out);
}

void append_bracketed_line(struct buffer *out, const struct session *session,
                           const struct frame *frame)
{
    if (!frame->file || !frame->line)
        return;
    buffer_puts(out, " (");
    frame_append_source_location(out, session, frame);
    buffer_putc(out, ')');
}

static void append_path(struct buffer *out, const struct tree *tree, const struct tree_class *class)
{
    for (uint32_t i = 0; i < tree->nodes.items[class->node].depth; i++) {
        const struct step *step = &class->steps[i];
        buffer_puts(out, i ? " > " : "");
        step_append_name(out, tree, step, true);
        if (!step->lines_differ)
            append_bracketed_line(out, tree->session, session_frame(tree->session, step->frame));
    }
}

static void put_paths(FILE *out, const char *word, const struct tree *tree, const id_array *classes)
{
    array_each (index, classes) {
        AUTO_BUFFER path = {0};
        append_path(&path, tree, &tree->classes.items[*index]);
        print_safe_line(out, "    %-4s  %s", index == classes->items ? word : "and",
                        buffer_text(&path));
    }
}

/* Ranks that are at another line are in neither list. */
static void put_groups(FILE *out, const struct diff_report *report, bool moved)
{
    const struct tree_diff *diff = report->diff;
    const char *heading = moved ? "\nMoved:\n" : "\nDid not move:\n";
    array_each (group, &diff->groups) {
        AUTO_RANKSET ranks = rankset_difference(&group->ranks, &report->other_lines);
        if (group->moved != moved || !ranks.count)
            continue;
        fprintf(out, "%s  ", heading);
        heading = "";
        put_ranks(out, &ranks);
        fputc('\n', out);
        if (moved)
            put_paths(out, "from", diff->trees[DIFF_BEFORE], &group->classes[DIFF_BEFORE]);
        put_paths(out, moved ? "to" : "in", diff->trees[DIFF_AFTER], &group->classes[DIFF_AFTER]);
    }
}

static void put_notes(FILE *out, const struct diff_report *report, enum diff_side side)
{
    const struct session *session = report->diff->trees[side]->session;
    AUTO_BUFFER text = {0};
    if (!rankset_is_empty(&report->diff->only_in[side])) {
        fputs("Not compared: ", out);
        put_ranks(out, &report->diff->only_in[side]);
        buffer_printf(&text, ", with a stack only in %s\n", report->names[side]);
    }
    array_each (note, &session->notes)
        buffer_printf(&text, "Note on %s: %s\n", report->names[side],
                      session_string(session, note->text));
    text_print_lines(out, buffer_text(&text));
}

void diff_text_write(FILE *out, const struct output *output)
{
    const struct diff_report *report = output->diff;
    const struct tree_diff *diff = report->diff;
    const uint32_t compared = rankset_size(&diff->moved) + rankset_size(&diff->unmoved);
    AUTO_BUFFER span = {0};
    if (report->is_timed) {
        buffer_puts(&span, " in ");
        duration_format(&span, llabs(report->between_ms));
        buffer_puts(&span, report->between_ms < 0 ? " (the second file is the older)" : "");
    }
    const uint32_t moved = rankset_size(&diff->moved), within = rankset_size(&report->other_lines);
    if (compared == 0)
        fputs("No rank has a stack in both files.", out);
    else
        fprintf(out, "%" PRIu32 " of %" PRIu32 " rank%s moved%s%s.", moved ? moved : within,
                compared, text_plural(compared), within && !moved ? " to another line" : "",
                buffer_text(&span));
    if (moved && within)
        fprintf(out, " %" PRIu32 " more only went to another line.", within);
    fputc('\n', out);
    put_notes(out, report, DIFF_BEFORE);
    put_notes(out, report, DIFF_AFTER);
    put_groups(out, report, true);
    put_groups(out, report, false);
    if (!rankset_is_empty(&report->other_lines)) {
        fputs("\nAt another line of the same functions: ", out);
        put_ranks(out, &report->other_lines);
        fputs(". Add --detail line to see where.\n", out);
    }
}
