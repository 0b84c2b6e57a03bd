/* The rule for ending a job: docs/watching.md states it. The burden of proof is on the kill. */
#pragma once

#include "diagnose/diagnose.h"

/* The ranks whose registers and memory must be compared. The caller frees the set. */
struct rankset kill_proof_suspects(const struct session *session,
                                   const struct diagnosis *diagnosis);

/*
 * For how long nothing has changed that could let the job go on, by the session's last sample,
 * which gave `diagnosis`. That is 0 while the comparison has only begun. It is -1 if something
 * speaks for the job or could not be checked; `why` then gets a phrase that says what.
 */
int64_t kill_proof_ms(const struct session *session, const struct diagnosis *diagnosis,
                      struct buffer *why);
