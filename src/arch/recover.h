/*
 * Steps over frames that the unwind tables alone cannot. A stack is full of stale return
 * addresses, so each answer rests on the machine code too. Where that fails, each gives false, and
 * the stack is cut.
 */
#pragma once

#include "arch/registers.h"

#include <stddef.h>

/* A frame whose caller is sought, and the memory of its process. */
struct frame_recovery {
    uint64_t pc;
    uint64_t lookup_pc; /* pc if the frame was interrupted, else inside the call before it */
    uint64_t sp;
    uint64_t function_start;   /* 0 in stripped code */
    const unsigned char *code; /* that function as its file stores it, or NULL */
    size_t code_size;

    uint64_t stack_copy_end;
    const void *context;
    /* Gives how many of the first `size` bytes could be read. */
    size_t (*read)(const void *context, uint64_t address, void *buffer, size_t size);
    bool (*is_executable)(const void *context, uint64_t address);
};

/*
 * The CFA of a frame that the tables describe by its frame pointer, when that register is not
 * known. The tables say that the return address and saved registers take `saved_bytes` below it.
 */
bool recover_cfa(const struct frame_recovery *frame, uint64_t saved_bytes, uint64_t *cfa);

/* Replaces `registers` by the caller's, for code without tables or a call to a wild address. */
bool recover_caller(const struct frame_recovery *frame, struct registers *registers);

/* Whether `address` is code, and follows a call. */
bool recover_is_return_address(const struct frame_recovery *frame, uint64_t address);

/* For a leaf whose link register is not known. `outer` is the return address of its caller, and
 * `size_of` gives a function's size or 0. Gives the leaf's own if that caller was called directly,
 * and calls the leaf in just one place; else 0. */
uint64_t recover_link(const struct frame_recovery *leaf, uint64_t outer,
                      uint64_t (*size_of)(const void *context, uint64_t function));
