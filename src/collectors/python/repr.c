#include "collectors/python/repr.h"

#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { DEPTH_MAX = 3, PARTS_MAX = 32, ITEMS_MAX = 6, TEXT_MAX = 80, AXES_MAX = 16 };

struct writer {
    struct buffer *out;
    unsigned depth, parts;
    bool has_nan;
};

/* With the fewest digits that read back, and an exponent only where Python has one. */
static void write_real(struct writer *writer, double value, bool is_single, const char *whole)
{
    writer->has_nan |= isnan(value);
    if (!isfinite(value)) {
        buffer_puts(writer->out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char text[32];
    int decimals = -1;
    do
        (void)snprintf(text, sizeof text, "%.*e", ++decimals, value);
    while (decimals < DBL_DECIMAL_DIG &&
           (is_single ? strtof(text, NULL) : strtod(text, NULL)) != value);
    const int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        buffer_puts(writer->out, text);
    else if (decimals > exponent)
        buffer_printf(writer->out, "%.*f", decimals - exponent, value);
    else
        buffer_printf(writer->out, "%.0f%s", value, whole);
}

static bool write_reals(struct writer *writer, const struct python_object *object)
{
    struct process *process = object->memory->process;
    double parts[2];
    float single;
    if (text_equal(object->type_name, "numpy.float32") &&
        process_read(process, object->body, &single, sizeof single)) {
        write_real(writer, single, true, ".0");
    } else if (object->kind == PYTHON_FLOAT &&
               process_read(process, object->body, parts, sizeof *parts)) {
        write_real(writer, parts[0], false, ".0");
    } else if (object->kind == PYTHON_COMPLEX &&
               process_read(process, object->body, parts, sizeof parts)) {
        const bool has_real = parts[0] != 0 || signbit(parts[0]);
        if (has_real) {
            buffer_putc(writer->out, '(');
            write_real(writer, parts[0], false, "");
            buffer_puts(writer->out, signbit(parts[1]) && !isnan(parts[1]) ? "" : "+");
        }
        write_real(writer, parts[1], false, "");
        buffer_puts(writer->out, has_real ? "j)" : "j");
    } else {
        return false;
    }
    return true;
}

static void append_quoted(struct buffer *out, const struct buffer *text, bool is_bytes)
{
    const char *bytes = buffer_text(text);
    const char quote =
        memchr(bytes, '\'', text->length) && !memchr(bytes, '"', text->length) ? '"' : '\'';
    buffer_putc(out, quote);
    for (size_t i = 0; i < text->length; i++) {
        const unsigned char byte = (unsigned char)bytes[i];
        if (bytes[i] == quote || byte == '\\')
            buffer_printf(out, "\\%c", byte);
        else if (byte == '\n' || byte == '\t' || byte == '\r')
            buffer_puts(out, byte == '\n' ? "\\n" : byte == '\t' ? "\\t" : "\\r");
        else if (byte < ' ' || byte == 0x7f || (is_bytes && byte > '~'))
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_putc(out, (char)byte);
    }
    buffer_putc(out, quote);
}

static bool write_text(struct writer *writer, const struct python_object *object)
{
    const uint64_t length = python_object_length(object);
    const size_t shown = MIN(length, TEXT_MAX);
    AUTO_BUFFER text = {0};
    if (object->kind == PYTHON_BYTES) {
        if (!process_read(object->memory->process,
                          object->address + object->memory->layout.bytes.data,
                          buffer_reserve(&text, shown), shown))
            return false;
        buffer_commit(&text, shown);
        buffer_putc(writer->out, 'b');
    } else if (!python_object_text(object, shown, &text)) {
        return false;
    }
    append_quoted(writer->out, &text, object->kind == PYTHON_BYTES);
    buffer_puts(writer->out, length > shown ? "..." : "");
    return true;
}

static void write_object(struct writer *writer, const struct python_object *object);

static void write_at(struct writer *writer, const struct python_memory *memory, uint64_t address)
{
    struct python_object object;
    if (python_object_at(memory, address, &object))
        write_object(writer, &object);
    else
        buffer_puts(writer->out, "unreadable");
}

static void write_container(struct writer *writer, const struct python_object *object)
{
    const uint64_t length = python_object_length(object);
    const char *brackets = object->kind == PYTHON_TUPLE  ? "()"
                           : object->kind == PYTHON_LIST ? "[]"
                                                         : "{}";
    if (object->kind == PYTHON_SET && length == 0) {
        buffer_puts(writer->out, "set()");
        return;
    }
    AUTO_ARRAY python_item_list items =
        python_object_items(object, 0, writer->depth < DEPTH_MAX ? ITEMS_MAX : 0);
    buffer_putc(writer->out, brackets[0]);
    writer->depth++;
    size_t shown = 0;
    for (; shown < items.count && writer->parts < PARTS_MAX; shown++) {
        buffer_puts(writer->out, shown ? ", " : "");
        if (items.items[shown].key) {
            write_at(writer, object->memory, items.items[shown].key);
            buffer_puts(writer->out, ": ");
        }
        write_at(writer, object->memory, items.items[shown].value);
    }
    writer->depth--;
    if (shown < length)
        buffer_printf(writer->out, "%s...%c (%" PRIu64 " item%s)", shown ? ", " : "", brackets[1],
                      length, text_plural(length));
    else
        buffer_printf(writer->out, "%s%c", length == 1 && *brackets == '(' ? "," : "", brackets[1]);
}

static void append_shape(struct buffer *out, const int64_t *extents, size_t count)
{
    buffer_puts(out, " (");
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%" PRId64, i ? ", " : "", extents[i]);
    buffer_puts(out, count == 1 ? ",)" : ")");
}

/* These fields are part of NumPy's binary interface, in versions 1 and 2. */
static void append_array(struct buffer *out, const struct python_object *array)
{
    const struct python_memory *memory = array->memory;
    struct {
        uint64_t data;
        uint32_t axes;
        uint64_t extents, strides, base, description;
    } fields;
    int64_t extents[AXES_MAX];
    struct python_object description;
    if (!process_read(memory->process, array->body, &fields, sizeof fields) ||
        fields.axes > AXES_MAX ||
        !process_read(memory->process, fields.extents, extents, fields.axes * sizeof *extents))
        return;
    char type[sizeof array->type_name];
    if (python_object_at(memory, fields.description, &description) &&
        python_type_name(memory, python_word(memory, description.body), type, sizeof type))
        buffer_printf(out, " %s", type + (text_starts_with(type, "numpy.") ? strlen("numpy.") : 0));
    append_shape(out, extents, fields.axes);
}

/*
 * PyTorch's layout changes with its version. But in a TensorImpl the shape follows a pointer back
 * to the Python object, and the count of elements that comes after it is a check.
 */
static void append_tensor(struct buffer *out, const struct python_object *tensor)
{
    enum { SEARCHED = 12, INLINE_AXES = 5, TO_COUNT = 3 + 2 * INLINE_AXES };
    struct process *process = tensor->memory->process;
    for (uint64_t field = 0; field < 2; field++) {
        uint64_t words[SEARCHED + TO_COUNT];
        if (!process_read(process, python_word(tensor->memory, tensor->body + field * sizeof field),
                          words, sizeof words))
            continue;
        for (const uint64_t *at = words; at < words + SEARCHED; at++) {
            int64_t extents[AXES_MAX];
            const uint64_t axes = at[1];
            if ((at[0] & ~(uint64_t)1) != tensor->address || axes > AXES_MAX)
                continue;
            if (axes <= INLINE_AXES)
                memcpy(extents, at + 2, axes * sizeof *extents);
            else if (!process_read(process, at[2], extents, axes * sizeof *extents))
                continue;
            uint64_t count = 1;
            for (size_t i = 0; i < axes; i++)
                count *= (uint64_t)extents[i];
            if (count == at[TO_COUNT]) {
                append_shape(out, extents, axes);
                return;
            }
        }
    }
}

static void write_object(struct writer *writer, const struct python_object *object)
{
    struct buffer *out = writer->out;
    int64_t integer = 0;
    writer->parts++;
    if (object->kind == PYTHON_NONE) {
        buffer_puts(out, "None");
    } else if (object->kind == PYTHON_BOOL && python_object_integer(object, &integer)) {
        buffer_puts(out, integer ? "True" : "False");
    } else if (text_starts_with(object->type_name, "numpy.bool")) {
        buffer_puts(out, python_word(object->memory, object->body) & 0xff ? "True" : "False");
    } else if (object->kind >= PYTHON_TUPLE && object->kind <= PYTHON_DICT) {
        write_container(writer, object);
    } else if (!python_object_decimal(object, out) && !write_reals(writer, object) &&
               !write_text(writer, object)) {
        buffer_printf(out, "<%s", object->type_name);
        if (object->kind == PYTHON_ARRAY)
            append_array(out, object);
        else if (object->kind == PYTHON_TENSOR)
            append_tensor(out, object);
        buffer_putc(out, '>');
    }
}

bool python_repr(const struct python_object *object, struct buffer *out)
{
    struct writer writer = {.out = out};
    write_object(&writer, object);
    return writer.has_nan;
}
