#include "collectors/mpi/progress/entries.h"

#include <stdio.h>
#include <string.h>

#include "runtimes/libraries.h"
#include "runtimes/mpi_names.h"
#include "symbols/imports.h"

static const char *const most_used[] = {
    "MPI_Test",     "MPI_Iprobe",   "MPI_Testall", "MPI_Testany",   "MPI_Improbe",
    "MPI_Testsome", "MPI_Irecv",    "MPI_Isend",   "MPI_Allreduce", "MPI_Recv",
    "MPI_Send",     "MPI_Sendrecv", "MPI_Bcast",   "MPI_Barrier",   "MPI_Iallreduce",
    "MPI_Mrecv",    "MPI_Startall", "MPI_Start",   "MPI_Ibarrier",  "MPI_Issend",
    "MPI_Waitall",  "MPI_Wait",     "MPI_Reduce",  "MPI_Alltoall",  "MPI_Allgather",
};

struct module_imports {
    const struct object *object;
    import_list imports;
};

static const struct module_imports *imports_of(import_cache *cache, struct object *object)
{
    array_each (known, cache)
        if ((*known)->object == object)
            return *known;
    struct module_imports *found = xcalloc(1, sizeof *found);
    found->object = object;
    found->imports = imports_of_mpi(object);
    array_push(cache, found);
    return found;
}

bool entry_points_in_reach_of(import_cache *cache, const struct loaded_module *module)
{
    return module->object && imports_of(cache, module->object)->imports.count > 0;
}

void import_cache_free(import_cache *cache)
{
    array_each (known, cache) {
        array_free(&(*known)->imports);
        free(*known);
    }
    array_free(cache);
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
    while (rank < COUNT_OF(most_used) && strcmp(most_used[rank], call->name) != 0)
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
    if (call->kind == CALL_LOCAL || call->kind == CALL_INIT)
        return;
    char name[64];
    snprintf(name, sizeof name, "P%s%s", call->name, large_count ? "_c" : "");
    struct entry_point point = {call, mpi_library_function(library, name)};
    entry_list *list = call->kind == CALL_POLL ? &points->polls : &points->others;
    array_each (known, list)
        if (known->address == point.address)
            return;
    if (point.address)
        array_push(list, point);
}

struct entry_points entry_points_find(import_cache *cache, const struct mpi_library *library,
                                      struct process *process)
{
    struct entry_points points = {0};
    size_t count, imported = 0;
    const struct loaded_module *const *modules = process_modules(process, &count);
    for (size_t i = 0; i < count; i++) {
        if (!modules[i]->object || library_is_mpi(modules[i]->path))
            continue;
        const struct module_imports *found = imports_of(cache, modules[i]->object);
        imported += found->imports.count;
        array_each (import, &found->imports) {
            struct mpi_symbol symbol = mpi_symbol_parse(import->name, NULL);
            if (!never_called(process, modules[i], import))
                entry_points_add(&points, library, symbol.call, symbol.large_count);
        }
    }
    /* MPI is linked statically, or called through dlsym. */
    for (size_t i = 0; !imported && i < COUNT_OF(most_used); i++)
        entry_points_add(&points, library, mpi_call_find(most_used[i]), false);
    array_sort(&points.polls, compare_entries);
    array_sort(&points.others, compare_entries);
    return points;
}

void entry_points_free(struct entry_points *points)
{
    array_free(&points->polls);
    array_free(&points->others);
}
