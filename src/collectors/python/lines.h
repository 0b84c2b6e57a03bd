/* CPython's three encodings of the table from bytecode to source lines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct python_lines {
    unsigned minor; /* of Python 3 */
    int32_t first_line;
    const unsigned char *table;
    size_t size;
};

/* The line of the instruction `position` bytes into the code; 0 when it has none. */
uint32_t python_line_at(const struct python_lines *lines, int64_t position);
