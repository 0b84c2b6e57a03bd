/* Some MPIs keep no peer or tag in a send's request. The other end still has them: a send that is
 * not complete stands in its destination's queue of unexpected messages, or has met its receive. */
#pragma once

#include "session/session.h"

/* Fills in what the other ranks' queues prove of such sends, and of the calls that wait for one of
 * them alone. The sample must be sorted, and hold every host's answer. */
void sample_trace_sends(const struct session *session, struct sample *sample);

/* A call that is known to wait for just one of these rows, its rank's, shows that one's
 * communicator, peer and tag as its own. */
void call_adopt_only_operation(const struct session *session, struct call_row *call,
                               const struct operation_row *rows, size_t count);
