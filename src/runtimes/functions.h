/* What the functions of libc and of the languages' own libraries do, by their symbols. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether a name, which may be NULL, fits one of the fnmatch patterns before a NULL. */
bool name_fits_any(const char *name, const char *const *patterns);

bool function_never_returns(const char *name);

/* Whether it tells the time or looks for input, so that a loop which calls it may end by itself. */
bool function_looks_outside(const char *name);

/* How much of a generated function's name is the same in every rank. */
size_t generated_name_length(const char *name);

/* `python -X perf` passes through one such function for each Python frame. */
bool generated_name_is_python_frame(const char *name);
