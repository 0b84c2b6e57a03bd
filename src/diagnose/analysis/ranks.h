/* What each rank is doing, from what its threads do. */
#pragma once

#include "diagnose/analysis/threads.h"

enum rank_state_kind {
    RANK_UNSEEN,    /* not sampled, not readable, or paused by us */
    RANK_UNCLEAR,   /* outside MPI, but not observed or short of CPU */
    RANK_ADVANCING, /* its MPI calls return */
    RANK_WORKING,   /* it shows signs of life */
    RANK_WAITING,   /* for other ranks */
    RANK_STILL,     /* it waits for no rank and shows no sign of life */
    RANK_LOCKED,    /* its threads wait for each other */
    RANK_STATE_COUNT,
};

struct rank_state {
    const struct process_row *process;   /* NULL if it was not sampled */
    const struct activity_row *activity; /* the rank's summary; NULL if it was not observed */
    const struct thread_row *thread;     /* the one that tells most; may be NULL */
    const struct thread_row *worker;     /* the thread that is busy or ticks; NULL for a child */
    const struct thread_row *raiser;     /* the main thread or `thread`, if it has an exception */
    uint32_t first_wait, wait_count;     /* the first is that of `thread`, if the rank waits */
    uint8_t kind;
    bool busy;  /* it waits, but another thread or a child is at work */
    bool ticks; /* its only sign of life is a side thread or a child that is nearly always asleep */
    bool may_be_freed; /* with either: that thread or child could end a wait, here or elsewhere */
    bool has_left;     /* it is dead, exiting, in MPI_Finalize, or led astray by an exception */
    bool stopped;      /* by a signal, a debugger or its cgroup */
    bool dead;
    bool may_be_in_call; /* so it may have stopped in a collective, after others got out of it */
    bool exchanges;      /* it is at work, and mostly inside a collective */
    bool communicates;   /* it is at work in calls that have other ranks for partners */
};

struct ranks {
    struct rank_state *states; /* for each rank of the job */
    uint32_t in_state[RANK_STATE_COUNT];
    struct waits waits;
};

struct ranks ranks_read(const struct sampled_job *job, const struct messages *messages);
void ranks_free(struct ranks *ranks);

/* Sets `raiser`, and `has_left` where an exception shows that. ranks_read() calls it. */
void ranks_note_exceptions(const struct sampled_job *job, struct ranks *ranks);

/* Whether ranks wait, and none moves or could be moving data, whatever else is in doubt. */
bool ranks_are_motionless(const struct sampled_job *job, const struct ranks *ranks);

bool ranks_have_left(const struct ranks *ranks, const struct rankset *all_of);

/* The wait that stands for a rank, or NULL if the rank does not wait. */
static inline const struct wait *rank_wait(const struct ranks *ranks, uint32_t rank)
{
    const struct rank_state *state = &ranks->states[rank];
    return state->kind == RANK_WAITING ? &ranks->waits.all.items[state->first_wait] : NULL;
}

static inline bool rank_is_at_work(const struct rank_state *state)
{
    return state->kind == RANK_WORKING || state->kind == RANK_ADVANCING;
}

/* Whether it could act although it waits. */
static inline bool rank_is_busy(const struct rank_state *state)
{
    return state->busy && state->may_be_freed;
}
