#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <wchar.h>

bool text_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text);
    return length >= strlen(suffix) && text_equal(text + length - strlen(suffix), suffix);
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

bool text_to_number(const char *text, uint64_t max, uint64_t *number)
{
    uint64_t value = 0;
    if (!*text)
        return false;
    for (; *text; text++)
        if (!isdigit((unsigned char)*text) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *text - '0', &value) || value > max)
            return false;
    *number = value;
    return true;
}

size_t text_decode(const char *text, uint32_t *character)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    const size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < lowest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

bool text_is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

static void append_escaped(struct buffer *out, const char *text, bool keep_newlines)
{
    while (*text) {
        uint32_t character = 0;
        const size_t length = text_decode(text, &character);
        if (length && (!text_is_control(character) || (keep_newlines && character == '\n'))) {
            buffer_append(out, text, length);
            text += length;
        } else {
            buffer_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

void text_append_safe(struct buffer *out, const char *text)
{
    append_escaped(out, text, false);
}

void text_print_safe(FILE *out, const char *text)
{
    AUTO_BUFFER safe = {0};
    append_escaped(&safe, text, false);
    fputs(buffer_text(&safe), out);
}

void text_print_lines(FILE *out, const char *text)
{
    AUTO_BUFFER safe = {0};
    append_escaped(&safe, text, true);
    fputs(buffer_text(&safe), out);
}

/* Returns the bytes of text that fit in the limit, and their columns. */
static size_t measure(const char *text, size_t limit, size_t *columns)
{
    size_t at = 0;
    *columns = 0;
    while (text[at]) {
        uint32_t character = 0;
        const size_t length = text_decode(text + at, &character);
        const int known = length > 1 ? wcwidth((wchar_t)character) : 1;
        const size_t width = known < 0 ? 1 : (size_t)known;
        if (width > limit - *columns)
            break;
        *columns += width;
        at += length ? length : 1;
    }
    return at;
}

size_t text_width(const char *text)
{
    size_t columns = 0;
    measure(text, SIZE_MAX, &columns);
    return columns;
}

size_t text_append_fitted(struct buffer *out, const char *text, size_t width)
{
    AUTO_BUFFER safe = {0};
    text_append_safe(&safe, text);
    size_t columns = 0;
    size_t length = measure(buffer_text(&safe), width, &columns);
    size_t dots = 0;
    if (length < safe.length) {
        dots = width < 3 ? width : 3;
        length = measure(buffer_text(&safe), width - dots, &columns);
    }
    buffer_append(out, safe.data, length);
    buffer_append(out, "...", dots);
    return columns + dots;
}

void text_append_quoted(struct buffer *out, const char *text)
{
    bool plain = *text != '\0';
    for (const char *at = text; *at && plain; at++)
        plain = ((unsigned char)*at < 0x80 && isalnum((unsigned char)*at)) ||
                strchr("_-./:,@+", *at) || (*at == '=' && *text == '-');
    if (plain) {
        buffer_puts(out, text);
        return;
    }
    buffer_putc(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_puts(out, "'\\''");
        else
            buffer_putc(out, *text);
    }
    buffer_putc(out, '\'');
}

void text_append_bytes(struct buffer *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    buffer_printf(out, "%.*f %s", unit > 0 && value < 9.95 ? 1 : 0, value, units[unit]);
}

size_t text_count_typos(const char *typed, const char *name)
{
    enum { LONGEST_NAME = 64 };
    size_t row[LONGEST_NAME + 1];
    const size_t length = strnlen(name, LONGEST_NAME);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t best = diagonal + (typed[i] != name[j - 1]);
            best = row[j] + 1 < best ? row[j] + 1 : best;
            diagonal = row[j];
            row[j] = row[j - 1] + 1 < best ? row[j - 1] + 1 : best;
        }
    }
    return row[length];
}
