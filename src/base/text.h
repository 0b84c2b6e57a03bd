/* Text from a job or a file, made safe for a terminal or a shell, and small string helpers. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);

/* The part after the last slash. */
const char *text_basename(const char *path);

/* Cuts blanks from both ends, in place, and returns the new start. */
char *text_trim(char *text);

/* True if the whole text is a decimal number no greater than max. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

/* The edit distance, with a long `name` cut short. */
size_t text_count_typos(const char *typed, const char *name);

/* Decodes one character of UTF-8 and returns its length, or 0 if the bytes are not valid. */
size_t text_decode(const char *text, uint32_t *character);

/* Controls and direction overrides: what could make a terminal act or lie. */
bool text_is_control(uint32_t c);

/* Appends text with controls, direction overrides and invalid bytes written as \xNN. */
void text_append_safe(struct buffer *out, const char *text);
void text_print_safe(FILE *out, const char *text);

/* The same, but keeps newlines: for our own messages with foreign text in them. */
void text_print_lines(FILE *out, const char *text);

/* Terminal columns that safe text takes. */
size_t text_width(const char *text);

/* Appends safe text, cut with "..." to at most width columns; returns the columns used. */
size_t text_append_fitted(struct buffer *out, const char *text, size_t width);

/* Appends text as one word for a POSIX shell, quoted only if it needs to be. */
void text_append_quoted(struct buffer *out, const char *text);

/* Appends "512 B", "3.2 MB" or "80 GB", in powers of 1000. */
void text_append_bytes(struct buffer *out, uint64_t bytes);

/* "" for 1, else "s". */
static inline const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
