/* The PMIx calls. Each guards against a way in which a tool has been seen to harm the user's job;
 * docs/internals/launchers.md lists them. */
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
