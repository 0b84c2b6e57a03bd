#include "collectors/variables/statics.h"

#include "symbols/die.h"
#include "symbols/object.h"

#include <dwarf.h>

/* What stands for a frame when a module's globals are read. It points into itself. */
struct module_frame {
    struct debug_frame debug;
    struct native_frame native;
};

static void module_frame_set(struct module_frame *frame, const struct snapshot *snapshot,
                             const struct loaded_module *module)
{
    frame->native = (struct native_frame){.module = module, .lookup_pc = module->bias};
    frame->debug = (struct debug_frame){.snapshot = snapshot, .native = &frame->native};
}

static bool is_thread_local(const struct global *global)
{
    if (global->has_thread_position)
        return true;
    Dwarf_Die variable = global->die;
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    return dwarf_attr_integrate(&variable, DW_AT_location, &attribute) &&
           dwarf_getlocation(&attribute, &operations, &count) == 0 && count > 1 &&
           (operations[1].atom == DW_OP_form_tls_address ||
            operations[1].atom == DW_OP_GNU_push_tls_address);
}

/* A zeroed location if it cannot be known. */
static struct location location_of_global(const struct module_frame *frame,
                                          const struct global *global)
{
    const struct loaded_module *module = frame->native.module;
    const struct loaded_module *program = process_executable(frame->debug.snapshot->process);
    Dwarf_Die die = global->die;
    struct location location = global->has_thread_position
                                   ? location_in_thread(&frame->debug, global->thread_position)
                                   : location_of_variable(&frame->debug, &die);
    if (global->is_declaration && global_definition(module->object, global))
        location = location_in_memory(module->bias + global_definition(module->object, global));
    /* Once the program has a library's variable too, as a copy or a COMMON block, all use that. */
    struct object_symbol copy, own;
    if (location.in_memory && global->symbol && program && program->object &&
        !module->is_executable && object_symbol_exported(program->object, global->symbol, &copy) &&
        object_symbol_exported(module->object, global->symbol, &own)) {
        if (is_thread_local(global))
            return (struct location){0};
        location.address += program->bias + copy.start - (module->bias + own.start);
    }
    return location;
}

static void visit_units(const struct module_frame *frame, const unit_globals_list *units,
                        size_t first, bool with_declarations,
                        const struct variable_visitor *visitor)
{
    /* By number, since a visitor that seeks a type makes the list of all units grow. */
    for (size_t i = first; i < units->count; i++) {
        const struct unit_globals *unit = units->items[i];
        array_each (global, &unit->variables) {
            if ((global->is_declaration && !with_declarations) ||
                !visitor->wants(visitor->context, global->scope, global->name, global->fortran))
                continue;
            const struct variable variable = {
                .name = global->name,
                .scope = global->scope,
                .is_per_thread = is_thread_local(global),
                .value = {&native_language,
                          .native = {.frame = &frame->debug,
                                     .holder = global->die,
                                     .location = location_of_global(frame, global),
                                     .fortran = global->fortran}}};
            if (!global->is_declaration || variable.value.native.location.in_memory)
                visitor->take(visitor->context, &variable);
        }
    }
}

void statics_each_visible(const struct chosen_frames *chosen, int64_t deadline_ms,
                          const struct variable_visitor *visitor)
{
    AUTO_ARRAY unit_globals_list units = {0};
    for (const struct chosen_frame *at = chosen->items; at < chosen->items + chosen->count; at++) {
        const struct loaded_module *module = at->debug.native->module;
        const size_t first = units.count;
        struct module_frame frame;
        module_frame_set(&frame, at->debug.snapshot, module);
        globals_add_visible(module->object, &at->scope->scopes.unit, deadline_ms, &units);
        visit_units(&frame, &units, first, true, visitor);
    }
}

bool statics_each_in_module(const struct snapshot *snapshot, const struct loaded_module *module,
                            int64_t deadline_ms, const struct variable_visitor *visitor)
{
    bool is_whole = true;
    struct module_frame frame;
    module_frame_set(&frame, snapshot, module);
    visit_units(&frame, globals_of_object(module->object, deadline_ms, &is_whole), 0, false,
                visitor);
    return is_whole;
}
