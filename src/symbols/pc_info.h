/*
 * What a file says about one instruction: its function, whose code it is, and how to get from its
 * frame to the caller's. libdw interprets the call frame information once for each offset, and
 * every rank on the host then shares the result.
 */
#pragma once

#include "arch/registers.h"
#include "runtimes/libraries.h"
#include "symbols/object.h"

#include <elfutils/libdw.h>

enum cfi_kind {
    CFI_UNKNOWN,
    CFI_SAME,
    CFI_AT_CFA,        /* stored at the CFA plus `offset` */
    CFI_REGISTER,      /* the value of register `number` plus `offset` */
    CFI_AT_EXPRESSION, /* stored at the address that the operations give */
    CFI_EXPRESSION,    /* the value that they give */
};

struct cfi_rule {
    unsigned char kind;
    unsigned char number;
    unsigned short operation_count;
    int32_t offset;
    Dwarf_Op *operations;
};

struct pc_info {
    struct object_symbol symbol; /* its name is NULL in stripped code */
    uint64_t unnamed_start;      /* then, where the unwind table starts its function; or 0 */
    /* The file's, but for an MPI call that is no profiler's wrapper, and for a device call. */
    const struct runtime *owner;
    bool may_be_runtime; /* by its name, which counts only below an MPI call */
    bool has_cfi;
    bool is_signal_return;
    struct cfi_rule cfa;
    struct cfi_rule registers[REGISTER_COUNT]; /* the pc's is CFI_UNKNOWN in an outermost frame */
    uint32_t session_id;                       /* in the reply that is being built, or 0 */
};

/* Reads nothing yet. `object` may be NULL; it and `path` must outlive the cache. */
struct pc_cache *pc_cache_create(struct object *object, const char *path);
/* Forgets the session ids, and everything if running code has made the cache large. */
void pc_cache_begin_sample(struct pc_cache *cache);
void pc_cache_free(struct pc_cache *cache);

/* Several threads may call the rest at once, while nothing else uses the objects. */

/* Never NULL. Valid until pc_cache_begin_sample. */
struct pc_info *pc_cache_find(struct pc_cache *cache, uint64_t offset);

/* The public MPI function that jumps to the function around `offset`, and so leaves no frame of its
 * own. Its name is NULL unless there is exactly one. */
struct object_symbol pc_cache_mpi_entry(struct pc_cache *cache, uint64_t offset);

/* The size of the function that starts at `offset`, or 0 if none does. */
uint64_t pc_cache_function_size(struct pc_cache *cache, uint64_t offset);
