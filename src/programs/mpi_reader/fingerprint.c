/* A number that changes whenever the rank posts a receive. */
#include "programs/mpi_reader/library.h"

enum { UNUSED_TAG = 32749, TRIALS = 3 };

static bool is_whole;
static uint64_t request;

static void post_receive(uint64_t comm, int32_t source)
{
    static char buffer;
    CALL(PMPI_Irecv, ADDRESS(&buffer), 0, HANDLE(BYTE), (uint64_t)source, UNUSED_TAG, comm,
         ADDRESS(&request));
}

static void post_if_comm(void *argument)
{
    uint64_t *comm = argument;
    if (comm_exists(*comm))
        post_receive(*comm, (int32_t)abi->any_source);
    else
        *comm = 0;
}

static bool try_to_post(uint64_t comm)
{
    is_whole &= attempt(post_if_comm, &comm);
    return comm && is_whole;
}

/* The first trial may differ for other reasons, such as a pool that grows. */
static void require_numbering(void *unused)
{
    (void)unused;
    uint64_t changes[TRIALS], status[MPI_STATUS_WORDS];
    for (size_t i = 0; i < TRIALS; i++) {
        uint64_t before = memory_changes();
        post_receive(HANDLE(WORLD), exchange->world_rank); /* the path for ranks of this host */
        changes[i] = memory_changes() - before;
        CALL(PMPI_Cancel, ADDRESS(&request));
        CALL(PMPI_Wait, ADDRESS(&request), ADDRESS(status));
    }
    if (changes[TRIALS - 1] == changes[TRIALS - 2])
        attempt_abandon();
}

/*
 * A library that numbers its receives gives a new one the next number. So what posting one changes
 * in the copy tells how many the rank has posted: the only trace that a loop of identical calls
 * leaves. Whether this library does so is tried out each time.
 */
void fingerprint_take(void)
{
    uint64_t before = memory_changes();
    is_whole = true;
    if (!library_each_comm(try_to_post))
        return;
    uint64_t fingerprint = memory_changes() - before;
    if (is_whole && attempt(require_numbering, NULL))
        exchange->fingerprint = fingerprint;
}
