/* What the machine code says about a frame, and which MPI call a thread is in. Ranks stand at the
 * same few addresses, so each is analysed once. */
#pragma once

#include "arch/code.h"
#include "runtimes/mpi_names.h"
#include "sampler/snapshot.h"
#include "symbols/linkage.h"

struct code_cache;

/* Keys are files' addresses in our memory, so a cache must not outlast one sample. */
struct code_cache *code_cache_create(void);
void code_cache_destroy(struct code_cache *cache);

/* Whether instructions were needed and could not be decoded, for want of Capstone. */
bool code_cache_lacks_decoder(const struct code_cache *cache);

/* These results live as long as the cache. */
const struct code_file *code_file_of(struct code_cache *cache, struct object *object);
const import_list *code_mpi_imports(struct code_cache *cache, struct object *object);

/* Where `frame` keeps the arguments that it was given at the run-time address `entry`. */
const struct argument_locations *
code_arguments_in(struct code_cache *cache, const struct native_frame *frame, uint64_t entry);

/* What frame `caller` passed to the call that it is in. */
struct passed_values code_passed_by(struct code_cache *cache, const struct snapshot *snapshot,
                                    size_t caller);

/* The loop around the call that `frame` is in; NULL unless its file calls MPI itself. */
const struct loop *code_loop_around(struct code_cache *cache, const struct native_frame *frame);

/* What that loop of frame `index` passes, each time round, to another of its calls: the one that
 * returns to `return_offset`. Memory is taken to stay the same only if `is_steady`. */
struct passed_values code_passed_in_loop(struct code_cache *cache, const struct snapshot *snapshot,
                                         size_t index, uint64_t return_offset, bool is_steady);

/* The MPI function that a file calls through one of its slots. */
struct mpi_symbol code_import_at(struct code_cache *cache, struct object *object, uint64_t slot);

/* MPI's own code, or what it runs on. Accepts NULL. */
bool module_is_mpi(const struct loaded_module *module);

struct call_site {
    const struct mpi_call *call; /* NULL if the thread is in none */
    size_t frame;                /* the call's outermost frame; the next is the program's */
    uint64_t return_address;     /* 0 if the stack was cut short there */
    uint64_t cfa;
};

/* The call that the program made, not those that MPI makes for it. None while the thread runs the
 * program's own code below an MPI frame, as in a callback or a signal handler. */
struct call_site call_site_find(struct code_cache *code, const struct snapshot *snapshot);

/* The MPI function that a frame is named after, and the one that starts at `address`. */
struct mpi_symbol mpi_symbol_of_frame(const struct native_frame *frame);
struct mpi_symbol mpi_symbol_starting_at(struct process *process, uint64_t address);
