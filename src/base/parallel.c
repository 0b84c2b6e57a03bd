#include "base/parallel.h"

#include "base/clock.h"
#include "base/deadline.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

/* More threads would take cores from a job, and fewer calls would not repay a thread's start. */
enum { MOST_THREADS = 4, CALLS_PER_THREAD = 8 };

struct loop {
    void (*work)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

static _Atomic clockid_t helper_clocks[MOST_THREADS]; /* of the latest loop; 0 for none */

static void *run(void *argument)
{
    struct loop *loop = argument;
    for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->work(loop->context, index);
    return NULL;
}

static size_t allowed_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

void parallel_each(size_t count, void (*work)(void *context, size_t index), void *context)
{
    struct loop loop = {.work = work, .context = context, .count = count};
    const size_t useful = MIN(count / CALLS_PER_THREAD, MOST_THREADS);
    const size_t cores = useful > 1 ? allowed_cores() : 1;
    pthread_t helpers[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < MIN(useful, cores) && thread_start(&helpers[started], run, &loop) == 0) {
        clockid_t clock;
        helper_clocks[started] = pthread_getcpuclockid(helpers[started], &clock) ? 0 : clock;
        started++;
    }
    run(&loop);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

int64_t parallel_cpu_ns(void)
{
    int64_t sum = 0;
    for (size_t i = 0; i < MOST_THREADS; i++) {
        const clockid_t clock = helper_clocks[i];
        sum += clock ? clock_read_ns(clock) : 0;
    }
    return sum;
}
