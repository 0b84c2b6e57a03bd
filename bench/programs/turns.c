/* Preloaded into ranktree: for each turn of the key loop, from one poll() to the next, appends a
 * line to the file $TURNS. It has, in seconds, the monotonic time at the turn's end, the thread's
 * CPU time, and the turn's length less the time for which it waited for a core. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Curses and the short waits within a turn poll fewer. */
enum { KEY_LOOP_DESCRIPTORS = 5 };

static int out, schedstat;

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("TURNS");
    out = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644) : -1;
    schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    unsetenv("LD_PRELOAD");
}

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A clock that stands still while the thread is runnable but has no core. */
static double unqueued_seconds(void)
{
    char before[96] = "", after[96] = "";
    double now = 0;
    for (long queued = -1; queued < 0;) {
        if (pread(schedstat, before, sizeof before - 1, 0) <= 0)
            abort();
        now = seconds(CLOCK_MONOTONIC);
        if (pread(schedstat, after, sizeof after - 1, 0) <= 0)
            abort();
        queued = strtol(strchr(before, ' '), NULL, 10);
        queued = queued == strtol(strchr(after, ' '), NULL, 10) ? queued : -1;
        now -= (double)queued / 1e9;
    }
    return now;
}

int poll(struct pollfd *descriptors, nfds_t count, int timeout_ms)
{
    static double cpu, unqueued;
    const int is_key_loop = count >= KEY_LOOP_DESCRIPTORS && gettid() == getpid();
    if (is_key_loop && cpu > 0)
        dprintf(out, "%f %f %f\n", seconds(CLOCK_MONOTONIC), seconds(CLOCK_THREAD_CPUTIME_ID) - cpu,
                unqueued_seconds() - unqueued);
    const struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    const int ready = ppoll(descriptors, count, timeout_ms < 0 ? NULL : &timeout, NULL);
    if (is_key_loop) {
        cpu = seconds(CLOCK_THREAD_CPUTIME_ID);
        unqueued = unqueued_seconds();
    }
    return ready;
}
