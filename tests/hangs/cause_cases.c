/* Hangs in windows, groups, polls and collectives' arguments. cause_expected.tsv has the answers.
 */
#include "more_hangs.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static double outgoing[RENDEZVOUS_DOUBLES], incoming[RENDEZVOUS_DOUBLES];

static MPI_Win make_window(void)
{
    int *cell;
    MPI_Win window;
    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, WORLD, &cell, &window);
    return window;
}

static MPI_Group group_of(int count, const int *ranks)
{
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, ranks, &group);
    return group;
}

FRAME static void put_to(int target, MPI_Win window)
{
    MPI_Win_start(group_of(1, &target), 0, window);
    MPI_Put(&rank, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
}

FRAME static void expose_to(int origin, MPI_Win window)
{
    MPI_Win_post(group_of(1, &origin), 0, window);
    MPI_Win_wait(window);
}

FRAME static void start_before_post(void)
{
    MPI_Win window = make_window();
    if (rank < 2) {
        put_to(1 - rank, window);
        expose_to(1 - rank, window);
    }
}

FRAME static void wait_before_start(void)
{
    MPI_Win window = make_window();
    if (rank >= 2) {
        expose_to(5 - rank, window);
        put_to(5 - rank, window);
    }
}

FRAME static void origin_sleeps(void)
{
    MPI_Win window = make_window();
    if (rank == 0)
        expose_to(1, window);
    if (rank == 2)
        receive_from(0, 1, WORLD);
    sleep_for_ever();
}

FRAME static void tested_origin_sleeps(void)
{
    MPI_Win window = make_window();
    if (rank == 2) {
        MPI_Group origin = group_of(1, (int[]){3});
        MPI_Win_post(origin, 0, window);
        MPI_Group_free(&origin);
        for (int done = 0; !done;)
            MPI_Win_test(window, &done);
    }
    sleep_for_ever();
}

static void take_lock(int target, MPI_Win window)
{
    int value;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    MPI_Get(&value, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    MPI_Win_flush(target, window);
}

FRAME static void lock_holder_sleeps(void)
{
    MPI_Win window = make_window();
    if (rank == 2)
        take_lock(0, window);
    MPI_Barrier(WORLD);
    if (rank == 2)
        sleep_for_ever();
    take_lock(0, window);
}

FRAME static void member_sleeps(void)
{
    MPI_Comm half, both;
    MPI_Comm_split(WORLD, rank / 2, rank, &half);
    if (rank == 3)
        sleep_for_ever();
    MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 2 : 0, 30, &both);
}

FRAME static void group_member_leaves(void)
{
    MPI_Comm part;
    if (rank == 1) {
        MPI_Finalize();
        sleep_for_ever();
    }
    if (rank < 3)
        MPI_Comm_create_group(WORLD, group_of(3, (int[]){0, 1, 2}), 4, &part);
}

FRAME static void probe_loops(void)
{
    for (int found = rank < 2; !found;)
        MPI_Iprobe(5 - rank, 6, WORLD, &found, MPI_STATUS_IGNORE);
}

FRAME static void status_loops(void)
{
    if (rank >= 2)
        return;
    MPI_Request request;
    MPI_Irecv(incoming, 1, MPI_DOUBLE, 1 - rank, 6, WORLD, &request);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

FRAME static void polls_with_timeout(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank < 2)
        MPI_Irecv(incoming, 1, MPI_DOUBLE, 1 - rank, 6, WORLD, &request);
    const double start = MPI_Wtime();
    for (int done = 0; !done && (residual = MPI_Wtime() - start) < 3600;)
        MPI_Testall(1, &request, &done, (MPI_Status[1]){0});
}

/* As a server does between two orders from outside. */
FRAME static void polls_for_a_file_too(void)
{
    if (rank == 1)
        MPI_Recv(incoming, 1, MPI_DOUBLE, 0, 6, WORLD, MPI_STATUS_IGNORE);
    for (int found = rank != 0; !found && access("next-order", F_OK) != 0; usleep(2000))
        MPI_Iprobe(1, 6, WORLD, &found, MPI_STATUS_IGNORE);
}

FRAME static void persistent_cycle(void)
{
    MPI_Request request;
    if (rank == 0 || rank == 3) {
        MPI_Recv_init(incoming, 1, MPI_DOUBLE, 3 - rank, 6, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

FRAME static void *beat(void *unused)
{
    for (volatile long beats = 0; residual > 0; beats++)
        usleep(100000);
    return unused;
}

static void receive_from_partner(void)
{
    if (rank < 2)
        receive_from(1 - rank, 0, WORLD);
}

FRAME static void free_heartbeat(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, beat, NULL);
    receive_from_partner();
}

FRAME static void ticking_child(void)
{
    if (fork() == 0) {
        execlp("sh", "sh", "-c", "while kill -0 $PPID; do sleep 0.2; done", NULL);
        _exit(1);
    }
    receive_from_partner();
}

/* A broadcast of nothing returns at once. */
FRAME static void empty_broadcast(void)
{
    MPI_Bcast(outgoing, rank == 3, MPI_DOUBLE, 0, duplicate_world("solver"));
}

FRAME static void extra_barrier(void)
{
    MPI_Comm copy = duplicate_world("solver");
    if (rank == 1)
        MPI_Barrier(copy);
}

FRAME static void gather_at(int root)
{
    MPI_Reduce(outgoing, incoming, RENDEZVOUS_DOUBLES, MPI_DOUBLE, MPI_SUM, root, WORLD);
}

FRAME static void skipped_reduction(void)
{
    if (rank != 2)
        gather_at(0);
    gather_at(2);
}

FRAME static void wait_in_exit(void)
{
    receive_from(0, 9, WORLD);
}

FRAME static void exit_waits(void)
{
    if (rank == 2) {
        atexit(wait_in_exit);
        exit(0);
    }
}

const struct test_case stuck_cases[] = {
    {"start-before-post", start_before_post, MPI_THREAD_SINGLE},
    {"wait-before-start", wait_before_start, MPI_THREAD_SINGLE},
    {"origin-sleeps", origin_sleeps, MPI_THREAD_SINGLE},
    {"tested-origin-sleeps", tested_origin_sleeps, MPI_THREAD_SINGLE},
    {"lock-holder-sleeps", lock_holder_sleeps, MPI_THREAD_SINGLE},
    {"member-sleeps", member_sleeps, MPI_THREAD_SINGLE},
    {"group-member-leaves", group_member_leaves, MPI_THREAD_SINGLE},
    {"probe-loops", probe_loops, MPI_THREAD_SINGLE},
    {"polls-for-a-file-too", polls_for_a_file_too, MPI_THREAD_SINGLE},
    {"status-loops", status_loops, MPI_THREAD_SINGLE},
    {"polls-with-timeout", polls_with_timeout, MPI_THREAD_SINGLE},
    {"persistent-cycle", persistent_cycle, MPI_THREAD_SINGLE},
    {"free-heartbeat", free_heartbeat, MPI_THREAD_MULTIPLE},
    {"ticking-child", ticking_child, MPI_THREAD_MULTIPLE},
    {"empty-broadcast", empty_broadcast, MPI_THREAD_SINGLE},
    {"extra-barrier", extra_barrier, MPI_THREAD_SINGLE},
    {"skipped-reduction", skipped_reduction, MPI_THREAD_SINGLE},
    {"exit-waits", exit_waits, MPI_THREAD_SINGLE},
    {0},
};

const struct test_case healthy_cases[] = {{0}};
