/* CPython's code objects: a function's name, its file and its lines. */
#include "collectors/python/objects.h"

#include "collectors/python/inspect.h"

#include <string.h>

enum { TEXT_LENGTH_MAX = 4096, LINES_SIZE_MAX = 1 << 22 };

static const void *keep(struct python_codes *codes, const void *bytes, size_t size)
{
    return intern_bytes(&codes->texts, intern_add(&codes->texts, bytes, size));
}

static const char *read_string(struct python_codes *codes, const struct python_memory *memory,
                               uint64_t object)
{
    AUTO_BUFFER text = {0};
    if (!python_read_text(memory, object, TEXT_LENGTH_MAX, &text))
        return NULL;
    return keep(codes, buffer_text(&text), text.length);
}

static void read_lines(struct python_codes *codes, const struct python_memory *memory,
                       uint64_t object, struct python_code *code)
{
    uint64_t size = python_word(memory, object + memory->layout.bytes.size);
    if (size == 0 || size > LINES_SIZE_MAX)
        return;
    AUTO_FREE unsigned char *lines = xmalloc(size);
    if (!process_read(memory->process, object + memory->layout.bytes.data, lines, size))
        return;
    code->lines = keep(codes, lines, size);
    code->lines_size = size;
}

const struct python_code *python_code_at(struct python_codes *codes,
                                         const struct python_memory *memory, uint64_t address)
{
    const uint64_t *known = map_find(&codes->index_by_address, address);
    if (known)
        return &codes->list.items[*known];
    const struct python_layout *layout = &memory->layout;
    if (python_word(memory, address + layout->code.type) != memory->code_type)
        return NULL;
    struct python_code code = {0};
    code.function = read_string(codes, memory, python_word(memory, address + layout->code.name));
    code.file = read_string(codes, memory, python_word(memory, address + layout->code.file));
    if (!code.function || !code.file)
        return NULL;
    /* From 3.13 a call to a class leaves a frame of this name and file, which tracebacks omit. */
    if (strcmp(code.function, "__init__") == 0 && code.file == code.function)
        code.function = NULL;
    code.first_line = (int32_t)python_word(memory, address + layout->code.first_line);
    read_lines(codes, memory, python_word(memory, address + layout->code.lines), &code);
    *map_slot(&codes->index_by_address, address) = codes->list.count;
    return array_push(&codes->list, code);
}

void python_codes_clear(struct python_codes *codes)
{
    array_free(&codes->list);
    map_free(&codes->index_by_address);
    intern_free(&codes->texts);
}

/* 3.9: pairs of steps, in the bytecode and then in lines, to where the next line starts. */
static int64_t line_from_starts(const struct python_code *code, int64_t offset)
{
    int64_t line = code->first_line;
    int64_t start = 0;
    for (size_t i = 0; i + 1 < code->lines_size; i += 2) {
        start += code->lines[i];
        if (start > offset)
            break;
        line += (int8_t)code->lines[i + 1];
    }
    return line;
}

/* 3.10: pairs of a length and a step in lines, where -128 marks code of no line. */
static int64_t line_from_lengths(const struct python_code *code, int64_t offset)
{
    int64_t line = code->first_line;
    int64_t end = 0;
    for (size_t i = 0; i + 1 < code->lines_size; i += 2) {
        int8_t step = (int8_t)code->lines[i + 1];
        end += code->lines[i];
        line += step == INT8_MIN ? 0 : step;
        if (end > offset)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, the lowest first, with the sign in the lowest bit of all. */
static int64_t signed_number(const struct python_code *code, size_t at)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < code->lines_size && shift < 36; at++, shift += 6) {
        value |= (uint64_t)(code->lines[at] & 63) << shift;
        if (!(code->lines[at] & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: entries whose first byte alone has its top bit set, and holds a form and a length. */
static int64_t line_from_locations(const struct python_code *code, int64_t offset)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };
    int64_t line = code->first_line;
    int64_t end = 0;
    for (size_t i = 0; i < code->lines_size; i++) {
        if (!(code->lines[i] & 128))
            continue;
        int form = code->lines[i] >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_number(code, i + 1);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        end += 2 * (int64_t)((code->lines[i] & 7) + 1);
        if (end > offset)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_code_line(const struct python_code *code, unsigned minor, int64_t offset)
{
    int64_t line = code->first_line;
    if (offset >= 0 && minor == 9)
        line = line_from_starts(code, offset);
    else if (offset >= 0 && minor == 10)
        line = line_from_lengths(code, offset);
    else if (offset >= 0)
        line = line_from_locations(code, offset);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
