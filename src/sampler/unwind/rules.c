#include "sampler/unwind/rules.h"

#include "base/text.h"
#include "runtimes/mpi_names.h"
#include "symbols/role.h"

#include <dwarf.h>

enum { RULE_LIMIT = 8192 };

struct rule_cache {
    Dwarf_CFI *exception_frames; /* .eh_frame */
    Dwarf *dwarf;                /* only for .debug_frame */
    bool sought_debug_frames;
    struct map index_by_offset;
    ARRAY(struct frame_rule *) rules;
};

static Dwarf_CFI *debug_frames(struct rule_cache *cache, struct object *object)
{
    if (!cache->sought_debug_frames) {
        cache->sought_debug_frames = true;
        uint64_t offset;
        size_t size;
        if (!object_section(object, ".debug_frame", &offset, &size))
            object = object_debug_file(object);
        if (object && object_section(object, ".debug_frame", &offset, &size) && object_elf(object))
            cache->dwarf = dwarf_begin_elf(object_elf(object), DWARF_C_READ, NULL);
    }
    return cache->dwarf ? dwarf_getcfi(cache->dwarf) : NULL;
}

static bool fits_offset(Dwarf_Word offset)
{
    return (int64_t)offset == (int32_t)offset;
}

static struct rule rule_from_operations(const Dwarf_Op *operations, size_t count, bool is_value)
{
    const Dwarf_Op *first = operations;
    const Dwarf_Op *last = operations + count - 1;
    if (count == 1 && first->atom == DW_OP_regx && first->number < REGISTER_COUNT)
        return (struct rule){.kind = RULE_REGISTER, .number = (unsigned char)first->number};
    if (count == 1 && is_value && first->atom == DW_OP_bregx && first->number < REGISTER_COUNT &&
        fits_offset(first->number2))
        return (struct rule){.kind = RULE_REGISTER,
                             .number = (unsigned char)first->number,
                             .offset = (int32_t)first->number2};
    if (count == 2 && !is_value && first->atom == DW_OP_call_frame_cfa &&
        last->atom == DW_OP_plus_uconst && fits_offset(last->number))
        return (struct rule){.kind = RULE_AT_CFA, .offset = (int32_t)last->number};
    if (last->atom == DW_OP_stack_value) {
        is_value = true;
        count--;
    }
    if (count == 0 || count > UINT16_MAX)
        return (struct rule){.kind = RULE_UNKNOWN};
    return (struct rule){
        .kind = is_value ? RULE_EXPRESSION_IS : RULE_EXPRESSION,
        .operation_count = (unsigned short)count,
        .operations = xmemdup(operations, count * sizeof *operations),
    };
}

static struct rule register_rule(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
        return (struct rule){.kind = RULE_UNKNOWN};
    if (count)
        return rule_from_operations(operations, count, false);
    /* The ABI decides, not libdw: up to 0.188 at least it preserves rax in place of rbx. */
    bool preserved = REGISTERS_CALLEE_SAVED >> number & 1;
    return (struct rule){.kind = preserved ? RULE_SAME : RULE_UNKNOWN};
}

static bool read_cfi(Dwarf_CFI *cfi, uint64_t offset, struct frame_rule *rule)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count = 0;
    if (!cfi || dwarf_cfi_addrframe(cfi, offset, &frame) != 0 ||
        dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_return) != REGISTER_PC ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        return false;
    rule->cfa = rule_from_operations(operations, count, true);
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (number != REGISTER_SP)
            rule->registers[number] = register_rule(frame, number);
    return true;
}

/* A function that has an MPI call's name, in a file that is no part of MPI. */
static bool is_wrapper(const struct module_file *file, const char *name)
{
    struct object_symbol symbol;
    return file->role == LIBRARY_OTHER && !text_starts_with(name, "PMPI_") &&
           !object_symbol_find(file->object, MPI_IMPLEMENTATION_SYMBOL, &symbol);
}

static struct frame_rule *rule_create(struct module_file *file, uint64_t offset)
{
    struct frame_rule *rule = xcalloc(1, sizeof *rule);
    if (!file->object)
        return rule;
    if (object_symbol_at(file->object, offset, &rule->symbol)) {
        rule->is_mpi_call = mpi_canonical_name(rule->symbol.name, file->path) &&
                            !is_wrapper(file, rule->symbol.name);
        rule->stands_in_for_runtime = function_stands_in_for_libc(rule->symbol.name) ||
                                      role_of_function(rule->symbol.name) != CODE_APPLICATION;
        rule->is_device_call = library_device_of_symbol(rule->symbol.name) != NULL;
    } else {
        rule->symbol = (struct object_symbol){0};
    }
    rule->has_cfi = read_cfi(file->rules->exception_frames, offset, rule) ||
                    read_cfi(debug_frames(file->rules, file->object), offset, rule);
    return rule;
}

struct frame_rule *rule_find(struct module_file *file, uint64_t offset)
{
    if (!file->rules) {
        file->rules = xcalloc(1, sizeof *file->rules);
        if (file->object && object_elf(file->object))
            file->rules->exception_frames = dwarf_getcfi_elf(object_elf(file->object));
    }
    struct rule_cache *cache = file->rules;
    uint64_t *number = map_slot(&cache->index_by_offset, offset);
    if (!*number) {
        array_push(&cache->rules, rule_create(file, offset));
        *number = cache->rules.count;
    }
    return cache->rules.items[*number - 1];
}

static void rules_clear(struct rule_cache *cache)
{
    array_each (rule, &cache->rules) {
        free((*rule)->cfa.operations);
        for (size_t i = 0; i < REGISTER_COUNT; i++)
            free((*rule)->registers[i].operations);
        free(*rule);
    }
    array_free(&cache->rules);
    map_free(&cache->index_by_offset);
}

void rule_cache_begin_sample(struct rule_cache *cache)
{
    if (!cache)
        return;
    if (cache->rules.count > RULE_LIMIT)
        rules_clear(cache);
    array_each (rule, &cache->rules)
        (*rule)->session_id = 0;
}

void rule_cache_free(struct rule_cache *cache)
{
    if (!cache)
        return;
    rules_clear(cache);
    if (cache->exception_frames)
        dwarf_cfi_end(cache->exception_frames);
    dwarf_end(cache->dwarf);
    free(cache);
}
