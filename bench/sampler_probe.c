/*
 * Measures the sampler alone, on processes that are already running.
 *
 *   sampler_probe resample ROUNDS PID...   medians of a resample and two bare captures, in ms
 *   sampler_probe leak ROUNDS PID...       growth of the heap and of open descriptors
 *   sampler_probe paced ROUNDS PID...      samples that need a stop, at 5 ms intervals
 */
#include "base/clock.h"
#include "base/file.h"
#include "collectors/collectors.h"
#include "sampler/capture/thread.h"
#include "sampler/capture/tracer.h"
#include "sampler/sampler.h"
#include "session/request.h"
#include "session/session.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

struct bare_thread {
    pid_t pid;
    pid_t tid;
    size_t stack_size;
    struct stop_guard guard;
};

typedef ARRAY(struct bare_thread) bare_list;
typedef ARRAY(double) series;

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double take_median(series *values)
{
    array_sort(values, compare_doubles);
    double median = values->count ? values->items[values->count / 2] : 0;
    array_free(values);
    return median;
}

static double ms_since(int64_t start_ns)
{
    return (double)(clock_ns() - start_ns) / 1e6;
}

static double timed_sample(struct sampler *sampler, const struct sample_request *request)
{
    int64_t start = clock_ns();
    struct session *session = sampler_sample(sampler, request);
    array_each (row, &session_last_sample(session)->processes) {
        if (row->problem) {
            fprintf(stderr, "rank %u: %s\n", row->rank, session_string(session, row->problem_text));
            exit(1);
        }
    }
    session_destroy(session);
    return ms_since(start);
}

/* The threads, each with as many bytes of stack as the sampler copies. */
static bare_list list_threads(const struct sampler_target *targets, size_t count)
{
    bare_list threads = {0};
    struct host_cache host = {0};
    for (size_t i = 0; i < count; i++) {
        struct process *process = process_create(&host, 0, targets[i].pid);
        process_refresh(process);
        array_each (snapshot, &process->threads) {
            struct thread *thread = thread_adopt(*snapshot);
            thread_peek(thread);
            array_push(&threads, (struct bare_thread){process->pid, (*snapshot)->tid,
                                                      (*snapshot)->stack_size, thread->guard});
        }
        process_destroy(process);
    }
    host_cache_free(&host);
    return threads;
}

static enum stop_way always(void *owner, bool is_polled)
{
    (void)owner, (void)is_polled;
    return WAY_INTERRUPT;
}

static void copy_stack(const struct bare_thread *thread, uintptr_t sp)
{
    static unsigned char bytes[STACK_COPY_USUAL];
    struct iovec local = {bytes, thread->stack_size};
    struct iovec remote = {(void *)(sp - STACK_RED_ZONE), thread->stack_size};
    process_vm_readv(thread->pid, &local, 1, &remote, 1, 0);
}

static void copy_bare(void *owner, const struct machine_state *state)
{
    copy_stack(owner, state->registers.value[REGISTER_SP]);
}

/* Seize, interrupt, registers, stack bytes and detach, with the threads known beforehand. */
static double timed_bare_capture(const bare_list *threads)
{
    AUTO_FREE struct stop *stops = xcalloc(threads->count, sizeof *stops);
    for (size_t i = 0; i < threads->count; i++)
        stops[i] = (struct stop){
            .guard = &threads->items[i].guard, .core = NO_CORE, .owner = &threads->items[i]};
    int64_t start = clock_ns();
    tracer_stop_each(stops, threads->count, &(struct stop_handler){always, copy_bare});
    return ms_since(start);
}

/* The same bytes without a stop, from /proc: the cheaper way where every thread sleeps. */
static double timed_bare_peek(const bare_list *threads)
{
    int64_t start = clock_ns();
    array_each (thread, threads) {
        AUTO_CLOSE int fd = -1;
        struct sleep_state state;
        if (sleep_state_read(&fd, thread->pid, thread->tid, &state) == PEEK_ASLEEP)
            copy_stack(thread, state.sp);
    }
    return ms_since(start);
}

static void measure_resample(struct sampler *sampler, const bare_list *threads, long rounds)
{
    series resample = {0};
    series bare = {0};
    series peek = {0};
    for (long i = 0; i < rounds; i++) {
        usleep(20000);
        array_push(&resample, timed_sample(sampler, &(struct sample_request){0}));
        usleep(20000);
        array_push(&bare, timed_bare_capture(threads));
        usleep(20000);
        array_push(&peek, timed_bare_peek(threads));
    }
    printf("%f %f %f\n", take_median(&resample), take_median(&bare), take_median(&peek));
}

static long open_descriptors(void)
{
    AUTO_ARRAY id_array descriptors = {0};
    proc_numbers(getpid(), "fd", &descriptors);
    return (long)descriptors.count;
}

static long heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

static void measure_leaks(struct sampler *sampler, long rounds)
{
    for (int i = 0; i < 20; i++)
        timed_sample(sampler, &(struct sample_request){0});
    long descriptors = open_descriptors();
    long heap = heap_bytes();
    for (long i = 0; i < rounds; i++)
        timed_sample(sampler, &(struct sample_request){0});
    printf("%ld %ld\n", heap_bytes() - heap, open_descriptors() - descriptors);
}

static void sample_at_intervals(struct sampler *sampler, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        usleep(5000);
        timed_sample(sampler, &(struct sample_request){.contents = SAMPLE_VARIABLES});
    }
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    const char *mode = argv[1];
    long rounds = strtol(argv[2], NULL, 10);
    size_t count = (size_t)argc - 3;
    AUTO_FREE struct sampler_target *targets = xcalloc(count, sizeof *targets);
    for (size_t i = 0; i < count; i++)
        targets[i] = (struct sampler_target){(uint32_t)i, (pid_t)strtol(argv[i + 3], NULL, 10), 0};
    struct sampler *sampler = sampler_create("here", all_collectors);
    sampler_set_targets(sampler, targets, count);
    if (strcmp(mode, "resample") == 0) {
        bare_list threads = list_threads(targets, count);
        measure_resample(sampler, &threads, rounds);
        array_free(&threads);
    } else if (strcmp(mode, "leak") == 0) {
        measure_leaks(sampler, rounds);
    } else {
        sample_at_intervals(sampler, rounds);
    }
    sampler_destroy(sampler);
    return 0;
}
