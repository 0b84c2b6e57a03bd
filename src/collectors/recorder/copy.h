/* A copy of one rank's record. It comes from the job, so nothing in it is trusted. */
#pragma once

#include "collectors/mpi/communicators.h"
#include "collectors/recorder/record.h"

struct record_copy {
    struct process *process;
    struct record_header header;
    struct record_thread *threads;
    struct record_comm *comms;
    struct record_peer *peers;
    struct record_request *requests; /* NULL if there are none, or if they were changing */
    bool is_steady;                  /* no request came or went while it was read */

    struct inquiry *inquiry; /* about its communicators; NULL if there is only the world */
    int32_t *lookups;        /* by slot, as `comms` */
    comm_id *comm_ids;
};

/* False if the process has no recorder at work. Free the copy only after a success. */
bool record_copy_take(struct record_copy *copy, struct process *process);
void record_copy_free(struct record_copy *copy);

/* The session's communicator; 0 if it has been freed or could not be read. */
comm_id record_copy_comm(const struct record_copy *copy, uint32_t serial);

/* Entry `age` before the thread's latest, or NULL. */
const struct record_entry *record_thread_entry(const struct record_thread *thread, uint64_t age);

struct mpi_value record_value(int32_t value);

/* In waits.c: completes the rank's call rows, and adds to `added` the operations that the sorted
 * sample lacks. */
typedef ARRAY(struct operation_row) operation_list;
void record_copy_settle_waits(const struct record_copy *copy, struct session *session,
                              struct sample *sample, operation_list *added);
