/* padb's stack traces, stripped below main and above a wait. */
#include "base/text.h"
#include "formats/padb/layout.h"
#include "tree/label.h"
#include "tree/variables.h"

static const char branch_rule[] = "-----------------";

static bool is_listed(const char *list, const char *name)
{
    for (size_t length = 0; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length > 0 && length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
    }
    return false;
}

static void hide_callers(const struct session *session, stack_id id, frame_rules *rules)
{
    const string_id own = session_stack_frame(session, id)->function;
    while ((id = session_stack(session, id)->caller))
        if (session_stack_frame(session, id)->function != own)
            rules->items[session_stack(session, id)->frame] = RULE_HIDE;
}

static frame_rules stripping_rules(const struct padb_view *view)
{
    const struct session *session = view->session;
    const struct padb_settings *settings = view->settings;
    const size_t frames = session_pool_limit(session, POOL_FRAME);
    frame_rules rules = {xcalloc(frames, sizeof *rules.items), frames, frames};
    for (stack_id id = 1; id < session_pool_limit(session, POOL_STACK); id++) {
        const char *name = session_string(session, session_stack_frame(session, id)->function);
        if (settings->strip_below_main && is_listed(settings->stack_strip_below, name))
            hide_callers(session, id, &rules);
        if (settings->strip_above_wait && is_listed(settings->stack_strip_above, name))
            rules.items[session_stack(session, id)->frame] = RULE_CUT;
    }
    return rules;
}

/* padb shows a tree for each thread number; 1 is the main thread. */
typedef ARRAY(struct tree *) thread_trees;

/* The MPI library's own threads are left out, unless thread-id asks for one. A rank with no thread
 * at all is in the first tree, with its reason. */
static thread_trees build_trees(const struct padb_view *view)
{
    const uint32_t wanted = view->settings->thread_id;
    AUTO_ARRAY ARRAY(struct rankset) ranks = {0}; /* by thread number, from 1 */
    array_push(&ranks, (struct rankset){0});
    array_each (process, &view->sample->processes) {
        if (!rankset_contains(view->ranks, process->rank))
            continue;
        uint32_t number = 0;
        rows_each (row, &view->sample->threads, process->rank) {
            if (++number > ranks.count)
                array_push(&ranks, (struct rankset){0});
            if (wanted ? number == wanted : number == 1 || !(row->flags & THREAD_MPI_HELPER))
                rankset_add(&ranks.items[number - 1], process->rank);
        }
        if (number == 0)
            rankset_add(&ranks.items[0], process->rank);
    }
    AUTO_ARRAY frame_rules rules = stripping_rules(view);
    thread_trees trees = {0};
    for (uint32_t i = 0; i < ranks.count; i++) {
        const struct tree_options options = {
            .detail = DETAIL_LINE,
            .thread_number = i + 1,
            .first_sample = (size_t)(view->sample - view->session->samples.items),
            .sample_count = 1,
            .ranks = &ranks.items[i],
            .rules = &rules,
        };
        if (!rankset_is_empty(options.ranks))
            array_push(&trees, tree_build(view->session, &options));
        rankset_free(&ranks.items[i]);
    }
    return trees;
}

static void append_frame(struct buffer *lines, int indent, const struct tree *tree,
                         const struct step *step)
{
    const struct frame *frame = session_frame(tree->session, step->frame);
    AUTO_BUFFER name = {0};
    AUTO_BUFFER source = {0};
    step_append_name(&name, tree, step, false);
    frame_append_source_location(&source, tree->session, frame);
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
    AUTO_ARRAY branch_stack pending = {0};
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
}

static void append_rank_variables(struct buffer *lines, const struct padb_view *view,
                                  const struct thread_row *thread, stack_id stack, bool parameters)
{
    const struct session *session = view->session;
    AUTO_ARRAY ARRAY(struct variable_row) found = {0};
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
}

static void append_stack(struct buffer *lines, const struct padb_view *view,
                         const struct tree *tree, const struct thread_row *thread)
{
    AUTO_ARRAY id_array path = {0};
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
}

static void append_rank(const struct padb_view *view, void *context, uint32_t rank,
                        struct buffer *lines)
{
    const thread_trees *trees = context;
    const struct thread_row *first = rows_find(&view->sample->threads, rank);
    array_each (tree, trees) {
        const struct tree_options *options = &(*tree)->options;
        if (!first || !rankset_contains(options->ranks, rank))
            continue;
        if (trees->count > 1)
            padb_line(lines, "ThreadId: %u", options->thread_number);
        append_stack(lines, view, *tree, first + options->thread_number - 1);
    }
}

void padb_write_stacks(const struct padb_view *view)
{
    AUTO_ARRAY thread_trees trees = build_trees(view);
    const bool merges = view->settings->grouping == PADB_TREE;
    if (!merges)
        padb_write_by_rank(view, append_rank, &trees);
    array_each (tree, &trees) {
        if (merges && trees.count > 1)
            fprintf(view->out, "Stack trace(s) for thread: %u\n", (*tree)->options.thread_number);
        if (merges)
            write_tree(view, *tree);
        tree_destroy(*tree);
    }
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
