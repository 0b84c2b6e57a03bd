/* Putting sessions together, renaming their frames, and keeping them within bounds.
 * Nothing here fails, and `from` is only read. */
#pragma once

#include "session/session.h"

/* An equal session, to be changed while other threads read `base`. The two share their samples'
 * rows: session_absorb() and session_bound() allow for that, and other changes need
 * sample_unshare(). Destroy them in any order, but change or destroy only one at a time. */
struct session *session_branch(struct session *base);

/* Adds the samples of `from` as later ones. Its ranks, and the job's known facts, replace ours.
 * Ids stay valid. */
void session_absorb(struct session *session, const struct session *from);

/* Whether `from` is of other processes than the session's samples, because a batch script has
 * moved on. It must then start a session of its own. */
bool session_is_outdated_by(const struct session *session, const struct session *from);

/* Adds the ranks of `from`, and the rows of its last sample to our last sample, which is created
 * if there is none: how the answers of many hosts become one sample. Costs only what `from`
 * holds. Call session_sort after the last one. */
void session_join(struct session *session, const struct session *from);

/* Given the new stack of a frame's caller, returns the new stack that ends in that frame: it may
 * add several frames, or none. */
typedef stack_id stack_rewriter(void *context, struct session *session, stack_id caller,
                                frame_id frame);

/* Replaces every stack that a row refers to. The rewriter runs once for each distinct stack,
 * callers first. */
void session_rewrite_stacks(struct session *session, stack_rewriter *rewriter, void *context);

enum { SESSION_MAX_SAMPLES = 512, SESSION_MAX_SAMPLE_BYTES = 256 << 20 };

/* Thins out old samples, evenly in time, until they fit the limits above; the first and the last
 * two always stay. Now and then it also drops what no sample uses any more, and returns true:
 * every id and pointer into the session is then invalid. */
bool session_bound(struct session *session);
