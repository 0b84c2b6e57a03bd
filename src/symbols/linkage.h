/* The functions that an ELF file takes from others, and the bounds of its own. */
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
import_list object_imports(struct object *object, bool (*is_wanted)(const char *name));

/* Whether `offset` is in a procedure linkage table. */
bool object_is_linkage_stub(struct object *object, uint64_t offset);

/* The function that covers `offset`, in stripped code too. False if none is known to. */
bool object_function_around(struct object *object, uint64_t offset, uint64_t *start,
                            uint64_t *size);

/* A word that the loader fills in, so that a library can find its own thread-local variables. */
struct thread_slot {
    uint64_t offset;
    enum thread_slot_kind {
        SLOT_HOLDS_MODULE,   /* the library's number */
        SLOT_HOLDS_DISTANCE, /* from the thread pointer to `variable` */
        SLOT_HOLDS_EITHER,   /* that distance, or the address of the number and `variable` */
    } kind;
    uint64_t variable; /* a position among those variables */
};

/* False if the file has none. */
bool object_thread_slot(struct object *object, struct thread_slot *slot);
