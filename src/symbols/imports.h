/* The functions that an ELF file takes from others. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct object;

struct import {
    const char *name; /* lives as long as the object */
    uint64_t slot;    /* the offset where its linkage stub finds its address; 0 if it has no stub */
};

typedef ARRAY(struct import) import_list;

/* The imports whose names `is_wanted` accepts. The caller frees the array. */
import_list imports_find(struct object *object, bool (*is_wanted)(const char *name));
import_list imports_of_mpi(struct object *object);
