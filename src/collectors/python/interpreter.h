/* One process's interpreter and its threads, as last captured. The process owns them. */
#pragma once

#include "collectors/python/objects.h"
#include "sampler/snapshot.h"

struct raw_frame {
    uint64_t address;
    uint64_t code;
    int64_t offset; /* in bytes of bytecode; negative before the first instruction */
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

struct python_process {
    struct python_memory memory;
    const struct object *object; /* the file that holds the interpreter */
    bool embedded;               /* that file also holds the user's code */
    uint64_t runtime;
    char version[16];         /* "3.12", or "before 3.9" */
    bool readable;            /* false for a version or a build whose layout is not known */
    bool exiting;             /* the script is over, by an exception or otherwise */
    uint64_t fatal_exception; /* as of the latest process row; see exception.h */
    /* Dropped with each round, because an address can be used again. */
    ARRAY(struct python_thread) threads;
    struct python_codes codes;
};

/* Lists the interpreter's threads anew. For other programs it returns at once. */
void python_prepare(struct process *process);
/*
 * Reads a thread's frames while it is still held. They are on the heap, so a later read could pair
 * them with native frames of another moment.
 */
void python_capture(const struct snapshot *snapshot);

/* NULL unless the process runs CPython. */
struct python_process *python_process_of(struct process *process);
/* The same, but a thread's frames also reveal one linked statically or loaded by dlopen. */
struct python_process *python_discover(const struct snapshot *snapshot);
/* The address of sys.NAME in the newest interpreter, or 0. */
uint64_t python_sys_value(const struct python_process *python, const char *name);
/* NULL for a thread that the interpreter does not know, and when `python` is NULL. */
const struct python_thread *python_thread_of(const struct python_process *python, pid_t tid);
