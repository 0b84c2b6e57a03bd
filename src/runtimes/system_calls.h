/* What a thread that sleeps in a system call is doing, by the call's name as a session has it. */
#pragma once

#include <stdbool.h>

/* A call may be of several. */
enum syscall_class {
    SYSCALLS_READ,
    SYSCALLS_WRITE,
    SYSCALLS_LOCK_FILE,
    SYSCALLS_OPEN,
    SYSCALLS_ACCEPT,
    SYSCALLS_CONNECT,
    SYSCALLS_SLEEP,
    SYSCALLS_REAP,
    SYSCALLS_FUTEX,
    SYSCALLS_AWAIT_CHILD, /* as a shell does, also by waiting for its signal */
    SYSCALLS_LISTEN,      /* for whatever comes: signals, events or connections */
    SYSCALLS_ON_FILES,    /* these wait for a file system or not at all */
};

bool syscall_is_of(const char *name, enum syscall_class class);
