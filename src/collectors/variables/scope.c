#include "collectors/variables/scope.h"

#include "base/intern.h"
#include "base/text.h"
#include "collectors/variables/type.h"
#include "symbols/die.h"
#include "symbols/source.h"

#include <ctype.h>
#include <dwarf.h>

enum { CACHED_MAX = 1024, VARIABLES_PER_FRAME_MAX = 512 };

struct scope_cache {
    struct intern places; /* of an object and an offset; id - 1 indexes `scopes` */
    ARRAY(struct scope *) scopes;
};

static void scope_destroy(struct scope *scope)
{
    if (!scope)
        return;
    array_each (variable, &scope->variables)
        free(variable->type_name);
    array_free(&scope->variables);
    free(scope);
}

static void cache_destroy(void *slot)
{
    struct scope_cache *cache = slot;
    array_each (scope, &cache->scopes)
        scope_destroy(*scope);
    array_free(&cache->scopes);
    intern_free(&cache->places);
    free(cache);
}

void scope_cache_trim(struct process *process)
{
    const struct scope_cache *cache = process_host_slot(process, SLOT_VARIABLES);
    if (!cache || cache->scopes.count > CACHED_MAX)
        process_set_host_slot(process, SLOT_VARIABLES, xcalloc(1, sizeof *cache), cache_destroy);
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
    uint8_t inlined_below;
};

static struct scope_variable *find_named(const struct frame_list *list, const char *name)
{
    for (size_t i = list->first; i < list->scope->variables.count; i++)
        if (text_equal(list->scope->variables.items[i].name, name))
            return &list->scope->variables.items[i];
    return NULL;
}

static void add_children(const struct frame_list *list, Dwarf_Die *parent, int tag)
{
    Dwarf_Die die;
    for (bool more = dwarf_child(parent, &die) == 0; more;
         more = dwarf_siblingof(&die, &die) == 0) {
        const char *name = dwarf_tag(&die) == tag ? declared_name(&die) : NULL;
        struct scope_variable *same = name ? find_named(list, name) : NULL;
        if (same)
            same->die = die;
        if (name && !same && list->scope->variables.count - list->first < VARIABLES_PER_FRAME_MAX)
            array_push(&list->scope->variables,
                       (struct scope_variable){die, name, NULL, tag == DW_TAG_formal_parameter,
                                               list->inlined_below});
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

static struct scope *scope_create(struct object *object, uint64_t offset)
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
        list.first = scope->variables.count;
        if (!scope->fortran || !is_start_up(&scope->scopes.scopes[i]))
            add_frame(&list, i, end);
        list.inlined_below++;
        end = i;
    }
    array_each (variable, &scope->variables) {
        struct buffer name = {0};
        type_append_name(&name, &variable->die, scope->fortran);
        variable->type_name = buffer_take(&name);
    }
    return scope;
}

struct scope *scope_at(struct process *process, const struct native_frame *frame)
{
    struct scope_cache *cache = process_host_slot(process, SLOT_VARIABLES);
    uint64_t offset = frame->lookup_pc - frame->module->bias;
    uint64_t key[] = {(uintptr_t)frame->module->object, offset};
    uint32_t id = intern_add(&cache->places, key, sizeof key);
    if (id > cache->scopes.count)
        array_push(&cache->scopes, scope_create(frame->module->object, offset));
    return cache->scopes.items[id - 1];
}
