#include "runtimes/launchers/preload.h"

#include "runtimes/launchers/launcher.h"

/* Where the name ends in the word, or NULL. */
static const char *find_variable(const char *word)
{
    const size_t length = strlen(PRELOAD_VARIABLE);
    for (const char *at = word; (at = strstr(at, PRELOAD_VARIABLE)); at++)
        if ((at == word || strchr(",;= ", at[-1])) && strchr("=,;", at[length]))
            return at + length;
    return NULL;
}

bool preload_is_named(const char *word)
{
    return find_variable(word) != NULL;
}

char *preload_add_to_list(const char *list, char separator)
{
    return find_variable(list) ? xstrdup(list)
                               : xasprintf("%s%c" PRELOAD_VARIABLE, list, separator);
}

char *preload_add_libraries(const struct preload *preload, const char *text)
{
    const char *end = find_variable(text);
    /* In a line of shell, the path would need quoting that depends on what surrounds it. */
    if (!end || *end != '=' || strpbrk(preload->libraries, "$`\"'\\;&|<>()*?"))
        return xstrdup(text);
    return xasprintf("%.*s=%s:%s", (int)(end - text), text, preload->libraries, end + 1);
}

void preload_replace_word(struct preload *preload, size_t index, char *word)
{
    free(preload->words.items[index]);
    preload->words.items[index] = word;
}

size_t preload_insert_after(struct preload *preload, size_t index, const char *word)
{
    string_list *words = &preload->words;
    array_push(words, NULL);
    for (size_t i = words->count - 1; i > index + 1; i--)
        words->items[i] = words->items[i - 1];
    words->items[index + 1] = xstrdup(word);
    return index + 1;
}

void preload_prepare(struct preload *preload)
{
    array_push(&preload->settings, xasprintf(PRELOAD_VARIABLE "=%s", preload->value));
    for (size_t i = 0; i < preload->words.count; i++)
        preload_replace_word(preload, i, preload_add_libraries(preload, preload->words.items[i]));
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        if ((*type)->pass_preload)
            (*type)->pass_preload(preload);
}
