/* Whose code something is. Libraries such as HDF5 or LAMMPS count as the application. */
#pragma once

#include <stdbool.h>

enum code_role {
    CODE_APPLICATION,
    CODE_SYSTEM, /* the C library, or the runtime of a language or a device */
    CODE_MPI,    /* MPI, its bindings, and what it runs on */
};

/* By a file's name. `path` may be NULL. */
enum code_role role_of_module(const char *path);
/*
 * By a function's name, for code that is linked or inlined into the application's own file. Takes a
 * symbol or the programmer's spelling, or NULL.
 */
enum code_role role_of_function(const char *function);
/* Sanitizers and profilers bring their own versions of the functions that MPI waits in. */
bool function_stands_in_for_libc(const char *symbol);
/* Python's standard library and mpi4py's own scripts are CODE_SYSTEM. */
enum code_role role_of_python_file(const char *path);

/* Whether this is mpi4py's extension module. */
bool module_is_python_binding(const char *path);
