/* Finds the MPI call that a thread is in. */
#pragma once

#include "collectors/mpi/code.h"
#include "runtimes/mpi_names.h"

struct call_site {
    const struct mpi_call *call; /* NULL if the thread is in none */
    size_t frame;                /* the call's outermost frame; the next is the program's */
    uint64_t return_address;     /* 0 if the stack was cut short there */
    uint64_t cfa;
};

/* The call that the program made, not those that MPI makes for it. None while the thread runs the
 * program's own code below an MPI frame, as in a callback or a signal handler. */
struct call_site call_site_find(struct code_cache *code, const struct snapshot *snapshot);

/* Whether both are the same call from the same place at the same depth. */
bool call_site_equal(const struct call_site *a, const struct call_site *b);

/* The MPI function that a frame is named after, and the one that starts at `address`. */
struct mpi_symbol mpi_symbol_of_frame(const struct native_frame *frame);
struct mpi_symbol mpi_symbol_starting_at(struct process *process, uint64_t address);
