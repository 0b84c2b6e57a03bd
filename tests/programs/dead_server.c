/* Preloaded, this makes the call named by DEAD_CALL hang for any path with "dead" in it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void *real_unless_dead(const char *call, const char *path)
{
    const char *dead = getenv("DEAD_CALL");
    while (dead && strcmp(dead, call) == 0 && strstr(path, "dead"))
        sleep(600);
    return dlsym(RTLD_NEXT, call);
}

int stat(const char *path, struct stat *status)
{
    return ((int (*)(const char *, struct stat *))real_unless_dead("stat", path))(path, status);
}

int rename(const char *from, const char *to)
{
    return ((int (*)(const char *, const char *))real_unless_dead("rename", to))(from, to);
}
