/*
 * Writes a native value as text. The work is bounded whatever the type and the data: a few elements
 * and members are read, and no pointer is followed except to text and through references.
 */
#pragma once

#include "base/buffer.h"
#include "collectors/variables/location.h"
#include "session/variable_rows.h"

struct value_writer {
    const struct debug_frame *frame;
    bool fortran;
    uint8_t indices_used; /* as in struct native_value */
    struct buffer text;
    /* Of the value as a whole. */
    enum value_kind kind;
    uint64_t number;
    bool has_nan, has_parts;
    unsigned depth; /* in structs and arrays */
    unsigned parts; /* written so far */
};

/* What cannot be read is written in words, such as "optimised out". The caller frees the text. */
void value_write(struct value_writer *writer, Dwarf_Die *holder, const struct location *location);

/* The rest, in scalar.c, writes the values that have no parts: nothing, unless with ACCESS_OK. */

/* A number, a truth value or an enumerator. */
enum access value_write_number(struct value_writer *writer, Dwarf_Die *type,
                               const struct location *location);
enum text_end { TEXT_COUNTED, TEXT_AT_NUL, TEXT_BLANK_PADDED };
/* Quoted text of at most `length` bytes. */
enum access value_write_text(struct value_writer *writer, const struct location *location,
                             uint64_t length, enum text_end end);

/* As the function or text that is there, else as a number. `target` is its type; NULL for void. */
void value_write_address(struct value_writer *writer, Dwarf_Die *target, uint64_t address);
