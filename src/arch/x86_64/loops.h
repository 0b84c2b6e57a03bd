/* Whether the loop around a call is one that polls. */
#pragma once

#include "arch/x86_64/routine.h"
#include "runtimes/mpi_calls.h"

struct loop {
    bool exists; /* the call can be reached again without leaving the function */
    /* Set if each time round passes a poll, and it can go round with no other communication. */
    const struct mpi_call *poll;
};

struct loop loop_around(const struct routine *routine, struct object *object,
                        uint64_t return_offset);
