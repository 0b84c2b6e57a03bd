/* The values that --print names, as text. */
#include "formats/text.h"

#include "base/text.h"
#include "tree/named_values.h"

enum { RANKS_WIDTH = 40 };

/* A range does not show whose its ends are. */
static void append_ends(struct buffer *out, const struct merged_variable *variable)
{
    AUTO_ARRAY id_array order = variable_progress_order(variable);
    value_item_list items = variable_items(variable);
    const bool is_range = items.count < order.count;
    value_items_free(&items);
    if (!is_range)
        return;
    buffer_puts(out, "; least on ");
    rankset_describe(out, &variable->values.items[order.items[0]].ranks, RANKS_WIDTH);
    buffer_puts(out, ", greatest on ");
    rankset_describe(out, &variable->values.items[*array_last(&order)].ranks, RANKS_WIDTH);
}

static void write_variable(FILE *out, const struct tree *tree, const struct named_values *named,
                           const struct merged_variable *variable, const char *name)
{
    AUTO_BUFFER line = {0};
    buffer_printf(&line, "%s = ", name);
    variable_append_values(&line, variable);
    buffer_puts(&line, "  (");
    variable_append_scopes(&line, variable);
    append_ends(&line, variable);
    if (!rankset_is_empty(&named->lacking)) {
        buffer_puts(&line, "; not found on ");
        rankset_describe(&line, &named->lacking, RANKS_WIDTH);
    }
    if (named->sample != tree_last_sample(tree))
        buffer_printf(&line, "; from sample %u", named->sample->number);
    text_print_safe(out, line.data);
    fputs(")\n", out);
}

void values_text_write(FILE *out, const struct tree *tree, const string_list *names)
{
    const char *gap = "\n";
    array_each (name, names) {
        struct named_values named = named_values_find(tree, *name);
        array_each (variable, &named.variables) {
            fputs(gap, out);
            write_variable(out, tree, &named, variable,
                           text_ends_with(*name, "*") ? variable->name : *name);
            gap = "";
        }
        named_values_free(&named);
    }
}
