#include "symbols/globals.h"

#include "arch/registers.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "symbols/debug_info.h"
#include "symbols/die.h"
#include "symbols/object_private.h"

#include <dwarf.h>

enum { NESTING_MAX = 16 };

/* How far a pass over all units has come. */
struct pass {
    Dwarf_CU *last;
    bool is_over;
};

struct globals {
    Dwarf *dwarf;
    unit_globals_list units;
    struct map unit_by_address; /* these three hold an index plus one */
    struct map unit_by_module;
    struct map type_by_name;
    ARRAY(Dwarf_Die) types;
    struct intern names;
    thread_symbol_list thread_symbols; /* only where DWARF leaves their places out */
    struct pass all, fortran;
};

static void destroy(void *data)
{
    struct globals *globals = data;
    array_each (item, &globals->units) {
        struct unit_globals *unit = (struct unit_globals *)*item;
        array_free(&unit->variables);
        array_free(&unit->used_modules);
        free(unit);
    }
    array_free(&globals->units);
    array_free(&globals->types);
    array_free(&globals->thread_symbols);
    map_free(&globals->unit_by_address);
    map_free(&globals->unit_by_module);
    map_free(&globals->type_by_name);
    intern_free(&globals->names);
    free(globals);
}

static struct globals *globals_of(struct object *object)
{
    struct object_index *index = object_index(object, INDEX_GLOBALS);
    if (!index->data) {
        struct globals *globals = xcalloc(1, sizeof *globals);
        const struct debug_info *info = object_debug_info(object);
        globals->dwarf = info ? debug_info_dwarf(info) : NULL;
        if (!CPU_LOCATES_THREAD_LOCALS && object_segment_find(object, PT_TLS))
            globals->thread_symbols = object_thread_symbols(object);
        *index = (struct object_index){globals, destroy};
    }
    return index->data;
}

static uint32_t joined_name(struct globals *globals, const char *scope, const char *name)
{
    AUTO_BUFFER joined = {0};
    if (*scope)
        buffer_printf(&joined, "%s::", scope);
    buffer_puts(&joined, name);
    return intern_add(&globals->names, buffer_text(&joined), joined.length);
}

/* An anonymous namespace adds nothing. */
static const char *inner_scope(struct globals *globals, const char *scope, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    return name ? intern_bytes(&globals->names, joined_name(globals, scope, name)) : scope;
}

static const char *scope_around(struct globals *globals, Dwarf_Die *die)
{
    Dwarf_Die parents[NESTING_MAX];
    const size_t count = die_parents(die, parents, NESTING_MAX);
    const char *scope = "";
    for (size_t i = 0; i < count; i++)
        scope = inner_scope(globals, scope, &parents[i]);
    return scope;
}

struct reader {
    struct globals *globals;
    struct unit_globals *unit;
};

/* `file` is that of a static variable, else NULL. Two that fit equally give none. */
static void find_thread_position(const struct globals *globals, struct global *global,
                                 const char *file)
{
    size_t count = 0;
    array_each (symbol, &globals->thread_symbols) {
        if (text_equal(symbol->name, die_symbol(&global->die)) &&
            (!file ||
             (symbol->file && text_equal(text_basename(symbol->file), text_basename(file))))) {
            global->thread_position = symbol->position;
            count++;
        }
    }
    global->has_thread_position = count == 1;
}

static void add_variable(const struct reader *reader, Dwarf_Die *die, const char *scope,
                         const char *block_symbol)
{
    struct global global = {.die = *die,
                            .name = die_string(die, DW_AT_name),
                            .scope = scope,
                            .symbol = block_symbol,
                            .is_declaration = dwarf_hasattr(die, DW_AT_declaration)};
    const bool is_external = die_flag(die, DW_AT_external);
    if (!global.name || (global.is_declaration && !is_external) ||
        die_flag(die, DW_AT_artificial) || text_starts_with(global.name, "__"))
        return;
    Dwarf_Die declaration = die_declaration(die);
    Dwarf_Die unit = die_source_unit(die);
    global.fortran = unit_is_fortran(&unit);
    if (declaration.addr != die->addr && !block_symbol)
        global.scope = scope_around(reader->globals, &declaration);
    if (!*global.scope && !is_external && dwarf_diename(&unit))
        global.scope = text_basename(dwarf_diename(&unit));
    if (is_external && !block_symbol)
        global.symbol = die_symbol(die);
    if (!global.is_declaration && !block_symbol && !dwarf_hasattr(die, DW_AT_location))
        find_thread_position(reader->globals, &global, is_external ? NULL : dwarf_diename(&unit));
    /* Link-time optimisation describes a variable twice, and gives only its copy an address. */
    if (!is_external || global.has_thread_position || global.is_declaration ||
        dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr_integrate(die, DW_AT_const_value))
        array_push(&reader->unit->variables, global);
}

static void add_type(struct globals *globals, Dwarf_Die *type, const char *scope)
{
    const char *name = dwarf_diename(type);
    if (!name || dwarf_hasattr(type, DW_AT_declaration))
        return;
    uint64_t *number = map_slot(&globals->type_by_name, joined_name(globals, scope, name));
    if (!*number) {
        array_push(&globals->types, *type);
        *number = globals->types.count;
    }
}

static void add_module(const struct reader *reader, Dwarf_Die *module)
{
    struct globals *globals = reader->globals;
    const char *name = dwarf_diename(module);
    if (name && dwarf_hasattr(module, DW_AT_declaration))
        array_push(&reader->unit->used_modules, name);
    else if (name)
        *map_slot(&globals->unit_by_module, joined_name(globals, "", name)) = globals->units.count;
}

static void add_common_block(const struct reader *reader, Dwarf_Die *block)
{
    const char *name = die_string(block, DW_AT_name);
    die_each_child (member, block)
        if (name && dwarf_tag(&member) == DW_TAG_variable)
            add_variable(reader, &member, name, die_symbol(block));
}

static bool is_standard_namespace(Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    return name && (text_equal(name, "std") || text_starts_with(name, "__"));
}

/* `scope` is NULL inside a Fortran procedure, where only COMMON blocks count. */
static void add_children(const struct reader *reader, Dwarf_Die *parent, const char *scope,
                         unsigned depth)
{
    if (depth > NESTING_MAX)
        return;
    die_each_child (die, parent) {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_common_block)
            add_common_block(reader, &die);
        else if (tag == DW_TAG_subprogram && reader->unit->fortran)
            add_children(reader, &die, NULL, depth + 1);
        if (!scope)
            continue;
        if (tag == DW_TAG_module)
            add_module(reader, &die);
        if (tag == DW_TAG_variable || tag == DW_TAG_constant)
            add_variable(reader, &die, scope, NULL);
        else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
            add_type(reader->globals, &die, scope);
        else if (tag == DW_TAG_module || (tag == DW_TAG_namespace && !is_standard_namespace(&die)))
            add_children(reader, &die, inner_scope(reader->globals, scope, &die), depth + 1);
    }
}

static const struct unit_globals *read_unit(struct globals *globals, Dwarf_Die *die)
{
    uint64_t *number = map_slot(&globals->unit_by_address, (uintptr_t)die->addr);
    if (*number)
        return globals->units.items[*number - 1];
    struct unit_globals *unit = xcalloc(1, sizeof *unit);
    unit->fortran = unit_is_fortran(die);
    array_push(&globals->units, unit);
    *number = globals->units.count;
    add_children(&(struct reader){globals, unit}, die, "", 0);
    return unit;
}

/* Reads one more unit. False at the end, and past the deadline. */
static bool advance(struct globals *globals, struct pass *pass, int64_t deadline_ms)
{
    if (pass->is_over || clock_ms() >= deadline_ms)
        return false;
    uint8_t type = 0;
    Dwarf_Die unit, split;
    pass->is_over = !globals->dwarf || dwarf_get_units(globals->dwarf, pass->last, &pass->last,
                                                       NULL, &type, &unit, &split) != 0;
    if (pass->is_over)
        return false;
    Dwarf_Die *die = type == DW_UT_skeleton && split.addr ? &split : &unit;
    if (die->addr && (pass == &globals->all || unit_is_fortran(die)))
        read_unit(globals, die);
    return true;
}

static void add_once(unit_globals_list *list, const struct unit_globals *unit)
{
    array_each (known, list)
        if (*known == unit)
            return;
    array_push(list, unit);
}

void globals_add_visible(struct object *object, Dwarf_Die *unit, int64_t deadline_ms,
                         unit_globals_list *list)
{
    struct globals *globals = globals_of(object);
    size_t next = list->count;
    for (add_once(list, read_unit(globals, unit)); next < list->count; next++) {
        const struct unit_globals *user = list->items[next];
        array_each (name, &user->used_modules) {
            const uint32_t key = joined_name(globals, "", *name);
            const uint64_t *number = map_find(&globals->unit_by_module, key);
            while (!number && advance(globals, &globals->fortran, deadline_ms))
                number = map_find(&globals->unit_by_module, key);
            if (number)
                add_once(list, globals->units.items[*number - 1]);
        }
    }
}

const unit_globals_list *globals_of_object(struct object *object, int64_t deadline_ms,
                                           bool *is_whole)
{
    struct globals *globals = globals_of(object);
    while (advance(globals, &globals->all, deadline_ms))
        continue;
    *is_whole &= globals->all.is_over || !globals->dwarf;
    return &globals->units;
}

uint64_t global_definition(struct object *object, const struct global *global)
{
    struct global *own = (struct global *)global;
    struct object_symbol symbol;
    if (!own->is_sought && own->symbol && object_symbol_find(object, own->symbol, &symbol) &&
        !symbol.is_thread_local)
        own->definition = symbol.start;
    own->is_sought = true;
    return own->definition;
}

void globals_complete_type(struct object *object, int64_t deadline_ms, Dwarf_Die *type)
{
    const char *name = dwarf_diename(type);
    if (!name || !dwarf_hasattr(type, DW_AT_declaration))
        return;
    struct globals *globals = globals_of(object);
    const uint32_t key = joined_name(globals, scope_around(globals, type), name);
    const uint64_t *number = map_find(&globals->type_by_name, key);
    while (!number && advance(globals, &globals->all, deadline_ms))
        number = map_find(&globals->type_by_name, key);
    if (number)
        *type = globals->types.items[*number - 1];
}
