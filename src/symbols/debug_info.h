/* The DWARF of an object, indexed by offset. Only the units that are asked about are parsed. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct debug_info;
struct object;

enum { DEBUG_SCOPES_MAX = 192 };

struct debug_scopes {
    Dwarf_Die unit;      /* holds the functions */
    Dwarf_Die line_unit; /* holds the line table: the skeleton under -gsplit-dwarf, else `unit` */
    /* The function, then the blocks and inlined calls that hold the offset, outermost first. */
    Dwarf_Die scopes[DEBUG_SCOPES_MAX];
    size_t count;
};

/* NULL when neither the object nor its debug file has readable DWARF. The object owns it. */
struct debug_info *object_debug_info(struct object *object);

/* Whether it has DWARF that takes no long expansion first. */
bool object_debug_info_is_at_hand(struct object *object);

Dwarf *debug_info_dwarf(const struct debug_info *info);

/* False when no unit covers `offset`. `count` is 0 in a unit that describes no function there. */
bool debug_info_scopes(struct debug_info *info, uint64_t offset, struct debug_scopes *scopes);
/*
 * The function whose definition starts last at or before `line` of `file`, among those of the unit
 * in `scopes` that `accept` likes. False when there is none.
 */
bool debug_info_function_before(const struct debug_scopes *scopes, const char *file, int line,
                                bool (*accept)(Dwarf_Die *function), Dwarf_Die *function);
