/* A value in a rank, whatever its language: what it looks like, and the way to its parts. */
#pragma once

#include "collectors/python/inspect.h"
#include "collectors/variables/location.h"
#include "session/value_path.h"
#include "session/variable_rows.h"

/* Of C, C++ or Fortran. */
struct native_value {
    const struct debug_frame *frame;
    Dwarf_Die holder; /* the variable, member, pointer or array that declares its type */
    struct location location;
    uint8_t indices_used; /* `a[1]` of a C array `a[2][3]` has the array's type, and 1 here */
    bool fortran;
    bool is_parameter;
};

struct value {
    const struct language *language;
    union {
        struct native_value native;
        struct python_object python;
    };
};

/* The members of struct variable_row with these names. */
struct shown_value {
    struct buffer text, type;
    enum value_kind kind;
    uint64_t number;
    bool has_nan, has_parts;
};

/* A part is spelt as its whole, then `joint`, then `name`: "->" and "step", or "" and "[2]". */
struct part {
    const char *joint, *name;
    bool ignores_case;
    bool is_inherited; /* it can be named, but is listed under another part */
    struct value value;
};

struct part_visitor {
    bool (*visit)(void *context, const struct part *part); /* false ends the walk */
    void *context;
    int64_t deadline_ms; /* for seeking a type in other files */
};

enum { LISTED_ELEMENTS_MAX = 32 };

/* The last two return NULL, or why the parts are out of reach, as static text: "null pointer". */
struct language {
    /* What cannot be read is shown in words, such as "optimised out". The caller frees the texts.
     */
    void (*show)(const struct value *value, struct shown_value *shown);
    /* Every member, or the first elements. */
    const char *(*each_part)(const struct value *value, const struct part_visitor *visitor);
    const char *(*element)(const struct value *value, const struct path_step *indices,
                           const struct part_visitor *visitor);
};

extern const struct language native_language, python_language;

#define OUT_OF_BOUNDS "index out of bounds"
#define NOT_AN_ARRAY "not an array of that many dimensions"

struct variable {
    const char *name;
    const char *scope; /* its function or module, as in struct variable_row */
    stack_id stack;    /* with the next, as in struct variable_row */
    uint8_t inlined_below;
    bool is_parameter;
    bool is_per_thread;
    bool may_be_unassigned;
    struct value value;
};

/* Goes over variables. Only those that are wanted are located, which takes time. */
struct variable_visitor {
    bool (*wants)(void *context, const char *scope, const char *name, bool ignores_case);
    void (*take)(void *context, const struct variable *variable);
    void *context;
};

struct session;
struct snapshot;

/* The row of a variable, or of its part `value` that is spelt `name`. With NULL it has no value. */
struct variable_row value_row(struct session *session, const struct snapshot *snapshot,
                              const struct variable *variable, const char *name,
                              const struct value *value);
