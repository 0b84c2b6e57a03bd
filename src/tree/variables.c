#include "tree/variables.h"

#include <string.h>

enum { LISTED_VALUES_MAX = 6, EXAMPLES_MAX = 2, RANKS_WIDTH = 40 };

const struct sample *variables_sample(const struct tree *tree)
{
    const struct sample *first = tree->session->samples.items + tree->options.first_sample;
    for (size_t i = tree->options.sample_count; i > 0; i--)
        if (first[i - 1].contents & SAMPLE_VARIABLES)
            return &first[i - 1];
    return NULL;
}

struct merger {
    const struct session *session;
    merged_variables variables;
    struct map variable_by_name; /* an index plus one */
};

static void merge_row(struct merger *merger, const struct variable_row *row)
{
    uint64_t *number = map_slot(&merger->variable_by_name, row->name);
    if (!*number) {
        array_push(&merger->variables, (struct merged_variable){0});
        *number = merger->variables.count;
    }
    array_push(&merger->variables.items[*number - 1].sources,
               (struct variable_source){row, row->rank});
}

bool stacks_have_same_calls(const struct session *session, stack_id a, stack_id b)
{
    if (session_stack(session, a)->depth != session_stack(session, b)->depth)
        return false;
    for (; a != b; a = session_stack(session, a)->caller, b = session_stack(session, b)->caller)
        if (session_stack_frame(session, a)->function != session_stack_frame(session, b)->function)
            return false;
    return true;
}

/* A function and a piece split from it are one frame: the piece's rows, which come first, count. */
static void merge_frame(struct merger *merger, const struct sample *sample,
                        const struct thread_row *thread, stack_id stack)
{
    stack_id matched = 0;
    rows_each (row, &sample->variables, thread->rank) {
        if (row->tid == thread->tid && !matched &&
            stacks_have_same_calls(merger->session, row->stack, stack))
            matched = row->stack;
        if (row->tid == thread->tid && matched && row->stack == matched)
            merge_row(merger, row);
    }
}

static void merge_rank(struct merger *merger, const struct tree *tree, const struct sample *sample,
                       uint32_t node, uint32_t rank)
{
    rows_each (thread, &sample->threads, rank) {
        bool shown = tree_takes_thread(tree, sample, thread);
        stack_id stack = shown ? tree_stack_at(tree, thread, node) : 0;
        if (stack)
            merge_frame(merger, sample, thread, stack);
    }
}

static int value_band(const struct merged_value *value)
{
    return value->row->kind == VALUE_UNAVAILABLE ? 2 : !value->row->has_nan;
}

static int compare_values(const void *left, const void *right)
{
    const struct merged_value *a = left;
    const struct merged_value *b = right;
    if (value_band(a) != value_band(b))
        return COMPARE(value_band(a), value_band(b));
    return a->count != b->count ? COMPARE(a->count, b->count) : COMPARE(a->row, b->row);
}

void variable_merge_sources(const struct session *session, struct merged_variable *variable)
{
    const struct variable_row *first = variable->sources.items[0].row;
    variable->name = session_string(session, first->name);
    variable->type = session_string(session, first->type);
    variable->is_parameter = first->is_parameter;
    struct map value_by_text = {0};
    array_each (source, &variable->sources) {
        uint64_t *number = map_slot(&value_by_text, source->row->value);
        if (!*number) {
            array_push(&variable->values,
                       (struct merged_value){.row = source->row,
                                             .text = session_string(session, source->row->value)});
            *number = variable->values.count;
        }
        struct merged_value *value = &variable->values.items[*number - 1];
        rankset_add(&value->ranks, source->rank);
        value->count++;
        variable->has_parts |= source->row->has_parts;
    }
    map_free(&value_by_text);
    array_sort(&variable->values, compare_values);
}

merged_variables variables_of_node(const struct tree *tree, uint32_t node)
{
    struct merger merger = {.session = tree->session};
    const struct sample *sample = variables_sample(tree);
    const struct tree_node *at = &tree->nodes.items[node];
    if (!sample || !at->step.frame ||
        !frame_is_application(session_frame(tree->session, at->step.frame)))
        return merger.variables;
    const struct rankset ranks = tree_ranks(tree, at->ranks);
    rankset_each (rank, &ranks)
        merge_rank(&merger, tree, sample, node, rank);
    array_each (variable, &merger.variables)
        variable_merge_sources(tree->session, variable);
    map_free(&merger.variable_by_name);
    return merger.variables;
}

void merged_variables_free(merged_variables *variables)
{
    array_each (variable, variables) {
        array_each (value, &variable->values)
            rankset_free(&value->ranks);
        array_each (scope, &variable->scopes)
            rankset_free(&scope->ranks);
        array_free(&variable->values);
        array_free(&variable->sources);
        array_free(&variable->scopes);
    }
    array_free(variables);
}

static void add_item(value_item_list *items, char *text, const struct rankset *ranks,
                     const struct merged_value *value)
{
    array_push(items, (struct value_item){text, rankset_copy(ranks), value});
}

static void add_value(value_item_list *items, const struct merged_value *value)
{
    add_item(items, xstrdup(value->text), &value->ranks, value);
}

bool value_is_number(const struct variable_row *row)
{
    return !row->has_nan &&
           (row->kind == VALUE_SIGNED || row->kind == VALUE_UNSIGNED || row->kind == VALUE_REAL);
}

long double value_number(const struct variable_row *row)
{
    double real = 0;
    memcpy(&real, &row->number, sizeof real);
    if (row->kind == VALUE_REAL)
        return real;
    return row->kind == VALUE_SIGNED ? (long double)(int64_t)row->number : (long double)row->number;
}

/* Values that are told in one phrase. */
struct crowd {
    size_t count;
    const struct merged_value *least, *greatest; /* of numbers */
    id_array ranks;
};

static void crowd_add(struct crowd *crowd, const struct merged_value *value)
{
    if (crowd->count++ == 0)
        crowd->least = crowd->greatest = value;
    if (value_number(value->row) < value_number(crowd->least->row))
        crowd->least = value;
    if (value_number(value->row) > value_number(crowd->greatest->row))
        crowd->greatest = value;
    rankset_each (rank, &value->ranks)
        array_push(&crowd->ranks, rank);
}

/* `noun` is NULL for a range of numbers. Releases the crowd. */
static void add_crowd(value_item_list *items, struct crowd *crowd, const char *noun)
{
    if (crowd->count == 1) {
        add_value(items, crowd->least);
    } else if (crowd->count > 1) {
        AUTO_RANKSET ranks = rankset_from_ranks(crowd->ranks.items, crowd->ranks.count);
        add_item(items,
                 noun ? xasprintf("%zu %s", crowd->count, noun)
                      : xasprintf("%s to %s (%zu values)", crowd->least->text,
                                  crowd->greatest->text, crowd->count),
                 &ranks, NULL);
    }
    array_free(&crowd->ranks);
}

/* What most threads have, and what could not be read, is never lost in a summary. */
static bool closes_line(const struct merged_value *value, uint64_t total)
{
    return value->row->kind == VALUE_UNAVAILABLE || 2 * (uint64_t)value->count > total;
}

static void add_summary(value_item_list *items, const struct merged_variable *variable)
{
    uint64_t total = 0;
    array_each (value, &variable->values)
        total += value->count;
    struct crowd numbers = {0};
    struct crowd addresses = {0};
    struct crowd others = {0};
    size_t examples = 0;
    array_each (value, &variable->values) {
        if (closes_line(value, total))
            continue;
        if (value_is_number(value->row))
            crowd_add(&numbers, value);
        else if (value->row->kind == VALUE_ADDRESS)
            crowd_add(&addresses, value);
        else if (examples++ < EXAMPLES_MAX)
            add_value(items, value);
        else
            crowd_add(&others, value);
    }
    add_crowd(items, &others, "other values");
    add_crowd(items, &numbers, NULL);
    add_crowd(items, &addresses, "addresses");
    array_each (value, &variable->values)
        if (closes_line(value, total))
            add_value(items, value);
}

value_item_list variable_items(const struct merged_variable *variable)
{
    value_item_list items = {0};
    /* Addresses differ from rank to rank and seldom matter, so fewer of them are listed. */
    size_t addresses = 0;
    array_each (value, &variable->values)
        addresses += value->row->kind == VALUE_ADDRESS;
    if (variable->values.count > LISTED_VALUES_MAX || addresses > EXAMPLES_MAX) {
        add_summary(&items, variable);
        return items;
    }
    array_each (value, &variable->values)
        add_value(&items, value);
    return items;
}

void value_items_free(value_item_list *items)
{
    array_each (item, items) {
        free(item->text);
        rankset_free(&item->ranks);
    }
    array_free(items);
}

void variable_append_values(struct buffer *out, const struct merged_variable *variable)
{
    value_item_list items = variable_items(variable);
    array_each (item, &items) {
        buffer_printf(out, "%s%s [", item == items.items ? "" : ", ", item->text);
        rankset_format(out, &item->ranks, RANKS_WIDTH);
        buffer_putc(out, ']');
    }
    value_items_free(&items);
}
