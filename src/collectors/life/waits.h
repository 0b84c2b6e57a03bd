/* What a sleeping thread waits for: a file, a pipe, a socket, a lock, a thread or just time. */
#pragma once

#include "sampler/process/state.h"
#include "session/session.h"

struct lock_wait {
    enum thread_wait kind;
    pid_t owner;
    uint64_t address;
};

/* Knows glibc's mutexes, read-write locks and joins; anything else is THREAD_WAIT_NONE. */
struct lock_wait lock_wait_of(const struct snapshot *snapshot);

/* The path behind a descriptor, or the kernel's words for it, such as "pipe:[7]". */
bool descriptor_target(const struct process *process, int descriptor, char *target, size_t size);

/* The inode in a descriptor's target such as "socket:[7]"; 0 for any other. */
uint64_t socket_inode(const char *target);

/* Appends "TCP connection to 10.0.0.2:80" or the like; false if the socket is not listed. */
bool socket_describe(const struct process *process, uint64_t inode, struct buffer *out);
