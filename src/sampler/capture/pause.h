/*
 * Holds processes in ptrace stops from a thread of ours. Unlike SIGSTOP, that is undone by the
 * kernel when we die, and neither the processes nor their launcher can notice it.
 */
#pragma once

#include "arch/machine.h"
#include "base/error.h"

struct pause;

/* NULL and an error when some thread may not be traced; nothing is held then. */
struct pause *pause_begin(struct process *const *processes, size_t count, struct error *err);
/* Lets every thread go, and frees the pause. Accepts NULL. */
void pause_end(struct pause *pause);

/*
 * False when the thread is not held. One that sleeps in a call that a stop would damage is left
 * there, and is held only once it has come out.
 */
bool pause_registers(struct pause *pause, pid_t tid, struct machine_state *state);
