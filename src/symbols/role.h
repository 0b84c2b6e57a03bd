/* OLD NAMES: use runtimes/libraries.h. */
#pragma once

#include "runtimes/libraries.h"

enum code_role { CODE_APPLICATION, CODE_SYSTEM, CODE_MPI };

static inline enum code_role role_of_runtime(const struct runtime *r)
{
    return r->role == ROLE_APPLICATION                       ? CODE_APPLICATION
           : runtime_is_mpi(r) || r->role == ROLE_MPI_MODULE ? CODE_MPI
                                                             : CODE_SYSTEM;
}
static inline enum code_role role_of_module(const char *path)
{
    return role_of_runtime(runtime_of_file(path));
}
static inline enum code_role role_of_function(const char *function)
{
    const struct runtime *r = runtime_of_function(function);
    return runtime_is_opaque(r) ? CODE_APPLICATION : role_of_runtime(r);
}
static inline enum code_role role_of_python_file(const char *path)
{
    return role_of_runtime(runtime_of_python_file(path));
}
