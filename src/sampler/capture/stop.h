/* Snapshots with every register, from a stop that the thread's guard has allowed. */
#pragma once

#include "arch/machine.h"
#include "sampler/process/state.h"

/*
 * Gives each thread a snapshot, from a stop or from a peek if it falls asleep first, or else an
 * obstacle. OBSTACLE_TRACED means only that ptrace was refused.
 */
void stop_runners(const thread_list *threads);

/* For peeked threads. Leaves in `threads` those that were stopped; the rest keep their snapshots.
 */
void stop_sleepers(thread_list *threads);

/* Takes the snapshot of a thread that is in a ptrace stop. */
void thread_take_stopped(struct thread *thread, const struct machine_state *state);
