/* The recorder runs inside the user's ranks. It is built without mpi.h: every argument of an MPI
 * function is an int, a handle or a pointer, so each travels as one machine word. Where it cannot
 * be sure of something it records less; it never fails a call. */
#pragma once

#include "collectors/recorder/record.h"
#include "runtimes/mpi_abi.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

typedef uintptr_t word;

static inline void *word_pointer(word value)
{
    return (void *)value; /* NOLINT(performance-no-int-to-ptr) */
}

extern EXPORTED struct record ranktree_record;

/* ---- library.c: the MPI underneath ---- */

struct wrapped_mpi {
    bool recording;
    bool threaded;   /* MPI_THREAD_MULTIPLE */
    bool is_spawned; /* its world was made by MPI_Comm_spawn */
    word handles[HANDLE_COUNT];
    int world_rank, world_size;
    uintptr_t code_base; /* where the implementation is loaded */
    word world_group;

    int (*comm_group)(word, word *);
    int (*comm_remote_group)(word, word *);
    int (*comm_test_inter)(word, int *);
    int (*group_size)(word, int *);
    int (*group_translate_ranks)(word, int, const int *, word, int *);
    int (*group_free)(word *);
    int (*type_size)(word, int64_t *);
    int (*request_get_status)(word, int *, void *);

    struct mpi_abi abi; /* a copy, to save a load on the path of every message */
};

extern struct wrapped_mpi mpi __attribute__((visibility("hidden")));

/* The function that a call from `caller` would have reached without us. A large-count name falls
 * back on the plain one. If there is none, ends the process as the dynamic linker would have. */
void *library_next(const char *name, const void *caller);

/* Once MPI has started: fills `mpi` in. False if it is not one that we know. */
bool library_learn(const void *init_function);

int64_t library_bytes(int64_t count, word type);
bool library_request_is_over(word request); /* null, or made already complete */

/* Drives MPI's progress as a wait does, but leaves the request as it is. False if the request has
 * failed, or may have. */
bool library_poll_request(word request, int *done);

/* Ends the process if a large-count call has had to fall back, and the count does not fit. */
void library_check_count(int64_t count);

/* The world rank of a communicator's peer, or RECORD_UNKNOWN. Slow. */
int32_t library_world_rank(word comm, int peer);

static inline word handle_of(word argument)
{
    return mpi.abi.int_handles ? (uint32_t)argument : argument;
}

static inline word handle_at(word array, size_t index)
{
    return mpi.abi.int_handles ? ((const uint32_t *)word_pointer(array))[index]
                               : ((const word *)word_pointer(array))[index];
}

/* ---- tables.c: communicators, peers and threads ---- */

/* Guards the shared tables. Never call MPI under it: MPI calls us back under its own locks. */
extern pthread_mutex_t tables_mutex;

static inline void tables_lock(void)
{
    if (mpi.threaded)
        pthread_mutex_lock(&tables_mutex);
}

static inline void tables_unlock(void)
{
    if (mpi.threaded)
        pthread_mutex_unlock(&tables_mutex);
}

void tables_start(void);

/* These take the lock themselves. */
uint32_t comm_serial(word comm); /* not for the world; 0 if the table is full */
void comm_forget(word comm, uint32_t serial);
void comm_count_collective(uint32_t serial, uint32_t call);
int32_t comm_world_rank(word comm, uint32_t serial, int peer);
struct record_thread *thread_claim(void); /* NULL if all slots are taken */

/* With the lock held. `times` is 1, or -1 to take a failed send back. */
void traffic_count(int32_t to, int64_t bytes, int times);

void final_counts_write(void); /* see FINAL_COUNTS_VARIABLE */

/* ---- requests.c ---- */

enum { HELD_INLINE = 16 };

struct held_request {
    word handle;
    uint32_t serial; /* 0 if it is not in the table */
    bool pending;
};

/* The requests of one Wait or Test, as they were before the call. */
struct held_requests {
    word array;
    size_t count, pending_count;
    bool all_known;
    struct held_request *items;
    struct held_request inline_items[HELD_INLINE];
};

void request_add(word handle, const struct record_message *message, enum record_role role);
void requests_start(word array, int count);

/* Marks the requests as awaited by the thread. Follow it with requests_release. */
void requests_hold(struct held_requests *held, word array, int count, uint32_t tid);

/* Asks MPI once which are done; or until all are. False if MPI reported an error. */
bool requests_sweep(struct held_requests *held);
void requests_follow(struct held_requests *held, uint32_t *knows_waits);

void request_finish(struct held_requests *held, int index); /* for persistent requests */
void requests_release(struct held_requests *held, bool still_awaited);

/* ---- sites.c ---- */

enum { SITE_INSIDE_MPI = 1 };

/* The application's return address, seen through any Fortran binding. `caller_sp` is the stack
 * pointer that the function at `return_address` had before its call. 0 if it is not known, and
 * SITE_INSIDE_MPI if MPI called itself. */
uintptr_t site_find(uintptr_t return_address, uintptr_t caller_sp);
