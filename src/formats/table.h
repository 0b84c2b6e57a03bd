/* Lines of text that may come from a job, and columns of it, each as wide as its widest cell. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

/* Writes one line, made safe for a terminal, and its newline. */
void print_safe_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Set `alignment`, a string with 'l' or 'r' for each column, and zero the rest. */
struct text_table {
    const char *alignment;
    struct buffer cells; /* safe text, each ended by a NUL */
    size_t cell_count;
};

/* Adds the next cell, row by row. The text may come from a job. */
void text_table_add(struct text_table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds a cell for each column. */
void text_table_add_row(struct text_table *table, const char *const *cells);

/* Writes the table and frees it. */
void text_table_finish(struct text_table *table, FILE *out);
