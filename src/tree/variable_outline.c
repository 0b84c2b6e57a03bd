#include "tree/variable_outline.h"

#include "base/short_name.h"
#include "base/text.h"
#include "session/value_path.h"

enum { DEPTH_MAX = 24, FOLDED_WHOLES_MAX = 2, UNFOLDED_VALUES_MAX = 1000 };

struct maker {
    struct variable_outline *outline;
    const struct session *session;
    const struct sample *sample;
};

/* In the order of the lines. */
enum spread {
    SPREAD_NAN,
    SPREAD_FEW_DIFFER,
    SPREAD_MANY_DIFFER,
    SPREAD_NONE,
    SPREAD_UNASSIGNED,
    SPREAD_UNREAD
};

/* Addresses always differ, and what cannot be read may not. */
static enum spread spread_of(const struct merged_variable *variable)
{
    size_t readable = 0;
    size_t distinct = 0;
    bool has_address = false;
    uint32_t most = 0;
    array_each (value, &variable->values) {
        if (value->row->kind == VALUE_UNAVAILABLE)
            continue;
        const bool is_address = value->row->kind == VALUE_ADDRESS;
        readable += value->count;
        distinct += !is_address || !has_address;
        has_address |= is_address;
        most = value->count > most ? value->count : most;
    }
    if (distinct < 2)
        return distinct ? SPREAD_NONE : SPREAD_UNREAD;
    if (variable->values.items[0].row->has_nan)
        return SPREAD_NAN;
    array_each (source, &variable->sources)
        if (source->row->may_be_unassigned)
            return SPREAD_UNASSIGNED;
    return 2 * (size_t)most > readable ? SPREAD_FEW_DIFFER : SPREAD_MANY_DIFFER;
}

static struct variable_line *add_line(const struct maker *maker, enum variable_line_kind kind,
                                      unsigned depth, char *value)
{
    return array_push(&maker->outline->lines,
                      (struct variable_line){.kind = kind, .depth = depth, .value = value});
}

static struct rankset ranks_of(const struct merged_variable *variable)
{
    AUTO_ARRAY id_array ranks = {0};
    array_each (source, &variable->sources)
        array_push(&ranks, source->rank);
    return rankset_from_ranks(ranks.items, ranks.count);
}

static void add_value(const struct maker *maker, const struct merged_variable *variable,
                      const char *name, unsigned depth, const struct value_item *item)
{
    struct buffer type = {0};
    short_name_append(&type, variable->type);
    buffer_puts(&type, variable->is_parameter ? ", a parameter" : "");
    const struct merged_value *value = item->value;
    struct variable_line *line = add_line(maker, LINE_FURTHER_VALUE, depth, xstrdup(item->text));
    line->path = xstrdup(variable->name);
    line->name = xstrdup(name);
    line->type = buffer_take(&type);
    line->ranks = rankset_copy(&item->ranks);
    line->has_nan = value && value->row->has_nan;
    line->is_odd = value && value->row->kind != VALUE_UNAVAILABLE &&
                   value == variable->values.items && spread_of(variable) == SPREAD_FEW_DIFFER;
}

/* Numbers come from the least to the greatest. */
static void add_every_value(const struct maker *maker, const struct merged_variable *variable,
                            const char *name, unsigned depth)
{
    AUTO_ARRAY id_array order = variable_progress_order(variable);
    for (uint32_t i = 0; i < variable->values.count; i++)
        if (!value_is_number(variable->values.items[i].row))
            array_push(&order, i);
    for (size_t i = 0; i < order.count && i < UNFOLDED_VALUES_MAX; i++) {
        const struct merged_value *value = &variable->values.items[order.items[i]];
        add_value(maker, variable, name, depth,
                  &(struct value_item){(char *)value->text, value->ranks, value});
    }
    if (order.count > UNFOLDED_VALUES_MAX)
        add_line(maker, LINE_NOTE, depth,
                 xasprintf("and %zu more; # shows fewer ranks", order.count - UNFOLDED_VALUES_MAX));
}

static void add_variables(const struct maker *maker, const merged_variables *variables,
                          const char *parent, unsigned depth, bool with_headings);

static void want(const struct maker *maker, char *name, const struct rankset *ranks)
{
    array_push(&maker->outline->wanted, name);
    rankset_add_set(&maker->outline->wanted_ranks, ranks);
}

static void add_parts(const struct maker *maker, const struct merged_variable *variable,
                      const char *name, unsigned depth)
{
    AUTO_RANKSET ranks = ranks_of(variable);
    want(maker, value_path_of_parts(variable->name), &ranks);
    merged_variables parts = variable_parts(maker->session, maker->sample, variable);
    if (parts.count > 0) {
        add_variables(maker, &parts, variable->name, depth, false);
    } else if (maker->outline->is_live) {
        add_line(maker, LINE_NOTE, depth, xstrdup("no parts have been read"));
    } else {
        add_every_value(maker, variable, name, depth);
        add_line(maker, LINE_NOTE, depth, xstrdup("its parts were not looked at in the live job"));
    }
    merged_variables_free(&parts);
}

static bool is_open(const struct variable_outline *outline, const char *path)
{
    array_each (open, &outline->open)
        if (text_equal(*open, path))
            return true;
    return false;
}

/* The values of a struct that differs are long, and its parts tell more. */
static value_item_list folded_items(const struct merged_variable *variable, bool shows_parts)
{
    value_item_list items = {0};
    const size_t count = variable->values.count;
    if (!variable->has_parts || count <= (shows_parts ? 1 : FOLDED_WHOLES_MAX) ||
        spread_of(variable) == SPREAD_NONE || (spread_of(variable) == SPREAD_NAN && !shows_parts))
        return variable_items(variable);
    array_push(&items, (struct value_item){xasprintf("%zu different values", count),
                                           ranks_of(variable), NULL});
    return items;
}

static void add_variable(const struct maker *maker, const struct merged_variable *variable,
                         const char *parent, unsigned depth)
{
    const char *name = variable->name;
    if (text_starts_with(name, parent))
        name += strlen(parent) + strspn(name + strlen(parent), ".->%");
    const bool is_asked_open = is_open(maker->outline, variable->name);
    value_item_list items = folded_items(variable, is_asked_open);
    const size_t first = maker->outline->lines.count;
    array_each (item, &items)
        add_value(maker, variable, name, depth, item);
    struct variable_line *line = &maker->outline->lines.items[first];
    line->kind = LINE_VARIABLE;
    line->can_open =
        depth < DEPTH_MAX && (variable->has_parts || items.count < variable->values.count);
    line->is_open = line->can_open && is_asked_open;
    if (line->is_open && variable->has_parts)
        add_parts(maker, variable, name, depth + 1);
    else if (line->is_open)
        add_every_value(maker, variable, name, depth + 1);
    value_items_free(&items);
}

/* Those keep their order. */
static bool is_element(const char *name)
{
    return text_ends_with(name, ")") || (text_ends_with(name, "]") && !text_ends_with(name, "']"));
}

static void add_variables(const struct maker *maker, const merged_variables *variables,
                          const char *parent, unsigned depth, bool with_headings)
{
    static const char *const headings[] = {
        [SPREAD_NAN] = "Different between ranks",
        [SPREAD_FEW_DIFFER] = "Different between ranks",
        [SPREAD_MANY_DIFFER] = "Different between ranks",
        [SPREAD_NONE] = "The same, or addresses",
        [SPREAD_UNASSIGNED] = "Different, but perhaps not assigned yet",
        [SPREAD_UNREAD] = "Not readable",
    };
    const char *heading = NULL;
    for (enum spread spread = SPREAD_NAN; spread <= SPREAD_UNREAD; spread++) {
        array_each (variable, variables) {
            if (spread !=
                (*parent && is_element(variable->name) ? SPREAD_UNREAD : spread_of(variable)))
                continue;
            if (with_headings && (!heading || !text_equal(heading, headings[spread]))) {
                heading = headings[spread];
                const bool is_alone = spread == SPREAD_NONE && variable->sources.count == 1;
                add_line(maker, LINE_HEADING, 0, xstrdup(is_alone ? "Values" : heading));
            }
            add_variable(maker, variable, parent, depth);
        }
    }
}

void variable_outline_add_node(struct variable_outline *outline, const struct tree *tree,
                               uint32_t node)
{
    merged_variables variables = variables_of_node(tree, node);
    add_variables(&(struct maker){outline, tree->session, variables_sample(tree)}, &variables, "",
                  0, true);
    merged_variables_free(&variables);
}

static char *name_heading(const struct tree *tree, const char *name,
                          const struct named_values *named)
{
    struct buffer text = {0};
    buffer_puts(&text, name);
    if (named->variables.count == 1) {
        buffer_puts(&text, ", ");
        variable_append_scopes(&text, named->variables.items);
    }
    if (named->variables.count > 0 && named->sample != tree_last_sample(tree))
        buffer_printf(&text, "; from sample %u", named->sample->number);
    return buffer_take(&text);
}

void variable_outline_add_name(struct variable_outline *outline, const struct tree *tree,
                               const char *name)
{
    struct named_values named = named_values_find(tree, name);
    const struct maker maker = {outline, tree->session, named.sample};
    const struct rankset all = tree_ranks(tree, tree->nodes.items[0].ranks);
    want(&maker, xstrdup(name), &all);
    add_line(&maker, LINE_HEADING, 0, name_heading(tree, name, &named));
    add_variables(&maker, &named.variables, "", 0, false);
    if (named.variables.count == 0)
        add_line(&maker, LINE_NOTE, 0,
                 xstrdup(named.refusal ? named.refusal
                         : outline->is_live
                             ? "not read yet"
                             : "no such value was taken, and that needs a live job"));
    if (!rankset_is_empty(&named.lacking))
        add_line(&maker, LINE_NOTE, 0, xstrdup("not found"))->ranks = rankset_copy(&named.lacking);
    named_values_free(&named);
}

void variable_outline_free(struct variable_outline *outline)
{
    array_each (line, &outline->lines) {
        free(line->path);
        free(line->name);
        free(line->value);
        free(line->type);
        rankset_free(&line->ranks);
    }
    array_free(&outline->lines);
    string_list_free(&outline->open);
    string_list_free(&outline->wanted);
    rankset_free(&outline->wanted_ranks);
}
