/* Correct programs for tests/e2e/test_network.py to disturb.
 *
 *   stream         rank 0 sends large messages to rank 1 for ever
 *   late-contact   on SIGUSR1, rank 1 has its first exchange with the last rank */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char data[256 << 20];
static volatile sig_atomic_t is_signalled;

static void note_signal(int number)
{
    is_signalled = number;
}

static void transfer(int rank, int from, int to, int bytes)
{
    if (rank == from)
        MPI_Send(data, bytes, MPI_CHAR, to, 0, MPI_COMM_WORLD);
    else if (rank == to)
        MPI_Recv(data, bytes, MPI_CHAR, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, size;
    signal(SIGUSR1, note_signal);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* A barrier might connect the two. */
    for (int other = 1; other < size; other++)
        transfer(rank, other, 0, 1);
    if (rank == 0) {
        puts("ready");
        fflush(stdout);
    }
    while (argc == 2 && strcmp(argv[1], "stream") == 0)
        transfer(rank, 0, 1, sizeof data);

    while (rank == 1 && !is_signalled)
        usleep(1000);
    transfer(rank, 1, size - 1, 1);
    transfer(rank, size - 1, 1, 1);
    transfer(rank, 1, 0, 1);
    for (int other = 1; other < size; other++)
        transfer(rank, 0, other, 1);
    MPI_Finalize();
    return 0;
}
