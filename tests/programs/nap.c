/* Preloaded into MPI jobs so that waiting ranks nap and leave the cores to the tests. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef NAP_MICROSECONDS
#define NAP_MICROSECONDS 1000
#endif

enum { IDLE_POLLS_PER_NAP = 8 };

/* Open MPI calls this from its progress loop under mpi_yield_when_idle. */
int sched_yield(void)
{
    usleep(NAP_MICROSECONDS);
    return 0;
}

#if NAP_MICROSECONDS > 1000
/* In MPI_Init it naps for 100 us at a time, which takes an emulator longer than that. */
int usleep(useconds_t length)
{
    length = length == 100 ? NAP_MICROSECONDS : length;
    return nanosleep(&(struct timespec){length / 1000000, length % 1000000 * 1000L}, NULL);
}
#endif

/* So does Intel MPI, with these settings. */
__attribute__((constructor)) static void ask_for_yields(void)
{
    setenv("I_MPI_THREAD_YIELD", "2", 0);
    setenv("I_MPI_SPIN_COUNT", "8", 0);
}

/* Debian's MPICH never yields, but each turn of its progress loop polls UCX. */
unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*progress)(void *);
    static _Thread_local unsigned idle_polls;
    if (!progress) /* not RTLD_NEXT, which misses an MPI that Python has loaded privately */
        progress = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_worker_progress");
    unsigned events = progress(worker);
    idle_polls = events ? 0 : idle_polls + 1;
    if (idle_polls == IDLE_POLLS_PER_NAP) {
        idle_polls = 0;
        usleep(NAP_MICROSECONDS);
    }
    return events;
}
