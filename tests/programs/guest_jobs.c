/* What harness/settle.py and procfs.end_tagged do, for a guest in which Python starts too slowly:
 * guest_jobs settle|end VARIABLE=VALUE acts on the processes that have that in their environment.
 */
#define _GNU_SOURCE
#include <glob.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 3, TURN_CPU_NS = 50000000, TURN_SLICES = 3, BLOCKED_LOOKS = 3, LOOK_US = 100000 };
enum { MOST_THREADS = 256 };

static char text[1 << 16];

static size_t read_file(long pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    FILE *file = fopen(path, "r");
    size_t size = file ? fread(text, 1, sizeof text - 1, file) : 0;
    text[size] = '\0';
    if (file)
        fclose(file);
    return size;
}

static size_t list_threads(const char *tag, long *tids)
{
    glob_t found = {0};
    size_t count = 0;
    glob("/proc/[1-9]*/task/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && count < MOST_THREADS; i++) {
        long tid = strtol(strrchr(found.gl_pathv[i], '/') + 1, NULL, 10);
        if (memmem(text, read_file(tid, "environ"), tag, strlen(tag)))
            tids[count++] = tid;
    }
    globfree(&found);
    return count;
}

struct usage {
    long cpu_ns, slices;
    bool runnable;
};

static struct usage usage_of(long tid)
{
    struct usage usage = {.runnable = read_file(tid, "stat") && strstr(text, ") R ")};
    char *rest;
    read_file(tid, "schedstat");
    usage.cpu_ns = strtol(text, &rest, 10);
    strtol(rest, &rest, 10);
    usage.slices = strtol(rest, NULL, 10);
    return usage;
}

static void run_round(long *tids, size_t count)
{
    struct usage before[MOST_THREADS];
    for (size_t i = 0; i < count; i++)
        before[i] = usage_of(tids[i]);
    for (int looks = 1; count; looks++) {
        usleep(LOOK_US);
        for (size_t i = count; i-- > 0;) {
            struct usage now = usage_of(tids[i]);
            if (now.cpu_ns - before[i].cpu_ns >= TURN_CPU_NS ||
                (!now.runnable &&
                 (now.slices - before[i].slices >= TURN_SLICES || looks >= BLOCKED_LOOKS))) {
                tids[i] = tids[--count];
                before[i] = before[count];
            }
        }
    }
}

int main(int argc, char **argv)
{
    long tids[MOST_THREADS];
    if (argc != 3)
        return 2;
    if (strcmp(argv[1], "settle") == 0) {
        for (int round = 0; round < ROUNDS; round++)
            run_round(tids, list_threads(argv[2], tids));
        return 0;
    }
    for (size_t count; (count = list_threads(argv[2], tids)) > 0; usleep(LOOK_US))
        while (count)
            kill((pid_t)tids[--count], SIGKILL);
    return 0;
}
