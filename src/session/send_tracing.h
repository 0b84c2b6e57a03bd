/* Some MPIs keep no peer or tag in a send's request. The other end still has them: a send that is
 * not complete stands in its destination's queue of unexpected messages, or has met its receive. */
#pragma once

#include "session/session.h"

/* Fills in what the other ranks' queues prove of such sends, and of the calls that wait for one of
 * them alone. The sample must be sorted, and hold every host's answer. */
void sample_trace_sends(const struct session *session, struct sample *sample);
