/* Preloaded, this holds up its first opening of a file with SERVED in its path: for
 * SERVER_SECONDS in which the server trickles, or without that variable for ever. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { TRICKLE_MICROSECONDS = 200000 };

static void wait_for_server(const char *seconds)
{
    while (!seconds)
        pause();
    for (time_t end = time(NULL) + strtol(seconds, NULL, 10); time(NULL) <= end;)
        usleep(TRICKLE_MICROSECONDS);
}

int open(const char *path, int flags, ...)
{
    static bool is_cached;
    const char *served = getenv("SERVED");
    /* It fails just after it has answered ranktree's probe, which opens without the flag. */
    if (flags & O_NONBLOCK && !is_cached && served && strstr(path, served)) {
        wait_for_server(getenv("SERVER_SECONDS"));
        is_cached = true;
    }
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}
