/*
 * Writes a variable as text. The work is bounded whatever the type and the data: a few elements and
 * members are read, and no pointer is followed except to text and through references.
 */
#pragma once

#include "collectors/variables/scalar.h"

/* What cannot be read is written in words, such as "optimised out". The caller frees the text. */
void value_write_variable(struct value_writer *writer, Dwarf_Die *variable, bool is_parameter);
