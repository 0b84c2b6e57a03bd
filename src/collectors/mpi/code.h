/* What the machine code says about a frame. Ranks stand at the same few places, so
 * each is analysed once. */
#pragma once

#include "arch/x86_64/callee.h"
#include "arch/x86_64/caller.h"
#include "arch/x86_64/loops.h"

struct code_cache;

/* Keys are files' addresses in our memory, so a cache must not outlast one sample. */
struct code_cache *code_cache_create(void);
void code_cache_destroy(struct code_cache *cache);

/* Whether instructions were needed and could not be decoded, for want of Capstone. */
bool code_cache_lacks_decoder(const struct code_cache *cache);

/* What frame `caller` passed to the call that it is in. */
void code_passed_by(struct code_cache *cache, const struct snapshot *snapshot, size_t caller,
                    struct passed_values *passed);

/* Where `frame` keeps the arguments that it was given at the run-time address `entry`. */
const struct argument_homes *code_homes_in(struct code_cache *cache,
                                           const struct native_frame *frame, uint64_t entry);

/* The loop around the call that `frame` is in. */
struct loop code_loop_around(struct code_cache *cache, const struct native_frame *frame);
