/* C and Fortran strings. */
#include "collectors/variables/value.h"

#include "base/text.h"
#include "collectors/variables/expression.h"
#include "symbols/die.h"

#include <dwarf.h>

/* Fortran pads to the declared length, so this much is read to see where the text ends. */
enum { PADDED_MAX = 4096 };

static void append_escaped(struct buffer *out, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        uint32_t character = 0;
        size_t size = byte >= 0x80 ? text_decode(bytes + i, &character) : 0;
        if (size > 0 && size <= length - i && character >= 0xa0) {
            buffer_append(out, bytes + i, size);
            i += size - 1;
        } else if (byte == '"' || byte == '\\') {
            buffer_printf(out, "\\%c", byte);
        } else if (byte == '\n' || byte == '\t') {
            buffer_puts(out, byte == '\n' ? "\\n" : "\\t");
        } else if (byte < ' ' || byte > '~') {
            buffer_printf(out, "\\%03o", byte);
        } else {
            buffer_putc(out, (char)byte);
        }
    }
}

/* Text may end just before a page that is not mapped, so it is read a page at a time. */
static enum access read_to_nul(const struct frame_view *frame, const struct place *place,
                               char *bytes, size_t *size)
{
    enum { PAGE = 4096 };
    size_t first = place->in_memory ? PAGE - place->address % PAGE : *size;
    first = first < *size ? first : *size;
    enum access access = place_read(frame, place, bytes, first);
    if (access == ACCESS_OK && first < *size && !memchr(bytes, '\0', first)) {
        struct place rest = place_moved(place, first);
        access = place_read(frame, &rest, bytes + first, *size - first);
    }
    *size = strnlen(bytes, *size);
    return access;
}

enum access value_write_text(struct value_writer *writer, const struct place *place,
                             uint64_t length, enum text_end end)
{
    char bytes[PADDED_MAX + 1] = {0};
    size_t limit = end == TEXT_BLANK_PADDED ? PADDED_MAX : VALUE_TEXT_MAX + 1;
    size_t size = length < limit ? length : limit;
    enum access access = end == TEXT_AT_NUL ? read_to_nul(writer->frame, place, bytes, &size)
                                            : place_read(writer->frame, place, bytes, size);
    if (access != ACCESS_OK)
        return access;
    while (end == TEXT_BLANK_PADDED && size > 0 && bytes[size - 1] == ' ')
        size--;
    bool cut = size > VALUE_TEXT_MAX || (end == TEXT_BLANK_PADDED && length > PADDED_MAX);
    buffer_putc(&writer->text, '"');
    append_escaped(&writer->text, bytes, size < VALUE_TEXT_MAX ? size : VALUE_TEXT_MAX);
    buffer_puts(&writer->text, cut ? "\"..." : "\"");
    return ACCESS_OK;
}

/* DW_AT_string_length is a variable, or says where the length is stored. */
static bool string_length(const struct frame_view *frame, Dwarf_Die *type,
                          const struct place *string, uint64_t *length)
{
    Dwarf_Attribute attribute;
    Dwarf_Die variable;
    if (!dwarf_attr(type, DW_AT_string_length, &attribute))
        return dwarf_attr(type, DW_AT_byte_size, &attribute) &&
               attribute_number(frame, &attribute, string, length);
    if (dwarf_formref_die(&attribute, &variable))
        return attribute_number(frame, &attribute, string, length);
    uint64_t size = sizeof *length;
    if (!die_number(type, DW_AT_string_length_byte_size, &size))
        die_number(type, DW_AT_byte_size, &size);
    struct place stored = location_place(frame, &attribute, string);
    return place_read_integer(frame, &stored, size, true, length) == ACCESS_OK;
}

void value_write_fortran_string(struct value_writer *writer, Dwarf_Die *type,
                                const struct place *place)
{
    uint64_t length = 0;
    struct place data;
    enum access access = ACCESS_OPTIMISED_OUT;
    if (string_length(writer->frame, type, place, &length) && (int64_t)length >= 0 &&
        data_place(writer->frame, type, place, &data))
        access = value_write_text(writer, &data, length, TEXT_BLANK_PADDED);
    if (access != ACCESS_OK)
        value_write_failure(writer, access);
}
