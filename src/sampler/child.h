/* For a collector: one look at a process that a rank has started. It is never stopped. */
#pragma once

#include "sampler/snapshot.h"
#include "session/session.h"

/* With one snapshot of each thread, or with no thread if it has gone. End it with child_close. */
struct process *child_open(const struct process *parent, pid_t pid, uint64_t start_ticks);
void child_close(struct process *child);

/* The row of its main thread, which it must have, named by its command line. */
struct thread_row child_row(struct session *session, struct process *child);
