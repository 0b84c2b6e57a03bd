#include "collectors/mpi/library.h"

#include <string.h>

#include "base/memory.h"
#include "runtimes/libraries.h"
#include "symbols/object.h"

uint64_t mpi_library_function(const struct mpi_library *library, const char *name)
{
    const struct loaded_module *module = library->module;
    struct object_symbol symbol;
    if (!module || !module->object)
        return 0;
    bool found = module->is_executable ? object_symbol_find(module->object, name, &symbol)
                                       : object_symbol_exported(module->object, name, &symbol);
    return found ? module->bias + symbol.start : 0;
}

static const struct loaded_module *implementation_of(struct process *process)
{
    size_t count;
    const struct loaded_module *const *modules = process_modules(process, &count);
    for (size_t i = count; i-- > 0;) {
        struct mpi_library candidate = {.module = modules[i]};
        if (mpi_library_function(&candidate, MPI_IMPLEMENTATION_SYMBOL))
            return modules[i];
    }
    return NULL;
}

struct mpi_library mpi_library_find(struct process *process)
{
    struct mpi_library library = {.module = implementation_of(process)};
    /* The standard's own binary interface has other handles than either family. */
    if (!library.module || strstr(library.module->name, "_abi"))
        return library;
    if (mpi_library_function(&library, "ompi_mpi_comm_world")) {
        library.family = FAMILY_OPEN_MPI;
        library.world = process_symbol_address(process, library.module, "ompi_mpi_comm_world");
    } else if (mpi_library_function(&library, "MPIR_Dup_fn") ||
               mpi_library_function(&library, "MPIR_Err_create_code")) {
        library.family = FAMILY_MPICH;
        library.world = MPICH_COMM_WORLD;
    }
    return library;
}

const char *mpi_library_name(const struct mpi_library *library)
{
    if (library->family != FAMILY_UNKNOWN)
        return library->family == FAMILY_OPEN_MPI ? "Open MPI" : "MPICH";
    return library->module ? library->module->name : NULL;
}

#define SYMBOL_NAME(name) #name,

void mpi_library_symbols(const struct mpi_library *library, struct process *process,
                         uint64_t addresses[GHOST_SYMBOL_COUNT])
{
    static const char *const names[] = {GHOST_SYMBOLS(SYMBOL_NAME)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        /* A profiler may stand in for a function, and the program may hold a variable's copy. */
        bool is_function = strncmp(names[i], "PMPI_", strlen("PMPI_")) == 0;
        addresses[i] = is_function ? 0 : process_symbol_address(process, NULL, names[i]);
        if (!addresses[i])
            addresses[i] = mpi_library_function(library, names[i]);
    }
}
