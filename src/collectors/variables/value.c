#include "collectors/variables/value.h"

#include "collectors/variables/type.h"

#include <dwarf.h>

enum { DEPTH_MAX = 3, PARTS_MAX = 32 };

bool value_has_room(const struct value_writer *writer)
{
    return writer->depth <= DEPTH_MAX && writer->parts < PARTS_MAX;
}

void value_write_failure(struct value_writer *writer, enum access access)
{
    buffer_puts(&writer->text, access == ACCESS_UNREADABLE ? "unreadable" : "optimised out");
    if (writer->depth == 0)
        writer->kind = VALUE_UNAVAILABLE;
}

void value_write(struct value_writer *writer, Dwarf_Die *type, const struct place *place)
{
    if (++writer->parts > 2 * PARTS_MAX) { /* only types that contain themselves get this far */
        buffer_puts(&writer->text, "...");
        return;
    }
    switch (dwarf_tag(type)) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        value_write_scalar(writer, type, place);
        break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        value_write_pointer(writer, type, place);
        break;
    case DW_TAG_array_type:
        value_write_array(writer, type, place);
        break;
    case DW_TAG_string_type:
        value_write_fortran_string(writer, type, place);
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        value_write_struct(writer, type, place);
        break;
    default:
        buffer_puts(&writer->text, "...");
    }
}
