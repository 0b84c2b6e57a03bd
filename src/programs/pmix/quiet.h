/* Finding a safe moment to disconnect.
 *
 * mpirun merges the connections that it loses within a second into one event, and acts only on the
 * first. If ours is not the first it waits for us for ever, and never ends. The other may be a
 * tool's, or that of a rank on mpirun's host. So we watch its sockets until none has closed for
 * longer than that. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <sys/types.h>

struct quiet {
    pid_t launcher;
    int lock; /* keeps two of ours from choosing the same moment */
    id_array sockets;
    int64_t since;
};

struct quiet quiet_begin(pid_t launcher);

/* Call often. True if the process may end now; it then holds the lock until it does. */
bool quiet_check(struct quiet *quiet);
