/* Structs, classes, unions and derived types; std::string and std::vector by what they hold. */
#include "collectors/variables/value.h"

#include "base/text.h"
#include "collectors/variables/type.h"
#include "symbols/die.h"

#include <dwarf.h>

enum { MEMBERS_MAX = 8, BASES_MAX = 6 };

/* False for what takes no place in the object, and for a virtual base, whose place varies. */
static bool member_distance(Dwarf_Die *member, uint64_t *distance)
{
    int tag = dwarf_tag(member);
    *distance = 0;
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(member, DW_AT_declaration))
        return false;
    Dwarf_Attribute attribute;
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute) ||
        dwarf_formudata(&attribute, distance) == 0)
        return true;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1 ||
        operations->atom != DW_OP_plus_uconst)
        return false;
    *distance = operations->number;
    return true;
}

/* A copy of a bit field as a whole number. DWARF before 5 may count from the other end. */
static struct place bit_field_place(const struct frame_view *frame, Dwarf_Die *member,
                                    Dwarf_Die *type, const struct place *unit, uint64_t width)
{
    uint64_t first = 0;
    uint64_t size = type_size(type);
    if (!die_number(member, DW_AT_data_bit_offset, &first) &&
        die_number(member, DW_AT_bit_offset, &first)) {
        die_number(member, DW_AT_byte_size, &size);
        first = 8 * size - first - width;
    }
    struct place bytes = place_moved(unit, first / 8);
    struct place copy = {0};
    uint64_t value = 0;
    if (width <= 64 && place_read_integer(frame, &bytes, (first % 8 + width + 7) / 8, false,
                                          &value) == ACCESS_OK) {
        value = integer_extend(value >> first % 8, width, type_is_signed(type));
        place_store(&copy, 0, &value, sizeof value);
    }
    return copy;
}

static void write_member(struct value_writer *writer, Dwarf_Die *member, Dwarf_Die *type,
                         struct place place)
{
    const char *name = dwarf_diename(member);
    if (name)
        buffer_printf(&writer->text, "%s = ", name);
    uint64_t width = 0;
    if (die_number(member, DW_AT_bit_size, &width))
        place = bit_field_place(writer->frame, member, type, &place, width);
    value_write(writer, type, &place);
}

/* The members of base classes are listed with the class's own. False when some did not fit. */
static bool write_members(struct value_writer *writer, Dwarf_Die *record, const struct place *place,
                          unsigned bases, unsigned *shown)
{
    Dwarf_Die member;
    if (bases > BASES_MAX || dwarf_hasattr(record, DW_AT_declaration))
        return false;
    for (bool more = dwarf_child(record, &member) == 0; more;
         more = dwarf_siblingof(&member, &member) == 0) {
        uint64_t distance = 0;
        Dwarf_Die type;
        if (!member_distance(&member, &distance) || die_flag(&member, DW_AT_artificial) ||
            !type_of(&member, &type))
            continue;
        struct place part = place_moved(place, distance);
        if (dwarf_tag(&member) == DW_TAG_inheritance) {
            if (!write_members(writer, &type, &part, bases + 1, shown))
                return false;
            continue;
        }
        if (*shown == MEMBERS_MAX || !value_has_room(writer))
            return false;
        buffer_puts(&writer->text, (*shown)++ ? ", " : "");
        write_member(writer, &member, &type, part);
    }
    return true;
}

/* Seeks a member by name, also inside bases and members. */
static bool find_member(Dwarf_Die *record, const char *name, unsigned depth, Dwarf_Die *type,
                        uint64_t *distance)
{
    Dwarf_Die member;
    if (depth > BASES_MAX || dwarf_child(record, &member) != 0)
        return false;
    do {
        uint64_t own = 0;
        Dwarf_Die member_type;
        if (!member_distance(&member, &own) || !type_of(&member, &member_type))
            continue;
        const char *member_name = dwarf_diename(&member);
        bool named = member_name && text_equal(member_name, name);
        if (named) {
            *type = member_type;
            *distance = 0;
        }
        if (named || find_member(&member_type, name, depth + 1, type, distance)) {
            *distance += own;
            return true;
        }
    } while (dwarf_siblingof(&member, &member) == 0);
    return false;
}

/* Two word-sized members of a library class: a pointer to its data, and its length or its end. */
struct container {
    Dwarf_Die element;
    uint64_t start;
    uint64_t limit;
    enum access access;
};

static bool read_container(const struct frame_view *frame, Dwarf_Die *record,
                           const struct place *place, const char *start, const char *limit,
                           struct container *container)
{
    Dwarf_Die type;
    uint64_t distances[2];
    if (!find_member(record, limit, 0, &type, &distances[1]) ||
        !find_member(record, start, 0, &type, &distances[0]) ||
        dwarf_tag(&type) != DW_TAG_pointer_type || !type_of(&type, &container->element))
        return false;
    struct place first = place_moved(place, distances[0]);
    struct place second = place_moved(place, distances[1]);
    container->access = place_read(frame, &first, &container->start, sizeof container->start);
    if (container->access == ACCESS_OK)
        container->access = place_read(frame, &second, &container->limit, sizeof container->limit);
    return true;
}

static enum access write_vector(struct value_writer *writer, struct container *vector)
{
    uint64_t size = type_size(&vector->element);
    if (size == 0 || vector->limit < vector->start || (vector->limit - vector->start) % size != 0)
        return ACCESS_UNREADABLE;
    struct place data = place_in_memory(vector->start);
    value_write_elements(writer, &vector->element, &data, (vector->limit - vector->start) / size);
    return ACCESS_OK;
}

/* The member names are those of libstdc++. */
static bool write_container(struct value_writer *writer, Dwarf_Die *type, const struct place *place)
{
    const char *name = dwarf_diename(type);
    const struct frame_view *frame = writer->frame;
    struct container found;
    bool string = name && text_starts_with(name, "basic_string<char,") &&
                  read_container(frame, type, place, "_M_p", "_M_string_length", &found);
    if (!string && !(name && text_starts_with(name, "vector<") &&
                     read_container(frame, type, place, "_M_start", "_M_finish", &found)))
        return false;
    if (found.access == ACCESS_OK) {
        struct place data = place_in_memory(found.start);
        found.access = string ? value_write_text(writer, &data, found.limit, TEXT_COUNTED)
                              : write_vector(writer, &found);
    }
    if (found.access != ACCESS_OK)
        value_write_failure(writer, found.access);
    return true;
}

void value_write_struct(struct value_writer *writer, Dwarf_Die *type, const struct place *place)
{
    if (write_container(writer, type, place))
        return;
    unsigned shown = 0;
    buffer_putc(&writer->text, writer->fortran ? '(' : '{');
    writer->depth++;
    if (!write_members(writer, type, place, 0, &shown))
        buffer_puts(&writer->text, shown ? ", ..." : "...");
    writer->depth--;
    buffer_putc(&writer->text, writer->fortran ? ')' : '}');
}
