#include "diagnose/analysis/threads.h"

#include "base/text.h"

enum {
    /* Less than this is a log line or a wake-up through a pipe, not a transfer. */
    TRANSFER_BYTES = 4096,
    /* A loop that only polls and counts takes less than this for a turn, breakpoint included. */
    POLL_TURN_US = 25,
    /* A poller that naps uses less CPU than this between naps. */
    NAP_TURN_US = 300,
    LEAST_SNAPSHOTS_AT_WORK = 2,
    /* A heartbeat uses less than this share of a core. */
    TICK_PERCENT = 5,
};

const struct activity_row *thread_activity(const struct sample *sample,
                                           const struct thread_row *thread)
{
    if (thread && thread->tid)
        rows_each (row, &sample->activity, thread->rank)
            if (row->tid == thread->tid)
                return row;
    return NULL;
}

const struct thread_row *thread_awaited_by(const struct sample *sample,
                                           const struct thread_row *thread)
{
    if (thread->wait_kind != THREAD_WAIT_NONE && thread->waits_for_tid)
        rows_each (other, &sample->threads, thread->rank)
            if (other->tid == thread->waits_for_tid)
                return other;
    return NULL;
}

/* A thread in a call that only a rank past MPI_Init can make, or NULL. */
static const struct thread_row *find_past_init(const struct sampled_job *job)
{
    array_each (thread, &job->sample->threads) {
        const struct mpi_call *call = thread_position(job, thread)->call;
        if (call && call->kind != CALL_INIT && call->kind != CALL_LOCAL)
            return thread;
    }
    return NULL;
}

static bool is_window_polled(const struct sampled_job *job)
{
    array_each (row, &job->sample->calls) {
        if (row->progress != PROGRESS_ONLY_POLLS)
            continue;
        const struct mpi_call *call = mpi_call_find(session_string(job->session, row->name));
        if (call && call->kind != CALL_POLL)
            return true;
    }
    return false;
}

struct thread_reader thread_reader_of(const struct sampled_job *job)
{
    return (struct thread_reader){job, find_past_init(job), is_window_polled(job)};
}

static bool moves_data(const struct activity_row *activity)
{
    return activity && activity->bytes_read + activity->bytes_written >= TRANSFER_BYTES;
}

/* Of a thread that is in MPI, or polls. */
static bool moves_own_data(const struct thread_reader *reader, const struct thread_rows *rows)
{
    const struct activity_row *rank = rows->rank_activity;
    return moves_data(rows->activity) &&
           (!reader->window_is_polled || (rank && rank->file_bytes >= TRANSFER_BYTES));
}

static bool works_between_polls(const struct thread_rows *rows)
{
    const struct activity_row *activity = rows->activity;
    if (!activity)
        return false;
    if (activity->flags & ACTIVITY_ARRAY)
        return true;
    uint32_t gap = rows->call->poll_gap_us;
    bool naps = activity->wakeups && activity->cpu_us / activity->wakeups < NAP_TURN_US;
    bool tight = gap && gap < POLL_TURN_US;
    if (naps || tight)
        return false;
    /* On a crowded core, snapshots favour the poll, which yields. With long gaps between polls and
     * no naps, a mere poller is hardly ever found running outside MPI. */
    if (gap && activity->running_outside_mpi >= LEAST_SNAPSHOTS_AT_WORK)
        return true;
    return activity_computes_outside_mpi(activity);
}

static enum thread_state state_outside_mpi(const struct sampled_job *job,
                                           const struct thread_rows *rows)
{
    const struct thread_row *thread = rows->thread;
    const struct stack_position *position = thread_position(job, thread);
    enum life life = rows->activity ? rows->activity->life : LIFE_UNKNOWN;
    if (life == LIFE_ALIVE)
        return THREAD_IS_WORKING;
    if (position->at.opaque || rows->lock_holder)
        return THREAD_IS_WAITING;
    if (position->at.in_openmp || thread->wait_kind != THREAD_WAIT_NONE)
        return THREAD_IS_PASSIVE;
    if (rows->activity && activity_ran(rows->activity) && rows->rank_activity &&
        rows->rank_activity->flags & ACTIVITY_MEMORY)
        return THREAD_IS_WORKING;
    if (life == LIFE_UNKNOWN)
        return THREAD_IS_UNCLEAR;
    return thread_is_in(job->session, thread, SYSCALLS_FUTEX) ? THREAD_IS_PASSIVE : THREAD_IS_STUCK;
}

/* Lustre, GPFS and NFS locks sleep in other states than D. */
static bool is_in_file_system(const struct session *session, const struct thread_row *thread)
{
    const char *target = session_string(session, thread->waits_on);
    return thread_is_in(session, thread, SYSCALLS_ON_FILES) ||
           (target[0] == '/' && !text_starts_with(target, "/dev/"));
}

static bool waits_for_no_rank(const struct thread_reader *reader, const struct thread_row *thread)
{
    const struct mpi_call *call = thread_position(reader->job, thread)->call;
    switch (call ? call->kind : CALL_OTHER_WAIT) {
    case CALL_LOCAL:
    case CALL_FILE:
        return true;
    case CALL_FILE_COLLECTIVE:
        return is_in_file_system(reader->job->session, thread);
    case CALL_INIT:
        return reader->past_init != NULL;
    default:
        return call && text_equal(call->name, "MPI_Abort");
    }
}

static enum thread_state state_inside_mpi(const struct thread_reader *reader,
                                          const struct thread_rows *rows)
{
    const struct activity_row *activity = rows->activity;
    if (!activity)
        return THREAD_IS_WAITING;
    bool copies = activity->copying > 1 && 3 * activity->copying >= activity->in_mpi;
    /* A profiler's wrapper has the name of an MPI call, but its work is the application's. */
    if (copies || moves_own_data(reader, rows) || activity_computes_outside_mpi(activity))
        return THREAD_IS_WORKING;
    /* Only a breakpoint outweighs a change in the application's stack, as a receive can make. */
    if (!rows->call || rows->call->progress != PROGRESS_BLOCKED) {
        if (activity->life == LIFE_ALIVE)
            return THREAD_IS_WORKING;
        if (activity->in_mpi < activity->snapshots)
            return THREAD_IS_UNCLEAR;
    }
    bool in_disk_wait = thread_stays_in_disk_wait(rows->thread, activity);
    if (rows->lock_holder || (!in_disk_wait && !waits_for_no_rank(reader, rows->thread)))
        return THREAD_IS_WAITING;
    /* Signs of life are not sought inside the library, so only a sleeper is known to be still. */
    return activity->asleep == activity->snapshots && !activity->page_faults ? THREAD_IS_STUCK
                                                                             : THREAD_IS_UNCLEAR;
}

enum thread_state thread_state(const struct thread_reader *reader, const struct thread_rows *rows)
{
    const struct stack_position *position = thread_position(reader->job, rows->thread);
    enum call_progress progress = rows->call ? rows->call->progress : PROGRESS_NOT_MEASURED;
    if (progress == PROGRESS_MOVED)
        return THREAD_IS_ADVANCING;
    /* The polls by which PyTorch makes a group are its own, and so are their bytes. */
    if (progress == PROGRESS_ONLY_POLLS && rows->call->flags & CALL_OF_C10D)
        return THREAD_IS_WAITING;
    if (progress == PROGRESS_ONLY_POLLS)
        return works_between_polls(rows) || moves_own_data(reader, rows) ? THREAD_IS_WORKING
                                                                         : THREAD_IS_WAITING;

    uint16_t flags = rows->thread->flags;
    bool has_own_code = position->at.in_application || position->call || flags & THREAD_MAIN;
    if (flags & THREAD_MPI_HELPER ||
        (!has_own_code && (position->at.opaque || position->at.in_mpi)))
        return THREAD_IS_HELPER;
    bool is_local = position->call && position->call->kind == CALL_LOCAL;
    if (position->at.in_mpi && !is_local &&
        (position->call || position->at.in_application || rows->call))
        return state_inside_mpi(reader, rows);
    enum thread_state state = state_outside_mpi(reader->job, rows);
    return has_own_code || state == THREAD_IS_WORKING ? state : THREAD_IS_HELPER;
}

bool thread_only_ticks(const struct sampled_job *job, const struct thread_rows *rows)
{
    const struct activity_row *activity = rows->activity, *rank = rows->rank_activity;
    return activity && rank && !moves_data(activity) &&
           !thread_position(job, rows->thread)->at.opaque &&
           2 * activity->asleep > activity->snapshots &&
           activity->cpu_us < 10ULL * TICK_PERCENT * rank->window_ms;
}
