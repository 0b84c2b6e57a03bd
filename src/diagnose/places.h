/* What each stack of a session says about the thread that has it. */
#pragma once

#include "runtimes/mpi_calls.h"
#include "session/session.h"

struct place {
    const struct mpi_call *call;      /* the MPI call that it is in, or NULL */
    const struct mpi_call *enclosing; /* the MPI call that called back into the application */
    const char *device;               /* "CUDA", "NCCL"... if it is inside such a library */
    stack_id device_call;             /* the frame by which it entered that library */
    stack_id site;                    /* the innermost frame that the user would know; or 0 */
    bool in_application;              /* some frame is the application's */
    bool in_mpi;                      /* also where the call has no name */
    bool in_handler;                  /* of a signal */
    bool in_openmp;                   /* in the OpenMP runtime, where threads wait for each other */
};

/* A place for each stack id. The caller frees the array. */
struct place *places_create(const struct session *session);
