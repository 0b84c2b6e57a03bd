/* Which MPI a process runs, and where its functions are. */
#pragma once

#include "programs/mpi_reader/exchange.h"
#include "sampler/process.h"

struct mpi_library {
    const struct loaded_module *module; /* NULL if the process has no MPI */
    enum mpi_family family;
    uint64_t world; /* the handle MPI_COMM_WORLD, in a known family */
};

struct mpi_library mpi_library_find(struct process *process);

/* "Open MPI", "MPICH", the file's name, or NULL. */
const char *mpi_library_name(const struct mpi_library *library);

/* The run-time address of one of the library's own functions, or 0. */
uint64_t mpi_library_function(const struct mpi_library *library, const char *name);

void mpi_library_symbols(const struct mpi_library *library, struct process *process,
                         uint64_t addresses[GHOST_SYMBOL_COUNT]);
