/* The PMIx calls, and the server that makes them. Each call guards against a way in which a tool
 * has been seen to harm the user's job; docs/internals/launchers.md lists them. */
#pragma once

#include "attach/wire/messages.h"

/* Fails, without touching the launcher, unless it is a running prterun or prte of this user. */
bool tool_check_launcher(pid_t launcher, struct error *err);

/* Blocks for as long as the launcher takes. It must never be cut short: a launcher that finds a
 * half-made connection closed crashes. */
bool tool_connect(pid_t launcher, struct error *err);

/* Fills a blank job with the process table, and its key. */
bool tool_read_table(const struct pmix_order *order, struct job *job, struct error *err);

/* Starts one agent on each host of the job. */
bool tool_spawn_agents(const struct pmix_order *order, struct error *err);

/* Connects to the launcher, serves the orders that arrive on `listener`, and disconnects.
 * `listener` may be -1, and `first_client` is connected already. Ends the process. */
_Noreturn void server_run(pid_t launcher, int listener, int first_client);

/* Whether the other end of a Unix socket is this user's. */
bool peer_is_own_user(int fd);
