#include "symbols/die.h"

#include "base/text.h"

#include <dwarf.h>

bool unit_is_fortran(Dwarf_Die *unit)
{
    enum { FORTRAN_2018 = 0x2d, FORTRAN_2023 = 0x3f }; /* newer than some dwarf.h */
    int language = dwarf_srclang(unit);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08 || language == FORTRAN_2018 || language == FORTRAN_2023;
}

bool unit_is_cxx(Dwarf_Die *unit)
{
    enum { CXX_17 = 0x2a, CXX_20 = 0x2b, CXX_23 = 0x3a };
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == CXX_17 || language == CXX_20 || language == CXX_23;
}

bool die_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    bool flag = false;
    return dwarf_attr_integrate(die, attribute, &found) && dwarf_formflag(&found, &flag) == 0 &&
           flag;
}

bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *value)
{
    Dwarf_Attribute found;
    return dwarf_attr_integrate(die, attribute, &found) && dwarf_formudata(&found, value) == 0;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_attr_integrate(die, attribute, &found) ? dwarf_formstring(&found) : NULL;
}

const char *die_linkage_name(Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_linkage_name);
    return name ? name : die_string(die, DW_AT_MIPS_linkage_name);
}

const char *die_symbol(Dwarf_Die *die)
{
    const char *name = die_linkage_name(die);
    return name ? name : die_string(die, DW_AT_name);
}

bool die_has_code(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

Dwarf_Die die_source_unit(Dwarf_Die *die)
{
    Dwarf_Die declaration = die_declaration(die);
    Dwarf_Die unit = *die;
    /* A partial unit, which dwz makes for what many units share, may have no language. */
    if (!dwarf_diecu(&declaration, &unit, NULL, NULL) || dwarf_srclang(&unit) <= 0)
        dwarf_diecu(die, &unit, NULL, NULL);
    return unit;
}

/* Not dwarf_decl_file, which takes file 0 for "none"; in DWARF 5 it is the unit's main source. */
const char *die_file(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word index = 0;
    Dwarf_Die unit;
    Dwarf_Half version = 0;
    Dwarf_Files *files = NULL;
    if (!dwarf_attr_integrate(die, attribute, &found) || dwarf_formudata(&found, &index) != 0 ||
        !dwarf_cu_die(found.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute found;
    return dwarf_attr_integrate(die, attribute, &found) && dwarf_formref_die(&found, target);
}

Dwarf_Die die_declaration(Dwarf_Die *die)
{
    enum { CHAIN_MAX = 8 };
    Dwarf_Die last = *die;
    for (int i = 0; i < CHAIN_MAX; i++) {
        Dwarf_Attribute link;
        Dwarf_Die next;
        if ((!dwarf_attr(&last, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&last, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &next))
            break;
        last = next;
    }
    return last;
}

/* Entries are stored in order, so the child that holds a position is the last one not past it. */
static bool child_holding(Dwarf_Die *parent, Dwarf_Off position, Dwarf_Die *child)
{
    if (dwarf_child(parent, child) != 0)
        return false;
    Dwarf_Die next;
    while (dwarf_dieoffset(child) < position && dwarf_siblingof(child, &next) == 0 &&
           dwarf_dieoffset(&next) <= position)
        *child = next;
    return true;
}

size_t die_parents(Dwarf_Die *die, Dwarf_Die *parents, size_t room)
{
    Dwarf_Off position = dwarf_dieoffset(die);
    Dwarf_Die parent;
    if (!dwarf_diecu(die, &parent, NULL, NULL))
        return 0;
    Dwarf_Die child;
    for (size_t count = 0; count < room && child_holding(&parent, position, &child); count++) {
        if (dwarf_dieoffset(&child) == position)
            return count;
        parent = child;
        parents[count] = child;
    }
    return 0;
}

const Dwarf_Op *attribute_sole_operation(Dwarf_Attribute *attribute)
{
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    bool is_read = attribute && dwarf_getlocation(attribute, &operations, &count) == 0;
    return is_read && count == 1 ? operations : NULL;
}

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
