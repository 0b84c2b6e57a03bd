/* What the files of this folder share: one process's interpreter, as last captured. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "collectors/python/layout.h"
#include "collectors/python/python.h"

struct raw_frame {
    uint64_t address;
    uint64_t code;
    int64_t position; /* in bytes of bytecode; negative before the first instruction */
    /* An address on the C stack, inside the native frame that runs this one. 0 before 3.11. */
    uint64_t anchor;
};

struct python_thread {
    uint64_t state; /* its PyThreadState */
    uint64_t ident; /* its pthread_t */
    uint64_t gil;
    pid_t tid; /* 0 until it has been captured */
    bool holds_gil;
    ARRAY(struct raw_frame) frames; /* innermost first */
};

struct python_code {
    const char *function; /* NULL for the interpreter's own trampolines */
    const char *file;
    int32_t first_line;
    const unsigned char *lines;
    size_t lines_size;
};

enum { PYTHON_PAGE_SIZE = 4096, PYTHON_REFERENCE_TAG_BITS = 3 };

struct python_process {
    struct process *process;
    const struct object *object; /* the file that holds the interpreter */
    bool embedded;               /* that file also holds the user's code */
    uint64_t runtime;
    uint64_t code_type;
    struct python_layout layout;
    struct python_info info;
    ARRAY(struct python_thread) threads;

    /* Frames lie side by side, so one read serves many. */
    uint64_t page_address;
    unsigned char page[PYTHON_PAGE_SIZE];

    /* Dropped with each round, because a code object's address can be used again. */
    struct intern texts;
    ARRAY(struct python_code) codes;
    struct map code_by_address;
};

/* NULL unless the process runs CPython. */
struct python_process *python_process_of(struct process *process);
/* Finds an interpreter that is linked statically or loaded by dlopen, by a thread's frames. */
void python_discover(const struct snapshot *snapshot);
/* NULL for a thread that the interpreter does not know. */
const struct python_thread *python_thread_of(const struct python_process *python, pid_t tid);

/* Replaces the thread's frames with those that it has now. */
void python_read_frames(struct python_process *python, struct python_thread *thread);
/* NULL unless there is a code object at `address`. Valid until the next call. */
const struct python_code *python_code_at(struct python_process *python, uint64_t address);

/* The word at `address`, or 0 when it cannot be read. */
static inline uint64_t python_word(const struct python_process *python, uint64_t address)
{
    uint64_t word = 0;
    return process_read(python->process, address, &word, sizeof word) ? word : 0;
}
