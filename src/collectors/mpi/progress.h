/*
 * Follows a rank's threads through an observation, to tell whether they get anywhere in MPI.
 *
 * A thread that starts inside a call gets a breakpoint on the return address. Any other gets them
 * on the entries of MPI functions, in turns. Without breakpoints, its snapshots are compared.
 */
#pragma once

#include "collectors/mpi/arguments.h"

struct thread_tracker;

/* The caller sets the first four members, and leaves the rest zeroed. */
struct rank_tracker {
    struct process *process;
    struct mpi_library library;
    struct code_cache *code;
    int refusal; /* why there are no breakpoints, as an errno value; or 0 */

    struct entry_points entries;
    bool has_entries, reads_by_request;
    ARRAY(struct thread_tracker) threads;
};

/* Takes in the process's snapshots. `is_late`: there were rounds before, so the call of a thread
 * that is not yet tracked is a new one. The last round sets no breakpoints. */
void tracker_round(struct rank_tracker *rank, bool is_late, bool is_last);
/* Takes in and removes the breakpoints on polls that have had all their hits. */
void tracker_make_room(struct rank_tracker *rank);
void tracker_free(struct rank_tracker *rank); /* also removes the breakpoints */

/* Whether, for want of breakpoints, only the MPI reader's fingerprint can show progress. */
bool tracker_needs_fingerprint(struct rank_tracker *rank);

/* Of any thread, so far. */
bool tracker_has_moved(const struct rank_tracker *rank);
bool tracker_may_be_waiting(const struct rank_tracker *rank);
/* It polls a window, or has been asking for a window's lock. */
bool tracker_waits_on_window(const struct rank_tracker *rank);

/* What to report for a thread. It borrows from the tracker, until that one's next round. */
struct thread_call {
    pid_t tid;
    const struct mpi_call *call; /* NULL if there is nothing to report */
    struct call_arguments arguments;
    enum call_progress progress;
    unsigned flags; /* enum call_flags */
    uint32_t polls, poll_gap_us;
    const struct breakpoint *on_return; /* is hit if a blocked call returns after all */
};

/* How things stand as of `snapshot`. Once for each thread and round. */
struct thread_call tracker_describe(struct rank_tracker *rank, const struct snapshot *snapshot);
