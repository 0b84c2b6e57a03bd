/* The first elements of C arrays, and of Fortran's with their descriptors, bounds and strides. */
#include "collectors/variables/value.h"

#include "collectors/variables/expression.h"
#include "collectors/variables/type.h"

#include <dwarf.h>
#include <inttypes.h>

enum { DIMENSIONS_MAX = 15 };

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

/* False when the attribute is there and cannot be evaluated; `*number` stays if it is not there. */
static bool optional_number(const struct frame_view *frame, Dwarf_Die *die, unsigned name,
                            const struct place *array, uint64_t *number)
{
    Dwarf_Attribute attribute;
    return !dwarf_attr_integrate(die, name, &attribute) ||
           attribute_number(frame, &attribute, array, number);
}

static bool read_dimension(const struct value_writer *writer, Dwarf_Die *range,
                           const struct place *array, struct dimension *dimension)
{
    const struct frame_view *frame = writer->frame;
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
                       const struct place *array, struct shape *shape)
{
    Dwarf_Die range;
    shape->count = 0;
    for (bool more = dwarf_child(type, &range) == 0; more;
         more = dwarf_siblingof(&range, &range) == 0)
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
                         const struct place *data, const struct shape *shape)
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
    for (; shown < VALUE_ELEMENTS_MAX && value_has_room(writer) &&
           element_distance(shape, writer->fortran, element_size, shown, &distance);
         shown++) {
        buffer_puts(&writer->text, shown ? ", " : "");
        struct place place = place_moved(data, distance);
        value_write(writer, element, &place);
    }
    writer->depth--;
    bool more = !empty && (open || element_distance(shape, writer->fortran, 1, shown, &distance));
    if (more)
        buffer_puts(&writer->text, shown ? ", ..." : "...");
    buffer_putc(&writer->text, writer->fortran ? ')' : '}');
    if (shape->count > 1 || (more && !open))
        write_extents(writer, shape);
}

void value_write_elements(struct value_writer *writer, Dwarf_Die *element,
                          const struct place *place, uint64_t count)
{
    struct shape shape = {.dimensions = {{.extent = count}}, .count = 1};
    write_shaped(writer, element, type_size(element), place, &shape);
}

/* Writes why a Fortran array has no elements just now, if that is so. */
static bool write_absence(struct value_writer *writer, Dwarf_Die *type, const struct place *array)
{
    uint64_t allocated = 1;
    uint64_t associated = 1;
    if (!optional_number(writer->frame, type, DW_AT_allocated, array, &allocated) ||
        !optional_number(writer->frame, type, DW_AT_associated, array, &associated))
        value_write_failure(writer, ACCESS_OPTIMISED_OUT);
    else if (!allocated || !associated)
        buffer_puts(&writer->text, allocated ? "not associated" : "not allocated");
    else
        return false;
    return true;
}

void value_write_array(struct value_writer *writer, Dwarf_Die *type, const struct place *place)
{
    if (write_absence(writer, type, place))
        return;
    Dwarf_Die element;
    struct shape shape;
    struct place data;
    enum access access = ACCESS_OPTIMISED_OUT;
    if (type_of(type, &element) && read_shape(writer, type, place, &shape) &&
        data_place(writer->frame, type, place, &data)) {
        const struct dimension *first = &shape.dimensions[0];
        bool text = type_is_character(&element) && shape.count == 1 && !first->open;
        /* A string whose length is stored elsewhere has a DW_AT_byte_size that is not its own. */
        uint64_t size = dwarf_hasattr(&element, DW_AT_string_length) ? 0 : type_size(&element);
        access = text ? value_write_text(writer, &data, first->extent, TEXT_AT_NUL) : ACCESS_OK;
        if (!text)
            write_shaped(writer, &element, size, &data, &shape);
    }
    if (access != ACCESS_OK)
        value_write_failure(writer, access);
}
