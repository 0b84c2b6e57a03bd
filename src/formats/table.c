#include "formats/table.h"

#include "base/memory.h"
#include "base/text.h"

void print_safe_line(FILE *out, const char *format, ...)
{
    AUTO_BUFFER text = {0};
    buffer_print_arguments(&text, format);
    text_print_safe(out, buffer_text(&text));
    fputc('\n', out);
}

void text_table_add(struct text_table *table, const char *format, ...)
{
    AUTO_BUFFER text = {0};
    buffer_print_arguments(&text, format);
    text_append_safe(&table->cells, buffer_text(&text));
    buffer_putc(&table->cells, '\0');
    table->cell_count++;
}

void text_table_add_row(struct text_table *table, const char *const *cells)
{
    for (size_t i = 0; table->alignment[i]; i++)
        text_table_add(table, "%s", cells[i]);
}

void text_table_finish(struct text_table *table, FILE *out)
{
    const size_t columns = strlen(table->alignment);
    AUTO_FREE size_t *widths = xcalloc(columns, sizeof *widths);
    const char *cell = buffer_text(&table->cells);
    for (size_t i = 0; i < table->cell_count; i++, cell += strlen(cell) + 1)
        if (text_width(cell) > widths[i % columns])
            widths[i % columns] = text_width(cell);
    cell = buffer_text(&table->cells);
    size_t owed = 0; /* blanks are written only before more text, so no line ends in one */
    for (size_t i = 0; i < table->cell_count; i++, cell += strlen(cell) + 1) {
        const size_t column = i % columns;
        const size_t padding = widths[column] - text_width(cell);
        const bool to_right = table->alignment[column] == 'r';
        owed += to_right ? padding : 0;
        if (*cell) {
            fprintf(out, "%*s%s", (int)owed, "", cell);
            owed = 0;
        }
        owed += (to_right ? 0 : padding) + 2;
        if (column == columns - 1) {
            fputc('\n', out);
            owed = 0;
        }
    }
    buffer_free(&table->cells);
    table->cell_count = 0;
}
