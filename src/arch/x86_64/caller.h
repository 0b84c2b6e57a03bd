/* What a caller passed, worked out from its last instructions and from what is left afterwards:
 * its callee-saved registers and its memory. */
#pragma once

#include "arch/x86_64/routine.h"
#include "sampler/snapshot.h"

enum { MAX_PRELUDE = 48 };

/* A call and the straight run of instructions that every path to it ends with. */
struct prelude {
    size_t count; /* 0 if unknown; else the last is the call */
    struct instruction instructions[MAX_PRELUDE];
};

struct partial_value {
    uint64_t value;
    uint8_t size; /* how many low bytes are known: 0, 4 or 8 */
};

struct passed_values {
    struct partial_value arguments[REGISTER_ARGUMENTS];
    uint64_t destination; /* the function that was called, past any linkage stub; 0 if unknown */
};

void caller_find_prelude(const struct routine *routine, uint64_t return_offset,
                         struct prelude *prelude);

/* `frame` is the index of the caller's frame. Memory is read as it is now, so a variable that has
 * changed since the call gives its new value: check the result against other sources. */
void caller_replay(const struct prelude *prelude, const struct snapshot *snapshot, size_t frame,
                   struct passed_values *passed);
