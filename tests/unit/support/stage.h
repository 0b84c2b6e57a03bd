/* Observed samples built by hand, for tests of the verdict. Stacks are written as in sketch.h.
 * Add a rank's main thread before its others. A returned row is valid until the next call. */
#pragma once

#include "diagnose/diagnose.h"
#include "session/session.h"

enum { STAGE_ANY = -1, STAGE_UNKNOWN = -2 };

/* A job with one empty sample, observed for a second. */
struct session *stage_job(uint32_t size);

/* Another sample, so many seconds after the first. */
void stage_later(struct session *session, int seconds);

/* `members` is a rank list. Context 0 is MPI_COMM_WORLD's. */
comm_id stage_comm(struct session *session, const char *members, uint64_t context,
                   const char *name);
comm_id stage_world(struct session *session);

/* A thread outside MPI, or wherever `frames` says. */
struct thread_row *stage_thread(struct session *session, uint32_t rank, const char *frames,
                                enum life life);
void stage_sleeper(struct session *session, uint32_t rank);
void stage_worker(struct session *session, uint32_t rank);
/* Stopped by a signal, from before the observation. */
void stage_stop(struct session *session, uint32_t rank);
void stage_unread(struct session *session, uint32_t rank, enum rank_problem problem);

/* A thread that is blocked in an MPI call. `peer` is the root of a rooted collective. */
struct call_row *stage_call(struct session *session, uint32_t rank, const char *name, comm_id comm,
                            int peer, int tag);

/* The same collective on each of a list of ranks. */
void stage_collective(struct session *session, const char *ranks, const char *name, comm_id comm,
                      int root);

/* A pending operation, which the last staged call waits for if `awaited`. */
struct operation_row *stage_operation(struct session *session, uint32_t rank, enum queue_kind queue,
                                      int peer, int tag, bool awaited);

/* The summary of a rank's activity, and its process. */
struct activity_row *stage_activity(struct session *session, uint32_t rank);
struct process_row *stage_process(struct session *session, uint32_t rank);

/* Sorts the rows and judges the last sample. */
struct diagnosis stage_diagnose(struct session *session);

/* Fails the test unless the verdict, the suspects and a piece of the report are these. Returns
 * whether the job may be ended. */
bool stage_expect(struct session *session, const char *verdict, const char *suspects,
                  const char *words);
