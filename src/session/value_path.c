#include "session/value_path.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>

enum { PATH_LENGTH_MAX = 1024 };

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " ");
}

static const char *read_name(const char *at, struct value_path *path)
{
    const char *end = at;
    while (isalnum((unsigned char)*end) || *end == '_' || *end == '$' || *end & 0x80)
        end++;
    path->is_pattern = *end == '*' && !*skip_blanks(end + 1);
    if ((end == at && !path->is_pattern) || isdigit((unsigned char)*at))
        return NULL;
    array_push(&path->steps, (struct path_step){.name = xstrndup(at, (size_t)(end - at))});
    return end + path->is_pattern;
}

static const char *read_key(const char *quote, struct value_path *path)
{
    const char *end = strchr(quote + 1, *quote);
    if (!end || end[1] != ']')
        return NULL;
    array_push(&path->steps, (struct path_step){
                                 .name = xasprintf("['%.*s']", (int)(end - quote - 1), quote + 1)});
    return end + 2;
}

static const char *read_indices(const char *at, struct value_path *path)
{
    const char closer = *at == '[' ? ']' : ')';
    struct path_step step = {0};
    do {
        char *end = NULL;
        errno = 0;
        step.indices[step.index_count++] = strtoll(at + 1, &end, 10);
        if (end == at + 1 || errno)
            return NULL;
        at = skip_blanks(end);
    } while (*at == ',' && step.index_count < PATH_INDICES_MAX);
    array_push(&path->steps, step);
    return *at == closer ? at + 1 : NULL;
}

static const char *read_step(const char *at, struct value_path *path)
{
    if (*at == '.' || *at == '%' || text_starts_with(at, "->"))
        return read_name(skip_blanks(at + 1 + (*at == '-')), path);
    if (*at == '[' && (at[1] == '\'' || at[1] == '"'))
        return read_key(at + 1, path);
    return *at == '[' || *at == '(' ? read_indices(at, path) : NULL;
}

/* A scope may be any function's name, so it runs to the last "::" before a key. */
static const char *read_scope(const char *at, struct value_path *path)
{
    for (size_t length = strcspn(at, "'\""); length >= 2; length--) {
        if (text_starts_with(at + length - 2, "::")) {
            path->scope = xstrndup(at, length - 2);
            return at + length;
        }
    }
    return at;
}

bool value_path_parse(const char *text, struct value_path *path, struct error *err)
{
    *path = (struct value_path){0};
    if (strlen(text) > PATH_LENGTH_MAX)
        return error_set(err, ERROR_USAGE, "a name may have at most %d bytes", PATH_LENGTH_MAX);
    const char *at = skip_blanks(text);
    size_t stars = strspn(at, "*");
    stars -= stars && !*skip_blanks(at + stars); /* the last is then a pattern */
    at = read_name(read_scope(at + stars, path), path);
    while (at && *(at = skip_blanks(at)))
        at = read_step(at, path);
    if (!at || (stars && path->is_pattern))
        return error_set(err, ERROR_USAGE,
                         "'%s' does not name a variable; give a name with members and constant "
                         "indices, such as step, grid%%n(1), p->n[2] or solver::step",
                         text);
    while (stars-- > 0)
        array_push(&path->steps, (struct path_step){.index_count = 1});
    return true;
}

void value_path_free(struct value_path *path)
{
    array_each (step, &path->steps)
        free(step->name);
    array_free(&path->steps);
    free(path->scope);
    *path = (struct value_path){0};
}

bool value_path_allows_scope(const struct value_path *path, const char *scope, bool ignores_case)
{
    if (!path->scope)
        return true;
    const size_t length = strlen(scope);
    const size_t wanted = strlen(path->scope);
    if (wanted > length)
        return false;
    const char *tail = scope + length - wanted;
    return (ignores_case ? strcasecmp : strcmp)(tail, path->scope) == 0 &&
           (tail == scope || tail[-1] == ':');
}

const char *value_path_last_name(const char *text)
{
    const char *name = text + strlen(text);
    while (name > text && !strchr(".>%:* ", name[-1]))
        name--;
    return name;
}

char *value_path_of_parts(const char *name)
{
    return xasprintf("%s.*", name);
}
