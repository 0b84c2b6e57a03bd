#include "formats/json_writer.h"

#include "base/text.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

/* The object's sections, and their rows, each start a line, so that grep and diff work. */
enum { DEEPEST_ON_OWN_LINE = 2 };

static void put_string(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text) {
        uint32_t character = 0;
        const size_t length = text_decode(text, &character);
        if (length == 0)
            fputs("\\ufffd", out);
        else if (character == '"' || character == '\\')
            fprintf(out, "\\%c", *text);
        else if (text_is_control(character))
            fprintf(out, "\\u%04" PRIx32, character);
        else if (length == 1)
            putc_unlocked(*text, out);
        else
            fwrite(text, 1, length, out);
        text += length ? length : 1;
    }
    putc_unlocked('"', out);
}

static void begin_value(struct json *json, const char *key)
{
    const bool own_line = json->depth == 1 || (json->depth == DEEPEST_ON_OWN_LINE && !key);
    if (!json->is_empty)
        fputs(own_line ? "," : ", ", json->out);
    if (own_line && !(json->is_empty && json->depth == 1))
        fputs(json->depth == 1 ? "\n " : "\n  ", json->out);
    json->is_empty = false;
    if (key) {
        put_string(json->out, key);
        fputs(": ", json->out);
    }
}

static void open_with(struct json *json, const char brackets[2])
{
    assert(json->depth < JSON_MAX_DEPTH);
    fputc(brackets[0], json->out);
    json->closers[json->depth++] = brackets[1];
    json->is_empty = true;
}

struct json json_begin_bare(FILE *out)
{
    struct json json = {.out = out};
    open_with(&json, "{}");
    return json;
}

struct json json_begin(FILE *out)
{
    struct json json = json_begin_bare(out);
    json_number(&json, "format", JSON_FORMAT);
    return json;
}

void json_end(struct json *json)
{
    json_close(json);
    fputc('\n', json->out);
}

void json_object(struct json *json, const char *key)
{
    begin_value(json, key);
    open_with(json, "{}");
}

void json_array(struct json *json, const char *key)
{
    begin_value(json, key);
    open_with(json, "[]");
}

void json_close(struct json *json)
{
    assert(json->depth > 0);
    fputc(json->closers[--json->depth], json->out);
    json->is_empty = false;
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_number(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRId64, value);
}

void json_number_if(struct json *json, const char *key, bool known, int64_t value)
{
    if (known)
        json_number(json, key, value);
    else
        json_string(json, key, NULL);
}

void json_real(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value))
        fprintf(json->out, "%.15g", value);
    else
        fputs("null", json->out);
}

void json_rankset(struct json *json, const char *key, const struct rankset *ranks)
{
    AUTO_FREE char *text = ranks ? rankset_text(ranks, 0) : NULL;
    json_string(json, key, text);
}

void json_string(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        put_string(json->out, text);
    else
        fputs("null", json->out);
}

void json_known(struct json *json, const char *key, const char *text)
{
    json_string(json, key, text && *text ? text : NULL);
}
