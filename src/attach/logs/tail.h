/* The last lines of a file that another process has open. */
#pragma once

#include "base/buffer.h"
#include "session/logs.h"

#include <sys/types.h>

struct tail {
    enum log_state state;
    uint64_t inode, size, age_ms;
    bool is_binary;
    char *text; /* whole lines, as a terminal would leave them; may be NULL. The caller frees it. */
};

/* Reads up to `limit` bytes. Anything but a regular file is never opened, and the process's own
 * offset does not move. Returns by the deadline, whatever the file system does. */
struct tail tail_read(pid_t pid, int descriptor, size_t limit, int64_t deadline_ms);
