/* What a loaded file is, judged by its name. `path` may be a bare file name, or NULL. */
#pragma once

#include <stdbool.h>

enum library_role {
    LIBRARY_OTHER,
    LIBRARY_MPI,       /* an implementation of MPI, or one of its language bindings */
    LIBRARY_TRANSPORT, /* what MPI runs on: components, PMIx, UCX, libfabric, verbs */
    LIBRARY_DEVICE,    /* waits for state that cannot be seen from outside: CUDA, NCCL */
};

/* Bindings and profilers define some PMPI_ names too, but only the implementation has this one. */
#define MPI_IMPLEMENTATION_SYMBOL "PMPI_Group_translate_ranks"

enum library_role library_role(const char *path);

/* True for LIBRARY_MPI and LIBRARY_TRANSPORT. */
bool library_is_mpi(const char *path);

/* "CUDA", "HIP", "NCCL", "RCCL", "OpenSHMEM"... for a LIBRARY_DEVICE, else NULL. Static. */
const char *library_device_name(const char *path);

/* The same from a function's name (cudaStreamSynchronize, ncclAllReduce, shmem_barrier_all), for
 * runtimes that are linked statically, as nvcc does by default. */
const char *library_device_of_symbol(const char *symbol);
