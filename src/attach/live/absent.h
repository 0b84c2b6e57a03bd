/* Why a sample lacks a rank. */
#pragma once

#include "attach/live/connection.h"
#include "session/request.h"
#include "session/session.h"

struct reason {
    enum rank_problem problem;
    string_id text, host;
};

/* `hosts` names those that failed as `example` did. The text is added to the session. */
struct reason reason_of_failure(struct session *session, const char *hosts,
                                const struct fleet_host_status *example);

/* Gives each wanted rank that nobody has reported a row that says why. `hidden` counts the job's
 * processes whose environment could not be read. True if some rank's process is not known at all.
 */
bool absent_ranks_add(const struct connection *connection, const struct sample_request *request,
                      uint32_t hidden, struct session *session);
