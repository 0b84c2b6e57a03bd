/* The parameters and locals of one node of the tree, merged over its ranks. */
#pragma once

#include "base/buffer.h"
#include "tree/tree.h"

struct merged_value {
    const struct variable_row *row; /* of one rank that has the value */
    const char *text;
    struct rankset ranks;
    uint32_t count; /* of threads; that is ranks, unless the tree shows threads */
};

struct variable_source {
    const struct variable_row *row;
    uint32_t rank;
};

struct variable_scope {
    const char *name;
    struct rankset ranks; /* whose values are from it; none if a better one has them all */
};

struct merged_variable {
    const char *name;
    const char *type;
    bool is_parameter, has_parts;
    ARRAY(struct variable_source) sources;
    ARRAY(struct variable_scope) scopes; /* only of a variable that was found by its name */
    /* The odd ones first: NaN, then by rising count. What could not be read comes last. */
    ARRAY(struct merged_value) values;
};

typedef ARRAY(struct merged_variable) merged_variables;

/* The newest of the tree's samples that was asked for variables, or NULL. */
const struct sample *variables_sample(const struct tree *tree);

/*
 * Parameters, then locals. Empty for a frame of a library, or of code built without -g.
 * Valid as long as the tree; release it with merged_variables_free.
 */
merged_variables variables_of_node(const struct tree *tree, uint32_t node);
void merged_variables_free(merged_variables *variables);

/* Sets the rest of a variable from its sources, of which it must have one. */
void variable_merge_sources(const struct session *session, struct merged_variable *variable);

/* An integer, or a real that is not NaN. */
bool value_is_number(const struct variable_row *row);
long double value_number(const struct variable_row *row);

/* Values that are fetched on demand are a moment newer than the stacks, and a running thread is
 * elsewhere in its function by then. So frames are matched by their functions. */
bool stacks_have_same_calls(const struct session *session, stack_id a, stack_id b);

/* A value, or many that are told in one phrase: "0.5 to 9.25 (511 values)". */
struct value_item {
    char *text;
    struct rankset ranks;
    const struct merged_value *value; /* NULL for many */
};

typedef ARRAY(struct value_item) value_item_list;

/* A few items that cover every value, the odd ones first. Release them with value_items_free. */
value_item_list variable_items(const struct merged_variable *variable);
void value_items_free(value_item_list *items);

/*
 * Appends "41 [3], 42 [0-2,4-511]", or "NaN [7], 0.5 to 9.25 (511 values) [0-6,8-511]" when there
 * are many values. The text comes from the job: make it safe before it reaches a terminal.
 */
void variable_append_values(struct buffer *out, const struct merged_variable *variable);
