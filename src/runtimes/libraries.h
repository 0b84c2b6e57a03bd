/* Whose code something is: the application's, or that of a runtime library which works or waits on
 * its behalf. Libraries such as HDF5 or LAMMPS count as the application. */
#pragma once

#include <stdbool.h>

enum runtime_role {
    ROLE_APPLICATION,
    ROLE_SYSTEM,        /* the C library, the runtime of a compiled language */
    ROLE_INTERPRETER,   /* its state is all that shows whether its script gets anywhere */
    ROLE_OPENMP,        /* where threads wait for each other */
    ROLE_DEVICE,        /* waits for hardware that may be at work, unseen: CUDA */
    ROLE_COMMUNICATION, /* waits for other ranks, unseen: NCCL */
    ROLE_MPI_MODULE,    /* an interpreter's way into MPI: mpi4py */
    ROLE_MPI,           /* an implementation of MPI, or its binding for a compiled language */
    ROLE_TRANSPORT,     /* what MPI runs on: components, PMIx, UCX, libfabric, verbs */
};

struct runtime {
    const char *name; /* as a report shows it: "CUDA" */
    enum runtime_role role;
    const char *const *files;
    const char *const *functions; /* for code that is linked or inlined into another file */
};

/* These never return NULL, and their results are static. An argument may be NULL. A path may be a
 * bare file name; a function is a symbol or the programmer's spelling. */
const struct runtime *runtime_of_file(const char *path);
const struct runtime *runtime_of_function(const char *function);
/* The file decides, unless it is the application's. */
const struct runtime *runtime_of_code(const char *path, const char *function);
/* The standard library and mpi4py's own scripts are the interpreter's. `path` is not NULL. */
const struct runtime *runtime_of_python_file(const char *path);
/* Whether it is the source of the main of Julia's own program. */
bool source_starts_julia(const char *path);
/* Whether ranks part in this runtime's own code, before any of them has reached the user's. */
bool python_file_starts_program(const char *path);
/* Whether it lies among Python's modules, wherever else it may be. */
bool python_file_is_installed(const char *path);

/* Whether it is of a module that starts child processes, and waits for them. */
bool python_file_runs_children(const char *path);

/* Of a mapped file: whether it is a GPU's device, or one that only carries messages. */
bool path_is_gpu(const char *path);
bool path_is_interconnect(const char *path);

/* Whether a file is where packages go: the system's, a site's, Spack's, conda's or Python's. */
bool path_is_installed(const char *path);
/* The first runtime that has this role. */
const struct runtime *runtime_with_role(enum runtime_role role);

/* MPI's native code, or what it runs on. */
static inline bool runtime_is_mpi(const struct runtime *runtime)
{
    return runtime->role == ROLE_MPI || runtime->role == ROLE_TRANSPORT;
}

/* An interpreter and its modules hold the application's state too. */
static inline bool runtime_holds_application_state(const struct runtime *runtime)
{
    return runtime->role == ROLE_APPLICATION || runtime->role == ROLE_INTERPRETER ||
           runtime->role == ROLE_MPI_MODULE;
}

/* What it waits for cannot be seen from outside. */
static inline bool runtime_is_opaque(const struct runtime *runtime)
{
    return runtime->role == ROLE_DEVICE || runtime->role == ROLE_COMMUNICATION;
}

/* Sanitizers and profilers bring their own versions of the functions that MPI waits in. */
bool function_stands_in_for_libc(const char *symbol);

/* Whether it copies or reduces data, which no waiting library does. Without a symbol, as in the
 * kernels of a stripped component, the file decides. */
bool code_moves_data(const char *file_name, const char *symbol);

/* Bindings and profilers define some PMPI_ names too, but only the implementation has this one. */
#define MPI_IMPLEMENTATION_SYMBOL "PMPI_Group_translate_ranks"
