/* The values that a user asks for by name, merged over a tree's ranks. */
#pragma once

#include "tree/variables.h"

struct named_values {
    merged_variables variables;  /* one; any number for a pattern */
    const struct sample *sample; /* that they are from: the newest that has any */
    /* With no variable: what the job said of the name. NULL if it was never asked. */
    const char *refusal;
    struct rankset lacking; /* sampled ranks that have none of the variables */
};

/*
 * `name` is as in session/value_path.h. Where several scopes have it, that which can be read on
 * most ranks counts, and of those the nearest. Ranks outside that scope take the next. A name that
 * was not asked for is sought among the locals and counters that a sample has. Valid as long as the
 * tree; release it with named_values_free.
 */
struct named_values named_values_find(const struct tree *tree, const char *name);
void named_values_free(struct named_values *values);

/* Appends "in main", or "in main on ranks 0-2, in solve on rank 3; also solve::n". */
void variable_append_scopes(struct buffer *out, const struct merged_variable *variable);

/* The values that are numbers, from the least to the greatest, by their indexes. The caller frees
 * the array. */
id_array variable_progress_order(const struct merged_variable *variable);

/* Its members or elements, if the sample has the answer to value_path_of_parts(). */
merged_variables variable_parts(const struct session *session, const struct sample *sample,
                                const struct merged_variable *whole);
