#include "collectors/variables/counter_plan.h"

#include "base/text.h"
#include "collectors/variables/types.h"
#include "symbols/die.h"

#include <dwarf.h>

enum { DEPTH_MAX = 5, PLACES_MAX = 256, TYPEDEFS_MAX = 8 };

struct planner {
    counter_plan plan;
    struct buffer suffix;
    bool fortran;
};

/* Such numbers mean something to a library alone. */
static bool has_opaque_type(Dwarf_Die *holder)
{
    static const char *const prefixes[] = {"MPI_", "pthread_", "_IO_", "uintptr_t", "intptr_t"};
    Dwarf_Die type = *holder;
    for (int i = 0; i < TYPEDEFS_MAX && die_follow(&type, DW_AT_type, &type); i++)
        for (size_t p = 0; dwarf_diename(&type) && p < COUNT_OF(prefixes); p++)
            if (strncasecmp(dwarf_diename(&type), prefixes[p], strlen(prefixes[p])) == 0)
                return true;
    return false;
}

static bool is_counter(Dwarf_Die *type)
{
    uint64_t encoding = 0;
    die_number(type, DW_AT_encoding, &encoding);
    return type_size(type) - 1 < sizeof(uint64_t) &&
           (dwarf_tag(type) == DW_TAG_enumeration_type || encoding == DW_ATE_boolean ||
            encoding == DW_ATE_signed || encoding == DW_ATE_unsigned);
}

static void add_places(struct planner *planner, Dwarf_Die *holder, struct counter_place place,
                       const char *joint, unsigned depth);

static void add_members(struct planner *planner, Dwarf_Die *record, struct counter_place place,
                        const char *joint, unsigned depth)
{
    const size_t length = planner->suffix.length;
    die_each_child (member, record) {
        struct counter_place inner = place;
        uint64_t distance = 0;
        const char *name = dwarf_tag(&member) == DW_TAG_member ? dwarf_diename(&member) : NULL;
        if (!member_distance(&member, &distance) || dwarf_hasattr(&member, DW_AT_bit_size) ||
            (name && (text_starts_with(name, "_M_") || text_starts_with(name, "__"))))
            continue;
        inner.distance += distance;
        if (name)
            buffer_printf(&planner->suffix, "%s%s", planner->fortran ? "%" : joint, name);
        add_places(planner, &member, inner, name ? "." : joint, depth + 1);
        buffer_truncate(&planner->suffix, length);
    }
}

static void add_places(struct planner *planner, Dwarf_Die *holder, struct counter_place place,
                       const char *joint, unsigned depth)
{
    Dwarf_Die type, inner;
    uint64_t distance = 0;
    if (depth > DEPTH_MAX || planner->plan.count == PLACES_MAX || has_opaque_type(holder) ||
        !type_of(holder, &type))
        return;
    if (is_counter(&type)) {
        place.suffix = xstrdup(buffer_text(&planner->suffix));
        place.type = type;
        place.size = (uint8_t)type_size(&type);
        place.is_signed = type_is_signed(&type);
        array_push(&planner->plan, place);
    } else if (wrapper_member(&type, &inner, &distance)) {
        place.distance += distance;
        add_places(planner, &inner, place, joint, depth);
    } else if (type_is_record(&type) && dwarf_tag(&type) != DW_TAG_union_type) {
        add_members(planner, &type, place, joint, depth);
    } else if (type_is_pointer(&type) && !place.is_behind_pointer && type_of(&type, &inner)) {
        const bool is_transparent = pointer_is_transparent(&type, planner->fortran);
        const struct counter_place target = {.is_behind_pointer = true,
                                             .pointer_distance = place.distance};
        if (is_transparent ||
            (type_is_record(&inner) && !wrapper_member(&inner, &inner, &distance)))
            add_places(planner, &type, target, is_transparent ? "." : "->", depth + 1);
    }
}

counter_plan counter_plan_of(Dwarf_Die *variable, bool fortran)
{
    struct planner planner = {.fortran = fortran};
    add_places(&planner, variable, (struct counter_place){0}, ".", 0);
    buffer_free(&planner.suffix);
    return planner.plan;
}

void counter_plan_free(counter_plan *plan)
{
    array_each (place, plan)
        free(place->suffix);
    array_free(plan);
}
