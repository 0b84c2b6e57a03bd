/*
 * Python frames, read from the memory of CPython 3.9 to 3.14. No debug information is needed.
 * Nothing here fails: what cannot be read leaves the native frames as they are.
 */
#pragma once

#include "base/array.h"
#include "sampler/snapshot.h"

/* Call before each round of captures. For other programs it returns at once. */
void python_prepare(struct process *process);
/*
 * Call as soon as a thread's registers and stack are copied, while it is still held. Python's
 * frames are on the heap, so a later read could pair them with native frames of another moment.
 */
void python_capture(const struct snapshot *snapshot);

struct python_frame {
    const struct native_frame *native; /* one of the snapshot's, or NULL for a Python frame */
    const char *function;              /* the strings last until the next python_prepare */
    const char *file;
    uint32_t line;
};

typedef ARRAY(struct python_frame) python_frame_list;

/*
 * Appends the frames of an unwound thread, innermost first, with Python's in place of the
 * interpreter's. Appends nothing, and gives false, when the thread runs no Python code.
 */
bool python_stack(const struct snapshot *snapshot, python_frame_list *frames);

/*
 * For a sleeping thread: mixes its Python variables into `*hash`, to stand for the interpreter's
 * native frames from `first` outwards. Returns the first frame past those, which is `first` itself
 * if nothing was read: before 3.11, in a free-threaded build, or when `first` is not Python's.
 */
size_t python_hash_state(const struct snapshot *snapshot, size_t first, uint64_t *hash);

enum python_gil { PYTHON_GIL_UNUSED, PYTHON_GIL_HELD, PYTHON_GIL_AWAITED };
/* `*holder` becomes the thread that holds the GIL of this thread's interpreter, or 0. */
enum python_gil python_thread_gil(const struct snapshot *snapshot, pid_t *holder);

struct python_info {
    char version[16]; /* "3.12", or "before 3.9" */
    bool readable;    /* false for a version or a build whose layout is not known */
    bool exiting;     /* the script is over, by an exception or otherwise */
};

/* NULL unless the process runs CPython. Valid until the next python_prepare. */
const struct python_info *python_process_info(struct process *process);
