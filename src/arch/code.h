/* What a function's machine code says of its arguments, its calls and its loops. An "offset" is an
 * address as the file gives it. Nothing here is particular to a processor: see decode.h. */
#pragma once

#include "arch/decode.h"
#include "base/array.h"
#include "base/map.h"

typedef ARRAY(uint64_t) word_array;

static inline bool words_contain(const word_array *words, uint64_t word)
{
    array_each (item, words)
        if (*item == word)
            return true;
    return false;
}

/* An ELF file, and the means to read it. A "slot" is where a linkage stub finds its function. */
struct object;
struct code_file {
    struct object *object;
    const unsigned char *(*bytes_at)(const struct object *, uint64_t offset, size_t *available);
    bool (*function_around)(struct object *, uint64_t offset, uint64_t *start, uint64_t *size);
    bool (*is_linkage_stub)(struct object *, uint64_t offset);
    word_array fatal_slots;         /* of the imported functions that never return */
    word_array poll_slots;          /* of those that poll */
    word_array communication_slots; /* of those that communicate in any other way */
    word_array outside_slots;       /* of those that tell the time, or look for input */
};

/* The instructions of a function, and of the parts that it jumps to (cold paths and tail calls),
 * with each marked that can be reached by a jump. */
struct routine {
    const struct code_file *file;
    ARRAY(struct instruction) instructions;
    struct map by_offset; /* to an index */
};

/* The function around `offset`. False if its bounds are unknown or part of it cannot be decoded,
 * since a jump could then be missed. Call routine_free either way. */
bool routine_decode(struct routine *routine, struct decoder *decoder, const struct code_file *file,
                    uint64_t offset);
void routine_free(struct routine *routine);

/* The instruction that starts at `offset`, or NULL. */
struct instruction *routine_at(const struct routine *routine, uint64_t offset);

/* The step that runs after `at` unless that jumps, or NULL. */
struct instruction *routine_next(const struct routine *routine, const struct instruction *at);

/* The slot of the imported function that the instruction calls or jumps to, or 0. */
uint64_t routine_slot_called(const struct routine *routine, const struct instruction *instruction);

/* ---- constants.c: addresses and numbers that are built in parts ---- */

/* A copy of the instructions, for the caller to free, whose operands name such a value in place of
 * the register that holds it on every path. Unless `is_complete`, which says that all cases are
 * marked, only the paths from the entry count. */
struct instruction *routine_fold_constants(const struct routine *routine, bool is_complete);

/* ---- loop.c: the loop around a call ---- */

struct loop_call {
    uint64_t slot, return_offset;
    bool is_in_inner_loop; /* a poll that can be repeated before the loop comes round */
};

/* Only `exists` is set unless the loop can go round without communicating. The rest describes the
 * ways in which it can. */
struct loop {
    bool exists;                   /* the call can be reached again without leaving the function */
    uint64_t poll_slot;            /* set if each time round passes a poll */
    uint32_t written;              /* a bit for each general register that it may change */
    ARRAY(struct loop_call) calls; /* of imported functions */
    word_array callee_slots;       /* those that the first few of its other functions may call */
    /* What it or they may write: static data, or memory at a register that calls preserve. */
    ARRAY(struct operand) variables;
};

/* Free the result with loop_free. */
struct loop loop_around(const struct routine *routine, struct decoder *decoder,
                        uint64_t return_offset);
void loop_free(struct loop *loop);

/* ---- assigned.c: which variables have been given a value ---- */

struct stack_variable {
    uint64_t address, size;
    bool is_assigned;
};

/* Marks those that the code reads, writes or lends out on every way from the routine's start to the
 * instruction around `offset`, where its frame has these registers. False if there is no way. */
bool routine_find_assigned(const struct routine *routine, uint64_t offset,
                           const struct registers *registers, struct stack_variable *variables,
                           size_t count);

/* ---- callee.c: where a function still keeps its arguments ---- */

enum { MAX_FOLLOWED_ARGUMENTS = 13, MAX_ARGUMENT_LOCATIONS = 32 };

struct argument_location {
    uint8_t argument; /* its position */
    uint8_t size;     /* 4 if only the lower half is kept */
    bool on_stack;
    int32_t where; /* a DWARF register, or a distance from the frame's CFA */
};

struct argument_locations {
    size_t count;
    struct argument_location items[MAX_ARGUMENT_LOCATIONS];
};

/* Those that hold an argument on every path from `entry` to `pc`: a return address if `in_call`,
 * else the next instruction to run. None if no path was found. */
void callee_find_arguments(const struct routine *routine, uint64_t entry, uint64_t pc, bool in_call,
                           struct argument_locations *locations);

/* ---- caller.c: what a caller passed, from its last instructions and what is left of it ---- */

enum { MAX_CALL_SETUP = 48 };

/* A call and the straight run of instructions that every path to it ends with. */
struct call_setup {
    size_t count; /* 0 if unknown; else the last is the call */
    struct instruction instructions[MAX_CALL_SETUP];
};

void caller_find_setup(const struct routine *routine, uint64_t return_offset,
                       struct call_setup *setup);

struct caller_frame {
    struct registers registers;
    uint64_t bias; /* of its module */
    /* All `size` bytes, or false. */
    bool (*read)(const void *context, uint64_t address, void *buffer, size_t size);
    const void *context;
};

struct partial_value {
    uint64_t value;
    uint8_t size; /* how many low bytes are known: 0, 4 or 8 */
};

struct passed_values {
    struct partial_value arguments[MAX_FOLLOWED_ARGUMENTS];
    uint64_t destination; /* the function that was called, past any linkage stub; 0 if unknown */
};

/* `setup` must be known. Memory is read as it is now, so a variable that has changed since the call
 * gives its new value: check the result against other sources. */
struct passed_values caller_replay(const struct call_setup *setup,
                                   const struct caller_frame *frame);
