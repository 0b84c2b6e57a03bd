#include "collectors/mpi/library.h"

#include <stdio.h>

#include "base/text.h"
#include "runtimes/libraries.h"
#include "symbols/object.h"

/* The run-time address of something that the module itself defines, or 0. */
static uint64_t address_in(const struct loaded_module *module, const char *name)
{
    struct object_symbol symbol;
    if (!module || !module->object)
        return 0;
    bool found = module->is_executable ? object_symbol_find(module->object, name, &symbol)
                                       : object_symbol_exported(module->object, name, &symbol);
    return found ? module->bias + symbol.start : 0;
}

static bool defines(void *library, const char *symbol)
{
    return address_in(((const struct mpi_library *)library)->module, symbol) != 0;
}

static uint64_t handle_of(const struct mpi_library *library, struct process *process,
                          enum mpi_handle which)
{
    const struct mpi_constant *handle = &library->abi->handles[which];
    return handle->symbol ? process_symbol_address(process, library->module, handle->symbol)
                          : handle->value;
}

struct mpi_library mpi_library_find(struct process *process)
{
    struct mpi_library library = {.abi = &unknown_abi};
    size_t count;
    const struct loaded_module *const *modules = process_modules(process, &count);
    for (size_t i = count; !library.module && i-- > 0;)
        if (address_in(modules[i], MPI_IMPLEMENTATION_SYMBOL))
            library.module = modules[i];
    if (library.module)
        library.abi = mpi_abi_identify(library.module->name, defines, &library);
    library.world = handle_of(&library, process, HANDLE_WORLD);
    library.no_op = handle_of(&library, process, HANDLE_NO_OP);
    return library;
}

/* A profiler may stand in for a function, and the program may hold a variable's copy. */
static uint64_t symbol_of(const struct mpi_library *library, struct process *process,
                          const char *name)
{
    uint64_t address =
        text_starts_with(name, "PMPI_") ? 0 : process_symbol_address(process, NULL, name);
    return address ? address : address_in(library->module, name);
}

#define SYMBOL_NAME(name) #name,

void mpi_library_describe(const struct mpi_library *library, struct process *process,
                          struct reader_exchange *exchange)
{
    static const char *const names[] = {READER_SYMBOLS(SYMBOL_NAME)};
    exchange->abi = mpi_abi_number(library->abi);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        exchange->symbols[i] = symbol_of(library, process, names[i]);
    for (size_t i = 0; i < MPI_OWN_SYMBOLS && library->abi->own_symbols[i]; i++)
        exchange->own_symbols[i] = symbol_of(library, process, library->abi->own_symbols[i]);
    for (enum mpi_handle which = 0; which < HANDLE_COUNT; which++)
        exchange->handles[which] = handle_of(library, process, which);
}

/* Until its first call, a lazily bound slot points back into its own module. */
static bool never_called(struct process *process, const struct loaded_module *module,
                         const struct import *import)
{
    uint64_t destination;
    return import->slot &&
           process_read(process, module->bias + import->slot, &destination, sizeof destination) &&
           process_module_at(process, destination) == module;
}

static size_t usage_rank(const struct mpi_call *call)
{
    size_t rank = 0;
    while (mpi_calls_most_used[rank] && !text_equal(mpi_calls_most_used[rank], call->name))
        rank++;
    return rank;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry_point *a = left, *b = right;
    size_t first = usage_rank(a->call), second = usage_rank(b->call);
    return first != second ? COMPARE(first, second) : COMPARE(a->call->kind, b->call->kind);
}

void entry_points_add(struct entry_points *points, const struct mpi_library *library,
                      const struct mpi_call *call, bool large_count)
{
    if ((call->kind == CALL_LOCAL && !mpi_call_can_poll(call)) || call->kind == CALL_INIT)
        return;
    char name[64];
    snprintf(name, sizeof name, "P%s%s", call->name, large_count ? "_c" : "");
    struct entry_point point = {call, address_in(library->module, name)};
    entry_list *list = mpi_call_can_poll(call) ? &points->polls : &points->others;
    array_each (known, list)
        if (known->address == point.address)
            return;
    if (point.address)
        array_push(list, point);
}

struct entry_points entry_points_find(struct code_cache *code, const struct mpi_library *library,
                                      struct process *process)
{
    struct entry_points points = {0};
    size_t count, imported = 0;
    const struct loaded_module *const *modules = process_modules(process, &count);
    for (size_t i = 0; i < count; i++) {
        if (!modules[i]->object || module_is_mpi(modules[i]))
            continue;
        const import_list *imports = code_mpi_imports(code, modules[i]->object);
        imported += imports->count;
        array_each (import, imports) {
            struct mpi_symbol symbol = mpi_symbol_parse(import->name, NULL);
            if (!never_called(process, modules[i], import))
                entry_points_add(&points, library, symbol.call, symbol.large_count);
        }
    }
    /* MPI is linked statically, or called through dlsym. */
    for (size_t i = 0; !imported && mpi_calls_most_used[i]; i++)
        entry_points_add(&points, library, mpi_call_find(mpi_calls_most_used[i]), false);
    array_sort(&points.polls, compare_entries);
    array_sort(&points.others, compare_entries);
    return points;
}
