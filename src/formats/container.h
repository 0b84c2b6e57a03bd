/* The layout of a session file around session_encode's bytes. session_reader reads it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the whole file to `packed`. Fails past the size limit, or for want of memory, with a
 * message that names `path`. */
bool container_pack(const struct buffer *encoded, const char *path, struct buffer *packed,
                    struct error *err);
