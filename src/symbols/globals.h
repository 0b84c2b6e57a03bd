/*
 * What an object's DWARF declares outside functions: globals, file statics, the variables of
 * Fortran modules and COMMON blocks, and types. Units are read when first asked for; the object
 * owns it all.
 */
#pragma once

#include "base/array.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

struct object;

struct global {
    Dwarf_Die die;
    const char *name;
    /* Its module, COMMON block, namespace or class; else its file if it is static; else "". */
    const char *scope;
    const char *symbol; /* of it or its COMMON block, if other files can have the name; or NULL */
    bool fortran;
    bool is_declaration;      /* another unit defines it, and only the symbol says where */
    bool has_thread_position; /* it is thread-local, and only its symbol says where */
    uint64_t thread_position;
    bool is_sought; /* private, with the next */
    uint64_t definition;
};

struct unit_globals {
    bool fortran;
    ARRAY(struct global) variables;
    ARRAY(const char *) used_modules;
};

typedef ARRAY(const struct unit_globals *) unit_globals_list;

/* Appends `unit`, and then the units of the Fortran modules that it uses, nearest first, unless
 * the list has them. Modules that are not found by the deadline are left out. */
void globals_add_visible(struct object *object, Dwarf_Die *unit, int64_t deadline_ms,
                         unit_globals_list *list);

/* Every unit that has been read by the deadline. `*is_whole` becomes false if any is left. */
const unit_globals_list *globals_of_object(struct object *object, int64_t deadline_ms,
                                           bool *is_whole);

/* The offset of a declared variable, if this object defines it and not for each thread; else 0. */
uint64_t global_definition(struct object *object, const struct global *global);

/* Replaces a struct that its unit only declares with another unit's definition, if there is one. */
void globals_complete_type(struct object *object, int64_t deadline_ms, Dwarf_Die *type);
