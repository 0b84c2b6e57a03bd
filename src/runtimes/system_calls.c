#include "runtimes/system_calls.h"

#include "runtimes/functions.h"

#include <stddef.h>

static const char *const classes[][12] = {
    [SYSCALLS_READ] = {"read", "readv", "pread*", "recv*"},
    [SYSCALLS_WRITE] = {"write*", "pwrite*", "sendto", "sendmsg", "sendmmsg"},
    [SYSCALLS_LOCK_FILE] = {"flock", "fcntl"},
    [SYSCALLS_OPEN] = {"open*"},
    [SYSCALLS_ACCEPT] = {"accept*"},
    [SYSCALLS_CONNECT] = {"connect"},
    [SYSCALLS_SLEEP] = {"*nanosleep", "restart_syscall", "pause", "rt_sigsuspend"},
    [SYSCALLS_REAP] = {"wait*"},
    [SYSCALLS_FUTEX] = {"futex*"},
    [SYSCALLS_AWAIT_CHILD] = {"wait*", "rt_sigsuspend"},
    [SYSCALLS_LISTEN] = {"epoll_*", "accept*", "rt_sig*", "pause"},
    [SYSCALLS_ON_FILES] = {"fsync", "fdatasync", "close*", "open*", "fcntl", "flock", "ftruncate",
                           "fallocate", "pwrite*", "pread*"},
};

bool syscall_is_of(const char *name, enum syscall_class class)
{
    return *name && name_fits_any(name, classes[class]);
}
