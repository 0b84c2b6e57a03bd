/*
 * Runs DWARF expressions against a frame. An operation that is not known, or a register that the
 * frame has lost, makes the value unavailable: nothing is guessed.
 */
#pragma once

#include "collectors/variables/place.h"

/* Where a variable or parameter is at the frame's instruction, by location or constant value. */
struct place variable_place(const struct frame_view *frame, Dwarf_Die *variable);

/* What a location attribute describes. `object` is the value that it belongs to, or NULL. */
struct place location_place(const struct frame_view *frame, Dwarf_Attribute *location,
                            const struct place *object);

/* An array's bound and the like: a constant, an expression, or the value of another variable. */
bool attribute_number(const struct frame_view *frame, Dwarf_Attribute *attribute,
                      const struct place *object, uint64_t *number);

/* Where the data of `object` is: behind its descriptor if its type has one, else in itself. */
bool data_place(const struct frame_view *frame, Dwarf_Die *type, const struct place *object,
                struct place *data);
