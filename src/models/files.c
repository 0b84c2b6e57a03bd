/* Reading and writing models files. */
#include "models/models.h"

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define USER_FILE "models.conf"

enum { LARGEST_FILE = 1 << 20, MOST_WARNINGS = 20 };

struct parser {
    struct models *models;
    const char *file_name;
    size_t line_number;
    const char *line;
    struct model *model; /* NULL before the first header and after a bad one */
    bool case_sensitive;
    bool skipping; /* we have said that the lines up to the next header are left out */
};

static void warn(const struct parser *parser, const char *at, const char *problem)
{
    string_list *warnings = &parser->models->warnings;
    if (warnings->count < MOST_WARNINGS)
        array_push(warnings, xasprintf("%s:%zu:%zu: %s", parser->file_name, parser->line_number,
                                       (size_t)(at - parser->line) + 1, problem));
    else if (warnings->count == MOST_WARNINGS)
        array_push(warnings, xasprintf("%s: more bad lines follow", parser->file_name));
}

/* What follows "model =", or NULL if the line is not a header. */
static char *header_of(char *line)
{
    if (strncasecmp(line, "model", strlen("model")) != 0)
        return NULL;
    line += strlen("model");
    line += strspn(line, BLANKS);
    return *line == '=' ? line + 1 + strspn(line + 1, BLANKS) : NULL;
}

static void parse_header(struct parser *parser, char *text)
{
    char *close = strrchr(text, '"');
    parser->model = NULL;
    parser->skipping = true;
    if (*text != '"' || close <= text + 1) {
        warn(parser, text,
             "this model is left out; put its name in plain double quotes: model = \"NAME\" true");
        return;
    }
    *close = '\0';
    char *word = close + 1 + strspn(close + 1, BLANKS);
    word[strcspn(word, BLANKS "#")] = '\0';
    parser->model = models_get(parser->models, text + 1);
    parser->case_sensitive = strcasecmp(word, "true") == 0;
    if (!parser->case_sensitive && strcasecmp(word, "false") != 0)
        warn(parser, word, "write true (case matters) or false after the name; taken as false");
}

static void parse_pattern(const struct parser *parser, const char *text)
{
    struct error err;
    size_t column = 1;
    struct pattern *pattern = pattern_compile(text, parser->case_sensitive, &column, &err);
    if (pattern) {
        array_push(&parser->model->patterns, pattern);
        return;
    }
    error_prefix(&err, "this pattern is left out");
    warn(parser, text + column - 1, err.message);
}

/* Keeps a final blank that a backslash protects. */
static char *trim_pattern(char *text)
{
    text += strspn(text, BLANKS);
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]) && !(end - text > 1 && end[-2] == '\\'))
        *--end = '\0';
    return text;
}

static void parse_line(struct parser *parser, char *line)
{
    parser->line = line;
    if (text_starts_with(line, BYTE_ORDER_MARK))
        parser->line = line += strlen(BYTE_ORDER_MARK);
    line = trim_pattern(line);
    if (!*line || *line == '#')
        return;
    char *header = header_of(line);
    if (header) {
        parse_header(parser, header);
    } else if (parser->model) {
        for (char *part = NULL; (part = strsep(&line, ";"));)
            if (*(part = trim_pattern(part)))
                parse_pattern(parser, part);
    } else if (!parser->skipping) {
        parser->skipping = true;
        warn(parser, line, "this is left out; a line model = \"NAME\" true must come before it");
    }
}

void models_parse(struct models *models, const char *text, const char *file_name)
{
    struct parser parser = {.models = models, .file_name = file_name};
    while (*text) {
        const size_t length = strcspn(text, "\r\n");
        AUTO_FREE char *line = xstrndup(text, length);
        parser.line_number++;
        parse_line(&parser, line);
        text += length;
        text += text_starts_with(text, "\r\n") ? 2 : *text != '\0';
    }
}

bool models_load_file(struct models *models, const char *path, struct error *err)
{
    AUTO_BUFFER text = {0};
    if (!file_read(path, LARGEST_FILE, &text, err))
        return false;
    if (strlen(buffer_text(&text)) != text.length)
        return error_set(err, ERROR_FORMAT,
                         "%s is binary or UTF-16, not a models file; save it as UTF-8 text", path);
    models_parse(models, buffer_text(&text), path);
    return true;
}

void models_load_defaults(struct models *models)
{
    struct error err;
    char *const paths[] = {path_installed("share/ranktree/models.conf", &err),
                           path_in_home(".STATview_models.conf"), path_in_config(USER_FILE)};
    if (!paths[0])
        array_push(&models->warnings, xstrdup(err.message));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i] && access(paths[i], F_OK) == 0 && !models_load_file(models, paths[i], &err))
            array_push(&models->warnings, xstrdup(err.message));
        free(paths[i]);
    }
    models_set_default_cuts(models, RULE_CUT);
}

/* Spells in hex what a models file would read as a separator, a comment, a header or padding. */
static void append_pattern(struct buffer *out, const char *pattern)
{
    for (const char *at = pattern; *at; at++) {
        const bool is_edge = at == pattern || !at[1];
        if (at[0] == '\\' && at[1] && !strchr(";\r\n", at[1]))
            buffer_append(out, at++, 2);
        else if (at[0] == '\\' && at[1])
            continue;
        else if (strchr(";\r\n", *at) || (is_edge && strchr(BLANKS "#", *at)) ||
                 (at == pattern && header_of((char *)pattern)))
            buffer_printf(out, "\\x%02x", (unsigned char)*at);
        else
            buffer_putc(out, *at);
    }
}

char *models_save(const char *name, const char *pattern, bool case_sensitive, struct error *err)
{
    AUTO_FREE char *folder = path_in_config("");
    if (!folder) {
        error_set(err, ERROR_FAILED, "nowhere to save the model; set HOME or XDG_CONFIG_HOME");
        return NULL;
    }
    if (!file_make_folders(folder, err))
        return NULL;
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "\nmodel = \"%s\" %s\n", name, case_sensitive ? "true" : "false");
    append_pattern(&text, pattern);
    buffer_putc(&text, '\n');
    char *path = path_in_config(USER_FILE);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (fd >= 0 && file_write_all(fd, text.data, text.length))
        return path;
    error_set(err, ERROR_FAILED,
              "cannot save the model in %s: %s; make it writable, or set XDG_CONFIG_HOME", path,
              strerror(errno));
    free(path);
    return NULL;
}
