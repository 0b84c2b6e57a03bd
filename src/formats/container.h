/* The layout of a session file around session_encode's bytes. */
#pragma once

#include "formats/read/input.h"
#include "session/session.h"

enum { CONTAINER_VERSION = 2 };

/* Also true of a file that ends within the magic number, so that it is reported as cut short. */
bool container_recognise(const char *head, size_t length);

/* Appends the whole file to `out`. `encoded` must be within LIMIT_SESSION_BYTES. False if zlib
 * lacks memory. */
bool container_pack(const struct buffer *encoded, struct buffer *out);

/* NULL, with an error that does not name the file, unless it is whole and within the limits. */
struct session *container_read(struct input *in, struct error *err);
