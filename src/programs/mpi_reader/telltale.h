/* A *telltale* is a request that the reader makes in its copy, to see what the library does with
 * it. All of these run in a step. */
#pragma once

#include "programs/mpi_reader/request.h"

enum { TELLTALE_MAX_COUNT = 100 };

struct telltale {
    enum request_kind kind; /* a send, a receive or a persistent send */
    uint64_t comm;
    int32_t peer, tag; /* or READER_ANY */
    uint32_t context;  /* stands in for the communicator's, so that it matches no real message */
    uint32_t count;
    uint64_t type; /* no wider than an int */
};

/* Set this if the library looks a context up, so that a made-up one will not do. */
extern bool telltales_need_comms;

/* A context that the rank does not use, and in which no send matches a receive. */
uint32_t telltale_context(enum request_kind kind, uint32_t number);
/* One with a usual tag and size, in another context than the last. */
struct telltale telltale_with(enum request_kind kind, uint64_t comm, int32_t peer);
/* Both make a request that cannot complete. The first gives its handle, and needs no `layer`. */
uint64_t telltale_post(const struct telltale *telltale);
struct request telltale_make(const struct telltale *telltale);
/* Frees a receive that was posted so. */
void telltale_withdraw(uint64_t handle);

/* Cancels any receive in the copy. That works only if nothing has matched it. */
bool receive_cancel(uint64_t handle);
