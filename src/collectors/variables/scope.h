/* The variables that are in scope at one instruction. Every rank of a host shares the answer. */
#pragma once

#include "base/array.h"
#include "sampler/snapshot.h"
#include "symbols/debug_info.h"

struct scope_variable {
    Dwarf_Die die;
    const char *name;
    char *type_name;
    bool is_parameter;
    uint8_t inlined_below; /* as in struct variable_row */
};

struct scope {
    struct debug_scopes scopes;
    bool fortran;
    ARRAY(struct scope_variable) variables; /* in the order of their rows */
};

/* Drops what is kept if running code has made it large. Earlier results are then invalid. */
void scope_cache_trim(struct process *process);
/* NULL when no debug information describes a function there. */
struct scope *scope_at(struct process *process, const struct native_frame *frame);
