#pragma once

#include <sys/types.h>

/* Connects to the launcher, serves the orders that arrive on `listener`, and disconnects.
 * `listener` may be -1, and `first_client` is connected already. Ends the process. */
_Noreturn void server_run(pid_t launcher, int listener, int first_client);
