/* The values of variables, as a sample holds them. */
#pragma once

#include "base/array.h"
#include "session/schema.h"

/* The numbers are saved: add at the end. */
enum value_kind {
    VALUE_TEXT,   /* a string, an enumerator, a struct, an array... */
    VALUE_SIGNED, /* `number` is an int64_t */
    VALUE_UNSIGNED,
    VALUE_REAL,         /* `number` holds the bits of a double */
    VALUE_ADDRESS,      /* a pointer that is not null */
    VALUE_UNAVAILABLE,  /* `value` says why: "optimised out", "unreadable" */
    VALUE_UNKNOWN_NAME, /* `value` says so, and suggests others; `number` counts those */
    VALUE_KIND_COUNT,
};

/*
 * Three tables have this row:
 * - variables: each frame's parameters and then its locals, from a thread's innermost frame on.
 * - answers: each value that fits a name in the request, the nearest scope first.
 * - counters: the integers and truth values in reach of the main threads, merged on each host.
 */
struct variable_row {
    uint32_t rank;
    uint32_t tid;   /* 0 for what all threads share */
    stack_id stack; /* ends in the frame that has the variable, if one has */
    string_id name; /* with its members and indices */
    /* Its function, module, COMMON block, namespace or file; 0 for a global of C. */
    string_id scope;
    string_id query;  /* of an answer: the name as it was asked for */
    rankset_id ranks; /* of a counter: all that have this value; `rank` is the lowest */
    string_id type;
    string_id value; /* as it is shown */
    uint64_t number;
    uint8_t kind;
    bool is_parameter;
    bool has_nan;           /* in the value, or in any part of it that is shown */
    bool has_parts;         /* members, elements or a target */
    bool may_be_unassigned; /* the code has a way here that never sets the variable */
    /* Until frames are named: how many inlined calls lie between that frame and the stack's end. */
    uint8_t inlined_below;
};

typedef ARRAY(struct variable_row) variable_table;

extern const struct schema variable_schema;
