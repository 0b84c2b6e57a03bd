/* The MPI functions worth a breakpoint in one process: those that its program can call. */
#pragma once

#include "base/array.h"
#include "collectors/mpi/library.h"
#include "runtimes/mpi_calls.h"

struct entry_point {
    const struct mpi_call *call;
    uint64_t address; /* of the C function, where every binding ends up */
};

typedef ARRAY(struct entry_point) entry_list;

/* Each list has the most used functions first. */
struct entry_points {
    entry_list polls, others;
};

/* What the files of one sample import; a zeroed one is empty. */
typedef ARRAY(struct module_imports *) import_cache;
void import_cache_free(import_cache *cache);

/* Whether the module calls MPI itself. */
bool entry_points_in_reach_of(import_cache *cache, const struct loaded_module *module);

struct entry_points entry_points_find(import_cache *cache, const struct mpi_library *library,
                                      struct process *process);
/* Adds one function, unless it is there already or needs no other rank. */
void entry_points_add(struct entry_points *points, const struct mpi_library *library,
                      const struct mpi_call *call, bool large_count);
void entry_points_free(struct entry_points *points);
