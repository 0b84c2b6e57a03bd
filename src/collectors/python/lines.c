#include "collectors/python/lines.h"

/* 3.9: pairs of steps, in the bytecode and then in lines, to where the next line starts. */
static int64_t line_from_starts(const struct python_lines *lines, int64_t position)
{
    int64_t line = lines->first_line;
    int64_t start = 0;
    for (size_t i = 0; i + 1 < lines->size; i += 2) {
        start += lines->table[i];
        if (start > position)
            break;
        line += (int8_t)lines->table[i + 1];
    }
    return line;
}

/* 3.10: pairs of a length and a step in lines, where -128 marks code of no line. */
static int64_t line_from_lengths(const struct python_lines *lines, int64_t position)
{
    int64_t line = lines->first_line;
    int64_t end = 0;
    for (size_t i = 0; i + 1 < lines->size; i += 2) {
        int8_t step = (int8_t)lines->table[i + 1];
        end += lines->table[i];
        line += step == INT8_MIN ? 0 : step;
        if (end > position)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, the lowest first, with the sign in the lowest bit of all. */
static int64_t signed_number(const struct python_lines *lines, size_t at)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < lines->size && shift < 36; at++, shift += 6) {
        value |= (uint64_t)(lines->table[at] & 63) << shift;
        if (!(lines->table[at] & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: entries whose first byte alone has its top bit set, and holds a form and a length. */
static int64_t line_from_locations(const struct python_lines *lines, int64_t position)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };
    int64_t line = lines->first_line;
    int64_t end = 0;
    for (size_t i = 0; i < lines->size; i++) {
        if (!(lines->table[i] & 128))
            continue;
        int form = lines->table[i] >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_number(lines, i + 1);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        end += 2 * (int64_t)((lines->table[i] & 7) + 1);
        if (end > position)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line_at(const struct python_lines *lines, int64_t position)
{
    int64_t line = lines->first_line;
    if (position >= 0 && lines->minor == 9)
        line = line_from_starts(lines, position);
    else if (position >= 0 && lines->minor == 10)
        line = line_from_lengths(lines, position);
    else if (position >= 0)
        line = line_from_locations(lines, position);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
