#include "base/argv.h"

#include "base/text.h"

void argv_add(string_list *words, ...)
{
    va_list arguments;
    va_start(arguments, words);
    for (const char *word; (word = va_arg(arguments, const char *));)
        array_push(words, xstrdup(word));
    va_end(arguments);
}

void argv_add_quoted(string_list *words, const char *word)
{
    struct buffer quoted = {0};
    text_append_quoted(&quoted, word);
    array_push(words, buffer_take(&quoted));
}

void argv_split(string_list *words, const char *text)
{
    static const char blanks[] = " \t\r\n";
    while (text && *(text += strspn(text, blanks))) {
        struct buffer word = {0};
        for (char quote = 0; *text && (quote || !strchr(blanks, *text)); text++) {
            if (*text == quote)
                quote = 0;
            else if (!quote && (*text == '"' || *text == '\''))
                quote = *text;
            else
                buffer_putc(&word, *text);
        }
        array_push(words, buffer_take(&word));
    }
}

char *command_program(const char *command)
{
    AUTO_FREE char *path = xstrndup(command, strcspn(command, " "));
    return xstrdup(text_basename(path));
}

bool argv_has(const string_list *words, const char *word)
{
    /* Backwards, because what is sought was often the last to be added. */
    for (size_t i = words->count; i-- > 0;)
        if (text_equal(words->items[i], word))
            return true;
    return false;
}

const char *argv_after(const string_list *words, const char *option)
{
    for (size_t i = 0; i + 1 < words->count; i++)
        if (text_equal(words->items[i], option))
            return words->items[i + 1];
    return NULL;
}

const char *environment_get(const struct buffer *environment, const char *name)
{
    if (!name)
        return NULL;
    size_t length = strlen(name);
    const char *end = buffer_text(environment) + environment->length;
    for (const char *at = buffer_text(environment); at < end; at += strlen(at) + 1)
        if (*at == *name && strncmp(at, name, length) == 0 && at[length] == '=')
            return at + length + 1;
    return NULL;
}

const char *environment_text(const struct buffer *environment, const char *name)
{
    const char *text = environment_get(environment, name);
    return text ? text : "";
}

bool environment_number(const struct buffer *environment, const char *name, uint32_t max,
                        uint32_t *number)
{
    uint64_t value;
    if (!text_to_number(environment_text(environment, name), max, &value))
        return false;
    *number = (uint32_t)value;
    return true;
}
