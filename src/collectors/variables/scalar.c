/* Numbers, truth values, enumerations, strings and addresses. */
#include "collectors/variables/writer.h"

#include "arch/abi.h"
#include "base/text.h"
#include "symbols/arithmetic.h"
#include "symbols/die.h"
#include "symbols/name.h"
#include "symbols/object.h"

#include <dwarf.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

enum {
    SHOWN_TEXT_MAX = 80,
    /* Fortran pads to the declared length, so this much is read to see where the text ends. */
    PADDED_MAX = 4096,
};

static void set_number(struct value_writer *writer, enum value_kind kind, uint64_t number)
{
    if (writer->depth == 0) {
        writer->kind = kind;
        writer->number = number;
    }
}

static const char *enumerator_name(Dwarf_Die *type, uint64_t value, size_t bits)
{
    die_each_child (enumerator, type) {
        uint64_t number = 0;
        if (die_number(&enumerator, DW_AT_const_value, &number) &&
            integer_extend(number, bits, false) == integer_extend(value, bits, false))
            return dwarf_diename(&enumerator);
    }
    return NULL;
}

static void write_discrete(struct value_writer *writer, Dwarf_Die *type, uint64_t encoding,
                           uint64_t value)
{
    static const char *const truths[2][2] = {{"false", "true"}, {".false.", ".true."}};
    const char *name = NULL;
    if (dwarf_tag(type) == DW_TAG_enumeration_type)
        name = enumerator_name(type, value, 8 * type_size(type));
    else if (encoding == DW_ATE_boolean && value <= 1)
        name = truths[writer->fortran][value];
    if (name) {
        buffer_puts(&writer->text, name);
        set_number(writer, VALUE_TEXT, value);
        return;
    }
    bool is_signed = type_is_signed(type);
    bool negative = is_signed && (int64_t)value < 0;
    buffer_printf(&writer->text, "%s%" PRIu64, negative ? "-" : "", negative ? -value : value);
    set_number(writer, is_signed ? VALUE_SIGNED : VALUE_UNSIGNED, value);
    if (type_is_character(type) && value >= ' ' && value <= '~')
        buffer_printf(&writer->text, " '%c'", (char)value);
}

static bool reads_back(const char *text, long double value, size_t size)
{
    if (size == sizeof(float))
        return strtof(text, NULL) == value;
    return size == sizeof(double) ? strtod(text, NULL) == value : strtold(text, NULL) == value;
}

/* With as few digits as tell it from its neighbours, so that equal text means an equal value. */
static void write_real(struct value_writer *writer, long double value, size_t size)
{
    char text[64] = "NaN";
    if (isnan(value)) {
        writer->has_nan = true;
    } else if (isinf(value)) {
        (void)snprintf(text, sizeof text, "%sInf", value < 0 ? "-" : "");
    } else {
        int digits = size == sizeof(float) ? FLT_DIG : DBL_DIG;
        do
            (void)snprintf(text, sizeof text, "%.*Lg", digits++, value);
        while (digits <= DECIMAL_DIG && !reads_back(text, value, size));
    }
    buffer_puts(&writer->text, text);
}

static void write_reals(struct value_writer *writer, const char *name, const unsigned char *bytes,
                        size_t size, bool is_complex)
{
    long double parts[2] = {0};
    size_t part_size = is_complex ? size / 2 : size;
    if (!abi_real_decode(bytes, part_size, name, &parts[0]) ||
        (is_complex && !abi_real_decode(bytes + part_size, part_size, name, &parts[1]))) {
        buffer_puts(&writer->text, "...");
    } else if (is_complex) {
        buffer_putc(&writer->text, '(');
        write_real(writer, parts[0], part_size);
        buffer_puts(&writer->text, ", ");
        write_real(writer, parts[1], part_size);
        buffer_putc(&writer->text, ')');
    } else {
        write_real(writer, parts[0], size);
        double rounded = (double)parts[0];
        uint64_t bits = 0;
        memcpy(&bits, &rounded, sizeof bits);
        set_number(writer, VALUE_REAL, bits);
    }
}

enum access value_write_number(struct value_writer *writer, Dwarf_Die *type,
                               const struct location *location)
{
    uint64_t words[4] = {0};
    size_t size = type_size(type);
    uint64_t encoding = 0;
    die_number(type, DW_AT_encoding, &encoding);
    if (size == 0 || size > sizeof words)
        return ACCESS_OPTIMISED_OUT;
    size_t stored =
        encoding == DW_ATE_float ? abi_real_significant_size(size, dwarf_diename(type)) : size;
    enum access access = location_read(writer->frame, location, words, stored);
    if (access != ACCESS_OK)
        return access;
    bool is_signed = type_is_signed(type);
    uint64_t low = integer_extend(words[0], 8 * size, is_signed);
    if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
        write_reals(writer, dwarf_diename(type), (const unsigned char *)words, size,
                    encoding != DW_ATE_float);
    else if (size <= sizeof low || words[1] == (is_signed && (int64_t)low < 0 ? UINT64_MAX : 0))
        write_discrete(writer, type, encoding, low);
    else
        buffer_printf(&writer->text, "0x%" PRIx64 "%016" PRIx64, words[1], words[0]);
    return ACCESS_OK;
}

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
static enum access read_to_nul(const struct debug_frame *frame, const struct location *location,
                               char *bytes, size_t *size)
{
    size_t first = location->in_memory ? SMALLEST_PAGE - location->address % SMALLEST_PAGE : *size;
    first = first < *size ? first : *size;
    enum access access = location_read(frame, location, bytes, first);
    if (access == ACCESS_OK && first < *size && !memchr(bytes, '\0', first)) {
        struct location rest = location_moved(location, first);
        access = location_read(frame, &rest, bytes + first, *size - first);
    }
    *size = strnlen(bytes, *size);
    return access;
}

enum access value_write_text(struct value_writer *writer, const struct location *location,
                             uint64_t length, enum text_end end)
{
    char bytes[PADDED_MAX + 1] = {0};
    size_t limit = end == TEXT_BLANK_PADDED ? PADDED_MAX : SHOWN_TEXT_MAX + 1;
    size_t size = length < limit ? length : limit;
    enum access access = end == TEXT_AT_NUL ? read_to_nul(writer->frame, location, bytes, &size)
                                            : location_read(writer->frame, location, bytes, size);
    if (access != ACCESS_OK)
        return access;
    while (end == TEXT_BLANK_PADDED && size > 0 && bytes[size - 1] == ' ')
        size--;
    bool cut = size > SHOWN_TEXT_MAX || (end == TEXT_BLANK_PADDED && length > PADDED_MAX);
    buffer_putc(&writer->text, '"');
    append_escaped(&writer->text, bytes, size < SHOWN_TEXT_MAX ? size : SHOWN_TEXT_MAX);
    buffer_puts(&writer->text, cut ? "\"..." : "\"");
    return ACCESS_OK;
}

/* A function's name is the same on every rank, where its address is not. */
static bool write_function_name(struct value_writer *writer, uint64_t address)
{
    const struct loaded_module *module =
        process_module_at(writer->frame->snapshot->process, address);
    struct object_symbol symbol;
    if (!module || !module->object ||
        !object_symbol_at(module->object, address - module->bias, &symbol) ||
        symbol.start != address - module->bias)
        return false;
    AUTO_FREE char *name = name_from_symbol(symbol.name);
    buffer_printf(&writer->text, "&%s", name);
    return true;
}

void value_write_address(struct value_writer *writer, Dwarf_Die *target, uint64_t address)
{
    if (target && dwarf_tag(target) == DW_TAG_subroutine_type &&
        write_function_name(writer, address))
        return;
    struct location pointee = location_in_memory(address);
    bool text = target && type_is_character(target);
    if (text && value_write_text(writer, &pointee, UINT64_MAX, TEXT_AT_NUL) == ACCESS_OK)
        return;
    buffer_printf(&writer->text, "0x%" PRIx64 "%s", address, text ? " (unreadable)" : "");
    set_number(writer, text ? VALUE_TEXT : VALUE_ADDRESS, address);
    writer->has_parts |=
        writer->depth == 0 && target && !text && dwarf_tag(target) != DW_TAG_subroutine_type;
}
