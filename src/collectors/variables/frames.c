#include "collectors/variables/frames.h"

#include "base/intern.h"
#include "base/text.h"
#include "runtimes/libraries.h"
#include "sampler/unwind/unwind.h"
#include "symbols/die.h"
#include "symbols/source.h"

#include <ctype.h>
#include <dwarf.h>

enum { CACHED_MAX = 1024, VARIABLES_PER_FRAME_MAX = 512 };

static const char slot_key;

struct scope_cache {
    struct intern keys; /* of an object and an offset; id - 1 indexes `scopes` */
    ARRAY(struct scope *) scopes;
    struct intern functions;
};

static void cache_destroy(void *slot)
{
    struct scope_cache *cache = slot;
    array_each (scope, &cache->scopes) {
        if (*scope)
            array_free(&(*scope)->variables);
        free(*scope);
    }
    array_free(&cache->scopes);
    intern_free(&cache->keys);
    intern_free(&cache->functions);
    free(cache);
}

/* Every rank of a host shares it. It starts anew if running code has made it large. */
static struct scope_cache *scope_cache_of(struct process *process)
{
    struct scope_cache *cache = process_host_slot(process, &slot_key);
    if (!cache || cache->scopes.count > CACHED_MAX) {
        cache = xcalloc(1, sizeof *cache);
        process_set_host_slot(process, &slot_key, cache, cache_destroy);
    }
    return cache;
}

/* The name of a variable that the programmer declared here, else NULL. */
static const char *declared_name(Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_name);
    if (!name || dwarf_hasattr(die, DW_AT_declaration) || die_flag(die, DW_AT_external))
        return NULL;
    /* `this`, captures and gfortran's assumed-shape dummies are marked as the compiler's too. */
    bool spelt_by_hand = isalpha((unsigned char)name[0]) && !strpbrk(name, ".@");
    return spelt_by_hand || !die_flag(die, DW_AT_artificial) ? name : NULL;
}

/* The variables of one logical frame, which start at `first` in the scope's list. */
struct frame_list {
    struct scope *scope;
    size_t first;
    const char *function;
    uint8_t inlined_below;
};

static void add_children(const struct frame_list *list, Dwarf_Die *parent, int tag)
{
    struct scope *scope = list->scope;
    die_each_child (die, parent) {
        const char *name = dwarf_tag(&die) == tag ? declared_name(&die) : NULL;
        if (!name)
            continue;
        size_t at = list->first;
        while (at < scope->variables.count && !text_equal(scope->variables.items[at].name, name))
            at++;
        if (at < scope->variables.count)
            scope->variables.items[at].die = die;
        else if (at - list->first < VARIABLES_PER_FRAME_MAX)
            array_push(&scope->variables, (struct scope_variable){die, name, list->function,
                                                                  tag == DW_TAG_formal_parameter,
                                                                  list->inlined_below, false});
    }
}

/*
 * A variable of which nothing is left may appear only in the abstract copy of its scope, so that
 * copy comes first and gives the order. An inner block's variable hides an outer one of its name.
 */
static void add_frame(const struct frame_list *list, size_t first_scope, size_t end_scope)
{
    static const int tags[] = {DW_TAG_formal_parameter, DW_TAG_variable};
    for (size_t t = 0; t < COUNT_OF(tags); t++) {
        for (size_t i = first_scope; i < end_scope; i++) {
            Dwarf_Die *block = &list->scope->scopes.scopes[i];
            Dwarf_Die origin;
            if (die_follow(block, DW_AT_abstract_origin, &origin) && !die_has_code(&origin))
                add_children(list, &origin, tags[t]);
            add_children(list, block, tags[t]);
        }
    }
}

/* gfortran writes a `main` that calls the program, and describes its C arguments wrongly. */
static bool is_start_up(Dwarf_Die *function)
{
    const char *name = die_string(function, DW_AT_name);
    return name && text_equal(name, "main") && !die_flag(function, DW_AT_main_subprogram);
}

static struct scope *scope_create(struct intern *functions, struct object *object, uint64_t offset)
{
    struct debug_info *info = object_debug_info(object);
    struct scope *scope = xcalloc(1, sizeof *scope);
    if (!info || !debug_info_scopes(info, offset, &scope->scopes) || scope->scopes.count == 0) {
        free(scope);
        return NULL;
    }
    Dwarf_Die unit = die_source_unit(&scope->scopes.scopes[0]);
    scope->fortran = unit_is_fortran(&unit);
    struct frame_list list = {.scope = scope};
    for (size_t end = scope->scopes.count, i = end; i-- > 0;) {
        if (!source_scope_starts_frame(&scope->scopes, i))
            continue;
        AUTO_FREE char *name = source_scope_function(&scope->scopes, i);
        list.function =
            intern_bytes(functions, intern_add(functions, name, name ? strlen(name) : 0));
        list.first = scope->variables.count;
        if (!scope->fortran || !is_start_up(&scope->scopes.scopes[i]))
            add_frame(&list, i, end);
        list.inlined_below++;
        end = i;
    }
    return scope;
}

/* NULL when no debug information describes a function there. */
static struct scope *scope_at(struct scope_cache *cache, const struct native_frame *frame)
{
    uint64_t offset = frame->lookup_pc - frame->module->bias;
    uint64_t key[] = {(uintptr_t)frame->module->object, offset};
    uint32_t id = intern_add(&cache->keys, key, sizeof key);
    if (id > cache->scopes.count)
        array_push(&cache->scopes, scope_create(&cache->functions, frame->module->object, offset));
    return cache->scopes.items[id - 1];
}

void frames_choose(struct chosen_frames *chosen, const struct snapshot *snapshot,
                   const stack_id *stacks, bool (*is_worth_reading)(struct object *object))
{
    struct scope_cache *cache = scope_cache_of(snapshot->process);
    struct frame_cursor cursor = {0};
    chosen->count = 0;
    for (size_t i = 0; i < snapshot->frame_count; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        if ((stacks && !stacks[i]) ||
            (chosen->count >= INNERMOST_FRAMES && snapshot->frame_count - i > OUTERMOST_FRAMES) ||
            !module_is_application(frame->module) ||
            (is_worth_reading && !is_worth_reading(frame->module->object)))
            continue;
        struct scope *scope = scope_at(cache, frame);
        if (!scope)
            continue;
        struct chosen_frame *next = &chosen->items[chosen->count++];
        *next =
            (struct chosen_frame){{.snapshot = snapshot, .native = frame, .scopes = &scope->scopes},
                                  scope,
                                  stacks ? stacks[i] : 0};
        frame_cursor_registers(&cursor, snapshot, i, &next->debug.registers);
        if (chosen->count > 1 && next[-1].debug.native == frame - 1)
            next[-1].debug.caller = &next->debug;
    }
}

bool module_is_application(const struct loaded_module *module)
{
    return module && module->object && module->runtime->role == ROLE_APPLICATION;
}

struct variable frame_variable(const struct chosen_frame *frame, struct scope_variable *found)
{
    const struct native_value value = {.frame = &frame->debug,
                                       .holder = found->die,
                                       .location = location_of_variable(&frame->debug, &found->die),
                                       .fortran = frame->scope->fortran,
                                       .is_parameter = found->is_parameter};
    return (struct variable){.name = found->name,
                             .scope = found->function,
                             .stack = frame->stack,
                             .inlined_below = found->inlined_below,
                             .is_parameter = found->is_parameter,
                             .is_per_thread = true,
                             .may_be_unassigned = found->may_be_unassigned,
                             .value = {&native_language, .native = value}};
}

void frames_each_variable(const struct chosen_frames *chosen,
                          const struct variable_visitor *visitor)
{
    for (const struct chosen_frame *at = chosen->items; at < chosen->items + chosen->count; at++) {
        array_each (found, &at->scope->variables) {
            if (visitor->wants(visitor->context, found->function, found->name,
                               at->scope->fortran)) {
                const struct variable variable = frame_variable(at, found);
                visitor->take(visitor->context, &variable);
            }
        }
    }
}
