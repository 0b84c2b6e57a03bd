/* Jobs that look stuck in a snapshot but are not. */
#include "more_hangs.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Both partners are nearly always in MPI_Recv from each other, and no counter shows progress. */
FRAME static void ping_pong(void)
{
    while (residual > 0) {
        if (rank % 2)
            receive_from(rank ^ 1, 1, MPI_COMM_WORLD);
        MPI_Send(&rank, 1, MPI_INT, rank ^ 1, 1, MPI_COMM_WORLD);
        if (rank % 2 == 0)
            receive_from(rank ^ 1, 1, MPI_COMM_WORLD);
    }
}

FRAME static void polled_exchange(void)
{
    while (residual > 0) {
        int incoming, done = 0;
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(&incoming, 1, MPI_INT, (rank + size - 1) % size, 1, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, &requests[1]);
        for (; !done; usleep(100)) // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): Testall waits
            MPI_Testall(2, requests, &done, statuses);
    }
}

/* Rank 0 is asleep in nearly every snapshot, yet each step ends. */
FRAME static void paced(void)
{
    while (residual > 0) {
        if (rank == 0)
            usleep(150000);
        global_sum(MPI_COMM_WORLD);
    }
}

FRAME static void uneven(void)
{
    for (int step = 0; residual > 0; step++) {
        compute_for(step % size == rank ? 0.2 : 0.01);
        global_sum(MPI_COMM_WORLD);
    }
}

/* The workers compute, and now and then look for a message from a manager that sleeps. */
FRAME static void work_between_polls(void)
{
    if (rank == 0)
        sleep_for_ever();
    for (int stop = 0; !stop; compute_for(0.01))
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &stop, MPI_STATUS_IGNORE);
}

FRAME static void relax(double *cells, int count)
{
    for (int i = 0; i < count; i++)
        cells[i] += residual;
}

/* The same with a manager that waits for a result, and steps as short as a turn of a mere poller.
 */
FRAME static void short_work_between_polls(void)
{
    enum { CELLS = 200 };
    double *cells = calloc(CELLS, sizeof *cells);
    if (rank == 0)
        receive_from(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD);
    for (int stop = 0; !stop; relax(cells, CELLS))
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &stop, MPI_STATUS_IGNORE);
    free(cells);
}

FRAME static void large_alltoall(void)
{
    enum { DOUBLES = 1 << 22 };
    double *out = calloc((size_t)size * DOUBLES, sizeof *out);
    double *in = calloc((size_t)size * DOUBLES, sizeof *in);
    while (residual > 0)
        MPI_Alltoall(out, DOUBLES, MPI_DOUBLE, in, DOUBLES, MPI_DOUBLE, MPI_COMM_WORLD);
    free(in);
    free(out);
}

/* Nothing in the arguments tells how much data there is, and one call takes seconds. */
FRAME static void slow_alltoallv(void)
{
    enum { RANKS = 4, REPEATS = 1 << 14, DOUBLES = 1 << 13 };
    static double out[DOUBLES], in[RANKS * DOUBLES];
    int counts[RANKS] = {1, 1, 1, 1}, starts[RANKS] = {0};
    MPI_Datatype repeated; /* the same block over and over, so that little memory is needed */
    MPI_Type_create_hvector(REPEATS, DOUBLES, 0, MPI_DOUBLE, &repeated);
    MPI_Type_commit(&repeated);
    while (residual > 0)
        MPI_Alltoallv(out, counts, starts, repeated, in, counts, starts, repeated, MPI_COMM_WORLD);
}

FRAME static void checkpoint_by_mpi_io(void)
{
    static char block[4096];
    MPI_File file;
    if (rank != 0)
        return;
    MPI_File_open(MPI_COMM_SELF, "checkpoint.dat",
                  MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &file);
    for (; residual > 0; usleep(20000))
        MPI_File_write(file, block, sizeof block, MPI_BYTE, MPI_STATUS_IGNORE);
}

FRAME static void *prepare_message(void *unused)
{
    integrate();
    MPI_Send(&rank, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
    return unused;
}

/* The main threads of ranks 0 and 1 form a cycle, which another thread of rank 0 can break. */
static void thread_breaks_cycle(void)
{
    pthread_t worker;
    if (rank == 0)
        pthread_create(&worker, NULL, prepare_message, NULL);
    if (rank < 2)
        receive_from(1 - rank, 2, MPI_COMM_WORLD);
}

FRAME static void child_at_work(void)
{
    if (rank != 2)
        return;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        integrate();
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

/* Ranks 1 and 2 leave MPI_Reduce and wait for the root, which is still in it: not a cycle. */
FRAME static void late_reduce(void)
{
    int sum;
    if (rank == 3)
        integrate();
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    receive_from(0, 1, MPI_COMM_WORLD);
}

static void late_finalize(void)
{
    if (rank == 1)
        integrate();
    MPI_Finalize();
    exit(0);
}

FRAME static void openmp_at_work(void)
{
    _Thread_local static int is_main;
    is_main = 1;
#pragma omp parallel num_threads(2)
    if (rank == 3 && !is_main)
        integrate();
}

/* Rank 3 is idle for good, but a wildcard needs only one sender. */
static void spare_rank(void)
{
    if (rank == 3)
        sleep_for_ever();
    if (rank == 0)
        receive_from(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD);
    integrate();
}

/* The manager asks each worker in turn, so the idle one does not hold it up. */
FRAME static void probes_in_turn(void)
{
    if (rank == 3)
        sleep_for_ever();
    if (rank != 0)
        integrate();
    for (int found = 0; !found; usleep(1000))
        for (int worker = 1; worker < size && !found; worker++)
            MPI_Iprobe(worker, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

const struct test_case healthy_cases[] = {
    {"ping-pong", ping_pong, MPI_THREAD_SINGLE},
    {"polled-exchange", polled_exchange, MPI_THREAD_SINGLE},
    {"paced", paced, MPI_THREAD_SINGLE},
    {"uneven", uneven, MPI_THREAD_SINGLE},
    {"work-between-polls", work_between_polls, MPI_THREAD_SINGLE},
    {"short-work-between-polls", short_work_between_polls, MPI_THREAD_SINGLE},
    {"large-alltoall", large_alltoall, MPI_THREAD_SINGLE},
    {"slow-alltoallv", slow_alltoallv, MPI_THREAD_SINGLE},
    {"mpi-io-checkpoint", checkpoint_by_mpi_io, MPI_THREAD_SINGLE},
    {"thread-breaks-cycle", thread_breaks_cycle, MPI_THREAD_MULTIPLE},
    {"child-at-work", child_at_work, MPI_THREAD_SINGLE},
    {"late-reduce", late_reduce, MPI_THREAD_SINGLE},
    {"late-finalize", late_finalize, MPI_THREAD_SINGLE},
    {"openmp-at-work", openmp_at_work, MPI_THREAD_FUNNELED},
    {"spare-rank", spare_rank, MPI_THREAD_SINGLE},
    {"probes-in-turn", probes_in_turn, MPI_THREAD_SINGLE},
    {0},
};
