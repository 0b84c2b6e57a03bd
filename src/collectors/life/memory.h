/*
 * Compares a process's writable memory with what it held before, in passes that can be spread over
 * time. It reads only pages that are resident, so it allocates nothing and wakes no file server,
 * and never those of a device.
 */
#pragma once

#include "collectors/life/life.h"

/* What comparing may read on one host, in bytes per millisecond. */
enum { MEMORY_RATE = 512 << 10 };

enum memory_scope { MEMORY_NONE, MEMORY_ALL, MEMORY_SHARED };

/* What was found since the caller last cleared it. */
struct memory_changes {
    bool in_shared;      /* which another process could have written */
    bool in_application; /* its static data or a stack */
    bool elsewhere;      /* the heap, or a library's data: a runtime could have done that */
    bool in_new_block;   /* one of the latter that had not changed before, or too many of them */
    bool is_unreadable;
};

struct memory_scan {
    enum memory_scope scope;
    struct memory_changes changes;

    range_list ignored;     /* dead stack, and what the kernel, glibc or our stops write */
    range_list application; /* see in_application */
    struct map hash_by_block;
    size_t restless_blocks;
    uint64_t page_size, block_size;
    uint64_t cursor;
    uint64_t known_end; /* of the addresses that some pass has covered */
};

/* Free it with memory_scan_free. */
struct memory_scan memory_scan_create(struct process *process, enum memory_scope scope);

/* Leaves out what changes although the threads, which are under observation, get nowhere. */
void memory_scan_follow_threads(struct memory_scan *scan, struct process *process);

/*
 * Goes on with the pass until `*budget` bytes are spent, and takes them from it. True when the pass
 * is complete; the next call then begins another. What cannot be read is noted in `changes`.
 */
bool memory_scan_advance(struct memory_scan *scan, struct process *process, int64_t *budget);

/* Gives up the rest of the pass. */
void memory_scan_rewind(struct memory_scan *scan);

/* Accepts a zeroed scan, and leaves one. */
void memory_scan_free(struct memory_scan *scan);
