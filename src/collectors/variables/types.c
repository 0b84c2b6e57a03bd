#include "collectors/variables/types.h"

#include "base/text.h"
#include "symbols/arithmetic.h"
#include "symbols/die.h"

#include <dwarf.h>
#include <inttypes.h>

enum { TYPE_DEPTH_MAX = 12 };

bool type_is_record(Dwarf_Die *type)
{
    const int tag = dwarf_tag(type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool type_is_pointer(Dwarf_Die *type)
{
    const int tag = dwarf_tag(type);
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

bool pointer_is_transparent(Dwarf_Die *type, bool fortran)
{
    Dwarf_Die target;
    return (fortran || dwarf_tag(type) != DW_TAG_pointer_type) && type_of(type, &target) &&
           dwarf_tag(&target) != DW_TAG_subroutine_type;
}

bool member_distance(Dwarf_Die *member, uint64_t *distance)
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
    const Dwarf_Op *operation = attribute_sole_operation(&attribute);
    if (!operation || operation->atom != DW_OP_plus_uconst)
        return false;
    *distance = operation->number;
    return true;
}

/* A copy of a bit field as a whole number. DWARF before 5 may count from the other end. */
static struct location bit_field_copy(const struct debug_frame *frame, Dwarf_Die *member,
                                      Dwarf_Die *type, const struct location *unit, uint64_t width)
{
    uint64_t first = 0;
    uint64_t size = type_size(type);
    if (!die_number(member, DW_AT_data_bit_offset, &first) &&
        die_number(member, DW_AT_bit_offset, &first)) {
        die_number(member, DW_AT_byte_size, &size);
        first = 8 * size - first - width;
    }
    struct location bytes = location_moved(unit, first / 8);
    struct location copy = {0};
    uint64_t value = 0;
    if (width <= 64 && location_read_integer(frame, &bytes, (first % 8 + width + 7) / 8, false,
                                             &value) == ACCESS_OK) {
        value = integer_extend(value >> first % 8, width, type_is_signed(type));
        location_store(&copy, 0, &value, sizeof value);
    }
    return copy;
}

struct location member_location(const struct debug_frame *frame, Dwarf_Die *member,
                                const struct location *record, uint64_t distance)
{
    const struct location part = location_moved(record, distance);
    uint64_t width = 0;
    Dwarf_Die type;
    return die_number(member, DW_AT_bit_size, &width) && type_of(member, &type)
               ? bit_field_copy(frame, member, &type, &part, width)
               : part;
}

/* Seeks a member by name, also inside bases and members. `tag` is that of its type, or 0. */
static bool find_member(Dwarf_Die *record, const char *name, int tag, unsigned depth,
                        Dwarf_Die *found, uint64_t *distance)
{
    if (depth > 2 * BASES_MAX)
        return false;
    die_each_child (member, record) {
        uint64_t own = 0;
        Dwarf_Die type;
        if (!member_distance(&member, &own) || !type_of(&member, &type))
            continue;
        const char *member_name = dwarf_diename(&member);
        bool named =
            member_name && text_equal(member_name, name) && (!tag || dwarf_tag(&type) == tag);
        if (named) {
            *found = member;
            *distance = 0;
        }
        if (named || find_member(&type, name, tag, depth + 1, found, distance)) {
            *distance += own;
            return true;
        }
    }
    return false;
}

static bool is_record_named(Dwarf_Die *type, const char *prefix)
{
    const char *name = type_is_record(type) ? dwarf_diename(type) : NULL;
    return name && text_starts_with(name, prefix);
}

/* The member names in this file are those of libstdc++ and gfortran. */
bool wrapper_member(Dwarf_Die *type, Dwarf_Die *member, uint64_t *distance)
{
    static const struct {
        const char *type, *member;
        int tag;
    } wrappers[] = {
        {"unique_ptr<", "_M_head_impl", DW_TAG_pointer_type},
        {"shared_ptr<", "_M_ptr", DW_TAG_pointer_type},
        {"array<", "_M_elems", DW_TAG_array_type},
        {"atomic<", "_M_i", 0},
        {"__class_", "_data", DW_TAG_pointer_type},
    };
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (is_record_named(type, wrappers[i].type))
            return find_member(type, wrappers[i].member, wrappers[i].tag, 0, member, distance);
    return false;
}

/* Of a std::string or std::vector: a pointer to its data, and a word with its length or its end. */
struct container {
    Dwarf_Die pointer;
    uint64_t start_distance;
    uint64_t limit_distance;
};

static bool find_container(Dwarf_Die *type, bool is_string, struct container *container)
{
    Dwarf_Die member;
    return is_record_named(type, is_string ? "basic_string<char," : "vector<") &&
           find_member(type, is_string ? "_M_string_length" : "_M_finish", 0, 0, &member,
                       &container->limit_distance) &&
           find_member(type, is_string ? "_M_p" : "_M_start", DW_TAG_pointer_type, 0, &member,
                       &container->start_distance) &&
           type_of(&member, &container->pointer);
}

static enum access read_container(const struct debug_frame *frame,
                                  const struct container *container,
                                  const struct location *location, struct location *data,
                                  uint64_t *limit)
{
    const struct location first = location_moved(location, container->start_distance);
    const struct location second = location_moved(location, container->limit_distance);
    *data = location_in_memory(0);
    const enum access access = location_read(frame, &first, &data->address, sizeof data->address);
    return access == ACCESS_OK ? location_read(frame, &second, limit, sizeof *limit) : access;
}

bool string_read(const struct debug_frame *frame, Dwarf_Die *type, const struct location *location,
                 struct location *text, uint64_t *length, enum access *access)
{
    struct container container;
    if (!find_container(type, true, &container))
        return false;
    *access = read_container(frame, &container, location, text, length);
    return true;
}

bool type_has_elements(Dwarf_Die *type)
{
    struct container container;
    return dwarf_tag(type) == DW_TAG_array_type || find_container(type, false, &container);
}

static enum access read_vector(const struct debug_frame *frame, Dwarf_Die *type,
                               const struct location *location, struct elements *elements)
{
    struct container container;
    uint64_t end = 0;
    if (!find_container(type, false, &container) || !type_of(&container.pointer, &elements->type))
        return ACCESS_OPTIMISED_OUT;
    const enum access access = read_container(frame, &container, location, &elements->data, &end);
    if (access != ACCESS_OK)
        return access;
    const uint64_t start = elements->data.address;
    const uint64_t size = type_size(&elements->type);
    if (size == 0 || end < start || (end - start) % size != 0)
        return ACCESS_UNREADABLE;
    elements->holder = container.pointer;
    elements->dimensions[elements->count++] =
        (struct dimension){.extent = (end - start) / size, .stride = size};
    return ACCESS_OK;
}

/* False when the attribute is there and cannot be evaluated; `*number` stays if it is not there. */
static bool optional_number(const struct debug_frame *frame, Dwarf_Die *die, unsigned name,
                            const struct location *array, uint64_t *number)
{
    Dwarf_Attribute attribute;
    return !dwarf_attr_integrate(die, name, &attribute) ||
           attribute_number(frame, &attribute, array, number);
}

static bool read_dimension(const struct debug_frame *frame, Dwarf_Die *range, bool fortran,
                           const struct location *array, struct dimension *dimension)
{
    uint64_t lower = fortran;
    if (!optional_number(frame, range, DW_AT_lower_bound, array, &lower))
        return false;
    uint64_t upper = lower;
    if (!optional_number(frame, range, DW_AT_upper_bound, array, &upper))
        return false;
    *dimension = (struct dimension){
        .lower = (int64_t)lower,
        .extent = (int64_t)upper < (int64_t)lower ? 0 : upper - lower + 1,
        .open = !dwarf_hasattr_integrate(range, DW_AT_upper_bound) &&
                !dwarf_hasattr_integrate(range, DW_AT_count),
    };
    return optional_number(frame, range, DW_AT_count, array, &dimension->extent) &&
           optional_number(frame, range, DW_AT_byte_stride, array, &dimension->stride);
}

/* The dimension whose index changes fastest is number 0. */
static size_t dimension_by_speed(const struct elements *elements, size_t number)
{
    return elements->fortran ? number : elements->count - 1 - number;
}

static bool read_shape(const struct debug_frame *frame, Dwarf_Die *type,
                       const struct location *array, size_t skipped, struct elements *elements)
{
    die_each_child (range, type) {
        if (skipped > 0)
            skipped--;
        else if (dwarf_tag(&range) != DW_TAG_subrange_type || elements->count == DIMENSIONS_MAX ||
                 !read_dimension(frame, &range, elements->fortran, array,
                                 &elements->dimensions[elements->count++]))
            return false;
    }
    /* A string whose length is stored elsewhere has a DW_AT_byte_size that is not its own. */
    uint64_t packed =
        dwarf_hasattr(&elements->type, DW_AT_string_length) ? 0 : type_size(&elements->type);
    for (size_t i = 0; i < elements->count; i++) {
        struct dimension *dimension = &elements->dimensions[dimension_by_speed(elements, i)];
        dimension->stride = dimension->stride ? dimension->stride : packed;
        packed = dimension->stride * dimension->extent;
    }
    return elements->count > 0;
}

/* Of a Fortran array, the descriptor says whether there are elements, and where and how many. */
enum access elements_read(const struct debug_frame *frame, Dwarf_Die *type,
                          const struct location *location, bool fortran, size_t indices_used,
                          struct elements *elements)
{
    *elements = (struct elements){.holder = *type, .fortran = fortran};
    if (dwarf_tag(type) != DW_TAG_array_type)
        return read_vector(frame, type, location, elements);
    uint64_t allocated = 1;
    uint64_t associated = 1;
    if (!optional_number(frame, type, DW_AT_allocated, location, &allocated) ||
        !optional_number(frame, type, DW_AT_associated, location, &associated))
        return ACCESS_OPTIMISED_OUT;
    if (!allocated || !associated) {
        elements->absence = allocated ? "not associated" : "not allocated";
        return ACCESS_OK;
    }
    return type_of(type, &elements->type) &&
                   read_shape(frame, type, location, indices_used, elements) &&
                   location_of_data(frame, type, location, &elements->data)
               ? ACCESS_OK
               : ACCESS_OPTIMISED_OUT;
}

bool elements_locate(const struct elements *elements, uint64_t number, struct location *location,
                     int64_t *indices)
{
    *location = elements->data;
    for (size_t i = 0; i < elements->count; i++) {
        const size_t which = dimension_by_speed(elements, i);
        const struct dimension *dimension = &elements->dimensions[which];
        if (dimension->extent == 0 || (dimension->open && !elements->fortran) ||
            (dimension->stride == 0 && number > 0))
            return false;
        location->address += number % dimension->extent * dimension->stride;
        if (indices)
            indices[which] = (int64_t)((uint64_t)dimension->lower + number % dimension->extent);
        number /= dimension->extent;
    }
    return number == 0;
}

static void append_dimensions(struct buffer *out, Dwarf_Die *array, bool fortran, size_t skipped)
{
    unsigned count = 0;
    die_each_child (range, array) {
        uint64_t bound = 0;
        if (skipped > 0)
            skipped--;
        else if (fortran)
            buffer_puts(out, count++ ? ",:" : "(:");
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

static const char *const unnamed_types[] = {
    [DW_TAG_string_type] = "character",
    [DW_TAG_subroutine_type] = "function",
    [DW_TAG_enumeration_type] = "enum",
    [DW_TAG_union_type] = "union",
};

static void append_type_name(struct buffer *out, Dwarf_Die *holder, bool fortran, size_t skipped,
                             unsigned depth)
{
    Dwarf_Die type;
    if (depth > TYPE_DEPTH_MAX || !die_follow(holder, DW_AT_type, &type)) {
        buffer_puts(out, "void");
        return;
    }
    int tag = dwarf_tag(&type);
    const char *name = dwarf_diename(&type);
    bool reference = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    bool derived = reference || tag == DW_TAG_pointer_type || tag == DW_TAG_array_type ||
                   tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
                   tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
    if (!name && (size_t)tag < COUNT_OF(unnamed_types))
        name = unnamed_types[tag];
    if (name || !derived) {
        buffer_puts(out, name ? name : "struct");
        return;
    }
    append_type_name(out, &type, fortran, tag == DW_TAG_array_type ? 0 : skipped, depth + 1);
    if (tag == DW_TAG_array_type)
        append_dimensions(out, &type, fortran, skipped);
    else if (!fortran && (reference || tag == DW_TAG_pointer_type))
        buffer_printf(out, "%s%c", text_ends_with(buffer_text(out), "*") ? "" : " ",
                      reference ? '&' : '*');
}

void type_append_name(struct buffer *out, Dwarf_Die *holder, bool fortran, size_t indices_used)
{
    append_type_name(out, holder, fortran, indices_used, 0);
}
