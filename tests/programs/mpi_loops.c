/* Loops and calls that look alike from outside: some get somewhere, and some only wait.
 *
 *   mpi_loops CASE...
 *
 * Each rank runs the case at its own position, or else the last. Cases that communicate need all
 * ranks. No loop counts its turns unless its name says so. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE

static int rank, size, next, outgoing[8], incoming[8];
static const int one = 1;
static MPI_Win window;
static MPI_Comm copy;
static volatile int never, unknown_zero;

/* ---- healthy ---- */

FRAME static void start_halo(MPI_Request requests[2])
{
    MPI_Irecv(incoming, 8, MPI_INT, (rank + size - 1) % size, 1, WORLD, &requests[0]);
    MPI_Isend(outgoing, 8, MPI_INT, next, 1, WORLD, &requests[1]);
}

FRAME static void halo(void)
{
    static MPI_Request requests[2];
    static MPI_Status statuses[2];
    while (!never) {
        start_halo(requests);
        MPI_Waitall(2, requests, statuses);
    }
}

FRAME static void tested_halo(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    while (!never) {
        start_halo(requests);
        for (int done = 0; !done;)
            MPI_Testall(2, requests, &done, statuses);
    }
}

FRAME static void sums(void)
{
    while (!never)
        MPI_Allreduce(outgoing, incoming, 1, MPI_INT, MPI_SUM, WORLD);
}

FRAME static void barriers(void)
{
    while (!never)
        MPI_Barrier(WORLD);
}

FRAME static void ping_pong(void)
{
    if (rank == 0)
        MPI_Send(outgoing, 1, MPI_INT, next, 0, WORLD);
    while (!never) {
        MPI_Recv(incoming, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, NO_STATUS);
        MPI_Send(outgoing, 1, MPI_INT, next, 0, WORLD);
    }
}

FRAME static void fences(void)
{
    while (!never)
        MPI_Win_fence(0, window);
}

FRAME static void draws_tasks(void)
{
    static int task;
    MPI_Win_lock_all(0, window);
    while (!never) {
        MPI_Fetch_and_op(&one, &task, MPI_INT, 0, 1, MPI_SUM, window);
        MPI_Win_flush(0, window);
    }
}

FRAME static void adds_results(void)
{
    MPI_Win_lock_all(0, window);
    for (int stop = 0; !stop;) {
        MPI_Accumulate(&one, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, window);
        MPI_Get(&stop, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
    }
}

/* ---- polls ---- */

FRAME static MPI_Request unanswered(int tag)
{
    MPI_Request request;
    MPI_Irecv(incoming, 1, MPI_INT, next, tag, WORLD, &request);
    return request;
}

FRAME static void tests(void)
{
    MPI_Request request = unanswered(3);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, NO_STATUS);
}

FRAME static void spins(void)
{
    while (!never)
        continue;
}

FRAME static void tests_and_probes(void)
{
    MPI_Request request = unanswered(4);
    for (int done = 0, found; !done;) {
        MPI_Iprobe(next, 9, copy, &found, NO_STATUS);
        MPI_Test(&request, &done, NO_STATUS);
    }
}

FRAME static void probes_and_naps(void)
{
    for (int found = 0; !found; usleep(5000))
        MPI_Iprobe(next, 5, WORLD, &found, NO_STATUS);
}

FRAME static void probes_and_counts(void)
{
    static volatile long turns;
    for (int found = 0; !found; turns++)
        MPI_Iprobe(next, 6, WORLD, &found, NO_STATUS);
}

FRAME static int is_late(time_t start)
{
    return time(NULL) > start + 3600;
}

FRAME static void probes_until_late(void)
{
    time_t start = time(NULL);
    for (int found = 0; !found && !is_late(start);)
        MPI_Iprobe(next, 7, WORLD, &found, NO_STATUS);
}

FRAME static void fetches_flag(void)
{
    MPI_Win_lock_all(0, window);
    for (int flag = 0; !flag;) {
        MPI_Fetch_and_op(&one, &flag, MPI_INT, 0, 0, MPI_NO_OP, window);
        MPI_Win_flush(0, window);
    }
}

FRAME static void gets_and_counts(void)
{
    volatile long turns = 0;
    MPI_Win_lock_all(0, window);
    for (int flag = 0; !flag; turns++) {
        MPI_Get(&flag, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
    }
}

FRAME static int read_flag(void)
{
    static int flag;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Get(&flag, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    return flag;
}

FRAME static void locks_and_gets(void)
{
    while (!read_flag())
        continue;
}

FRAME static void swaps(void)
{
    MPI_Win_lock_all(0, window);
    for (int old = 0; !old;) {
        MPI_Compare_and_swap(&one, &one, &old, MPI_INT, 0, 0, window);
        MPI_Win_flush(0, window);
    }
}

FRAME static void requests_flag(void)
{
    MPI_Win_lock_all(0, window);
    for (int flag = 0; !flag;) {
        MPI_Request request;
        MPI_Rget(&flag, 1, MPI_INT, 0, 0, 1, MPI_INT, window, &request);
        MPI_Wait(&request, NO_STATUS);
    }
}

FRAME static void syncs(void)
{
    MPI_Win_lock_all(0, window);
    while (!never)
        MPI_Win_sync(window);
}

/* ---- calls that never return; their arguments are computed, and dead after the call ---- */

FRAME static int computed(int value)
{
    return value + unknown_zero;
}

#define PEER (computed(next) ^ unknown_zero)
#define NUMBER(value) (unknown_zero ^ (value))
#define BLOCKS(name, call)                                                                         \
    FRAME static void name(void)                                                                   \
    {                                                                                              \
        call;                                                                                      \
    }

BLOCKS(in_recv, MPI_Recv(incoming, NUMBER(2), MPI_INT, PEER, NUMBER(11), copy, NO_STATUS))
BLOCKS(in_ssend, MPI_Ssend(outgoing, NUMBER(2), MPI_INT, PEER, NUMBER(12), copy))
BLOCKS(in_send, MPI_Send(calloc(1 << 24, 4), NUMBER(1 << 24), MPI_INT, PEER, NUMBER(13), copy))
BLOCKS(in_probe, MPI_Probe(PEER, NUMBER(14), copy, NO_STATUS))
BLOCKS(in_sendrecv, MPI_Sendrecv(outgoing, 1, MPI_INT, PEER, NUMBER(15), incoming, 1, MPI_INT, PEER,
                                 NUMBER(16), copy, NO_STATUS))
BLOCKS(in_barrier, MPI_Barrier(WORLD))
BLOCKS(in_fence, MPI_Win_fence(0, window))

/* Each has a communicator of its own, so that no two match. */
static MPI_Comm own[4];
BLOCKS(in_bcast, MPI_Bcast(incoming, NUMBER(2), MPI_INT, PEER, own[NUMBER(0)]))
BLOCKS(in_reduce,
       MPI_Reduce(outgoing, incoming, NUMBER(2), MPI_INT, MPI_SUM, NUMBER(rank), own[NUMBER(1)]))
BLOCKS(in_allreduce, MPI_Allreduce(outgoing, incoming, NUMBER(2), MPI_INT, MPI_SUM, own[NUMBER(2)]))
BLOCKS(in_gather,
       MPI_Gather(outgoing, 1, MPI_INT, calloc(size, 4), 1, MPI_INT, NUMBER(rank), own[NUMBER(3)]))

FRAME static void in_waitall(void)
{
    MPI_Request *requests = calloc(2, sizeof *requests);
    requests[0] = unanswered(17);
    requests[1] = unanswered(18);
    MPI_Waitall(NUMBER(2), requests + unknown_zero, calloc(2, sizeof(MPI_Status)));
}

#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(halo),
    CASE(tested_halo),
    CASE(sums),
    CASE(barriers),
    CASE(ping_pong),
    CASE(fences),
    CASE(draws_tasks),
    CASE(adds_results),
    CASE(tests),
    CASE(spins),
    CASE(tests_and_probes),
    CASE(probes_and_naps),
    CASE(probes_and_counts),
    CASE(probes_until_late),
    CASE(fetches_flag),
    CASE(gets_and_counts),
    CASE(locks_and_gets),
    CASE(swaps),
    CASE(requests_flag),
    CASE(syncs),
    CASE(in_recv),
    CASE(in_ssend),
    CASE(in_send),
    CASE(in_probe),
    CASE(in_sendrecv),
    CASE(in_barrier),
    CASE(in_fence),
    CASE(in_bcast),
    CASE(in_reduce),
    CASE(in_allreduce),
    CASE(in_gather),
    CASE(in_waitall),
};

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "copy");
    for (int i = 0; i < 4; i++) {
        MPI_Comm_dup(WORLD, &own[i]);
        MPI_Comm_set_name(own[i], (const char *[]){"bcast", "reduce", "allreduce", "gather"}[i]);
    }
    int *cells;
    MPI_Win_allocate(16, sizeof *cells, MPI_INFO_NULL, WORLD, &cells, &window);
    cells[0] = cells[1] = 0;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        puts("ready");
        fflush(stdout);
    }
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[rank + 1 < argc ? rank + 1 : argc - 1], cases[i].name) == 0)
            cases[i].run();
    MPI_Abort(WORLD, 2);
}
