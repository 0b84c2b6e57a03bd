/*
 * The sampler's plug-in for MPI state: the call that each thread is in, with its arguments and
 * communicator; the message queues; and, over an observation, whether calls return or only poll.
 * It never writes to a rank and never fails: what cannot be read is unknown in the rows.
 */
#pragma once

#include <stddef.h>

struct mpi_observer;
struct process;
struct sample;
struct session;

/* For one sample of these processes, live or in cores. The array is copied. */
struct mpi_observer *mpi_observer_create(struct process *const *processes, size_t count);

/* Call after each round of snapshots except the last. The first call arms the breakpoints. */
void mpi_observer_look(struct mpi_observer *observer);

/* Call after the last (or only) round: adds the rows for it to `sample`, and frees the observer. */
void mpi_observer_finish(struct mpi_observer *observer, struct session *session,
                         struct sample *sample);
