#include "symbols/pc_info.h"

#include "arch/abi.h"
#include "arch/decode.h"
#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "runtimes/mpi_names.h"
#include "symbols/linkage.h"
#include "symbols/object_private.h"

#include <dwarf.h>
#include <pthread.h>
#include <stdio.h>

enum { CACHED_MAX = 8192 };

struct jump_target {
    uint64_t start;
    struct object_symbol from;
};

struct pc_cache {
    struct object *object;
    const char *path;
    const struct runtime *runtime; /* of the file */
    Dwarf_CFI *exception_frames;   /* .eh_frame */
    Dwarf *dwarf;                  /* only for .debug_frame */
    bool sought_exception_frames;
    bool sought_debug_frames;
    struct map index_by_offset;
    ARRAY(struct pc_info *) infos;
    ARRAY(struct jump_target) jump_targets;
};

static Dwarf_CFI *exception_frames(struct pc_cache *cache)
{
    if (!cache->sought_exception_frames && object_elf(cache->object))
        cache->exception_frames = dwarf_getcfi_elf(object_elf(cache->object));
    cache->sought_exception_frames = true;
    return cache->exception_frames;
}

static Dwarf_CFI *debug_frames(struct pc_cache *cache)
{
    if (!cache->sought_debug_frames) {
        cache->sought_debug_frames = true;
        struct object *object = cache->object;
        if (!object_has_section(object, ".debug_frame"))
            object = object_debug_file(object);
        if (object_has_section(object, ".debug_frame"))
            cache->dwarf = object_begin_dwarf(object);
    }
    return cache->dwarf ? dwarf_getcfi(cache->dwarf) : NULL;
}

static bool fits_offset(Dwarf_Word offset)
{
    return (int64_t)offset == (int32_t)offset;
}

static struct cfi_rule rule_from_operations(const Dwarf_Op *operations, size_t count, bool is_value)
{
    const Dwarf_Op *first = operations;
    const Dwarf_Op *last = operations + count - 1;
    if (count == 1 && first->atom == DW_OP_regx && first->number < REGISTER_COUNT)
        return (struct cfi_rule){.kind = CFI_REGISTER, .number = (unsigned char)first->number};
    if (count == 1 && is_value && first->atom == DW_OP_bregx && first->number < REGISTER_COUNT &&
        fits_offset(first->number2))
        return (struct cfi_rule){.kind = CFI_REGISTER,
                                 .number = (unsigned char)first->number,
                                 .offset = (int32_t)first->number2};
    if (count == 2 && !is_value && first->atom == DW_OP_call_frame_cfa &&
        last->atom == DW_OP_plus_uconst && fits_offset(last->number))
        return (struct cfi_rule){.kind = CFI_AT_CFA, .offset = (int32_t)last->number};
    if (last->atom == DW_OP_stack_value) {
        is_value = true;
        count--;
    }
    if (count == 0 || count > UINT16_MAX)
        return (struct cfi_rule){.kind = CFI_UNKNOWN};
    return (struct cfi_rule){
        .kind = is_value ? CFI_EXPRESSION : CFI_AT_EXPRESSION,
        .operation_count = (unsigned short)count,
        .operations = xmemdup(operations, count * sizeof *operations),
    };
}

static struct cfi_rule register_rule(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
        return (struct cfi_rule){.kind = CFI_UNKNOWN};
    if (count)
        return rule_from_operations(operations, count, false);
    /* A leaf function leaves its return address in the link register, where there is one. */
    if (!operations && number == abi_return_address_column() && number != REGISTER_PC)
        return (struct cfi_rule){.kind = CFI_REGISTER, .number = (unsigned char)number};
    /* The ABI decides, not libdw, whose list of preserved registers is wrong in 0.188. */
    bool preserved = (uint64_t)REGISTERS_CALLEE_SAVED >> number & 1;
    return (struct cfi_rule){.kind = preserved ? CFI_SAME : CFI_UNKNOWN};
}

static bool read_cfi(Dwarf_CFI *cfi, uint64_t offset, struct pc_info *info)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count = 0;
    int return_column = abi_return_address_column();
    if (!cfi || dwarf_cfi_addrframe(cfi, offset, &frame) != 0 ||
        dwarf_frame_info(frame, NULL, NULL, &info->is_signal_return) != return_column ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        return false;
    info->cfa = rule_from_operations(operations, count, true);
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (number == REGISTER_PC || (number != REGISTER_SP && number != return_column))
            info->registers[number] =
                register_rule(frame, number == REGISTER_PC ? return_column : number);
    return true;
}

/* A function that has an MPI call's name, in a file that is no part of MPI. */
static bool is_wrapper(const struct pc_cache *cache, const char *name)
{
    struct object_symbol symbol;
    return !runtime_is_mpi(cache->runtime) && !runtime_is_opaque(cache->runtime) &&
           !text_starts_with(name, "PMPI_") &&
           !object_symbol_find(cache->object, MPI_IMPLEMENTATION_SYMBOL, &symbol);
}

static void classify(const struct pc_cache *cache, struct pc_info *info)
{
    const char *name = info->symbol.name;
    const struct runtime *by_name = runtime_of_function(name);
    if (mpi_canonical_name(name, cache->path) && !is_wrapper(cache, name))
        info->owner = runtime_with_role(ROLE_MPI);
    else if (runtime_is_opaque(by_name) && cache->runtime->role != ROLE_MPI)
        info->owner = by_name;
    info->may_be_runtime = by_name->role != ROLE_APPLICATION || function_stands_in_for_libc(name);
}

static struct pc_info *info_create(struct pc_cache *cache, uint64_t offset)
{
    struct pc_info *info = xcalloc(1, sizeof *info);
    info->owner = cache->runtime;
    if (!cache->object)
        return info;
    uint64_t start, size;
    if (object_symbol_at(cache->object, offset, &info->symbol))
        classify(cache, info);
    else if (object_function_around(cache->object, offset, &start, &size))
        info->unnamed_start = start;
    info->has_cfi = read_cfi(exception_frames(cache), offset, info) ||
                    read_cfi(debug_frames(cache), offset, info);
    return info;
}

struct pc_cache *pc_cache_create(struct object *object, const char *path)
{
    struct pc_cache cache = {.object = object, .path = path, .runtime = runtime_of_file(path)};
    return xmemdup(&cache, sizeof cache);
}

/* One for all caches, since the decoder is shared too. */
static pthread_mutex_t lookup_lock = PTHREAD_MUTEX_INITIALIZER;

struct pc_info *pc_cache_find(struct pc_cache *cache, uint64_t offset)
{
    pthread_mutex_lock(&lookup_lock);
    uint64_t *number = map_slot(&cache->index_by_offset, offset);
    if (!*number) {
        array_push(&cache->infos, info_create(cache, offset));
        *number = cache->infos.count;
    }
    struct pc_info *info = cache->infos.items[*number - 1];
    pthread_mutex_unlock(&lookup_lock);
    return info;
}

static bool exports_jump(struct object *object, const char *name, uint64_t destination,
                         struct object_symbol *symbol)
{
    size_t size;
    if (!object_symbol_exported(object, name, symbol))
        return false;
    const unsigned char *code = object_bytes_at(object, symbol->start, &size);
    return code && size >= symbol->size &&
           function_jumps_to(code, symbol->size, symbol->start, destination);
}

static struct object_symbol only_call_that_jumps_to(struct object *object, uint64_t destination)
{
    struct object_symbol only = {0}, symbol;
    size_t count;
    const struct mpi_call *calls = mpi_calls(&count);
    for (size_t i = 0; i < count; i++) {
        char name[64], large_name[64];
        snprintf(name, sizeof name, "P%s", calls[i].name);
        snprintf(large_name, sizeof large_name, "P%s_c", calls[i].name);
        if (!exports_jump(object, name, destination, &symbol) &&
            !exports_jump(object, large_name, destination, &symbol))
            continue;
        if (only.name)
            return (struct object_symbol){0};
        only = symbol;
    }
    return only;
}

static struct object_symbol find_mpi_entry(struct pc_cache *cache, uint64_t offset)
{
    uint64_t start, size;
    if (!cache->object || !object_function_around(cache->object, offset, &start, &size))
        return (struct object_symbol){0};
    array_each (known, &cache->jump_targets)
        if (known->start == start)
            return known->from;
    struct jump_target target = {start, only_call_that_jumps_to(cache->object, start)};
    return array_push(&cache->jump_targets, target)->from;
}

struct object_symbol pc_cache_mpi_entry(struct pc_cache *cache, uint64_t offset)
{
    pthread_mutex_lock(&lookup_lock);
    const struct object_symbol entry = find_mpi_entry(cache, offset);
    pthread_mutex_unlock(&lookup_lock);
    return entry;
}

uint64_t pc_cache_function_size(struct pc_cache *cache, uint64_t offset)
{
    uint64_t start, size;
    pthread_mutex_lock(&lookup_lock);
    const bool found =
        cache->object && object_function_around(cache->object, offset, &start, &size);
    pthread_mutex_unlock(&lookup_lock);
    return found && start == offset ? size : 0;
}

static void cache_clear(struct pc_cache *cache)
{
    array_each (info, &cache->infos) {
        free((*info)->cfa.operations);
        for (size_t i = 0; i < REGISTER_COUNT; i++)
            free((*info)->registers[i].operations);
        free(*info);
    }
    array_free(&cache->infos);
    map_free(&cache->index_by_offset);
}

void pc_cache_begin_sample(struct pc_cache *cache)
{
    if (cache->infos.count > CACHED_MAX)
        cache_clear(cache);
    array_each (info, &cache->infos)
        (*info)->session_id = 0;
}

void pc_cache_free(struct pc_cache *cache)
{
    if (!cache)
        return;
    cache_clear(cache);
    array_free(&cache->jump_targets);
    if (cache->exception_frames)
        dwarf_cfi_end(cache->exception_frames);
    dwarf_end(cache->dwarf);
    free(cache);
}
