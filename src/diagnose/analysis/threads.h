/* What one thread is doing. */
#pragma once

#include "diagnose/analysis/waits.h"

enum thread_state {
    THREAD_IS_HELPER,  /* a runtime's own thread */
    THREAD_IS_PASSIVE, /* it waits for other threads of its process */
    THREAD_IS_STUCK,
    THREAD_IS_UNCLEAR,
    THREAD_IS_WAITING,
    THREAD_IS_WORKING,
    THREAD_IS_ADVANCING,
    THREAD_STATE_COUNT,
};

/* What the job as a whole tells of its threads. It points into the sample. */
struct thread_reader {
    const struct sampled_job *job;
    /* A thread that has left MPI_Init, so that those still in it wait for no rank; or NULL. */
    const struct thread_row *past_init;
    bool window_is_polled; /* its requests and answers are traffic, and no work */
};

struct thread_reader thread_reader_of(const struct sampled_job *job);

enum thread_state thread_state(const struct thread_reader *reader, const struct thread_rows *rows);

/* Of one that is at work: whether it only wakes now and then to count or to log. */
bool thread_only_ticks(const struct sampled_job *job, const struct thread_rows *rows);

/* The thread of the same rank that this one has waited for all the time, or NULL. */
const struct thread_row *thread_awaited_by(const struct sample *sample,
                                           const struct thread_row *thread);

/* NULL if the thread was not observed. */
const struct activity_row *thread_activity(const struct sample *sample,
                                           const struct thread_row *thread);

static inline bool thread_stays_in_disk_wait(const struct thread_row *thread,
                                             const struct activity_row *activity)
{
    return thread->state == 'D' && activity->asleep == activity->snapshots;
}
