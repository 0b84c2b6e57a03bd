/* A rank that measures what is taken from it. It polls MPI in a loop of well under a microsecond,
 * which hits a breakpoint on each turn, and counts every longer turn as lost.
 *
 * On SIGUSR1 it prints four totals: its CPU seconds, those of them that were lost to interrupts and
 * traps, the seconds for which it was stopped, and the number of stops. Time for which other
 * processes have its core is in none of them. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static const double longest_turn = 1e-6, shortest_switch = 10e-6;
static volatile sig_atomic_t is_asked;

static void ask(int signal)
{
    is_asked = signal;
}

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct waits {
    long stops; /* the only voluntary switches that the loop makes */
    double for_a_core;
};

static struct waits waits_so_far(int schedstat)
{
    struct rusage usage;
    char text[96] = "";
    if (getrusage(RUSAGE_THREAD, &usage) || pread(schedstat, text, sizeof text - 1, 0) <= 0)
        abort();
    return (struct waits){usage.ru_nvcsw, strtod(strchr(text, ' '), NULL) / 1e9};
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
    signal(SIGUSR1, ask);
    puts("ready");
    fflush(stdout);
    struct waits waits = waits_so_far(schedstat);
    double used = 0, held = 0;
    for (double last = seconds(CLOCK_MONOTONIC), now;; last = now) {
        int flag;
        MPI_Iprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        now = seconds(CLOCK_MONOTONIC);
        used += now - last <= longest_turn ? now - last : 0;
        if (now - last >= shortest_switch) {
            const struct waits before = waits;
            waits = waits_so_far(schedstat);
            const double length = now - last - (waits.for_a_core - before.for_a_core);
            held += waits.stops != before.stops && length > 0 ? length : 0;
            now = seconds(CLOCK_MONOTONIC);
        }
        if (is_asked) {
            const double cpu = seconds(CLOCK_THREAD_CPUTIME_ID);
            printf("totals %f %f %f %ld\n", cpu, cpu - used, held, waits.stops);
            is_asked = fflush(stdout);
        }
    }
}
