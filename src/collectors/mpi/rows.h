/* All that is known of one rank at the end of a sample, and how it becomes rows. */
#pragma once

#include "collectors/mpi/communicators.h"
#include "collectors/mpi/progress.h"

/* A thread's call, and the indices of the lookups made for it; READER_NONE where there is none. */
struct asked_call {
    struct thread_call thread;
    int32_t object, datatype;
    int32_t first_request, request_count;
    int32_t first_comm_object, comm_object_count; /* for a communicator that the call has lost */
};

struct rank_reading {
    struct process *process;
    const struct mpi_library *library;
    ARRAY(struct asked_call) calls;
    struct query *query; /* NULL if the rank was not asked about */
    bool lacks_decoder;
    int breakpoint_refusal; /* an errno value, or 0 */
};

bool rank_reading_has_moved(const struct rank_reading *reading);

/* Once the query has been run: adds the rank's mpi, call and operation rows. */
void rank_reading_add_rows(const struct rank_reading *reading, struct communicators *communicators,
                           struct session *session, struct sample *sample);
