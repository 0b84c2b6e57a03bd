/* From the symbol of any alias or language binding to the MPI function that it stands for. */
#pragma once

#include "runtimes/mpi_calls.h"

enum mpi_binding {
    BINDING_C,       /* MPI_Recv, PMPI_Recv, MPI_Recv_c: arguments by value */
    BINDING_FORTRAN, /* mpi_recv_, ompi_recv_f, mpi_recv_f08_: every argument by reference */
    BINDING_INNER,   /* MPICH's internal_Recv: the compiler may have changed its arguments */
};

struct mpi_symbol {
    const struct mpi_call *call; /* NULL if the symbol is not an MPI function */
    enum mpi_binding binding;
    bool large_count; /* counts are 64 bits wide */
};

/* `module` is the path or file name that holds the symbol, or NULL if that is not known. It only
 * settles spellings that a user's own function might have, such as a bare mpi_send.
 * Version and compiler suffixes (@VERSION, @plt, .part.0, .cold) are ignored. */
struct mpi_symbol mpi_symbol_parse(const char *symbol, const char *module);

/* "MPI_Recv" for any alias of it; NULL for any other symbol. The result is static. */
const char *mpi_canonical_name(const char *symbol, const char *module);
