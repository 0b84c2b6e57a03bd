/* Which MPI a process runs, where its functions are, and which of them the program can call. */
#pragma once

#include "collectors/mpi/code.h"
#include "collectors/mpi/exchange.h"

struct mpi_library {
    const struct loaded_module *module; /* NULL if the process has no MPI */
    const struct mpi_abi *abi;          /* never NULL */
    uint64_t world;                     /* the handle MPI_COMM_WORLD; 0 if the ABI is unknown */
    uint64_t no_op;                     /* and MPI_NO_OP */
};

struct mpi_library mpi_library_find(struct process *process);

/* Fills in the ABI, symbols and handles of a query. */
void mpi_library_describe(const struct mpi_library *library, struct process *process,
                          struct reader_exchange *exchange);

/* An MPI function that is worth a breakpoint. */
struct entry_point {
    const struct mpi_call *call;
    uint64_t address; /* of the C function, where every binding ends up */
};

typedef ARRAY(struct entry_point) entry_list;

/* Each list has the most used functions first. */
struct entry_points {
    entry_list polls; /* with the reads of a window */
    entry_list others;
};

/* The caller frees both lists. */
struct entry_points entry_points_find(struct code_cache *code, const struct mpi_library *library,
                                      struct process *process);
/* Adds one function, unless it is there already or needs no other rank. */
void entry_points_add(struct entry_points *points, const struct mpi_library *library,
                      const struct mpi_call *call, bool large_count);
