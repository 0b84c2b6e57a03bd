/*
 * Progress where there are no breakpoints. Equal snapshots may be one call that never returns, or a
 * loop of identical calls. Two things tell these apart: the library's count of posted receives
 * (the MPI reader's fingerprint), and traffic.
 */
#pragma once

#include "collectors/mpi/progress.h"

struct inference;

/* After the first round. `ranks` has a tracker for each of `processes`, and all must outlive the
 * result. NULL, which the other functions accept, if breakpoints leave nothing to infer. */
struct inference *inference_begin(struct process *const *processes, struct rank_tracker *ranks,
                                  size_t count);
void inference_destroy(struct inference *inference);

/* In each round. It may take until `until_ms`. */
void inference_watch(struct inference *inference, int64_t until_ms);
/* After the last round. */
void inference_conclude(struct inference *inference);

/* The progress of a thread of `ranks[index]`, given what its tracker says. */
enum call_progress inference_progress(const struct inference *inference, size_t index,
                                      const struct snapshot *snapshot,
                                      const struct thread_call *thread);
