/* Where a thread stands: in the application's code, or in a runtime that it called. This is the one
 * rule, for the frames of a live thread and for the stacks of a session alike. */
#pragma once

#include "runtimes/libraries.h"

/* Zeroed, it is the position above the outermost frame. */
struct position {
    const struct runtime *entry;  /* owns the outermost frame that is not the system's, or NULL */
    const struct runtime *opaque; /* CUDA, NCCL... if the application itself called it, or NULL */
    bool in_application;          /* some frame is the application's */
    bool in_mpi;                  /* these two: since the application's innermost frame */
    bool in_openmp;
    bool is_final; /* deeper frames change nothing */
};

/* Goes one frame further in. True if the thread now stands in the application's code. */
bool position_enter(struct position *position, const struct runtime *owner);

/* These runtimes spin while they wait, so a thread that runs in them is no sign of life. */
static inline bool position_in_runtime(const struct position *position)
{
    return position->in_mpi || position->in_openmp || position->opaque;
}

/* Whether MPI or a device library started the thread for itself, if it is not the main one. */
bool position_is_helper(const struct position *position);
