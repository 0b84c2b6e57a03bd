/*
 * Writes a value as text. The work is bounded whatever the type and the data: a few elements and
 * members are read, and no pointer is followed except to text and through references.
 */
#pragma once

#include "base/buffer.h"
#include "collectors/variables/place.h"
#include "session/variable_rows.h"

struct value_writer {
    const struct frame_view *frame;
    bool fortran;
    struct buffer text;
    /* Of the value as a whole. */
    enum value_kind kind;
    uint64_t number;
    bool has_nan;
    unsigned depth; /* in structs and arrays */
    unsigned parts; /* written so far */
};

enum { VALUE_ELEMENTS_MAX = 6, VALUE_TEXT_MAX = 80 };

/* `type` is from type_of. */
void value_write(struct value_writer *writer, Dwarf_Die *type, const struct place *place);

/* The rest is for the files that share that work. */

void value_write_failure(struct value_writer *writer, enum access access);
void value_write_scalar(struct value_writer *writer, Dwarf_Die *type, const struct place *place);
void value_write_pointer(struct value_writer *writer, Dwarf_Die *type, const struct place *place);
void value_write_array(struct value_writer *writer, Dwarf_Die *type, const struct place *place);
void value_write_struct(struct value_writer *writer, Dwarf_Die *type, const struct place *place);
void value_write_fortran_string(struct value_writer *writer, Dwarf_Die *type,
                                const struct place *place);
/* `count` elements that lie side by side. */
void value_write_elements(struct value_writer *writer, Dwarf_Die *element,
                          const struct place *place, uint64_t count);

enum text_end { TEXT_COUNTED, TEXT_AT_NUL, TEXT_BLANK_PADDED };
/* Quoted text of at most `length` bytes. Writes nothing unless it gives ACCESS_OK. */
enum access value_write_text(struct value_writer *writer, const struct place *place,
                             uint64_t length, enum text_end end);

/* Whether a struct or array may show one more part. */
bool value_has_room(const struct value_writer *writer);
