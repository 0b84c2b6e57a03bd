/* See signal(7) on how each call restarts. */
#include "arch/syscalls.h"

#include "arch/registers.h"

#include <string.h>
#include <sys/socket.h>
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
#define WRITES .writes = true
#define RESUMED .stop_effect = STOP_HARMLESS, .is_resumed = true
#define SET(kind) .descriptor_set = SET_##kind
#define TIMEOUT(form, position) .timeout_form = TIMEOUT_##form, .timeout = (position)

/* Newer than the oldest headers that we build with, and the same on every processor. */
enum { IO_URING_ENTER = 426, CLONE3 = 435, EPOLL_PWAIT2 = 441 };

static const struct syscall_facts calls[] = {
    CALL(nanosleep, RESUMED, TIMEOUT(TIMESPEC, 1), .written_back = 2),
    CALL(clock_nanosleep, RESUMED, TIMEOUT(TIMESPEC, 3), .written_back = 4),
    CALL(restart_syscall, HARMLESS),
    CALL(rt_sigsuspend, HARMLESS),
    CALL(sched_yield, HARMLESS),
    CALL(ppoll, HARMLESS, SET(POLL), TIMEOUT(TIMESPEC, 3), .written_back = 3),
    CALL(pselect6, HARMLESS, SET(SELECT), TIMEOUT(TIMESPEC, 5), .written_back = 5),
    CALL(futex, RESUMED, TIMEOUT(TIMESPEC, 4)),
    CALL(wait4, HARMLESS),
    CALL(waitid, HARMLESS),
    CALL(flock, HARMLESS, .descriptor = 1),
    CALL(fcntl, HARMLESS, .descriptor = 1),
    CALL(msgrcv, HARMLESS),
    CALL(msgsnd, HARMLESS),
    CALL(mq_timedreceive, HARMLESS, .descriptor = 1, TIMEOUT(TIMESPEC, 5)),
    CALL(mq_timedsend, HARMLESS, WRITES, .descriptor = 1, TIMEOUT(TIMESPEC, 5)),

    CALL(epoll_pwait, RESTARTS, SET(EPOLL), TIMEOUT(MILLISECONDS, 4)),
    [EPOLL_PWAIT2] = {.name = "epoll_pwait2", RESTARTS, SET(EPOLL), TIMEOUT(TIMESPEC, 4)},
    CALL(rt_sigtimedwait, RESTARTS, TIMEOUT(TIMESPEC, 3)),
    CALL(semop, RESTARTS),
    CALL(semtimedop, RESTARTS, TIMEOUT(TIMESPEC, 4)),
    CALL(accept, RESTARTS, .descriptor = 1),
    CALL(accept4, RESTARTS, .descriptor = 1),

    CALL(read, READS),
    CALL(readv, READS),
    CALL(write, TRANSFERS, WRITES),
    CALL(writev, TRANSFERS, WRITES),
    CALL(recvfrom, TRANSFERS, .receive_flags = 4),
    CALL(recvmsg, TRANSFERS, .receive_flags = 3),
    CALL(recvmmsg, TRANSFERS),
    CALL(sendto, TRANSFERS, WRITES),
    CALL(sendmsg, TRANSFERS, WRITES),
    CALL(sendmmsg, TRANSFERS, WRITES),
    CALL(sendfile, TRANSFERS, WRITES),
    CALL(splice, TRANSFERS),
    CALL(vmsplice, TRANSFERS),
    CALL(tee, TRANSFERS),
    CALL(connect, ON_FILE, .repeatable = true),
    CALL(io_getevents, OTHER, .repeatable = true, TIMEOUT(TIMESPEC, 5)),
    [SYSCALL_IO_PGETEVENTS] = {.name = "io_pgetevents",
                               OTHER,
                               .repeatable = true,
                               TIMEOUT(TIMESPEC, 5)},
    [IO_URING_ENTER] = {.name = "io_uring_enter", OTHER, .repeatable = true},

    CALL(pread64, ON_FILE),
    CALL(pwrite64, ON_FILE, WRITES),
    CALL(preadv, ON_FILE),
    CALL(pwritev, ON_FILE, WRITES),
    CALL(preadv2, ON_FILE),
    CALL(pwritev2, ON_FILE, WRITES),
    CALL(copy_file_range, ON_FILE, .moves_data = true),
    CALL(close, ON_FILE),
    CALL(fsync, ON_FILE, WRITES),
    CALL(fdatasync, ON_FILE, WRITES),
    CALL(syncfs, ON_FILE, WRITES),
    CALL(sync_file_range, ON_FILE, WRITES),
    CALL(fallocate, ON_FILE),
    CALL(ftruncate, ON_FILE),
    CALL(fstat, ON_FILE),
    CALL(fstatfs, ON_FILE),
    CALL(getdents64, ON_FILE),
    CALL(lseek, ON_FILE),
    CALL(ioctl, ON_FILE),

    CALL(statfs, ON_PATH(1)),
    CALL(truncate, ON_PATH(1)),
    CALL(chdir, ON_PATH(1)),
    CALL(execve, ON_PATH(1)),
    CALL(openat, ON_PATH(2)),
    CALL(newfstatat, ON_PATH(2)),
    CALL(faccessat, ON_PATH(2)),
    CALL(mkdirat, ON_PATH(2)),
    CALL(unlinkat, ON_PATH(2)),
    CALL(renameat, ON_PATH(2)),
    [SYSCALL_STATX] = {.name = "statx", ON_PATH(2)},

    CALL(sync, OTHER, WRITES),
    CALL(msync, OTHER, WRITES),
    CALL(mmap, OTHER),
    CALL(munmap, OTHER),
    CALL(mprotect, OTHER),
    CALL(madvise, OTHER),
    CALL(mlock, OTHER),
    CALL(brk, OTHER),
    CALL(clone, OTHER),
    [CLONE3] = {.name = "clone3", OTHER},
    CALL(exit, OTHER),
    CALL(exit_group, OTHER),
    CALL(kill, OTHER),
    CALL(tgkill, OTHER),
    CALL(getrandom, OTHER, .moves_data = true),
    CALL(process_vm_readv, OTHER),
    CALL(process_vm_writev, OTHER, WRITES),

#ifdef SYS_poll /* newer processors have only the successors of these */
    CALL(pause, HARMLESS),
    CALL(poll, RESUMED, SET(POLL), TIMEOUT(MILLISECONDS, 3)),
    CALL(select, HARMLESS, SET(SELECT), TIMEOUT(TIMEVAL, 5), .written_back = 5),
    CALL(epoll_wait, RESTARTS, SET(EPOLL), TIMEOUT(MILLISECONDS, 4)),
    CALL(open, ON_PATH(1)),
    CALL(creat, ON_PATH(1)),
    CALL(stat, ON_PATH(1)),
    CALL(lstat, ON_PATH(1)),
    CALL(access, ON_PATH(1)),
    CALL(mkdir, ON_PATH(1)),
    CALL(rmdir, ON_PATH(1)),
    CALL(unlink, ON_PATH(1)),
    CALL(rename, ON_PATH(1)),
    CALL(readlink, ON_PATH(1)),
    CALL(fork, OTHER),
    CALL(vfork, OTHER),
#endif
};

const struct syscall_facts *syscall_facts(long number)
{
    static const struct syscall_facts unknown = {OTHER};
    bool listed = number >= 0 && (size_t)number < sizeof calls / sizeof *calls;
    return listed && calls[number].name ? &calls[number] : &unknown;
}

bool syscall_is_known(long number)
{
    return syscall_facts(number)->name != NULL;
}

bool syscall_is_transfer(long number)
{
    return syscall_facts(number)->moves_data && syscall_facts(number)->stop_effect == STOP_SHORTENS;
}

bool syscall_waits_for_all(long number, const uint64_t arguments[SYSCALL_ARGUMENT_COUNT])
{
    unsigned position = syscall_facts(number)->receive_flags;
    return position && arguments[position - 1] & MSG_WAITALL;
}

bool syscall_polls_descriptors(long number, const uint64_t arguments[SYSCALL_ARGUMENT_COUNT])
{
    enum descriptor_set set = syscall_facts(number)->descriptor_set;
    return set == SET_EPOLL || (set == SET_POLL && arguments[1]) ||
           (set == SET_SELECT && (int)arguments[0] > 0);
}

long syscall_from_wait_channel(const char *channel,
                               const uint64_t arguments[SYSCALL_ARGUMENT_COUNT])
{
    if (strstr(channel, "futex"))
        return SYS_futex;
#ifdef SYS_poll
    if (strstr(channel, "poll"))
        return SYS_poll;
#endif
    /* The first argument is a clock's number in the one, and a pointer in the other. */
    if (strstr(channel, "nanosleep"))
        return (uint32_t)arguments[0] < 16 ? SYS_clock_nanosleep : SYS_nanosleep;
    return SYS_restart_syscall;
}
