/* Preloaded into Open MPI 5 under Slurm 22's srun, where the fences of MPI_Init hold only the ranks
 * of one node. A rank that gets a message before it is through them crashes. So the ranks count
 * themselves in the file INIT_BARRIER, and none leaves MPI_Init before all are through. */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int MPI_Init(int *argc, char ***argv)
{
    const char *path = getenv("INIT_BARRIER");
    const int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    int size = 0;
    if (PMPI_Init(argc, argv) != MPI_SUCCESS || write(file, ".", 1) != 1)
        abort();
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    while (lseek(file, 0, SEEK_END) < size)
        usleep(1000);
    close(file);
    return MPI_SUCCESS;
}
