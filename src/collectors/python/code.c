/* Code objects: a function's name, its file and its table of lines. */
#include "collectors/python/interpreter.h"

#include "base/buffer.h"

#include <string.h>

enum { TEXT_LENGTH_MAX = 4096, LINES_SIZE_MAX = 1 << 22 };

static void append_utf8(struct buffer *out, uint32_t character)
{
    /* Python keeps a byte of a file name that is not UTF-8 as a lone surrogate. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        buffer_putc(out, (char)(character & 0xff));
        return;
    }
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = 1 + (character >= 0x800) + (character >= 0x10000);
    buffer_putc(out, (char)(leads[more] | character >> 6 * more));
    while (more-- > 0)
        buffer_putc(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

static const void *keep(struct python_process *python, const void *bytes, size_t size)
{
    return intern_bytes(&python->texts, intern_add(&python->texts, bytes, size));
}

static const char *read_string(struct python_process *python, uint64_t object)
{
    const struct python_layout *layout = &python->layout;
    uint64_t length = python_word(python, object + layout->string.length);
    uint64_t state = python_word(python, object + layout->string.state) >> layout->string.kind_bit;
    size_t width = state & 7;
    bool compact = state & 8;
    bool ascii = state & 16;
    if (!compact || length > TEXT_LENGTH_MAX || (width != 1 && width != 2 && width != 4))
        return NULL;
    AUTO_FREE unsigned char *units = xmalloc(length * width + 1);
    uint64_t data = object + (ascii ? layout->string.ascii_data : layout->string.wide_data);
    if (length && !process_read(python->process, data, units, length * width))
        return NULL;
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, units + i * width, width);
        append_utf8(&text, character);
    }
    return keep(python, buffer_text(&text), text.length);
}

static void read_lines(struct python_process *python, uint64_t object, struct python_code *code)
{
    uint64_t size = python_word(python, object + python->layout.bytes.size);
    if (size == 0 || size > LINES_SIZE_MAX)
        return;
    AUTO_FREE unsigned char *lines = xmalloc(size);
    if (!process_read(python->process, object + python->layout.bytes.data, lines, size))
        return;
    code->lines = keep(python, lines, size);
    code->lines_size = size;
}

static bool read_code(struct python_process *python, uint64_t address, struct python_code *code)
{
    const struct python_layout *layout = &python->layout;
    if (python_word(python, address + layout->code.type) != python->code_type)
        return false;
    code->function = read_string(python, python_word(python, address + layout->code.name));
    code->file = read_string(python, python_word(python, address + layout->code.file));
    if (!code->function || !code->file)
        return false;
    /* From 3.13 a call to a class leaves a frame of this name and file, which tracebacks omit. */
    if (strcmp(code->function, "__init__") == 0 && code->file == code->function)
        code->function = NULL;
    code->first_line = (int32_t)python_word(python, address + layout->code.first_line);
    read_lines(python, python_word(python, address + layout->code.lines), code);
    return true;
}

const struct python_code *python_code_at(struct python_process *python, uint64_t address)
{
    const uint64_t *known = map_find(&python->code_by_address, address);
    if (known)
        return &python->codes.items[*known];
    struct python_code code = {0};
    if (!read_code(python, address, &code))
        return NULL;
    *map_slot(&python->code_by_address, address) = python->codes.count;
    return array_push(&python->codes, code);
}
