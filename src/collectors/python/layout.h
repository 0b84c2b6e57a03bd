/* Where each version of CPython keeps what we read, in bytes, on 64-bit Linux. */
#pragma once

#include "sampler/process.h"

struct python_layout {
    unsigned minor; /* of Python 3 */
    struct {
        uint32_t finalizing, interpreters;
        uint32_t gil; /* up to 3.11 */
    } runtime;
    struct {
        uint32_t next, threads;
        uint32_t gil; /* a pointer, from 3.12 */
    } interpreter;
    struct {
        uint32_t holder, locked, size;
    } gil;
    struct {
        uint32_t next, ident;
        uint32_t frame; /* in 3.11 and 3.12, to a _PyCFrame on the C stack */
    } thread;
    struct {
        uint32_t frame, previous;
    } c_frame;
    struct {
        uint32_t previous, code, instruction;
        uint32_t entry;           /* 3.11: is_entry; later: owner */
        uint32_t copy;            /* free-threaded 3.14: which copy of the bytecode runs; else 0 */
        uint32_t globals, locals; /* `locals` is 0 where variables are not read */
    } frame;
    struct {
        uint32_t type, file, name, first_line, lines, bytecode, copies;
    } code;
    struct {
        uint32_t size, data;
    } bytes;
    struct {
        uint32_t length, state, ascii_data, wide_data;
        uint32_t kind_bit;
    } string;
};

/* What it takes to read one interpreter's objects. */
struct python_memory {
    struct process *process;
    struct python_layout layout;
    uint64_t code_type; /* the address of PyCode_Type */
};

enum { PYTHON_REFERENCE_TAG_BITS = 3 };

/* The word at `address`, or 0 when it cannot be read. */
static inline uint64_t python_word(const struct python_memory *memory, uint64_t address)
{
    uint64_t word = 0;
    return process_read(memory->process, address, &word, sizeof word) ? word : 0;
}

/* False when this is not a version, or not a build, that we know. */
bool python_layout_find(struct process *process, uint64_t runtime, unsigned minor,
                        struct python_layout *layout);
