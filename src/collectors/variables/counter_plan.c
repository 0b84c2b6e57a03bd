#include "collectors/variables/counter_plan.h"

#include "arch/code.h"
#include "base/text.h"
#include "collectors/variables/types.h"
#include "symbols/die.h"
#include "symbols/linkage.h"
#include "symbols/object.h"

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

/* Where the compiler lists a variable's places by instruction, the list starts once it is set. */
static bool has_fixed_slot(const struct debug_frame *frame, struct scope_variable *variable,
                           struct stack_variable *slot)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (variable->is_parameter || !type_of(&variable->die, &type) ||
        !attribute_sole_operation(dwarf_attr_integrate(&variable->die, DW_AT_location, &attribute)))
        return false;
    const struct location location = location_of_variable(frame, &variable->die);
    *slot = (struct stack_variable){location.address, type_size(&type), false};
    return location.in_memory && location.address + STACK_RED_ZONE >= frame->native->sp &&
           location.address < frame->native->cfa;
}

static bool is_declared_above(const struct chosen_frame *frame, Dwarf_Die *variable)
{
    const struct native_frame *native = frame->debug.native;
    Dwarf_Line *row =
        dwarf_getsrc_die(&frame->scope->scopes.line_unit, native->lookup_pc - native->module->bias);
    int line = 0;
    int declared = 0;
    return row && dwarf_lineno(row, &line) == 0 && dwarf_decl_line(variable, &declared) == 0 &&
           declared < line;
}

static bool trace_slots(const struct chosen_frame *frame, struct decoder *decoder,
                        struct stack_variable *slots, size_t count)
{
    const struct loaded_module *module = frame->debug.native->module;
    const uint64_t offset = frame->debug.native->lookup_pc - module->bias;
    const struct code_file file = {.object = module->object,
                                   .bytes_at = object_bytes_at,
                                   .function_around = object_function_around,
                                   .is_linkage_stub = object_is_linkage_stub};
    /* A function's first range has its entry, also where the frame is in a part that was moved. */
    Dwarf_Addr base = 0, entry = offset, end = 0;
    dwarf_ranges(&frame->scope->scopes.scopes[0], 0, &base, &entry, &end);
    struct routine routine;
    const bool is_traced =
        routine_decode(&routine, decoder, &file, entry) &&
        routine_find_assigned(&routine, offset, &frame->debug.registers, slots, count);
    routine_free(&routine);
    return is_traced;
}

bool *frame_find_assigned(const struct chosen_frame *frame, struct decoder *decoder)
{
    struct scope_variable *variables = frame->scope->variables.items;
    bool *assigned = xcalloc(frame->scope->variables.count + 1, sizeof *assigned);
    AUTO_ARRAY ARRAY(struct stack_variable) slots = {0};
    AUTO_ARRAY id_array owners = {0};
    for (uint32_t i = 0; i < frame->scope->variables.count; i++) {
        struct stack_variable slot;
        assigned[i] = !has_fixed_slot(&frame->debug, &variables[i], &slot);
        if (!assigned[i]) {
            array_push(&slots, slot);
            array_push(&owners, i);
        }
    }
    const bool is_traced = slots.count && trace_slots(frame, decoder, slots.items, slots.count);
    for (size_t i = 0; i < slots.count; i++)
        assigned[owners.items[i]] = is_traced
                                        ? slots.items[i].is_assigned
                                        : is_declared_above(frame, &variables[owners.items[i]].die);
    return assigned;
}
