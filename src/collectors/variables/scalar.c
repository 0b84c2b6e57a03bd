/* Numbers, truth values, enumerations and pointers. */
#include "collectors/variables/value.h"

#include "base/memory.h"
#include "base/text.h"
#include "collectors/variables/type.h"
#include "symbols/die.h"
#include "symbols/name.h"
#include "symbols/object.h"

#include <dwarf.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

static void set_number(struct value_writer *writer, enum value_kind kind, uint64_t number)
{
    if (writer->depth == 0) {
        writer->kind = kind;
        writer->number = number;
    }
}

static void write_integer(struct value_writer *writer, uint64_t value, bool is_signed)
{
    if (is_signed)
        buffer_printf(&writer->text, "%" PRId64, (int64_t)value);
    else
        buffer_printf(&writer->text, "%" PRIu64, value);
    set_number(writer, is_signed ? VALUE_SIGNED : VALUE_UNSIGNED, value);
}

static const char *enumerator_name(Dwarf_Die *type, uint64_t value, size_t bits)
{
    Dwarf_Die enumerator;
    for (bool more = dwarf_child(type, &enumerator) == 0; more;
         more = dwarf_siblingof(&enumerator, &enumerator) == 0) {
        uint64_t number = 0;
        if (die_number(&enumerator, DW_AT_const_value, &number) &&
            integer_extend(number, bits, false) == integer_extend(value, bits, false))
            return dwarf_diename(&enumerator);
    }
    return NULL;
}

static const char *truth_name(const struct value_writer *writer, uint64_t value)
{
    static const char *const names[2][2] = {{"false", "true"}, {".false.", ".true."}};
    return value <= 1 ? names[writer->fortran][value] : NULL;
}

static void write_discrete(struct value_writer *writer, Dwarf_Die *type, uint64_t encoding,
                           uint64_t value)
{
    const char *name = NULL;
    if (dwarf_tag(type) == DW_TAG_enumeration_type)
        name = enumerator_name(type, value, 8 * type_size(type));
    else if (encoding == DW_ATE_boolean)
        name = truth_name(writer, value);
    if (name) {
        buffer_puts(&writer->text, name);
        return;
    }
    write_integer(writer, value, type_is_signed(type));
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
    char text[48] = "NaN";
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

/* Two formats take 16 bytes, and only the name tells them apart. */
static bool is_quadruple(Dwarf_Die *type)
{
    const char *name = dwarf_diename(type);
    return name && (strstr(name, "128") || strstr(name, "16"));
}

/* The x87 format is padded from ten bytes, and a constant may come without the padding. */
static size_t stored_size(Dwarf_Die *type, uint64_t encoding, size_t size)
{
    bool x87 = LDBL_MANT_DIG == 64 && encoding == DW_ATE_float && size == sizeof(long double) &&
               !is_quadruple(type);
    return x87 ? 10 : size;
}

static bool decode_real(Dwarf_Die *type, const unsigned char *bytes, size_t size,
                        long double *value)
{
    union {
        float single;
        double twice;
        long double extended;
#ifdef __SIZEOF_FLOAT128__
        __float128 quadruple;
#endif
    } real = {0};
    if (size != sizeof real.single && size != sizeof real.twice && size != sizeof real.extended)
        return false;
    memcpy(&real, bytes, size);
    *value = size == sizeof real.single  ? real.single
             : size == sizeof real.twice ? real.twice
                                         : real.extended;
#ifdef __SIZEOF_FLOAT128__
    if (size == sizeof real.quadruple && is_quadruple(type))
        *value = (long double)real.quadruple;
#endif
    return true;
}

static void write_reals(struct value_writer *writer, Dwarf_Die *type, const unsigned char *bytes,
                        size_t size, bool is_complex)
{
    long double parts[2] = {0};
    size_t part_size = is_complex ? size / 2 : size;
    if (!decode_real(type, bytes, part_size, &parts[0]) ||
        (is_complex && !decode_real(type, bytes + part_size, part_size, &parts[1]))) {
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

void value_write_scalar(struct value_writer *writer, Dwarf_Die *type, const struct place *place)
{
    uint64_t words[4] = {0};
    size_t size = type_size(type);
    uint64_t encoding = 0;
    die_number(type, DW_AT_encoding, &encoding);
    enum access access = ACCESS_OPTIMISED_OUT;
    if (size > 0 && size <= sizeof words)
        access = place_read(writer->frame, place, words, stored_size(type, encoding, size));
    if (access != ACCESS_OK) {
        value_write_failure(writer, access);
        return;
    }
    bool is_signed = type_is_signed(type);
    uint64_t low = integer_extend(words[0], 8 * size, is_signed);
    if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
        write_reals(writer, type, (const unsigned char *)words, size, encoding != DW_ATE_float);
    else if (size <= sizeof low || words[1] == (is_signed && (int64_t)low < 0 ? UINT64_MAX : 0))
        write_discrete(writer, type, encoding, low);
    else
        buffer_printf(&writer->text, "0x%" PRIx64 "%016" PRIx64, words[1], words[0]);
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

void value_write_pointer(struct value_writer *writer, Dwarf_Die *type, const struct place *place)
{
    uint64_t address = 0;
    enum access access = place_read_integer(writer->frame, place, sizeof address, false, &address);
    if (access != ACCESS_OK) {
        value_write_failure(writer, access);
        return;
    }
    if (address == 0) {
        buffer_puts(&writer->text, writer->fortran ? "null()" : "0x0");
        return;
    }
    Dwarf_Die target;
    int tag = type_of(type, &target) ? dwarf_tag(&target) : 0;
    struct place pointee = place_in_memory(address);
    if (tag == DW_TAG_subroutine_type && write_function_name(writer, address))
        return;
    /* A scalar that is allocatable, or a pointer, stands for its target in Fortran. */
    bool transparent = writer->fortran || dwarf_tag(type) != DW_TAG_pointer_type;
    if (tag && tag != DW_TAG_subroutine_type && transparent) {
        value_write(writer, &target, &pointee);
        return;
    }
    bool text = tag && type_is_character(&target);
    if (text && value_write_text(writer, &pointee, UINT64_MAX, TEXT_AT_NUL) == ACCESS_OK)
        return;
    buffer_printf(&writer->text, "0x%" PRIx64 "%s", address, text ? " (unreadable)" : "");
    set_number(writer, text ? VALUE_TEXT : VALUE_ADDRESS, address);
}
