/* Arrays, structs and derived types, and what references lead to. */
#include "collectors/variables/writer.h"

#include "collectors/variables/types.h"
#include "symbols/die.h"

#include <dwarf.h>
#include <inttypes.h>

enum { DEPTH_MAX = 3, PARTS_MAX = 32, ELEMENTS_MAX = 6, MEMBERS_MAX = 8 }; /* of what is shown */

static void write_value(struct value_writer *writer, Dwarf_Die *type,
                        const struct location *location);

static bool has_room(const struct value_writer *writer)
{
    return writer->depth <= DEPTH_MAX && writer->parts < PARTS_MAX;
}

static void write_extents(struct value_writer *writer, const struct elements *shape)
{
    for (size_t i = 0; i < shape->count; i++) {
        buffer_puts(&writer->text, i == 0 ? " (" : " x ");
        if (shape->dimensions[i].open)
            buffer_putc(&writer->text, '*');
        else
            buffer_printf(&writer->text, "%" PRIu64, shape->dimensions[i].extent);
    }
    buffer_puts(&writer->text, " elements)");
}

static void write_shaped(struct value_writer *writer, struct elements *shape)
{
    bool open = false;
    bool empty = false;
    uint64_t total = 1;
    for (size_t i = 0; i < shape->count; i++) {
        open |= shape->dimensions[i].open;
        empty |= shape->dimensions[i].extent == 0;
        total *= shape->dimensions[i].extent;
    }
    writer->has_parts |= writer->depth == 0 && !empty;
    buffer_putc(&writer->text, writer->fortran ? '(' : '{');
    writer->depth++;
    uint64_t shown = 0;
    struct location location;
    for (;
         shown < ELEMENTS_MAX && has_room(writer) && elements_locate(shape, shown, &location, NULL);
         shown++) {
        buffer_puts(&writer->text, shown ? ", " : "");
        write_value(writer, &shape->type, &location);
    }
    writer->depth--;
    bool more = !empty && (open || shown < total);
    if (more)
        buffer_puts(&writer->text, shown ? ", ..." : "...");
    buffer_putc(&writer->text, writer->fortran ? ')' : '}');
    if (shape->count > 1 || (more && !open))
        write_extents(writer, shape);
}

static enum access write_array(struct value_writer *writer, Dwarf_Die *type,
                               const struct location *array)
{
    struct elements elements;
    const enum access access = elements_read(writer->frame, type, array, writer->fortran,
                                             writer->depth ? 0 : writer->indices_used, &elements);
    if (access != ACCESS_OK)
        return access;
    const struct dimension *first = elements.dimensions;
    if (elements.absence)
        buffer_puts(&writer->text, elements.absence);
    else if (dwarf_tag(type) == DW_TAG_array_type && type_is_character(&elements.type) &&
             elements.count == 1 && !first->open)
        return value_write_text(writer, &elements.data, first->extent, TEXT_AT_NUL);
    else
        write_shaped(writer, &elements);
    return ACCESS_OK;
}

static enum access write_fortran_string(struct value_writer *writer, Dwarf_Die *type,
                                        const struct location *location)
{
    uint64_t length = 0;
    struct location data;
    if (!string_length(writer->frame, type, location, &length) || (int64_t)length < 0 ||
        !location_of_data(writer->frame, type, location, &data))
        return ACCESS_OPTIMISED_OUT;
    return value_write_text(writer, &data, length, TEXT_BLANK_PADDED);
}

/* The members of base classes are listed with the class's own. False when some did not fit. */
static bool write_members(struct value_writer *writer, Dwarf_Die *record,
                          const struct location *location, unsigned bases, unsigned *shown)
{
    if (bases > BASES_MAX || dwarf_hasattr(record, DW_AT_declaration))
        return false;
    die_each_child (member, record) {
        uint64_t distance = 0;
        Dwarf_Die type;
        if (!member_distance(&member, &distance) || die_flag(&member, DW_AT_artificial) ||
            !type_of(&member, &type))
            continue;
        struct location part = member_location(writer->frame, &member, location, distance);
        if (dwarf_tag(&member) == DW_TAG_inheritance) {
            if (!write_members(writer, &type, &part, bases + 1, shown))
                return false;
            continue;
        }
        if (*shown == MEMBERS_MAX || !has_room(writer))
            return false;
        buffer_puts(&writer->text, (*shown)++ ? ", " : "");
        if (dwarf_diename(&member))
            buffer_printf(&writer->text, "%s = ", dwarf_diename(&member));
        write_value(writer, &type, &part);
    }
    return true;
}

static enum access write_record(struct value_writer *writer, Dwarf_Die *type,
                                const struct location *location)
{
    struct location inner;
    uint64_t number = 0;
    enum access access = ACCESS_OK;
    Dwarf_Die member, member_type;
    if (type_has_elements(type))
        return write_array(writer, type, location);
    if (string_read(writer->frame, type, location, &inner, &number, &access))
        return access == ACCESS_OK ? value_write_text(writer, &inner, number, TEXT_COUNTED)
                                   : access;
    if (wrapper_member(type, &member, &number) && type_of(&member, &member_type)) {
        inner = location_moved(location, number);
        write_value(writer, &member_type, &inner);
        return ACCESS_OK;
    }
    writer->has_parts |= writer->depth == 0;
    unsigned shown = 0;
    buffer_putc(&writer->text, writer->fortran ? '(' : '{');
    writer->depth++;
    if (!write_members(writer, type, location, 0, &shown))
        buffer_puts(&writer->text, shown ? ", ..." : "...");
    writer->depth--;
    buffer_putc(&writer->text, writer->fortran ? ')' : '}');
    return ACCESS_OK;
}

static enum access write_pointer(struct value_writer *writer, Dwarf_Die *type,
                                 const struct location *location)
{
    uint64_t address = 0;
    enum access access = location_read(writer->frame, location, &address, sizeof address);
    if (access != ACCESS_OK)
        return access;
    Dwarf_Die target;
    bool is_typed = type_of(type, &target);
    struct location pointee = location_in_memory(address);
    if (address == 0)
        buffer_puts(&writer->text, writer->fortran ? "null()" : "0x0");
    else if (pointer_is_transparent(type, writer->fortran))
        write_value(writer, &target, &pointee);
    else
        value_write_address(writer, is_typed ? &target : NULL, address);
    return ACCESS_OK;
}

static enum access write_by_type(struct value_writer *writer, Dwarf_Die *type,
                                 const struct location *location)
{
    /* Only types that contain themselves get past this many parts. */
    switch (++writer->parts > 2 * PARTS_MAX ? 0 : dwarf_tag(type)) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        return value_write_number(writer, type, location);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return write_pointer(writer, type, location);
    case DW_TAG_array_type:
        return write_array(writer, type, location);
    case DW_TAG_string_type:
        return write_fortran_string(writer, type, location);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return write_record(writer, type, location);
    default:
        buffer_puts(&writer->text, "...");
        return ACCESS_OK;
    }
}

static void write_failure(struct value_writer *writer, enum access access)
{
    buffer_puts(&writer->text, access_text(access));
    if (writer->depth == 0)
        writer->kind = VALUE_UNAVAILABLE;
}

static void write_value(struct value_writer *writer, Dwarf_Die *type,
                        const struct location *location)
{
    enum access access = write_by_type(writer, type, location);
    if (access != ACCESS_OK)
        write_failure(writer, access);
}

void value_write(struct value_writer *writer, Dwarf_Die *holder, const struct location *location)
{
    Dwarf_Die type;
    if (!type_of(holder, &type) ||
        (!location->in_memory && !memchr(location->known, true, sizeof location->known)))
        write_failure(writer, ACCESS_OPTIMISED_OUT);
    else
        write_value(writer, &type, location);
}
