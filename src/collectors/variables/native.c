/* The values of C, C++ and Fortran: from one to its members, its elements and its target. */
#include "collectors/variables/value.h"

#include "base/text.h"
#include "collectors/variables/types.h"
#include "collectors/variables/writer.h"
#include "symbols/die.h"
#include "symbols/globals.h"

#include <dwarf.h>
#include <inttypes.h>

enum { HOPS_MAX = 8 };

static bool is_absent(const struct native_value *value)
{
    return value->fortran && value->is_parameter && value->location.in_memory &&
           value->location.address == 0;
}

static void show(const struct value *value, struct shown_value *shown)
{
    struct native_value native = value->native;
    struct value_writer writer = {
        .frame = native.frame, .fortran = native.fortran, .indices_used = native.indices_used};
    if (is_absent(&native))
        buffer_puts(&writer.text, "not present");
    else
        value_write(&writer, &native.holder, &native.location);
    *shown = (struct shown_value){.text = writer.text,
                                  .kind = writer.kind,
                                  .number = writer.number,
                                  .has_nan = writer.has_nan,
                                  .has_parts = writer.has_parts};
    type_append_name(&shown->type, &native.holder, native.fortran, native.indices_used);
}

static struct native_value part_of(const struct native_value *whole, const Dwarf_Die *holder,
                                   struct location location)
{
    return (struct native_value){whole->frame, *holder, location, .fortran = whole->fortran};
}

/* False for void. */
static bool whole_type_of(struct native_value *value, const struct part_visitor *visitor,
                          Dwarf_Die *type)
{
    if (!type_of(&value->holder, type))
        return false;
    if (type_is_record(type))
        globals_complete_type(value->frame->native->module->object, visitor->deadline_ms, type);
    return true;
}

static const char *follow_pointer(struct native_value *value, Dwarf_Die *pointer)
{
    uint64_t address = 0;
    const enum access access =
        location_read(value->frame, &value->location, &address, sizeof address);
    if (access == ACCESS_UNREADABLE)
        return access_text(access);
    /* What a lost pointer leads to is lost too, but its members still have their names. */
    const bool is_lost = access == ACCESS_OPTIMISED_OUT;
    *value = part_of(value, pointer, is_lost ? (struct location){0} : location_in_memory(address));
    return address || is_lost ? NULL : "null pointer";
}

/* Goes through references and wrappers, to what the programmer takes the value to be. */
static const char *unwrap(struct native_value *value, const struct part_visitor *visitor,
                          Dwarf_Die *type)
{
    if (is_absent(value))
        return "not present";
    for (int i = 0; i < HOPS_MAX && whole_type_of(value, visitor, type); i++) {
        Dwarf_Die member;
        uint64_t distance = 0;
        const char *trouble = NULL;
        if (wrapper_member(type, &member, &distance))
            *value = part_of(value, &member, location_moved(&value->location, distance));
        else if (type_is_pointer(type) && pointer_is_transparent(type, value->fortran))
            trouble = follow_pointer(value, type);
        else
            return NULL;
        if (trouble)
            return trouble;
    }
    return "of no known type";
}

static bool visit(const struct part_visitor *visitor, const char *joint, const char *name,
                  bool is_inherited, struct native_value value)
{
    const struct part part = {
        joint, name, value.fortran, is_inherited, {&native_language, .native = value}};
    return visitor->visit(visitor->context, &part);
}

static bool visit_indexed(const struct part_visitor *visitor, const int64_t *indices, size_t count,
                          struct native_value value)
{
    AUTO_BUFFER name = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_puts(&name, !value.fortran ? "[" : i ? "," : "(");
        buffer_printf(&name, "%" PRId64, indices[i]);
        buffer_puts(&name, !value.fortran ? "]" : i + 1 < count ? "" : ")");
    }
    return visit(visitor, "", buffer_text(&name), false, value);
}

struct member_walk {
    const struct part_visitor *visitor;
    const char *joint;
    bool is_inherited;
    unsigned depth;
};

/* gfortran makes the type that another extends its first component, with the type's name. */
static bool is_parent_component(Dwarf_Die *member, Dwarf_Die *type, uint64_t distance)
{
    const char *name = dwarf_diename(member);
    const char *type_name = dwarf_diename(type);
    return distance == 0 && name && type_name && strcasecmp(name, type_name) == 0;
}

/* A class's own members come before those of its bases, which they hide. */
static bool visit_members(struct member_walk walk, const struct native_value *value,
                          Dwarf_Die *record)
{
    for (int pass = 0; pass < 2 && walk.depth <= BASES_MAX; pass++) {
        die_each_child (member, record) {
            uint64_t distance = 0;
            if (!member_distance(&member, &distance) || die_flag(&member, DW_AT_artificial))
                continue;
            const char *name = dwarf_tag(&member) == DW_TAG_member ? dwarf_diename(&member) : NULL;
            struct native_value part = part_of(
                value, &member, member_location(value->frame, &member, &value->location, distance));
            if (pass == 0 && name &&
                !visit(walk.visitor, walk.joint, name, walk.is_inherited, part))
                return false;
            Dwarf_Die type;
            const struct member_walk inner = {walk.visitor, walk.joint, walk.is_inherited || name,
                                              walk.depth + 1};
            if (pass == 1 && (!name || value->fortran) &&
                whole_type_of(&part, walk.visitor, &type) &&
                (!name || is_parent_component(&member, &type, distance)) &&
                !visit_members(inner, &part, &type))
                return false;
        }
    }
    return true;
}

static const char *read_elements(const struct native_value *value, Dwarf_Die *type,
                                 struct elements *elements)
{
    const enum access access = elements_read(value->frame, type, &value->location, value->fortran,
                                             value->indices_used, elements);
    return access == ACCESS_OK ? elements->absence : access_text(access);
}

/* Fewer indices than dimensions give a row of a C array. */
static const char *index_array(struct native_value *value, const struct elements *elements,
                               const int64_t *indices, size_t count)
{
    if (count > elements->count || (value->fortran && count < elements->count))
        return NOT_AN_ARRAY;
    struct location location = elements->data;
    for (size_t i = 0; i < count; i++) {
        const struct dimension *dimension = &elements->dimensions[i];
        const uint64_t position = (uint64_t)indices[i] - (uint64_t)dimension->lower;
        if (indices[i] < dimension->lower || (!dimension->open && position >= dimension->extent))
            return OUT_OF_BOUNDS;
        if (dimension->stride == 0 && position > 0)
            return access_text(ACCESS_OPTIMISED_OUT);
        location.address += position * dimension->stride;
    }
    if (count == elements->count) {
        *value = part_of(value, &elements->holder, location);
    } else {
        value->location = location;
        value->indices_used += (uint8_t)count;
    }
    return NULL;
}

static const char *visit_elements(const struct part_visitor *visitor,
                                  const struct native_value *value, Dwarf_Die *type)
{
    struct elements elements;
    const char *trouble = read_elements(value, type, &elements);
    for (int64_t number = 0; !trouble && number < LISTED_ELEMENTS_MAX; number++) {
        int64_t indices[DIMENSIONS_MAX] = {number};
        const size_t count = value->fortran ? elements.count : 1;
        struct native_value part = *value;
        if ((value->fortran ? !elements_locate(&elements, (uint64_t)number, &part.location, indices)
                            : elements.dimensions[0].open && number > 0) ||
            index_array(&part, &elements, indices, count) != NULL ||
            !visit_indexed(visitor, indices, count, part))
            break;
    }
    return trouble;
}

static const char *each_part(const struct value *whole, const struct part_visitor *visitor)
{
    struct native_value value = whole->native;
    struct member_walk walk = {.visitor = visitor, .joint = value.fortran ? "%" : "."};
    Dwarf_Die type;
    const char *trouble = unwrap(&value, visitor, &type);
    if (!trouble && type_is_pointer(&type)) {
        trouble = follow_pointer(&value, &type);
        if (trouble || !whole_type_of(&value, visitor, &type))
            return trouble;
        walk.joint = "->";
        Dwarf_Die member;
        if (!type_is_record(&type) || type_has_elements(&type) ||
            wrapper_member(&type, &member, &(uint64_t){0})) {
            visit(visitor, "", "[0]", false, value);
            return NULL;
        }
    }
    if (trouble)
        return trouble;
    if (type_has_elements(&type))
        return visit_elements(visitor, &value, &type);
    if (type_is_record(&type) && dwarf_hasattr(&type, DW_AT_declaration))
        return "of a type that no file built with -g defines";
    if (type_is_record(&type))
        visit_members(walk, &value, &type);
    return NULL;
}

static const char *index_pointer(struct native_value *value, Dwarf_Die *pointer, int64_t index,
                                 const struct part_visitor *visitor)
{
    Dwarf_Die target;
    const char *trouble = follow_pointer(value, pointer);
    if (trouble)
        return trouble;
    if (!whole_type_of(value, visitor, &target) || (index && type_size(&target) == 0))
        return "points to no known type";
    value->location.address += (uint64_t)index * type_size(&target);
    return NULL;
}

static const char *element(const struct value *whole, const struct path_step *step,
                           const struct part_visitor *visitor)
{
    struct native_value value = whole->native;
    struct elements elements;
    Dwarf_Die type;
    const char *trouble = unwrap(&value, visitor, &type);
    if (trouble)
        return trouble;
    if (type_is_pointer(&type) && step->index_count == 1)
        trouble = index_pointer(&value, &type, step->indices[0], visitor);
    else if (!type_has_elements(&type))
        trouble = NOT_AN_ARRAY;
    else if (!(trouble = read_elements(&value, &type, &elements)))
        trouble = index_array(&value, &elements, step->indices, step->index_count);
    if (!trouble)
        visit_indexed(visitor, step->indices, step->index_count, value);
    return trouble;
}

const struct language native_language = {show, each_part, element};
