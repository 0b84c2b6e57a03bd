/* Watches processes for a while, in rounds of snapshots, and says what moved. */
#pragma once

#include "sampler/capture/capture.h"
#include "session/request.h"
#include "session/session.h"

struct mpi_observer;
struct observation;

struct observation_plan {
    struct capture_options capture;
    struct mpi_observer *mpi; /* may be NULL */
    const struct sample_request *request;
    int cancel_fd; /* readable when the observation is to end */
};

/* The processes have just had their first snapshot; they are left with their last. */
struct observation *observation_run(struct process *const *processes, size_t count,
                                    const struct observation_plan *plan);
uint32_t observation_length_ms(const struct observation *observation);
/* Adds the activity rows of processes[index], and completes its process row. */
void observation_add_rows(struct observation *observation, size_t index, struct session *session,
                          struct sample *sample, struct process_row *row);
/* Accepts NULL. */
void observation_free(struct observation *observation);
