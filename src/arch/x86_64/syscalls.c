/* The system calls that a thread can be found waiting in. See signal(7) on how each restarts. */
#include "sampler/capture/machine.h"

#include <sys/syscall.h>

#define CALL(call, ...) [SYS_##call] = {.name = #call, __VA_ARGS__}
#define HARMLESS .stop_effect = STOP_HARMLESS
#define RESTARTS .stop_effect = STOP_RESTARTS, .repeatable = true
#define TRANSFERS                                                                                  \
    .stop_effect = STOP_SHORTENS, .repeatable = true, .moves_data = true, .descriptor = 1
#define READS .stop_effect = STOP_BY_OBJECT, .repeatable = true, .moves_data = true, .descriptor = 1
#define ON_FILE .stop_effect = STOP_SHORTENS, .descriptor = 1
#define ON_PATH(position) .stop_effect = STOP_SHORTENS, .path = (position)
#define OTHER .stop_effect = STOP_SHORTENS
#define TIMEOUT(form, position) .timeout_form = TIMEOUT_##form, .timeout = (position)

/* Newer than the oldest headers that we build with. */
enum { IO_PGETEVENTS = 333, IO_URING_ENTER = 426, CLONE3 = 435, EPOLL_PWAIT2 = 441, STATX = 332 };

static const struct syscall_facts calls[] = {
    CALL(nanosleep, HARMLESS, TIMEOUT(TIMESPEC, 1), .written_back = 2),
    CALL(clock_nanosleep, HARMLESS, TIMEOUT(TIMESPEC, 3), .written_back = 4),
    CALL(restart_syscall, HARMLESS),
    CALL(pause, HARMLESS),
    CALL(rt_sigsuspend, HARMLESS),
    CALL(sched_yield, HARMLESS),
    CALL(poll, HARMLESS, TIMEOUT(MILLISECONDS, 3)),
    CALL(ppoll, HARMLESS, TIMEOUT(TIMESPEC, 3), .written_back = 3),
    CALL(select, HARMLESS, TIMEOUT(TIMEVAL, 5), .written_back = 5),
    CALL(pselect6, HARMLESS, TIMEOUT(TIMESPEC, 5), .written_back = 5),
    CALL(futex, HARMLESS, TIMEOUT(TIMESPEC, 4)),
    CALL(wait4, HARMLESS),
    CALL(waitid, HARMLESS),
    CALL(flock, HARMLESS, .descriptor = 1),
    CALL(fcntl, HARMLESS, .descriptor = 1),
    CALL(msgrcv, HARMLESS),
    CALL(msgsnd, HARMLESS),
    CALL(mq_timedreceive, HARMLESS, .descriptor = 1, TIMEOUT(TIMESPEC, 5)),
    CALL(mq_timedsend, HARMLESS, .descriptor = 1, TIMEOUT(TIMESPEC, 5)),

    CALL(epoll_wait, RESTARTS, TIMEOUT(MILLISECONDS, 4)),
    CALL(epoll_pwait, RESTARTS, TIMEOUT(MILLISECONDS, 4)),
    [EPOLL_PWAIT2] = {.name = "epoll_pwait2", RESTARTS, TIMEOUT(TIMESPEC, 4)},
    CALL(rt_sigtimedwait, RESTARTS, TIMEOUT(TIMESPEC, 3)),
    CALL(semop, RESTARTS),
    CALL(semtimedop, RESTARTS, TIMEOUT(TIMESPEC, 4)),
    CALL(accept, RESTARTS, .descriptor = 1),
    CALL(accept4, RESTARTS, .descriptor = 1),

    CALL(read, READS),
    CALL(readv, READS),
    CALL(write, TRANSFERS),
    CALL(writev, TRANSFERS),
    CALL(recvfrom, TRANSFERS),
    CALL(recvmsg, TRANSFERS),
    CALL(recvmmsg, TRANSFERS),
    CALL(sendto, TRANSFERS),
    CALL(sendmsg, TRANSFERS),
    CALL(sendmmsg, TRANSFERS),
    CALL(sendfile, TRANSFERS),
    CALL(splice, TRANSFERS),
    CALL(vmsplice, TRANSFERS),
    CALL(tee, TRANSFERS),
    CALL(connect, ON_FILE, .repeatable = true),
    CALL(io_getevents, OTHER, .repeatable = true, TIMEOUT(TIMESPEC, 5)),
    [IO_PGETEVENTS] = {.name = "io_pgetevents", OTHER, .repeatable = true, TIMEOUT(TIMESPEC, 5)},
    [IO_URING_ENTER] = {.name = "io_uring_enter", OTHER, .repeatable = true},

    CALL(pread64, ON_FILE),
    CALL(pwrite64, ON_FILE),
    CALL(preadv, ON_FILE),
    CALL(pwritev, ON_FILE),
    CALL(preadv2, ON_FILE),
    CALL(pwritev2, ON_FILE),
    CALL(copy_file_range, ON_FILE, .moves_data = true),
    CALL(close, ON_FILE),
    CALL(fsync, ON_FILE),
    CALL(fdatasync, ON_FILE),
    CALL(syncfs, ON_FILE),
    CALL(sync_file_range, ON_FILE),
    CALL(fallocate, ON_FILE),
    CALL(ftruncate, ON_FILE),
    CALL(fstat, ON_FILE),
    CALL(fstatfs, ON_FILE),
    CALL(getdents64, ON_FILE),
    CALL(lseek, ON_FILE),
    CALL(ioctl, ON_FILE),

    CALL(open, ON_PATH(1)),
    CALL(creat, ON_PATH(1)),
    CALL(stat, ON_PATH(1)),
    CALL(lstat, ON_PATH(1)),
    CALL(statfs, ON_PATH(1)),
    CALL(access, ON_PATH(1)),
    CALL(mkdir, ON_PATH(1)),
    CALL(rmdir, ON_PATH(1)),
    CALL(unlink, ON_PATH(1)),
    CALL(rename, ON_PATH(1)),
    CALL(readlink, ON_PATH(1)),
    CALL(truncate, ON_PATH(1)),
    CALL(chdir, ON_PATH(1)),
    CALL(execve, ON_PATH(1)),
    CALL(openat, ON_PATH(2)),
    CALL(newfstatat, ON_PATH(2)),
    CALL(faccessat, ON_PATH(2)),
    CALL(mkdirat, ON_PATH(2)),
    CALL(unlinkat, ON_PATH(2)),
    CALL(renameat, ON_PATH(2)),
    [STATX] = {.name = "statx", ON_PATH(2)},

    CALL(sync, OTHER),
    CALL(msync, OTHER),
    CALL(mmap, OTHER),
    CALL(munmap, OTHER),
    CALL(mprotect, OTHER),
    CALL(madvise, OTHER),
    CALL(mlock, OTHER),
    CALL(brk, OTHER),
    CALL(fork, OTHER),
    CALL(vfork, OTHER),
    CALL(clone, OTHER),
    [CLONE3] = {.name = "clone3", OTHER},
    CALL(exit, OTHER),
    CALL(exit_group, OTHER),
    CALL(kill, OTHER),
    CALL(tgkill, OTHER),
    CALL(getrandom, OTHER, .moves_data = true),
    CALL(process_vm_readv, OTHER),
    CALL(process_vm_writev, OTHER),
};

const struct syscall_facts *syscall_facts(long number)
{
    static const struct syscall_facts unknown = {OTHER};
    bool listed = number >= 0 && (size_t)number < sizeof calls / sizeof *calls;
    return listed && calls[number].name ? &calls[number] : &unknown;
}
