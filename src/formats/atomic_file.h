/* Writes a private file so that a reader sees the old one or the whole new one, never a part. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A symbolic link is followed, and a device, a pipe or /dev/stdout is written in place. On failure
 * nothing is left behind; nor after a kill, where the file system has O_TMPFILE. */
bool atomic_file_write(const char *path, const struct buffer *bytes, struct error *err);
