/* From a linker symbol to the name that the programmer wrote. */
#pragma once

#include <stdbool.h>

struct object;

/*
 * `ns::Class::method` without parameters for C++, `module::procedure` for Fortran, and its
 * function's name for an OpenMP region. Symbol versions and the suffixes of compiler clones are
 * dropped. MPI's aliases are left to runtimes/mpi_names.h. Never fails. The caller frees the
 * result.
 */
char *name_from_symbol(const char *symbol);
/* The same from a name as gdb or eu-stack print it: a symbol, or C++ with its parameters. */
char *name_from_text(const char *printed);
/* As name_from_symbol, and `solve` for `solve_` when `object` (which may be NULL) is written in
 * Fortran. */
char *name_from_object_symbol(struct object *object, const char *symbol);

/* Whether the compiler made this function from the body of an OpenMP construct. */
bool name_is_region(const char *symbol);
/* Whether this is a piece that the compiler split from a function, which that function calls. */
bool name_is_split_part(const char *symbol);
