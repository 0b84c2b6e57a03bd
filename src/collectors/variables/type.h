/* Questions about DWARF types. */
#pragma once

#include "base/buffer.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The type of a variable, member, pointer or array, without typedefs and qualifiers. False for
 * void. */
bool type_of(Dwarf_Die *die, Dwarf_Die *type);
/* In bytes; 0 when it is not a constant. */
size_t type_size(Dwarf_Die *type);
bool type_is_signed(Dwarf_Die *type);
/* Plain `char`, whose arrays and pointers are text. */
bool type_is_character(Dwarf_Die *type);
/* Appends the declared type of a variable, about as its language writes it. */
void type_append_name(struct buffer *out, Dwarf_Die *variable, bool fortran);
