#include "formats/padb/layout.h"

#include "base/text.h"
#include "formats/process_table.h"

struct summary_column {
    enum process_field field;
    const char *heading;
    size_t width;
};

struct summary_format {
    char *text; /* what the headings point into */
    ARRAY(struct summary_column) columns;
    enum process_field sort_field;
};

struct summary_row {
    char *cells[PROCESS_FIELD_COUNT];
    const char *key;
    uint32_t rank;
};

static bool find_field(const char *name, enum process_field *field, struct error *err)
{
    AUTO_BUFFER known = {0};
    for (*field = 0; *field < PROCESS_FIELD_COUNT; (*field)++) {
        const struct process_field_names *names = &process_fields[*field];
        if (!strcasecmp(name, names->padb_key) || !strcasecmp(name, names->padb_alias))
            return true;
        buffer_printf(&known, *field ? ", %s" : "%s", names->padb_key);
    }
    return error_set(err, ERROR_USAGE, "padb's process field '%s' is not supported; choose from %s",
                     name, known.data);
}

static bool parse_format(const struct padb_settings *settings, struct summary_format *format,
                         struct error *err)
{
    *format = (struct summary_format){.text = xstrdup(settings->proc_format)};
    bool has_sort_field = false;
    char *rest = format->text;
    for (char *key = NULL; (key = strsep(&rest, ","));) {
        char *heading = key;
        strsep(&heading, "=");
        struct summary_column column = {.heading = heading ? heading : key};
        if (!find_field(key, &column.field, err))
            return false;
        column.width = text_width(column.heading);
        array_push(&format->columns, column);
        if (!strcasecmp(column.heading, settings->proc_sort_key)) {
            format->sort_field = column.field;
            has_sort_field = true;
        }
    }
    return has_sort_field || find_field(settings->proc_sort_key, &format->sort_field, err);
}

static void format_free(struct summary_format *format)
{
    free(format->text);
    array_free(&format->columns);
}

bool padb_check_proc_format(const struct padb_settings *settings, struct error *err)
{
    __attribute__((cleanup(format_free))) struct summary_format format = {0};
    return parse_format(settings, &format, err);
}

static struct summary_row make_row(const struct session *session, const struct process_row *process)
{
    struct summary_row row = {.rank = process->rank};
    for (enum process_field field = 0; field < PROCESS_FIELD_COUNT; field++) {
        AUTO_BUFFER cell = {0};
        struct buffer safe = {0};
        process_append_cell(&cell, session, process, field, PROCESS_STYLE_PADB);
        text_append_safe(&safe, buffer_text(&cell));
        row.cells[field] = buffer_take(&safe);
    }
    return row;
}

static int by_key(const void *a, const void *b)
{
    const struct summary_row *x = a;
    const struct summary_row *y = b;
    const int order = strverscmp(x->key, y->key);
    return order ? order : COMPARE(x->rank, y->rank);
}

/* Headings are set left and values right. With no row, writes the headings. */
static void write_line(const struct padb_view *view, const struct summary_format *format,
                       const struct summary_row *row)
{
    array_each (column, &format->columns) {
        const char *text = row ? row->cells[column->field] : column->heading;
        const int padding = (int)(column->width - text_width(text));
        fprintf(view->out, "%s%*s%s%*s",
                column == format->columns.items ? "" : view->settings->column_seperator,
                row ? padding : 0, "", text, row ? 0 : padding, "");
    }
    fputc('\n', view->out);
}

void padb_write_proc_summary(const struct padb_view *view)
{
    const struct padb_settings *settings = view->settings;
    __attribute__((cleanup(format_free))) struct summary_format format = {0};
    parse_format(settings, &format, NULL);
    AUTO_ARRAY ARRAY(struct summary_row) rows = {0};
    array_each (process, &view->sample->processes) {
        if (!rankset_contains(view->ranks, process->rank))
            continue;
        struct summary_row *row = array_push(&rows, make_row(view->session, process));
        row->key = row->cells[format.sort_field];
        array_each (column, &format.columns)
            if (text_width(row->cells[column->field]) > column->width)
                column->width = text_width(row->cells[column->field]);
    }
    array_sort(&rows, by_key);
    if (settings->proc_show_header)
        write_line(view, &format, NULL);
    for (size_t i = 0; i < rows.count && (!settings->nprocs_output || i < settings->nprocs_output);
         i++)
        write_line(view, &format,
                   &rows.items[settings->reverse_sort_order ? rows.count - 1 - i : i]);
    array_each (row, &rows)
        for (enum process_field field = 0; field < PROCESS_FIELD_COUNT; field++)
            free(row->cells[field]);
}
