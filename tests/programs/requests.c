/* Ranks that hang with many kinds of request pending. The argument is a seed, or a case's name. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    POSTED = 12,       /* few enough for the recorder's history to hold them all */
    AWAITED = 8,       /* the first of them */
    FINISHED_TAG = 77, /* of those that complete */
    LARGE = 1 << 18,   /* ints */
    MAX_RANKS = 8,
};

static int rank, size;
static int *buffer;

static MPI_Comm named(MPI_Comm comm, const char *name)
{
    MPI_Comm_set_name(comm, name);
    return comm;
}

static MPI_Comm split(int colour, int key, const char *name)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, colour, key, &comm);
    return named(comm, name);
}

static void ready(void)
{
    if (rank == 0)
        puts("ready");
    fflush(stdout);
}

static int below(int limit)
{
    return (int)(random() % limit);
}

/* Leaves scraps of other envelopes in the library's pools. */
static void exchange_with_all(MPI_Comm comm)
{
    MPI_Request requests[4 * MAX_RANKS];
    int count = 0;
    for (int peer = 0; peer < size; peer++) {
        MPI_Irecv(buffer + (peer + 1) * LARGE, LARGE, MPI_INT, peer, 1, comm, &requests[count++]);
        MPI_Isend(buffer, LARGE, MPI_INT, peer, 1, comm, &requests[count++]);
        MPI_Irecv(NULL, 0, MPI_INT, peer, 2, comm, &requests[count++]);
        MPI_Issend(NULL, 0, MPI_INT, peer, 2, comm, &requests[count++]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

/* Sends have odd tags and receives even ones, so nothing matches. */
static void post_at_random(const MPI_Comm comms[4], MPI_Comm silent, MPI_Datatype spread,
                           MPI_Request *request)
{
    int *bound, peers, is_set, is_inter;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &is_set);
    const MPI_Comm comm = comms[below(4)];
    MPI_Comm_test_inter(comm, &is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
    const int peer = below(peers), tag = 2 * below(below(2) ? 30 : *bound / 2);
    const int count = below(4) ? below(100) : LARGE / 8 + below(100);
    const MPI_Datatype type = (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_CHAR, spread}[below(4)];
    switch (below(9)) {
    case 0:
        MPI_Irecv(buffer, count, type, MPI_ANY_SOURCE, tag, comm, request);
        break;
    case 1:
        MPI_Irecv(buffer, count, type, below(3) ? peer : MPI_ANY_SOURCE, MPI_ANY_TAG, silent,
                  request);
        break;
    case 2:
        MPI_Recv_init(buffer, count, type, peer, tag, comm, request);
        MPI_Start(request);
        break;
    case 3:
        MPI_Ssend_init(buffer, count, type, peer, tag + 1, comm, request);
        MPI_Start(request);
        break;
    case 4:
    case 5:
        MPI_Issend(buffer, count, type, peer, tag + 1, comm, request);
        break;
    case 6:
        MPI_Irecv(NULL, 0, MPI_INT, 0, FINISHED_TAG, MPI_COMM_SELF, request);
        MPI_Send(NULL, 0, MPI_INT, 0, FINISHED_TAG, MPI_COMM_SELF);
        break;
    default:
        MPI_Irecv(buffer, count, type, peer, tag, comm, request);
    }
}

static void hang_at_random(int seed)
{
    MPI_Comm comms[4] = {MPI_COMM_WORLD, split(0, -rank, "reversed"), split(rank % 2, 0, "half")};
    MPI_Intercomm_create(comms[2], 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &comms[3]);
    named(comms[3], "across");
    const MPI_Comm silent = split(0, (rank + 1) % size, "silent"), odd = split(0, 0, "odd");
    MPI_Datatype spread;
    MPI_Type_vector(3, 1, 2, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    exchange_with_all(comms[0]);
    exchange_with_all(comms[1]);
    MPI_Barrier(MPI_COMM_WORLD);

    srandom((unsigned)(seed * MAX_RANKS + rank + 1));
    MPI_Request requests[POSTED];
    if (rank % 2)
        MPI_Ibarrier(odd, &requests[0]);
    else
        MPI_Irecv(buffer, 1, MPI_INT, 0, 0, silent, &requests[0]);
    for (int i = 1; i < POSTED; i++)
        post_at_random(comms, silent, spread, &requests[i]);
    ready();
    MPI_Waitall(AWAITED, requests, MPI_STATUSES_IGNORE);
}

/* Rank 0 waits for its last receive, rank 1 for all of them, and rank 2 is in a blocking one. */
static void hang_behind_long_queue(void)
{
    enum { COMMS = 2000, RECEIVES = 10000 };
    static MPI_Comm comms[COMMS];
    static MPI_Request requests[RECEIVES];
    for (int i = 0; i < COMMS; i++) /* these cost no messages, unlike copies of the world */
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
    const MPI_Comm last = split(0, -rank, "last");
    for (int i = 0; i < RECEIVES - 1; i++)
        MPI_Irecv(buffer, 1, MPI_INT, 0, i, comms[i % COMMS], &requests[i]);
    MPI_Irecv(buffer, 1, MPI_INT, (size - rank) % size, RECEIVES - 1, last,
              &requests[RECEIVES - 1]);
    MPI_Barrier(MPI_COMM_WORLD);
    ready();
    if (rank == 0)
        MPI_Wait(&requests[RECEIVES - 1], MPI_STATUS_IGNORE);
    else if (rank == 1)
        MPI_Waitall(RECEIVES, requests, MPI_STATUSES_IGNORE);
    else
        MPI_Recv(buffer, 1, MPI_INT, 2, RECEIVES, last, MPI_STATUS_IGNORE);
}

/* Rank 0's receive is matched, but the data of a scattered message need a sender that is in MPI. */
static void hang_in_mid_message(void)
{
    MPI_Request request;
    MPI_Datatype spread;
    MPI_Type_vector(4 * LARGE, 1, 2, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    exchange_with_all(MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Isend(buffer, 1, spread, 0, 5, MPI_COMM_WORLD, &request);
        pause();
    }
    MPI_Probe(1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(buffer, 1, spread, 1, 5, MPI_COMM_WORLD, &request);
    ready();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    buffer = calloc((MAX_RANKS + 1) * LARGE, sizeof *buffer);
    if (strcmp(argv[1], "long") == 0)
        hang_behind_long_queue();
    else if (strcmp(argv[1], "matched") == 0)
        hang_in_mid_message();
    else
        hang_at_random(atoi(argv[1]));
    return MPI_Finalize();
}
