/* Growable bytes or text. A zeroed buffer is empty; data, once set, always ends in a NUL. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

struct buffer {
    char *data;
    size_t length, capacity;
};

/* Frees a local buffer when it leaves scope: `AUTO_BUFFER text = {0};` */
#define AUTO_BUFFER __attribute__((cleanup(buffer_free))) struct buffer

void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));

/* In a function whose last parameters are `format, ...`: appends what they make. */
#define buffer_print_arguments(buffer, format)                                                     \
    do {                                                                                           \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        buffer_vprintf(buffer, format, arguments_);                                                \
        va_end(arguments_);                                                                        \
    } while (0)

/* Returns room for `extra` more bytes; buffer_commit() then counts those that were written. */
char *buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_commit(struct buffer *buffer, size_t written);

void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_consume(struct buffer *buffer, size_t length); /* drops bytes from the front */

/* The text, "" when empty; valid until the next change. */
const char *buffer_text(const struct buffer *buffer);

/* Hands the text to the caller, who frees it, and leaves the buffer empty. Never NULL. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
