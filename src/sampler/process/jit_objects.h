/* The object files that LLVM registers for debuggers, by gdb's JIT interface, as it compiles inside
 * a process. Numba always does so, and Julia with ENABLE_GDBLISTENER=1. */
#pragma once

#include "sampler/process.h"

/* The symbol of the generated function at `address`, or NULL. Sets `start` to where it begins. The
 * symbol is valid until the next call for this process. */
const char *jit_objects_find(struct process *process, uint64_t address, uint64_t *start);
