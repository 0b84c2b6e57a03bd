#include "collectors/waits/locks.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

/* The start of pthread_mutex_t and of pthread_rwlock_t, both fixed by the ABI. */
struct mutex {
    uint32_t lock;
    uint32_t count;
    int32_t owner;
    uint32_t users;
    uint32_t kind;
};

struct rwlock {
    uint32_t readers;
    uint32_t writers;
    uint32_t phase_futex;
    uint32_t writers_futex;
    uint32_t padding[2];
    int32_t writer;
};

enum { LOCK_PI2 = 13, LOCK_FRAMES = 6, MUTEX_KIND_BITS = 0x3ff, MUTEX_CONTENDED = 2 };

/* Its innermost frames name the library function that it sleeps in. */
static bool is_inside(const struct snapshot *snapshot, const char *function)
{
    for (size_t i = 0; i < snapshot->frame_count && i < LOCK_FRAMES; i++)
        if (snapshot->frames[i].symbol && strstr(snapshot->frames[i].symbol, function))
            return true;
    return false;
}

/* Our id for the thread that the process knows as `tid`; 0 if it has no such thread. */
static pid_t own_thread(const struct process *process, pid_t tid)
{
    if (!process_is_live(process) ||
        proc_inner_id(process_pid(process), process_reader(process)) == process_reader(process))
        return process_find_thread(process, tid) ? tid : 0;
    for (size_t i = 0; i < process_thread_count(process); i++)
        if (proc_inner_id(process_pid(process), process_thread(process, i)->tid) == tid)
            return process_thread(process, i)->tid;
    return 0;
}

static struct lock_wait mutex_wait(const struct snapshot *snapshot, uint64_t address)
{
    struct mutex mutex;
    if (!process_read(snapshot->process, address, &mutex, sizeof mutex) || mutex.owner <= 0 ||
        mutex.kind & ~(uint32_t)MUTEX_KIND_BITS)
        return (struct lock_wait){0};
    /* Robust and priority-inheriting mutexes keep the owner in the lock word as well. */
    bool is_held =
        mutex.lock == MUTEX_CONTENDED || (mutex.lock & FUTEX_TID_MASK) == (uint32_t)mutex.owner;
    pid_t owner = is_held ? own_thread(snapshot->process, mutex.owner) : 0;
    /* An owner that has ended, or is in another process, needs the function's word for it. */
    if (is_held && !owner && is_inside(snapshot, "pthread_mutex_"))
        owner = mutex.owner;
    return owner ? (struct lock_wait){THREAD_WAIT_MUTEX, owner, address} : (struct lock_wait){0};
}

/* Only a writer is recorded: readers are merely counted. */
static struct lock_wait rwlock_wait(const struct snapshot *snapshot, uint64_t futex)
{
    struct rwlock lock;
    uint64_t address = (futex - offsetof(struct rwlock, phase_futex)) & ~(uint64_t)7;
    pid_t owner = process_read(snapshot->process, address, &lock, sizeof lock) && lock.writer > 0
                      ? own_thread(snapshot->process, lock.writer)
                      : 0;
    return owner ? (struct lock_wait){THREAD_WAIT_RWLOCK, owner, address} : (struct lock_wait){0};
}

/* A join sleeps on the word that holds the thread's id, which the kernel clears at its exit. */
static struct lock_wait join_wait(const struct snapshot *snapshot, uint64_t address, pid_t expected)
{
    pid_t word;
    pid_t tid = process_read(snapshot->process, address, &word, sizeof word) && word == expected
                    ? own_thread(snapshot->process, word)
                    : 0;
    return tid ? (struct lock_wait){THREAD_WAIT_JOIN, tid, address} : (struct lock_wait){0};
}

struct lock_wait lock_wait_of(const struct snapshot *snapshot)
{
    const uint64_t *arguments = snapshot->syscall_arguments;
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    bool inherits = command == FUTEX_LOCK_PI || command == LOCK_PI2;
    if (snapshot->syscall != SYS_futex ||
        !(inherits || command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET))
        return (struct lock_wait){0};
    if (is_inside(snapshot, "pthread_rwlock_"))
        return rwlock_wait(snapshot, arguments[0]);
    int32_t expected = (int32_t)arguments[2];
    bool is_shared = !(arguments[1] & FUTEX_PRIVATE_FLAG);
    struct lock_wait wait = {0};
    if (!inherits && is_shared && expected > 1 && !is_inside(snapshot, "pthread_mutex_"))
        wait = join_wait(snapshot, arguments[0], expected);
    bool is_robust = (uint32_t)expected & FUTEX_WAITERS;
    /* A barrier's or a condition's counters can look like a mutex, but they wait by bit set. */
    bool may_be_mutex = command == FUTEX_WAIT ? !is_inside(snapshot, "pthread_barrier_")
                                              : inherits || is_inside(snapshot, "pthread_mutex_");
    if (!wait.kind && may_be_mutex && (inherits || is_robust || expected == MUTEX_CONTENDED))
        wait = mutex_wait(snapshot, arguments[0]);
    return wait;
}
