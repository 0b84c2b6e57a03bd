/*
 * How a user names a value: `step`, `solver::grid%step`, `p->n[2]`, `a(1,2)`, `config['dt']`, `*p`.
 * A `*` at the end stands for the rest of a name, so `domain.*` is every part of `domain`.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"

enum { PATH_INDICES_MAX = 15, PATTERN_MATCHES_MAX = 400 /* on each rank */ };

struct path_step {
    char *name; /* of a variable or a member; a key as "['dt']"; NULL for indices */
    int64_t indices[PATH_INDICES_MAX];
    size_t index_count;
};

struct value_path {
    char *scope;                   /* what stands before "::"; NULL if there is none */
    ARRAY(struct path_step) steps; /* the variable first */
    bool is_pattern;               /* the last step's name is only the start of one */
};

/* Fails with ERROR_USAGE. Release the path either way. */
bool value_path_parse(const char *text, struct value_path *path, struct error *err);
void value_path_free(struct value_path *path);

/* Whether a variable of this scope can be meant: "advance" also stands for "solver::advance". */
bool value_path_allows_scope(const struct value_path *path, const char *scope, bool ignores_case);

/* Where the last name of a path starts: after its last dot, arrow, percent sign or scope. */
const char *value_path_last_name(const char *text);

/* The pattern for every part of the value that has this name. The caller frees it. */
char *value_path_of_parts(const char *name);
