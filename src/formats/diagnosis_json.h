/* The JSON sections that hold the verdict and the state of MPI. `ranks` may be NULL, for all. */
#pragma once

#include "diagnose/diagnose.h"
#include "formats/json_writer.h"
#include "session/session.h"

/* "mpi" and "calls", where the diagnosis of the same sample says whom each rank waits for. */
void json_write_calls(struct json *json, const struct session *session, const struct sample *sample,
                      const struct diagnosis *diagnosis, const struct rankset *ranks);

/* "queues", and "queues_unavailable" for those that may hold more than is listed. */
void json_write_queues(struct json *json, const struct session *session,
                       const struct sample *sample, const struct rankset *ranks);

/* "messages", "collectives" and "recent_calls"; nothing for a job with no recorder. */
void json_write_recorded(struct json *json, const struct session *session,
                         const struct rankset *ranks);

/* "diagnosis", and the other sections if the sample was asked for what they hold. */
void json_write_evidence(struct json *json, const struct session *session,
                         const struct sample *sample, const struct diagnosis *diagnosis,
                         const struct rankset *ranks);
