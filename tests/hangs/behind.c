/* Rank 2 stops in step 41 while the others go on to 42. Most of what differs is of no interest. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct domain {
    int cells;
    struct {
        int cycle;
    } clock;
};

static bool refining;
int exchanges;

/* Leaves small numbers on the stack, as garbage that could pass for values. */
__attribute__((noinline)) static void litter(void)
{
    volatile int waste[256];
    for (int i = 0; i < 256; i++)
        waste[i] = 7;
    (void)waste[0];
}

__attribute__((noinline)) static void advance(struct domain *domain, int rank, int step)
{
    int own_number = rank;
    uintptr_t where = (uintptr_t)domain;
    int late, in_branch, received;
    if (rank != 2 || step != 41) {
        in_branch = 9;
    } else {
        refining = true;
        puts("ready");
        fflush(stdout);
        pause();
    }
    late = 5;
    domain->clock.cycle += 10;
    if (step == 42)
        MPI_Allreduce(&late, &received, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    exchanges += own_number + (where == 0) + in_branch;
    exchanges -= own_number + in_branch - 1;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    struct domain *domain = calloc(1, sizeof *domain);
    domain->cells = 100 + rank;
    for (int step = 0; step < 100; step++) {
        litter();
        advance(domain, rank, step);
    }
    MPI_Finalize();
    return 0;
}
