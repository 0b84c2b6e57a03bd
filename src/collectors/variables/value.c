/* Arrays with their descriptors, structs and derived types, and what references lead to. */
#include "collectors/variables/value.h"

#include "base/text.h"
#include "symbols/arithmetic.h"
#include "symbols/die.h"

#include <dwarf.h>
#include <inttypes.h>

enum { DEPTH_MAX = 3, PARTS_MAX = 32, ELEMENTS_MAX = 6, MEMBERS_MAX = 8 }; /* of what is shown */
enum { DIMENSIONS_MAX = 15, BASES_MAX = 6 };

struct dimension {
    uint64_t extent;
    uint64_t stride; /* in bytes, modulo 2^64; 0 when the elements lie side by side */
    bool open;       /* a(*) or a[]: the program alone knows where it ends */
};

/* The dimensions, as they are declared. */
struct shape {
    struct dimension dimensions[DIMENSIONS_MAX];
    size_t count;
};

static void write_value(struct value_writer *writer, Dwarf_Die *type,
                        const struct location *location);

static bool has_room(const struct value_writer *writer)
{
    return writer->depth <= DEPTH_MAX && writer->parts < PARTS_MAX;
}

/* False when the attribute is there and cannot be evaluated; `*number` stays if it is not there. */
static bool optional_number(const struct debug_frame *frame, Dwarf_Die *die, unsigned name,
                            const struct location *array, uint64_t *number)
{
    Dwarf_Attribute attribute;
    return !dwarf_attr_integrate(die, name, &attribute) ||
           attribute_number(frame, &attribute, array, number);
}

static bool read_dimension(const struct value_writer *writer, Dwarf_Die *range,
                           const struct location *array, struct dimension *dimension)
{
    const struct debug_frame *frame = writer->frame;
    uint64_t lower = writer->fortran;
    if (!optional_number(frame, range, DW_AT_lower_bound, array, &lower))
        return false;
    uint64_t upper = lower;
    if (!optional_number(frame, range, DW_AT_upper_bound, array, &upper))
        return false;
    *dimension = (struct dimension){
        .extent = (int64_t)upper < (int64_t)lower ? 0 : upper - lower + 1,
        .open = !dwarf_hasattr_integrate(range, DW_AT_upper_bound) &&
                !dwarf_hasattr_integrate(range, DW_AT_count),
    };
    return optional_number(frame, range, DW_AT_count, array, &dimension->extent) &&
           optional_number(frame, range, DW_AT_byte_stride, array, &dimension->stride);
}

static bool read_shape(const struct value_writer *writer, Dwarf_Die *type,
                       const struct location *array, struct shape *shape)
{
    shape->count = 0;
    die_each_child (range, type)
        if (dwarf_tag(&range) != DW_TAG_subrange_type || shape->count == DIMENSIONS_MAX ||
            !read_dimension(writer, &range, array, &shape->dimensions[shape->count++]))
            return false;
    return shape->count > 0;
}

/* How far on element `index` is, in the language's own order. False past the last that is sure. */
static bool element_distance(const struct shape *shape, bool fortran, uint64_t element_size,
                             uint64_t index, uint64_t *distance)
{
    uint64_t packed = element_size;
    *distance = 0;
    for (size_t i = 0; i < shape->count; i++) {
        const struct dimension *dimension = &shape->dimensions[fortran ? i : shape->count - 1 - i];
        uint64_t stride = dimension->stride ? dimension->stride : packed;
        if (dimension->extent == 0 || (dimension->open && !fortran) || (stride == 0 && index > 0))
            return false;
        *distance += index % dimension->extent * stride;
        index /= dimension->extent;
        packed = stride * dimension->extent;
    }
    return index == 0;
}

static void write_extents(struct value_writer *writer, const struct shape *shape)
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

static void write_shaped(struct value_writer *writer, Dwarf_Die *element, uint64_t element_size,
                         const struct location *data, const struct shape *shape)
{
    bool open = false;
    bool empty = false;
    for (size_t i = 0; i < shape->count; i++) {
        open |= shape->dimensions[i].open;
        empty |= shape->dimensions[i].extent == 0;
    }
    buffer_putc(&writer->text, writer->fortran ? '(' : '{');
    writer->depth++;
    uint64_t shown = 0;
    uint64_t distance = 0;
    for (; shown < ELEMENTS_MAX && has_room(writer) &&
           element_distance(shape, writer->fortran, element_size, shown, &distance);
         shown++) {
        buffer_puts(&writer->text, shown ? ", " : "");
        struct location location = location_moved(data, distance);
        write_value(writer, element, &location);
    }
    writer->depth--;
    bool more = !empty && (open || element_distance(shape, writer->fortran, 1, shown, &distance));
    if (more)
        buffer_puts(&writer->text, shown ? ", ..." : "...");
    buffer_putc(&writer->text, writer->fortran ? ')' : '}');
    if (shape->count > 1 || (more && !open))
        write_extents(writer, shape);
}

/* Of a Fortran array, the descriptor says whether there are elements, and where and how many. */
static enum access write_array(struct value_writer *writer, Dwarf_Die *type,
                               const struct location *array)
{
    uint64_t allocated = 1;
    uint64_t associated = 1;
    if (!optional_number(writer->frame, type, DW_AT_allocated, array, &allocated) ||
        !optional_number(writer->frame, type, DW_AT_associated, array, &associated))
        return ACCESS_OPTIMISED_OUT;
    if (!allocated || !associated) {
        buffer_puts(&writer->text, allocated ? "not associated" : "not allocated");
        return ACCESS_OK;
    }
    Dwarf_Die element;
    struct shape shape;
    struct location data;
    if (!type_of(type, &element) || !read_shape(writer, type, array, &shape) ||
        !location_of_data(writer->frame, type, array, &data))
        return ACCESS_OPTIMISED_OUT;
    if (type_is_character(&element) && shape.count == 1 && !shape.dimensions[0].open)
        return value_write_text(writer, &data, shape.dimensions[0].extent, TEXT_AT_NUL);
    /* A string whose length is stored elsewhere has a DW_AT_byte_size that is not its own. */
    uint64_t size = dwarf_hasattr(&element, DW_AT_string_length) ? 0 : type_size(&element);
    write_shaped(writer, &element, size, &data, &shape);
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

/* False for what takes no room in the object, and for a virtual base, whose offset varies. */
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
        struct location part = location_moved(location, distance);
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
        uint64_t width = 0;
        if (die_number(&member, DW_AT_bit_size, &width))
            part = bit_field_copy(writer->frame, &member, &type, &part, width);
        write_value(writer, &type, &part);
    }
    return true;
}

/* Seeks a member by name, also inside bases and members. */
static bool find_member(Dwarf_Die *record, const char *name, unsigned depth, Dwarf_Die *type,
                        uint64_t *distance)
{
    if (depth > BASES_MAX)
        return false;
    die_each_child (member, record) {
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
    }
    return false;
}

/* Of a std::string or std::vector: a pointer to its data, and a word with its length or its end. */
struct container {
    bool is_string;
    Dwarf_Die element;
    uint64_t start_distance;
    uint64_t limit_distance;
};

/* The member names are those of libstdc++. */
static bool find_container(Dwarf_Die *record, struct container *container)
{
    const char *name = dwarf_diename(record);
    bool is_string = name && text_starts_with(name, "basic_string<char,");
    container->is_string = is_string;
    Dwarf_Die type;
    return (is_string || (name && text_starts_with(name, "vector<"))) &&
           find_member(record, is_string ? "_M_string_length" : "_M_finish", 0, &type,
                       &container->limit_distance) &&
           find_member(record, is_string ? "_M_p" : "_M_start", 0, &type,
                       &container->start_distance) &&
           dwarf_tag(&type) == DW_TAG_pointer_type && type_of(&type, &container->element);
}

static enum access write_container(struct value_writer *writer, struct container *container,
                                   const struct location *location)
{
    struct location first = location_moved(location, container->start_distance);
    struct location second = location_moved(location, container->limit_distance);
    uint64_t start = 0;
    uint64_t limit = 0;
    enum access access = location_read(writer->frame, &first, &start, sizeof start);
    if (access == ACCESS_OK)
        access = location_read(writer->frame, &second, &limit, sizeof limit);
    if (access != ACCESS_OK)
        return access;
    struct location data = location_in_memory(start);
    if (container->is_string)
        return value_write_text(writer, &data, limit, TEXT_COUNTED);
    uint64_t size = type_size(&container->element);
    if (size == 0 || limit < start || (limit - start) % size != 0)
        return ACCESS_UNREADABLE;
    struct shape shape = {.dimensions = {{.extent = (limit - start) / size}}, .count = 1};
    write_shaped(writer, &container->element, size, &data, &shape);
    return ACCESS_OK;
}

static enum access write_record(struct value_writer *writer, Dwarf_Die *type,
                                const struct location *location)
{
    struct container container;
    if (find_container(type, &container))
        return write_container(writer, &container, location);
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
    /* A scalar that is allocatable, or a pointer, stands for its target in Fortran. */
    bool transparent = writer->fortran || dwarf_tag(type) != DW_TAG_pointer_type;
    struct location pointee = location_in_memory(address);
    if (address == 0)
        buffer_puts(&writer->text, writer->fortran ? "null()" : "0x0");
    else if (is_typed && transparent && dwarf_tag(&target) != DW_TAG_subroutine_type)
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
    buffer_puts(&writer->text, access == ACCESS_UNREADABLE ? "unreadable" : "optimised out");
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

void value_write_variable(struct value_writer *writer, Dwarf_Die *variable, bool is_parameter)
{
    struct location location = location_of_variable(writer->frame, variable);
    Dwarf_Die type;
    if (!type_of(variable, &type) ||
        (!location.in_memory && !memchr(location.known, true, sizeof location.known)))
        write_failure(writer, ACCESS_OPTIMISED_OUT);
    else if (writer->fortran && is_parameter && location.in_memory && location.address == 0)
        buffer_puts(&writer->text, "not present");
    else
        write_value(writer, &type, &location);
}
