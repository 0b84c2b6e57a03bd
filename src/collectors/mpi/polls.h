/* What the polls of one thread have in common, and so what its loop waits for. */
#pragma once

#include "collectors/mpi/loop.h"

/* A loop that has several kinds is named after the first. */
enum poll_kind { POLL_REQUESTS, POLL_PROBE, POLL_OTHER, POLL_WINDOW, POLL_KIND_COUNT };

/* An argument over many calls. */
struct tally {
    struct argument first;
    uint32_t count; /* of the calls in which it was known */
    bool varies;
};

struct poll_series {
    const struct mpi_call *call; /* NULL if there was none of this kind */
    struct tally peer, tag, object;
    word_array subjects; /* each request, or for a window a hash of each different read */
    bool are_fortran, has_lost_subjects;
    uint32_t described, unreadable;
    uint32_t novel; /* how many of those described added a subject */
    bool is_exact;  /* the loop's code gave the arguments */
};

/* Starts zeroed. */
struct polls {
    struct poll_series series[POLL_KIND_COUNT];
    /* Some read of a window may also have written it, or was not seen to be a small one. */
    bool may_do_more_than_poll;
};

void polls_free(struct polls *polls);

/* Takes in a poll or a read of a window. `is_entry`: a breakpoint gave all its arguments. */
void polls_add(struct polls *polls, const struct mpi_library *library, const struct mpi_call *call,
               const struct call_arguments *arguments, bool is_entry);
/* Takes in the window of a flush or a lock. */
void polls_add_window(struct polls *polls, const struct call_arguments *arguments);
/* Takes in the polls of a loop's code, for want of breakpoints. Only once. */
void polls_add_loop(struct polls *polls, const struct mpi_library *library,
                    const struct polling_loop *loop);

/* The call after which the loop is named, or NULL if there were no polls. */
const struct mpi_call *polls_call(const struct polls *polls);
/* Whether the reads of a window were small, wrote nothing and kept asking for the same places. */
bool polls_only_reread(const struct polls *polls);
/* The result borrows from `polls`. A probe beside requests becomes its source, source tag and
 * object, and adds CALL_ALSO_PROBES to `flags`. */
struct call_arguments polls_arguments(const struct polls *polls, unsigned *flags);
