/* Parameters and local variables of the application's frames, from DWARF. Only reads the process.
 */
#pragma once

#include "sampler/snapshot.h"
#include "session/session.h"

/*
 * Adds a thread's variables to the last sample of `session`. `stacks[i]` is the stack that ends in
 * the snapshot's frame i, or 0 for a frame that is left out. Frames without debug information give
 * no rows. The stack is read from the snapshot's copy, and other memory as it is now.
 */
void variables_add(struct session *session, const struct snapshot *snapshot,
                   const stack_id *stacks);
