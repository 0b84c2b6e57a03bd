/* Merged variables as a tree that unfolds: a value on each line, and those that differ on top. */
#pragma once

#include "tree/named_values.h"

enum variable_line_kind {
    LINE_HEADING, /* only `value` is set */
    LINE_NOTE,    /* the same, at a depth */
    LINE_VARIABLE,
    LINE_FURTHER_VALUE, /* of the variable above */
};

struct variable_line {
    enum variable_line_kind kind;
    unsigned depth;
    char *path; /* the variable's whole name, under which it is open or not */
    char *name; /* the end of that, past its parent's */
    char *value, *type;
    struct rankset ranks;
    bool can_open, is_open;
    bool is_odd; /* few ranks have it, where most agree */
    bool has_nan;
};

/* Zero it, and set the first two. It does not point into the session. */
struct variable_outline {
    string_list open; /* the paths that are unfolded */
    bool is_live;     /* parts that the sample lacks can still come */
    ARRAY(struct variable_line) lines;
    /* The names whose answers the unfolded variables need, and from which ranks. */
    string_list wanted;
    struct rankset wanted_ranks;
};

/* Each adds lines, or none if there are no values. */
void variable_outline_add_node(struct variable_outline *outline, const struct tree *tree,
                               uint32_t node);
/* This one always adds a heading, and wants the name itself too. */
void variable_outline_add_name(struct variable_outline *outline, const struct tree *tree,
                               const char *name);

void variable_outline_free(struct variable_outline *outline);
