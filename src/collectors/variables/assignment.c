#include "collectors/variables/assignment.h"

#include "arch/code.h"
#include "symbols/die.h"
#include "symbols/linkage.h"
#include "symbols/object.h"

#include <dwarf.h>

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

static void close_decoder(void *slot)
{
    decoder_close(*(struct decoder **)slot);
    free(slot);
}

/* NULL on a host without Capstone. */
static struct decoder *host_decoder(struct process *process)
{
    static const char key;
    struct decoder **slot = process_host_slot(process, &key);
    if (!slot) {
        slot = xmalloc(sizeof(struct decoder *));
        *slot = decoder_open();
        process_set_host_slot(process, &key, slot, close_decoder);
    }
    return *slot;
}

void frame_find_unassigned(const struct chosen_frame *frame)
{
    if (frame->scope->knows_unassigned)
        return;
    frame->scope->knows_unassigned = true;
    struct scope_variable *variables = frame->scope->variables.items;
    AUTO_ARRAY ARRAY(struct stack_variable) slots = {0};
    AUTO_ARRAY id_array owners = {0};
    for (uint32_t i = 0; i < frame->scope->variables.count; i++) {
        struct stack_variable slot;
        if (has_fixed_slot(&frame->debug, &variables[i], &slot)) {
            array_push(&slots, slot);
            array_push(&owners, i);
        }
    }
    const bool is_traced =
        slots.count > 0 &&
        trace_slots(frame, host_decoder(frame->debug.snapshot->process), slots.items, slots.count);
    for (size_t i = 0; i < slots.count; i++) {
        struct scope_variable *variable = &variables[owners.items[i]];
        variable->may_be_unassigned =
            !(is_traced ? slots.items[i].is_assigned : is_declared_above(frame, &variable->die));
    }
}
