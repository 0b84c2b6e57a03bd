/*
 * Follows one thread through an observation, to tell whether it gets anywhere in MPI.
 *
 * A thread that starts inside a call gets a breakpoint on the return address. Any other gets them
 * on the entries of MPI functions, in turns. Without breakpoints, its snapshots are compared.
 */
#pragma once

#include "collectors/mpi/arguments.h"

/* What the threads of one process share. */
struct rank_context {
    struct process *process;
    struct mpi_library library;
    struct code_cache *code;
    struct entry_points entries;
    bool has_entries;
    int refusal; /* why there are no breakpoints, as an errno value; or 0 */
};

/* Found when first asked for. */
struct entry_points *rank_context_entries(struct rank_context *context);

/* What to report for a thread. */
struct thread_call {
    pid_t tid;
    const struct mpi_call *call; /* NULL if there is nothing to report */
    struct call_arguments arguments;
    enum call_progress progress;
    unsigned flags; /* enum call_flags */
    uint32_t polls, poll_gap_us;
};

struct thread_tracker;

/* `is_late`: earlier rounds showed the thread in no call, so one that it is in now is a new one. */
struct thread_tracker *tracker_create(pid_t tid, bool is_late);
void tracker_destroy(struct thread_tracker *tracker);

pid_t tracker_tid(const struct thread_tracker *tracker);
/* The call that the thread has been in since the first round, or NULL. */
const struct mpi_call *tracker_lasting_call(const struct thread_tracker *tracker);

void tracker_round(struct thread_tracker *tracker, struct rank_context *context,
                   const struct snapshot *snapshot, bool is_last);

/* How things stand as of `snapshot`. The caller frees the result's arguments. */
struct thread_call tracker_describe(struct thread_tracker *tracker, struct rank_context *context,
                                    const struct snapshot *snapshot);

/* Whether a call that was described as blocked has returned since. */
bool tracker_has_returned(const struct thread_tracker *tracker);
