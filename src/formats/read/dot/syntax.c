#include "formats/read/dot/syntax.h"

#include "base/text.h"

#include <ctype.h>

enum { HEAD_BYTES = 1 << 16, LOOK_AHEAD = 256 };

static const char *const key_names[DOT_KEY_COUNT] = {
    [DOT_TYPE] = "type",
    [DOT_LABEL] = "label",
    [DOT_ORIGINAL_LABEL] = "originallabel",
    [DOT_JOINED_LABEL] = "eq_collapsed_label",
    [DOT_FUNCTION] = "function",
    [DOT_SOURCE] = "source",
    [DOT_LINE] = "line",
    [DOT_MODULE] = "module",
    [DOT_OFFSET] = "offset",
    [DOT_PC] = "pc",
    [DOT_BV] = "bv",
    [DOT_COUNT] = "count",
    [DOT_REP] = "rep",
    [DOT_LIBRARY] = "library",
    [DOT_ENDS] = "ends",
    [DOT_FLAGS] = "flags",
    [DOT_UNSAMPLED] = "unsampled",
};

static const char blanks[] = " \t\r\n\f";

struct parser {
    struct input *in;
    size_t line;
    struct dot_statement statement;
    struct buffer key, ignored;
    struct error *err;
};

static bool starts_with_word(const char *text, const char *word)
{
    return strncasecmp(text, word, strlen(word)) == 0 &&
           !isalnum((unsigned char)text[strlen(word)]);
}

bool dot_recognise(struct input *in)
{
    input_want(in, HEAD_BYTES);
    for (const char *line = input_at(in); *line; line += strcspn(line, "\r\n")) {
        line += strspn(line, blanks);
        const char *word = starts_with_word(line, "strict") ? line + strlen("strict") : line;
        word += strspn(word, " \t");
        const char *after = word + strcspn(word, "{\r\n");
        if (starts_with_word(word, "digraph") && after[strspn(after, blanks)] == '{')
            return true;
    }
    return false;
}

static char peek(const struct parser *parser)
{
    input_want(parser->in, LOOK_AHEAD);
    return *input_at(parser->in);
}

static bool ahead_is(const struct parser *parser, const char *text)
{
    return peek(parser) && text_starts_with(input_at(parser->in), text);
}

static void advance(struct parser *parser)
{
    const char byte = peek(parser);
    parser->line += byte == '\n' || (byte == '\r' && input_at(parser->in)[1] != '\n');
    input_skip(parser->in, byte != '\0');
}

static bool accept(struct parser *parser, const char *text)
{
    const bool found = ahead_is(parser, text);
    input_skip(parser->in, found ? strlen(text) : 0);
    return found;
}

static void skip_blanks(struct parser *parser)
{
    for (char byte; (byte = peek(parser));) {
        if (byte == '#' || ahead_is(parser, "//")) {
            while (!strchr("\r\n", peek(parser)))
                advance(parser);
        } else if (accept(parser, "/*")) {
            while (peek(parser) && !accept(parser, "*/"))
                advance(parser);
        } else if (strchr(blanks, byte)) {
            advance(parser);
        } else if (!accept(parser, "\xc2\xa0") && !accept(parser, "\x1a")) {
            return;
        }
    }
}

static bool unexpected(const struct parser *parser, const char *wanted)
{
    if (input_want(parser->in, LOOK_AHEAD) == 0)
        return error_set(parser->err, ERROR_FORMAT,
                         "line %zu: the graph is truncated; copy the whole file again",
                         parser->line);
    const char *at = input_at(parser->in);
    const size_t length = strcspn(at, "\r\n");
    return error_set(parser->err, ERROR_FORMAT, "line %zu: expected %s, but found '%.*s'",
                     parser->line, wanted, length < 40 ? (int)length : 40, at);
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '.';
}

/* A web page or a mailer may have made some of them no-break spaces. */
static const char *after_spaces(const char *text)
{
    for (text += strspn(text, " \t"); text_starts_with(text, "\xc2\xa0");)
        text += 2 + strspn(text + 2, " \t");
    return text;
}

/* STAT does not escape quotes, so one ends a value only if the rest of the statement can follow. */
static bool closes_value(const char *after)
{
    after = after_spaces(after);
    if (*after == ',' || *after == ';')
        after = after_spaces(after + 1);
    if (strchr("]\r\n", *after) || (after[0] == '+' && after[1 + strspn(after + 1, blanks)] == '"'))
        return true;
    const char *name = after;
    while (is_name_byte(*after))
        after++;
    return after > name && *after_spaces(after) == '=';
}

static void read_escape(struct parser *parser, struct buffer *out)
{
    advance(parser);
    if (!strchr("\r\n", peek(parser))) {
        buffer_putc(out, '\\');
        buffer_putc(out, peek(parser));
    } else if (ahead_is(parser, "\r\n")) {
        advance(parser);
    }
    advance(parser);
}

static bool read_quoted(struct parser *parser, struct buffer *out, bool is_value)
{
    for (char byte; (byte = peek(parser));) {
        const char *at = input_at(parser->in);
        if (byte == '"' && (!is_value || closes_value(at + 1)))
            return accept(parser, "\"");
        if (byte == '\\') {
            read_escape(parser, out);
        } else if (byte == '\r' || byte == '\n') {
            advance(parser);
        } else {
            const size_t length = 1 + strcspn(at + 1, "\"\\\r\n");
            buffer_append(out, at, length);
            input_skip(parser->in, length);
        }
        if (out->length > LIMIT_VALUE_BYTES)
            return error_set(parser->err, ERROR_FORMAT,
                             "line %zu: a value is past the limit of %d MiB", parser->line,
                             LIMIT_VALUE_BYTES >> 20);
    }
    return unexpected(parser, "a closing quote");
}

static bool read_word(struct parser *parser, struct buffer *out, bool is_value)
{
    buffer_truncate(out, 0);
    if (peek(parser) != '"') {
        if (!ahead_is(parser, "->") && accept(parser, "-"))
            buffer_putc(out, '-');
        for (; is_name_byte(peek(parser)) && out->length < LOOK_AHEAD; advance(parser))
            buffer_putc(out, peek(parser));
        skip_blanks(parser);
        return out->length > 0 || unexpected(parser, is_value ? "a value" : "a name");
    }
    while (accept(parser, "\"")) {
        if (!read_quoted(parser, out, is_value))
            return false;
        skip_blanks(parser);
        if (!accept(parser, "+"))
            break;
        skip_blanks(parser);
    }
    return true;
}

static struct buffer *value_for(struct parser *parser, const struct buffer *key)
{
    for (size_t i = 0; i < DOT_KEY_COUNT; i++)
        if (text_equal(buffer_text(key), key_names[i]))
            return &parser->statement.values[i];
    return &parser->ignored;
}

static bool read_value(struct parser *parser, const struct buffer *key, bool in_list)
{
    if (!accept(parser, "="))
        return unexpected(parser, "'='");
    skip_blanks(parser);
    return read_word(parser, value_for(parser, key), in_list);
}

static bool read_attributes(struct parser *parser)
{
    while (accept(parser, "[")) {
        for (skip_blanks(parser); !accept(parser, "]"); skip_blanks(parser))
            if (!accept(parser, ",") && !accept(parser, ";") &&
                !(read_word(parser, &parser->key, false) && read_value(parser, &parser->key, true)))
                return false;
        skip_blanks(parser);
    }
    return true;
}

static bool read_statement(struct parser *parser, dot_handler *handler, void *context)
{
    struct dot_statement *statement = &parser->statement;
    for (size_t i = 0; i < DOT_KEY_COUNT; i++)
        buffer_truncate(&statement->values[i], 0);
    statement->line = parser->line;
    if (!read_word(parser, &statement->name, false))
        return false;
    const char *name = buffer_text(&statement->name);
    const bool sets_one = peek(parser) == '=';
    statement->kind = sets_one || text_equal(name, "graph") ? DOT_GRAPH : DOT_NODE;
    if (sets_one && !read_value(parser, &statement->name, false))
        return false;
    if (accept(parser, "->")) {
        statement->kind = DOT_EDGE;
        skip_blanks(parser);
        if (!read_word(parser, &statement->target, false))
            return false;
    }
    if (!read_attributes(parser))
        return false;
    if (!peek(parser))
        return unexpected(parser, "more of the graph");
    if (text_equal(name, "node") || text_equal(name, "edge"))
        return true;
    return handler(context, statement, parser->err) ||
           error_prefix(parser->err, "line %zu", statement->line);
}

static bool read_graph(struct parser *parser, dot_handler *handler, void *context)
{
    while (peek(parser) && !starts_with_word(input_at(parser->in), "digraph"))
        advance(parser);
    while (peek(parser) && !accept(parser, "{"))
        advance(parser);
    for (skip_blanks(parser); !accept(parser, "}"); skip_blanks(parser))
        if (!accept(parser, ";") && !read_statement(parser, handler, context))
            return false;
    if (dot_recognise(parser->in))
        return error_set(parser->err, ERROR_FORMAT,
                         "a second graph follows line %zu; keep each in a file of its own",
                         parser->line);
    return true;
}

bool dot_parse(struct input *in, dot_handler *handler, void *context, struct error *err)
{
    struct parser parser = {.in = in, .line = 1, .err = err};
    const bool parsed = read_graph(&parser, handler, context);
    for (size_t i = 0; i < DOT_KEY_COUNT; i++)
        buffer_free(&parser.statement.values[i]);
    buffer_free(&parser.statement.name);
    buffer_free(&parser.statement.target);
    buffer_free(&parser.key);
    buffer_free(&parser.ignored);
    return parsed;
}
