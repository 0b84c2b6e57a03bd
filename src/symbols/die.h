/*
 * Facts about one DWARF entry. Attributes are also found through DW_AT_abstract_origin
 * and DW_AT_specification. Strings live as long as the object.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool unit_is_fortran(Dwarf_Die *unit);
bool unit_is_cxx(Dwarf_Die *unit);

bool die_flag(Dwarf_Die *die, unsigned attribute);
/* False when the attribute is absent or not a constant. */
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *value);
/* NULL when the attribute is absent. */
const char *die_string(Dwarf_Die *die, unsigned attribute);
const char *die_linkage_name(Dwarf_Die *die);
/* The linkage name, or else the name, or NULL. */
const char *die_symbol(Dwarf_Die *die);
/* Whether the entry itself has addresses, unlike a declaration or an abstract instance. */
bool die_has_code(Dwarf_Die *die);
/* The unit that declared `die`. After link-time optimisation, only that one has its language. */
Dwarf_Die die_source_unit(Dwarf_Die *die);
/* The file that DW_AT_decl_file or DW_AT_call_file names, as the line table spells it, or NULL. */
const char *die_file(Dwarf_Die *die, unsigned attribute);
/* The entry that a reference points at. `target` may be `die`. */
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
/* Where `die` was first declared: the end of its chain of origins and specifications. */
Dwarf_Die die_declaration(Dwarf_Die *die);
/* Stores and counts up to `room` entries around `die`, outermost first, without the unit. */
size_t die_parents(Dwarf_Die *die, Dwarf_Die *parents, size_t room);
/* NULL unless `attribute`, which may be NULL, is an expression of one operation. */
const Dwarf_Op *attribute_sole_operation(Dwarf_Attribute *attribute);

/* The type of a variable, member, pointer or array, less typedefs and qualifiers, if not void. */
bool type_of(Dwarf_Die *die, Dwarf_Die *type);
/* In bytes; 0 when it is not a constant. */
size_t type_size(Dwarf_Die *type);
bool type_is_signed(Dwarf_Die *type);
/* Plain `char`, whose arrays and pointers are text. */
bool type_is_character(Dwarf_Die *type);

/* Declares `child` as each child of `parent` in turn. */
#define die_each_child(child, parent)                                                              \
    for (Dwarf_Die child, *more_##child = dwarf_child(parent, &child) == 0 ? &child : NULL;        \
         more_##child; more_##child = dwarf_siblingof(&child, &child) == 0 ? &child : NULL)
