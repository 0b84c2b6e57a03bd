/*
 * Python frames, read from the memory of CPython 3.9 to 3.15. No debug information is needed.
 * Nothing here fails: what cannot be read leaves the native frames as they are. These functions
 * give other collectors what python_collector has read.
 */
#pragma once

#include "sampler/snapshot.h"

/* Whether the process runs CPython, of whatever version. */
bool python_is_loaded(struct process *process);

/*
 * For a sleeping thread: mixes its Python variables into `*hash`, to stand for the interpreter's
 * native frames from `first` outwards. Returns the first frame past those, which is `first` itself
 * if nothing was read: before 3.11, in a free-threaded build, or when `first` is not Python's.
 */
size_t python_hash_state(const struct snapshot *snapshot, size_t first, uint64_t *hash);

enum python_gil { PYTHON_GIL_UNUSED, PYTHON_GIL_HELD, PYTHON_GIL_AWAITED };
/* `*holder` becomes the thread that holds the GIL of this thread's interpreter, or 0. */
enum python_gil python_thread_gil(const struct snapshot *snapshot, pid_t *holder);
