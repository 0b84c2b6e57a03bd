/* What a thread's polls have in common, over an observation. */
#pragma once

#include "collectors/mpi/arguments.h"

/* A zeroed one has seen nothing. */
struct polls {
    const struct mpi_call *call; /* the first that was seen */
    uint32_t count;
    /* A peer, tag or communicator only if every poll had it; the requests of all. */
    struct call_arguments arguments;
    uint32_t described; /* how many polls went into `arguments` */
    uint32_t novel;     /* how many of those added a request */
    id_array gaps_us;
};

/* `arguments` is NULL when the polls were only counted. */
void polls_add(struct polls *polls, const struct mpi_call *call, uint32_t count,
               const struct call_arguments *arguments);
void polls_add_gap(struct polls *polls, uint64_t nanoseconds);
/* 0 if no gap is known. */
uint32_t polls_median_gap_us(struct polls *polls);
/* The caller frees the result. */
struct call_arguments polls_common_arguments(const struct polls *polls);
void polls_free(struct polls *polls);
