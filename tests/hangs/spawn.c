/* Hangs between the worlds that MPI_Comm_spawn makes: mpirun -n 2 spawn CASE [HOST]
 * The workers run this program too, on HOST if it is given. */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char **arguments;
static bool is_worker;
static int rank, value;

static bool is_case(const char *name)
{
    return strcmp(arguments[1], name) == 0;
}

__attribute__((noinline)) static void stick(void)
{
    for (;;)
        pause();
}

static void say_ready(void)
{
    if (!is_worker && rank == 0) {
        puts("ready");
        fflush(stdout);
    }
}

static void await_line(const char *prompt)
{
    if (!is_worker && rank == 0) {
        puts(prompt);
        fflush(stdout);
        getchar();
    }
}

/* Returns the communicator to the other side. */
static MPI_Comm meet(MPI_Comm parents, int workers)
{
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (is_worker)
        return other;
    MPI_Info info;
    MPI_Info_create(&info);
    if (arguments[2])
        MPI_Info_set(info, "host", arguments[2]);
    char *words[] = {arguments[1], "worker", NULL};
    MPI_Comm_spawn(arguments[0], words, workers, info, 0, parents, &other, MPI_ERRCODES_IGNORE);
    return other;
}

static void receive(int from, MPI_Comm comm)
{
    MPI_Recv(&value, 1, MPI_INT, from, 7, comm, MPI_STATUS_IGNORE);
}

/* Each parent has a worker of its own, so only their names tell the two apart. */
static void own_workers(void)
{
    MPI_Comm other = MPI_COMM_NULL;
    for (int turn = 0; turn < 2; turn++) {
        if (rank == turn)
            other = meet(MPI_COMM_SELF, 1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    say_ready();
    if (is_worker)
        stick();
    receive(0, other);
}

/* A pool of one worker, and then one of three. Each line that is typed ends a pool. */
static void pools(void)
{
    await_line("ready");
    for (int pool = 1; pool <= 2; pool++) {
        MPI_Comm other = meet(MPI_COMM_WORLD, 2 * pool - 1);
        await_line(pool == 1 ? "first pool" : "second pool");
        MPI_Barrier(other);
        MPI_Comm_disconnect(&other);
        if (is_worker)
            return;
    }
    await_line("no pool");
}

/* One message in each world, in opposite directions. The workers end after their parents. */
static void one_message(void)
{
    MPI_Comm other = meet(MPI_COMM_WORLD, 2);
    int own = getpid(), pids[2];
    MPI_Allgather(&own, 1, MPI_INT, pids, 1, MPI_INT, other);
    MPI_Comm_disconnect(&other);
    say_ready();
    if (rank == is_worker)
        MPI_Send(&value, 1, MPI_INT, !rank, 7, MPI_COMM_WORLD);
    else
        receive(!rank, MPI_COMM_WORLD);
    while (is_worker && (kill(pids[0], 0) == 0 || kill(pids[1], 0) == 0))
        usleep(10000);
}

static void with_two_workers(void)
{
    MPI_Comm other = meet(MPI_COMM_WORLD, 2), all;
    MPI_Intercomm_merge(other, is_worker, &all);
    say_ready();
    if (is_case("cycle")) {
        if (rank == 1)
            receive(1, other);
    } else if (is_case("finalize")) {
        if (!is_worker && rank == 1)
            stick();
        if (!is_worker)
            return;
        while (true)
            MPI_Barrier(MPI_COMM_WORLD);
    } else if (is_case("parent")) {
        if (!is_worker)
            stick();
        receive(0, other);
    } else if (is_case("outliving")) {
        MPI_Comm_free(&all);
        MPI_Comm_disconnect(&other);
        while (is_worker)
            MPI_Barrier(MPI_COMM_WORLD);
    } else if (is_case("healthy")) {
        for (;;)
            MPI_Barrier(all);
    } else if (is_worker && rank == 1) {
        stick();
    } else if (is_case("receive") && !is_worker && rank == 0) {
        receive(1, other);
    }
    MPI_Barrier(is_case("merged") ? all : is_case("between") ? other : MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    arguments = argv;
    is_worker = argc > 2 && strcmp(argv[2], "worker") == 0;
    if (is_worker && is_case("unborn")) {
        puts("ready");
        fflush(stdout);
        stick();
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (is_case("own_workers"))
        own_workers();
    else if (is_case("pools"))
        pools();
    else if (is_case("one_message"))
        one_message();
    else if (is_case("unborn"))
        meet(MPI_COMM_WORLD, 1);
    else
        with_two_workers();
    MPI_Finalize();
    return 0;
}
