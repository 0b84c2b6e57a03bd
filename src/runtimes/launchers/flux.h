/* What Flux as a launcher and Flux as a batch system share. */
#pragma once

#include <stdbool.h>

/* Flux prints an id with a hooked f or a plain one, by the locale. Returns it with the plain one,
 * or NULL if the text is no such id. `text` may be NULL. The caller frees. */
char *flux_plain_id(const char *text);

/* Whether ranks with this key are of the job with this plain id, or of one nested in it. */
bool flux_key_has_id(const char *key, const char *id);
