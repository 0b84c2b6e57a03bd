/* All that is known of one rank at the end of a sample, and how it becomes rows. */
#pragma once

#include "collectors/mpi/communicators.h"
#include "collectors/mpi/progress.h"

struct lookup_run {
    int32_t first, count;
};

/* A thread's call, and the indices of the lookups made for it; READER_NONE where there is none. */
struct asked_call {
    struct thread_call thread;
    int32_t object, datatype, peer_comm, group;
    struct lookup_run requests;
    struct lookup_run comm_objects; /* for a communicator that the call has lost */
};

struct rank_reading {
    const struct rank_tracker *rank;
    ARRAY(struct asked_call) calls;
    struct query *query; /* NULL if the rank was not asked about */
    bool has_moved;      /* in any of its calls */
    bool lacks_decoder;
};

/* Once the query has been run: adds the rank's mpi, call and operation rows. */
void rank_reading_add_rows(const struct rank_reading *reading, struct communicators *communicators,
                           struct session *session, struct sample *sample);
