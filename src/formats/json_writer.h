/* Streams the one JSON object that a command prints. A key is NULL inside an array.
 * Write errors are left in the stream, for whoever closes it. */
#pragma once

#include "base/rankset.h"

#include <stdio.h>

enum { JSON_FORMAT = 1, JSON_MAX_DEPTH = 16 };

struct json {
    FILE *out;
    size_t depth;
    char closers[JSON_MAX_DEPTH];
    bool is_empty; /* the innermost object or array */
};

/* Opens the object and writes "format"; json_begin_bare leaves that out. json_end closes it. */
struct json json_begin(FILE *out);
struct json json_begin_bare(FILE *out);
void json_end(struct json *json);

void json_object(struct json *json, const char *key);
void json_array(struct json *json, const char *key);
void json_close(struct json *json);

void json_bool(struct json *json, const char *key, bool value);
void json_number(struct json *json, const char *key, int64_t value);
void json_number_if(struct json *json, const char *key, bool known, int64_t value); /* or null */
void json_real(struct json *json, const char *key, double value); /* null unless finite */
void json_rankset(struct json *json, const char *key, const struct rankset *ranks); /* or NULL */

/* Invalid UTF-8 becomes U+FFFD. NULL is null; for json_known, so is "". */
void json_string(struct json *json, const char *key, const char *text);
void json_known(struct json *json, const char *key, const char *text);
