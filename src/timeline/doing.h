/* What one rank is doing in one sample, in a word: an MPI call, or the user's own routine. */
#pragma once

#include "session/session.h"

enum doing_kind { DOING_NOTHING_SEEN, DOING_ROUTINE, DOING_MPI };

/* The frames belong to the session, and either may be NULL. */
struct doing {
    enum doing_kind kind;
    const struct frame *call;    /* the MPI function that the application called */
    const struct frame *routine; /* the innermost one of the user's; the caller of `call` */
};

/* The stack that speaks for a rank: its main thread's, or that of the thread which the main one
 * only waits to join. 0 if the rank was not sampled. */
stack_id doing_stack(const struct sample *sample, uint32_t rank);

struct doing doing_of_stack(const struct session *session, stack_id stack);

/* Append "MPI_Recv", "solve" or "(not sampled)"; and "solve". The text is the job's. */
void doing_append_name(struct buffer *out, const struct session *session,
                       const struct doing *doing);
void doing_append_routine(struct buffer *out, const struct session *session,
                          const struct doing *doing);
