/* The three ways to a live thread's snapshot: a peek through /proc, a perf sample, and a stop. */
#pragma once

#include "sampler/capture/guard.h"
#include "sampler/process/state.h"
#include "sampler/unwind/unwind.h"

/* What capturing keeps about a thread from one snapshot to the next. */
struct thread {
    struct snapshot *snapshot;
    int stat_fd, syscall_fd; /* as for proc_reread */
    struct stop_guard guard;
    size_t copy_limit; /* of its stack */
    struct unwind_result unwound;
};

typedef ARRAY(struct thread *) thread_list;

/* Creates it if need be. It goes with the snapshot's slots. */
struct thread *thread_adopt(struct snapshot *snapshot);

/* Calls `work` for each, and for several processes at once. A process's threads must be listed side
 * by side, and take their turns in order. */
void threads_each(const thread_list *threads, void (*work)(struct thread *thread));

/* Starts a new snapshot: its figures, and for a sleeper its stack. Any other gets an obstacle. */
enum peek_result thread_peek(struct thread *thread);

/*
 * Gives each running thread a snapshot, from a perf sample or from a peek if it falls asleep first,
 * or else an obstacle. Leaves in `threads` those on which perf was refused, with the obstacle that
 * they had.
 */
void profile_threads(thread_list *threads);

/* The same from a stop that its guard allows. OBSTACLE_TRACED only means a refused ptrace. */
void stop_runners(const thread_list *threads);
/* For peeked threads. Leaves in `threads` those it stopped; the rest keep their snapshots. */
void stop_sleepers(thread_list *threads);
/* Takes the snapshot of a thread that is in a ptrace stop. */
void thread_take_stopped(struct thread *thread, const struct machine_state *state);
