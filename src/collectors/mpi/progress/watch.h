/*
 * Follows one thread through an observation, to tell whether it gets anywhere in MPI.
 *
 * A thread that starts inside a call gets a breakpoint on the return address. Any other gets them
 * on the entries of MPI functions, in turns. Without breakpoints, its snapshots are compared.
 */
#pragma once

#include "collectors/mpi/progress/breakpoint.h"
#include "collectors/mpi/progress/entries.h"
#include "collectors/mpi/progress/polls.h"
#include "session/mpi_rows.h"

/* What the threads of one process share. */
struct watch_context {
    struct process *process;
    struct mpi_library library;
    struct code_cache *code;
    import_cache *imports;
    struct entry_points entries;
    bool has_entries;
    int refusal; /* why there are no breakpoints, as an errno value; or 0 */
};

/* Found when first asked for. */
struct entry_points *watch_context_entries(struct watch_context *context);

struct entry_watch {
    struct breakpoint breakpoint;
    struct entry_point point;
};

struct thread_watch {
    pid_t tid;
    unsigned looks;
    bool moved;
    const struct mpi_call *evidence; /* the call that showed it */

    struct call_site site; /* the call that it has been in since the first look, if any */
    struct breakpoint on_return;
    uint64_t state_hash;
    struct call_arguments arguments; /* of `site`, as of the second look or later */
    bool has_arguments;

    struct entry_watch entries[BREAKPOINTS_PER_THREAD];
    size_t next_poll, next_other;
    bool in_turns;
    struct polls polls;
    uint64_t last_poll_ns; /* 0 if polls may have been missed since */
    unsigned last_poll_look, bursts;
};

/* What to report for a thread. */
struct thread_call {
    pid_t tid;
    const struct mpi_call *call; /* NULL if there is nothing to report */
    struct call_arguments arguments;
    enum call_progress progress;
    unsigned flags; /* enum call_flags */
    uint32_t polls, poll_gap_us;
};

/* Take each snapshot but the last, and the last. `watch` starts zeroed but for its tid. */
void thread_watch_look(struct thread_watch *watch, struct watch_context *context,
                       const struct snapshot *snapshot);
void thread_watch_last_look(struct thread_watch *watch, struct watch_context *context,
                            const struct snapshot *snapshot);

/* How things stand after the look at `snapshot`. The caller frees the result's arguments. */
struct thread_call thread_watch_describe(struct thread_watch *watch, struct watch_context *context,
                                         const struct snapshot *snapshot);

/* Whether a call that was described as blocked has returned since. */
bool thread_watch_has_returned(const struct thread_watch *watch);

void thread_watch_free(struct thread_watch *watch);
