#include "formats/format.h"

#include <string.h>

const struct format *const formats[] = {
    &text_format, &json_format, &dot_format, &folded_format, &trace_format,
};
const size_t format_count = COUNT_OF(formats);

const struct format *format_of_path(const char *path)
{
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < format_count; i++)
        for (size_t j = 0; j < COUNT_OF(formats[i]->suffixes); j++)
            if (formats[i]->suffixes[j] && strcasecmp(suffix, formats[i]->suffixes[j]) == 0)
                return formats[i];
    return NULL;
}

bool export_render(const struct export_source *source, const char *path, struct buffer *bytes,
                   struct buffer *said, struct error *err)
{
    const struct format *format = format_of_path(path);
    if (!format)
        return session_file_render(source->session, path, source->save, bytes, said, err);
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    const struct output output = {
        .session = source->tree->session, .tree = source->tree, .suspects = source->suspects};
    if (out)
        format->write[OUTPUT_TREE](out, &output);
    if (!out || fclose(out) != 0)
        return error_set(err, ERROR_FAILED, "cannot write %s: out of memory; raise `ulimit -v`",
                         path);
    buffer_append(bytes, text, length);
    if (said)
        buffer_printf(said, "wrote the tree to %s as %s", path, format->description);
    return true;
}
