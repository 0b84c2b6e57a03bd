/* The decoded instructions of a function, and of the parts that it jumps to (cold paths and tail
 * calls), with every place marked that can be reached by a jump. */
#pragma once

#include "arch/x86_64/decode.h"
#include "base/array.h"
#include "base/map.h"
#include "symbols/imports.h"

struct object;

typedef ARRAY(uint64_t) word_array;

struct routine {
    ARRAY(struct instruction) instructions;
    struct map by_offset; /* to an index */
};

/* The function around `offset`. False if its bounds are unknown or part of it cannot be decoded,
 * since a jump could then be missed. Call routine_free either way. */
bool routine_decode(struct routine *routine, struct decoder *decoder, struct object *object,
                    uint64_t offset);
void routine_free(struct routine *routine);

/* The instruction that starts at `offset`, or NULL. */
struct instruction *routine_at(const struct routine *routine, uint64_t offset);

/* The name of the one among `imports` that the instruction calls, or NULL. */
const char *routine_import_called(const struct object *object,
                                  const struct instruction *instruction,
                                  const import_list *imports);

enum { LINKAGE_STUB_BYTES = 11 };

/* If `code`, found at `address`, is a stub of the procedure linkage table: the address of the slot
 * that it jumps through. Else 0. */
uint64_t linkage_stub_slot(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address);
