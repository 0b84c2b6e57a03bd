/* Getting LD_PRELOAD from a launcher's command to its ranks on every host. */
#pragma once

#include "base/argv.h"

#define PRELOAD_VARIABLE "LD_PRELOAD"

/* A command on its way to being run. It owns the strings of both lists. */
struct preload {
    const char *libraries; /* ours, as a list for the variable */
    const char *value;     /* of the variable: ours, and then the user's */
    const char *companion; /* another variable that the ranks should get; or NULL */
    string_list words;
    string_list settings; /* "NAME=value", to be put into the environment */
};

/* Sets the variable, puts our libraries first wherever a word gives it a value, and has each
 * launcher's `pass_preload` amend the result. Reads the environment and PATH; never fails. */
void preload_prepare(struct preload *preload);

/* For those. The caller frees each result. */

/* Whether a word such as "A,LD_PRELOAD" or "--export=ALL,LD_PRELOAD=a.so" names the variable. */
bool preload_is_named(const char *word);
/* A list of the variables to hand on, with this one among them. */
char *preload_add_to_list(const char *list, char separator);
/* The same text, with our libraries first if it gives the variable a value. */
char *preload_add_libraries(const struct preload *preload, const char *text);

/* Takes `word` over. */
void preload_replace_word(struct preload *preload, size_t index, char *word);
/* Inserts a copy, and returns its index. */
size_t preload_insert_after(struct preload *preload, size_t index, const char *word);

/* Open MPI's `pass_preload`, for all its versions, which has a file of its own. */
void openmpi_pass_preload(struct preload *preload);
