/* A stand-in for an MPI that is linked statically, with one rank that waits in MPI_Recv.
 *
 * With -DLIKE_MPICH it passes for one of that family, and its MPI_Improbe, which only the MPI
 * reader calls, misbehaves as the argument says: crash, spin, or create the file of that name. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PUBLIC __attribute__((noinline, used)) int

enum { WORLD = 0x44000000, INVALID = 5 };

static const char *fault;
static volatile int arrived;
static int *volatile nowhere;

PUBLIC PMPI_Recv(void *buffer, int count, int type, int source, int tag, int comm, void *status)
{
    while (!arrived)
        pause();
    return printf("%p %d %d %d %d %d %p\n", buffer, count, type, source, tag, comm, status) < 0;
}

PUBLIC PMPI_Comm_size(int comm, int *size)
{
    *size = 1;
    return comm == WORLD ? 0 : INVALID;
}

PUBLIC PMPI_Comm_rank(int comm, int *rank)
{
    *rank = 0;
    return comm == WORLD ? 0 : INVALID;
}

PUBLIC PMPI_Comm_set_errhandler(void)
{
    return 0;
}

PUBLIC PMPI_Group_translate_ranks(void)
{
    return INVALID;
}

PUBLIC PMPI_Improbe(void)
{
    arrived = 1; /* in the copy alone, or the rank would end */
    if (strcmp(fault, "crash") == 0)
        return *nowhere;
    while (strcmp(fault, "spin") == 0 && arrived)
        continue;
    return creat(fault, 0600) < 0;
}

#ifdef LIKE_MPICH
PUBLIC MPIR_Dup_fn(void)
{
    return INVALID + 1;
}
#endif

int main(int argc, char **argv)
{
    fault = argv[argc - 1];
    puts("ready");
    fflush(stdout);
    return PMPI_Recv(NULL, 0, 0, 0, 77, WORLD, NULL) + 1;
}
