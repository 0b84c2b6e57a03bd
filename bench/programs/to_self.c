/* One rank that sends itself 8 bytes in each of two ways, over and over. No call ever waits, so
 * MPI's instructions can be counted too. */
#include <mpi.h>

enum { TURNS = 20000 };

int main(int argc, char **argv)
{
    double out = 0, in;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
