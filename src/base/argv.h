/* The arguments and the environment of a program. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#include <stdbool.h>

/* Appends a copy of each argument up to the NULL. */
void argv_add(string_list *words, ...) __attribute__((sentinel));

/* Appends one word, quoted for the shell that will read it. */
void argv_add_quoted(string_list *words, const char *word);

/* Appends the words of a command as a user sets one: split at blanks, with quotes respected.
 * `text` may be NULL. */
void argv_split(string_list *words, const char *text);

/* The file name of the program in a command line. The caller frees it. */
char *command_program(const char *command);

bool argv_has(const string_list *words, const char *word);

/* The word after `option`, or NULL. */
const char *argv_after(const string_list *words, const char *option);

/* A variable of a NUL-separated environment, or NULL. `name` may be NULL. */
const char *environment_get(const struct buffer *environment, const char *name);

/* The same, but "" if it is not set. */
const char *environment_text(const struct buffer *environment, const char *name);

/* False, with `number` left alone, unless the variable is a number no greater than `max`. */
bool environment_number(const struct buffer *environment, const char *name, uint32_t max,
                        uint32_t *number);
