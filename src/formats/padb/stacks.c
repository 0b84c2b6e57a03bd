#include "base/text.h"
#include "formats/padb/grouping.h"
#include "formats/padb/threads.h"
#include "tree/label.h"
#include "tree/variables.h"

static const char branch_rule[] = "-----------------";

static void append_frame(struct buffer *lines, int indent, const struct tree *tree,
                         const struct step *step)
{
    const struct frame *frame = session_frame(tree->session, step->frame);
    AUTO_BUFFER name = {0};
    AUTO_BUFFER source = {0};
    step_append_name(&name, tree, step, false);
    frame_append_place(&source, tree->session, frame);
    if (step->sentence)
        padb_line(lines, "%*s%s", indent, "", buffer_text(&name));
    else
        padb_line(lines, "%*s%s() at %s", indent, "", buffer_text(&name),
                  source.length ? source.data : "?:?");
}

static bool shows(const struct padb_settings *settings, bool parameters)
{
    return parameters ? settings->stack_shows_params : settings->stack_shows_locals;
}

/* Types are set left and names right, so that the names end in one column. */
static char *declaration(const char *type, const char *name, size_t width)
{
    return xasprintf("%s %*s", type, (int)(width - strlen(type)), name);
}

static size_t wider(size_t width, const char *type, const char *name)
{
    return strlen(type) + strlen(name) > width ? strlen(type) + strlen(name) : width;
}

static void append_merged(struct buffer *lines, int indent, const struct merged_variable *variable,
                          size_t width, uint32_t most_values)
{
    AUTO_FREE char *declared = declaration(variable->type, variable->name, width);
    if (variable->values.count > 1 && variable->values.count > most_values) {
        padb_line(lines, "%*s%s: <more than %u distinct values>", indent, "", declared,
                  most_values);
        return;
    }
    if (variable->values.count > 1)
        padb_line(lines, "%*s%s:", indent, "", declared);
    array_each (value, &variable->values) {
        AUTO_FREE char *ranks = padb_ranks(&value->ranks);
        if (variable->values.count > 1)
            padb_line(lines, "%*s    '%s' %s", indent, "", value->text, ranks);
        else
            padb_line(lines, "%*s%s = '%s' %s", indent, "", declared, value->text, ranks);
    }
}

/* Returns whether there were any. */
static bool append_node_variables(struct buffer *lines, int indent, const struct padb_view *view,
                                  const struct tree *tree, uint32_t node)
{
    const size_t start = lines->length;
    if (!shows(view->settings, true) && !shows(view->settings, false))
        return false;
    merged_variables variables = variables_of_node(tree, node);
    for (int parameters = 1; parameters >= 0; parameters--) {
        size_t width = 0;
        array_each (variable, &variables)
            if (variable->is_parameter == parameters && shows(view->settings, parameters))
                width = wider(width, variable->type, variable->name);
        if (width > 0)
            padb_line(lines, "%*s%s", indent, "", parameters ? "params" : "locals");
        array_each (variable, &variables)
            if (width > 0 && variable->is_parameter == parameters)
                append_merged(lines, indent + 2, variable, width,
                              view->settings->max_distinct_values);
    }
    merged_variables_free(&variables);
    return lines->length > start;
}

struct branch {
    uint32_t lowest_rank, node;
    bool headed;
};

typedef ARRAY(struct branch) branch_stack;

static int by_falling_rank(const void *a, const void *b)
{
    return id_compare(b, a);
}

static void push_children(branch_stack *pending, const struct tree *tree, uint32_t parent,
                          bool headed)
{
    const struct tree_node *nodes = tree->nodes.items;
    const size_t first = pending->count;
    for (uint32_t child = nodes[parent].first_child; child; child = nodes[child].next_sibling) {
        const struct rankset ranks = tree_ranks(tree, nodes[child].ranks);
        array_push(pending, (struct branch){rankset_first(&ranks), child,
                                            headed || nodes[child].ranks != nodes[parent].ranks});
    }
    if (pending->count > first)
        qsort(pending->items + first, pending->count - first, sizeof *pending->items,
              by_falling_rank);
}

static void write_tree(const struct padb_view *view, const struct tree *tree)
{
    branch_stack pending = {0};
    push_children(&pending, tree, 0, true);
    while (pending.count > 0) {
        const struct branch branch = pending.items[--pending.count];
        const struct tree_node *node = &tree->nodes.items[branch.node];
        const int indent = 2 * ((int)node->depth - 1);
        AUTO_BUFFER lines = {0};
        if (branch.headed) {
            const struct rankset ranks = tree_ranks(tree, node->ranks);
            AUTO_FREE char *text = padb_ranks(&ranks);
            padb_line(&lines, "%*s%s", indent, "", branch_rule);
            padb_line(&lines, "%*s%s (%u processes)", indent, "", text, node->count);
            padb_line(&lines, "%*s%s", indent, "", branch_rule);
        }
        append_frame(&lines, indent, tree, &node->step);
        const bool has_variables =
            append_node_variables(&lines, indent + 6, view, tree, branch.node);
        fputs(lines.data, view->out);
        push_children(&pending, tree, branch.node, has_variables);
    }
    array_free(&pending);
}

static void append_rank_variables(struct buffer *lines, const struct padb_view *view,
                                  const struct thread_row *thread, stack_id stack, bool parameters)
{
    const struct session *session = view->session;
    ARRAY(struct variable_row) found = {0};
    size_t width = 0;
    rows_each (row, &view->sample->variables, thread->rank) {
        if (row->tid != thread->tid || row->stack != stack || row->is_parameter != parameters)
            continue;
        array_push(&found, *row);
        width =
            wider(width, session_string(session, row->type), session_string(session, row->name));
    }
    if (found.count > 0)
        padb_line(lines, "  %s:", parameters ? "params" : "locals");
    array_each (row, &found) {
        AUTO_FREE char *declared = declaration(session_string(session, row->type),
                                               session_string(session, row->name), width);
        padb_line(lines, row->kind == VALUE_UNAVAILABLE ? "    %s = <%s>" : "    %s = %s", declared,
                  session_string(session, row->value));
    }
    array_free(&found);
}

static void append_stack(struct buffer *lines, const struct padb_view *view,
                         const struct tree *tree, const struct thread_row *thread)
{
    id_array path = {0};
    for (uint32_t node = tree_node_of_thread(tree, thread); node;
         node = tree->nodes.items[node].parent)
        array_push(&path, node);
    while (path.count > 0) {
        const uint32_t node = path.items[--path.count];
        append_frame(lines, 0, tree, &tree->nodes.items[node].step);
        for (int parameters = 1; parameters >= 0; parameters--)
            if (shows(view->settings, parameters))
                append_rank_variables(lines, view, thread, tree_stack_at(tree, thread, node),
                                      parameters);
    }
    array_free(&path);
}

static void append_rank(const struct padb_view *view, void *context, uint32_t rank,
                        struct buffer *lines)
{
    const padb_threads *threads = context;
    array_each (thread, threads) {
        const struct thread_row *row = rows_find(&(*thread)->sample.threads, rank);
        if (row && threads->count > 1)
            padb_line(lines, "ThreadId: %u", (*thread)->number);
        if (row)
            append_stack(lines, view, (*thread)->tree, row);
    }
}

void padb_write_stacks(const struct padb_view *view)
{
    padb_threads threads = padb_threads_build(view);
    if (view->settings->grouping != PADB_TREE) {
        padb_write_by_rank(view, append_rank, &threads);
    } else {
        array_each (thread, &threads) {
            if (threads.count > 1)
                fprintf(view->out, "Stack trace(s) for thread: %u\n", (*thread)->number);
            write_tree(view, (*thread)->tree);
        }
    }
    padb_threads_free(&threads);
}

static void append_thread_list(const struct padb_view *view, void *context, uint32_t rank,
                               struct buffer *lines)
{
    (void)context;
    uint32_t number = 0;
    rows_each (thread, &view->sample->threads, rank)
        buffer_printf(lines, lines->length ? ",%u" : "%u", ++number);
    buffer_puts(lines, number ? "\n" : "");
}

void padb_write_thread_lists(const struct padb_view *view)
{
    padb_write_by_rank(view, append_thread_list, NULL);
}
