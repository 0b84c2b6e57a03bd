/* CPython's code objects: a function's name, its file and its lines. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "collectors/python/layout.h"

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
/* The line of the instruction `offset` bytes into the code of Python 3.`minor`; 0 if it has none.
 */
uint32_t python_code_line(const struct python_code *code, unsigned minor, int64_t offset);
/* Frees them and their texts. */
void python_codes_clear(struct python_codes *codes);
