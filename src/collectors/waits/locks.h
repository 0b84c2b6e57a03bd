/* The owner of the lock that a thread sleeps on, from the layout of glibc's types. */
#pragma once

#include "sampler/snapshot.h"
#include "session/process_rows.h"

struct lock_wait {
    enum thread_wait kind;
    pid_t owner;
    uint64_t address;
};

/* Knows glibc's mutexes, read-write locks and joins; anything else is THREAD_WAIT_NONE. */
struct lock_wait lock_wait_of(const struct snapshot *snapshot);
