/* Reads CPython's objects: where each version keeps their fields, and what a code object says. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "sampler/process.h"

/* In bytes, on 64-bit Linux. */
struct python_layout {
    unsigned minor; /* of Python 3 */
    bool is_free_threaded;
    struct {
        uint64_t finalizing, interpreters;
        uint64_t gil; /* up to 3.11 */
    } runtime;
    struct {
        uint64_t next, threads;
        uint64_t gil; /* a pointer, from 3.12 */
        uint64_t sys; /* that module's dict */
    } interpreter;
    struct {
        uint64_t holder, locked;
    } gil;
    struct {
        uint64_t next, ident;
        uint64_t handled; /* exc_info */
        uint64_t frame;   /* in 3.11 and 3.12, to a _PyCFrame on the C stack */
    } thread;
    struct {
        uint64_t frame, previous;
    } c_frame;
    struct {
        uint64_t previous, code, instruction;
        uint64_t entry; /* 3.11: is_entry; later: owner */
        uint64_t copy;  /* free-threaded from 3.14: which bytecode copy runs; else 0 */
        uint64_t globals, locals;
    } frame;
    struct {
        uint64_t type, file, name, first_line, lines, bytecode, copies;
    } code;
    struct {
        uint64_t size, data;
    } bytes;
    struct {
        uint64_t length, state, ascii_data, wide_data;
        uint64_t kind_bit;
    } string;
};

/* What it takes to read one interpreter's objects. */
struct python_memory {
    struct process *process;
    struct python_layout layout;
    uint64_t code_type; /* the address of PyCode_Type */
};

enum { PYTHON_GIL_SIZE = 208 };

/* A frame's reference to an object may have a tag in its lowest two bits. */
static inline uint64_t python_untagged(uint64_t reference)
{
    return reference & ~(uint64_t)3;
}

/* The word at `address`, or 0 when it cannot be read. */
static inline uint64_t python_word(const struct python_memory *memory, uint64_t address)
{
    uint64_t word = 0;
    return process_read(memory->process, address, &word, sizeof word) ? word : 0;
}

/* False when this is not a version, or not a build, that we know. */
bool python_layout_find(struct process *process, uint64_t runtime, unsigned minor,
                        struct python_layout *layout);

struct python_code {
    const char *function; /* NULL for the interpreter's own trampolines */
    const char *file;
    int32_t first_line;
    const unsigned char *lines;
    size_t lines_size;
};

/* Those of one process that have been read. A zeroed one is empty. */
struct python_codes {
    struct intern texts;
    ARRAY(struct python_code) list;
    struct map index_by_address;
};

/* NULL unless there is a code object at `address`. Valid until the next call; its texts, longer. */
const struct python_code *python_code_at(struct python_codes *codes,
                                         const struct python_memory *memory, uint64_t address);
/* The line of the instruction `offset` bytes into the code of Python 3.`minor`, or 0. */
uint32_t python_code_line(const struct python_code *code, unsigned minor, int64_t offset);
/* Frees them and their texts. */
void python_codes_clear(struct python_codes *codes);
