/* The start of every generated source file.
 *
 *   mpicc -O1 -g FILE.c -o generated && mpirun -n RANKS ./generated SEED [PLACES]
 *
 * PLACES is a file of one int for each rank, where it keeps the number of its statement. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, unused))
#define BY_RANK(...) ((const int[]){__VA_ARGS__}[rank])
/* Whether this rank is among the bits of RANKS. If so, it has reached statement NUMBER. */
#define AT(number, ranks) ((ranks) >> rank & 1 && (*place = (number)))

enum { BUFFERS = 8, DOUBLES = 1 << 17, REQUESTS = 64 };

static int rank, flag, which;
static double out[DOUBLES], in[BUFFERS + 1][DOUBLES];
static MPI_Comm copy, part;
static MPI_Request requests[REQUESTS];
static MPI_Status statuses[REQUESTS];
static volatile int never, unwatched, *place = &unwatched;

FRAME static void sleep_for_ever(void)
{
    while (!never)
        sleep(600);
}

FRAME static void spin_for_ever(void)
{
    while (!never)
        continue;
}

FRAME static void read_empty_pipe(void)
{
    int ends[2];
    if (pipe(ends) != 0 || read(ends[0], &flag, 1) != 1)
        abort();
}

/* Returns the seed. */
static int start(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s SEED [PLACES]\n", argv[0]);
        exit(2);
    }
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < REQUESTS; i++)
        requests[i] = MPI_REQUEST_NULL;
    if (argc > 2) {
        int *places = mmap(NULL, (rank + 1) * sizeof *places, PROT_READ | PROT_WRITE, MAP_SHARED,
                           open(argv[2], O_RDWR), 0);
        if (places == MAP_FAILED) {
            perror(argv[2]);
            exit(1);
        }
        place = places + rank;
    }
    return atoi(argv[1]);
}
