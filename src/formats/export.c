#include "formats/export.h"

#include "formats/dot.h"
#include "formats/folded.h"
#include "formats/session_json.h"
#include "formats/tree_text.h"

#include <string.h>

static const struct {
    const char *suffix;
    enum export_format format;
} suffixes[] = {{".txt", EXPORT_TEXT}, {".text", EXPORT_TEXT}, {".json", EXPORT_JSON},
                {".dot", EXPORT_DOT},  {".gv", EXPORT_DOT},    {".folded", EXPORT_FOLDED}};

static const char *const descriptions[] = {[EXPORT_TEXT] = "text",
                                           [EXPORT_JSON] = "JSON",
                                           [EXPORT_DOT] = "a graph for Graphviz and STAT",
                                           [EXPORT_FOLDED] = "folded stacks"};

enum export_format export_format_of(const char *path)
{
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < COUNT_OF(suffixes); i++)
        if (strcasecmp(suffix, suffixes[i].suffix) == 0)
            return suffixes[i].format;
    return EXPORT_SESSION;
}

static void write_tree(FILE *out, const struct export_source *source, enum export_format format)
{
    const struct tree *tree = source->tree;
    if (format == EXPORT_DOT) {
        dot_write(out, tree, source->suspects);
    } else if (format == EXPORT_FOLDED) {
        folded_write(out, tree);
    } else if (format == EXPORT_JSON) {
        struct json json = json_begin(out);
        json_write_tree(&json, tree);
        json_end(&json);
    } else {
        job_text_write(out, tree->session);
        tree_text_write(out, tree, NULL);
    }
}

bool export_render(const struct export_source *source, const char *path, struct buffer *bytes,
                   struct buffer *said, struct error *err)
{
    const enum export_format format = export_format_of(path);
    if (format == EXPORT_SESSION)
        return session_file_render(source->session, path, source->save, bytes, said, err);
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (out)
        write_tree(out, source, format);
    if (!out || fclose(out) != 0)
        return error_set(err, ERROR_FAILED, "cannot write %s: out of memory; raise `ulimit -v`",
                         path);
    buffer_append(bytes, text, length);
    if (said)
        buffer_printf(said, "wrote the tree to %s as %s", path, descriptions[format]);
    return true;
}
