/* What the functions of libc and of the languages' own libraries do, by their symbols. */
#pragma once

#include <stdbool.h>

/* Whether a name, which may be NULL, fits one of the fnmatch patterns before a NULL. */
bool name_fits_any(const char *name, const char *const *patterns);

bool function_never_returns(const char *name);

/* Whether it tells the time or looks for input, so that a loop which calls it may end by itself. */
bool function_looks_outside(const char *name);
