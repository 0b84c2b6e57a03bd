#include "collectors/variables/type.h"

#include "base/text.h"
#include "symbols/die.h"

#include <dwarf.h>
#include <inttypes.h>

enum { NESTING_MAX = 12 };

bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    if (!die_follow(die, DW_AT_type, type) || dwarf_peel_type(type, type) != 0)
        return false;
    Dwarf_Die definition; /* in a type unit */
    if (die_follow(type, DW_AT_signature, &definition))
        *type = definition;
    return true;
}

size_t type_size(Dwarf_Die *type)
{
    Dwarf_Word size = 0;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

bool type_is_signed(Dwarf_Die *type)
{
    uint64_t encoding = 0;
    Dwarf_Die underlying;
    if (!die_number(type, DW_AT_encoding, &encoding) &&
        dwarf_tag(type) == DW_TAG_enumeration_type &&
        !(type_of(type, &underlying) && die_number(&underlying, DW_AT_encoding, &encoding)))
        return true;
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

bool type_is_character(Dwarf_Die *type)
{
    const char *name = dwarf_tag(type) == DW_TAG_base_type ? dwarf_diename(type) : NULL;
    return name && text_equal(name, "char");
}

static void append_dimensions(struct buffer *out, Dwarf_Die *array, bool fortran)
{
    Dwarf_Die range;
    bool more = dwarf_child(array, &range) == 0;
    for (bool first = true; more; first = false, more = dwarf_siblingof(&range, &range) == 0) {
        uint64_t bound = 0;
        if (fortran)
            buffer_puts(out, first ? "(:" : ",:");
        else if (die_number(&range, DW_AT_count, &bound))
            buffer_printf(out, "[%" PRIu64 "]", bound);
        else if (die_number(&range, DW_AT_upper_bound, &bound))
            buffer_printf(out, "[%" PRIu64 "]", bound + 1);
        else
            buffer_puts(out, "[]");
    }
    if (fortran)
        buffer_putc(out, ')');
}

static const char *unnamed_type(int tag)
{
    switch (tag) {
    case DW_TAG_string_type:
        return "character";
    case DW_TAG_subroutine_type:
        return "function";
    case DW_TAG_enumeration_type:
        return "enum";
    case DW_TAG_union_type:
        return "union";
    default:
        return "struct";
    }
}

static void append_name(struct buffer *out, Dwarf_Die *holder, bool fortran, unsigned depth)
{
    Dwarf_Die type;
    if (depth > NESTING_MAX || !die_follow(holder, DW_AT_type, &type)) {
        buffer_puts(out, "void");
        return;
    }
    int tag = dwarf_tag(&type);
    const char *name = dwarf_diename(&type);
    bool reference = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    bool derived = reference || tag == DW_TAG_pointer_type || tag == DW_TAG_array_type ||
                   tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
                   tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
    if (name || !derived) {
        buffer_puts(out, name ? name : unnamed_type(tag));
        return;
    }
    append_name(out, &type, fortran, depth + 1);
    if (tag == DW_TAG_array_type)
        append_dimensions(out, &type, fortran);
    else if (!fortran && (reference || tag == DW_TAG_pointer_type))
        buffer_printf(out, "%s%c", text_ends_with(buffer_text(out), "*") ? "" : " ",
                      reference ? '&' : '*');
}

void type_append_name(struct buffer *out, Dwarf_Die *variable, bool fortran)
{
    append_name(out, variable, fortran, 0);
}
