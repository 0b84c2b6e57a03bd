/* Decides what each rank is doing, from what its threads do. */
#include "base/text.h"
#include "diagnose/situation.h"

enum doing {
    DOING_NOTHING, /* a runtime's own thread */
    DOING_PASSIVE, /* it waits for other threads of its process */
    DOING_STUCK,
    DOING_UNCLEAR,
    DOING_WAIT,
    DOING_WORK,
    DOING_ADVANCE,
    DOING_COUNT,
};

enum {
    /* Less than this is a log line or a wake-up through a pipe, not a transfer. */
    TRANSFER_BYTES = 4096,
    /* A loop that only polls and counts takes less than this for a turn, breakpoint included. */
    POLL_TURN_US = 25,
    /* A poller that naps uses less CPU than this between naps. */
    NAP_TURN_US = 300,
    LEAST_SIGHTINGS_AT_WORK = 2,
};

struct thread_view {
    const struct thread_row *thread;
    const struct activity_row *activity;
    const struct call_row *call;
    enum doing doing;
    uint32_t lock_holder; /* the other rank that holds its lock, plus 1 */
};

typedef ARRAY(struct thread_view) thread_views;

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

static bool moves_data(const struct activity_row *activity)
{
    return activity && activity->bytes_read + activity->bytes_written >= TRANSFER_BYTES;
}

static bool computes_outside_mpi(const struct activity_row *activity)
{
    return activity->life == LIFE_ALIVE && 2 * activity->running_outside_mpi > activity->snapshots;
}

static bool works_between_polls(const struct thread_view *view)
{
    const struct activity_row *activity = view->activity;
    if (!activity)
        return false;
    uint32_t gap = view->call->poll_gap_us;
    bool naps = activity->wakeups && activity->cpu_us / activity->wakeups < NAP_TURN_US;
    bool tight = gap && gap < POLL_TURN_US;
    if (naps || tight)
        return false;
    /* On a crowded core, snapshots favour the poll, which yields. With long gaps between polls and
     * no naps, a mere poller is hardly ever found running outside MPI. */
    if (gap && activity->running_outside_mpi >= LEAST_SIGHTINGS_AT_WORK)
        return true;
    return computes_outside_mpi(activity);
}

static enum doing doing_outside_mpi(const struct situation *situation,
                                    const struct rank_state *state, const struct thread_view *view)
{
    const struct thread_row *thread = view->thread;
    const struct place *place = thread_place(situation, thread);
    enum life life = view->activity ? view->activity->life : LIFE_UNKNOWN;
    if (life == LIFE_ALIVE)
        return DOING_WORK;
    if (place->device || view->lock_holder)
        return DOING_WAIT;
    if (place->in_openmp || thread->wait_kind != THREAD_WAIT_NONE)
        return DOING_PASSIVE;
    if (view->activity && activity_ran(view->activity) && state->activity &&
        state->activity->flags & ACTIVITY_MEMORY)
        return DOING_WORK;
    if (life == LIFE_UNKNOWN)
        return DOING_UNCLEAR;
    bool in_futex = text_starts_with(session_string(situation->session, thread->syscall), "futex");
    return in_futex ? DOING_PASSIVE : DOING_STUCK;
}

/* Lustre, GPFS and NFS locks sleep in other states than D. */
static bool is_in_file_system(const struct session *session, const struct thread_row *thread)
{
    static const char *const calls[] = {"fsync", "fdatasync", "close",     "open",   "fcntl",
                                        "flock", "ftruncate", "fallocate", "pwrite", "pread"};
    const char *call = session_string(session, thread->syscall);
    const char *target = session_string(session, thread->waits_on);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (text_starts_with(call, calls[i]))
            return true;
    return target[0] == '/' && !text_starts_with(target, "/dev/");
}

static bool waits_for_no_rank(const struct situation *situation, const struct thread_row *thread)
{
    const struct mpi_call *call = thread_place(situation, thread)->call;
    switch (call ? call->kind : CALL_OTHER_WAIT) {
    case CALL_LOCAL:
    case CALL_FILE:
        return true;
    case CALL_FILE_COLLECTIVE:
        return is_in_file_system(situation->session, thread);
    case CALL_INIT:
        return situation->past_init;
    default:
        return call && text_equal(call->name, "MPI_Abort");
    }
}

static enum doing doing_inside_mpi(const struct situation *situation,
                                   const struct thread_view *view)
{
    const struct activity_row *activity = view->activity;
    if (!activity)
        return DOING_WAIT;
    bool copies = activity->copying > 1 && 3 * activity->copying >= activity->in_mpi;
    /* A profiler's wrapper has the name of an MPI call, but its work is the application's. */
    if (copies || moves_data(activity) || computes_outside_mpi(activity))
        return DOING_WORK;
    /* Only a breakpoint outweighs a change in the application's stack, as a receive can make. */
    if (!view->call || view->call->progress != PROGRESS_BLOCKED) {
        if (activity->life == LIFE_ALIVE)
            return DOING_WORK;
        if (activity->in_mpi < activity->snapshots)
            return DOING_UNCLEAR;
    }
    bool in_disk_wait = view->thread->state == 'D' && activity->asleep == activity->snapshots;
    if (view->lock_holder || (!in_disk_wait && !waits_for_no_rank(situation, view->thread)))
        return DOING_WAIT;
    /* Signs of life are not sought inside the library, so only a sleeper is known to be still. */
    return activity->asleep == activity->snapshots && !activity->page_faults ? DOING_STUCK
                                                                             : DOING_UNCLEAR;
}

static enum doing thread_doing(const struct situation *situation, const struct rank_state *state,
                               const struct thread_view *view)
{
    const struct place *place = thread_place(situation, view->thread);
    enum call_progress progress = view->call ? view->call->progress : PROGRESS_NOT_MEASURED;
    if (progress == PROGRESS_MOVED)
        return DOING_ADVANCE;
    if (progress == PROGRESS_ONLY_POLLS)
        return works_between_polls(view) || moves_data(view->activity) ? DOING_WORK : DOING_WAIT;

    uint16_t flags = view->thread->flags;
    bool has_own_code = place->in_application || place->call || flags & THREAD_MAIN;
    if (flags & THREAD_MPI_HELPER || (!has_own_code && (place->device || place->in_mpi)))
        return DOING_NOTHING;
    bool is_local = place->call && place->call->kind == CALL_LOCAL;
    if (place->in_mpi && !is_local && (place->call || place->in_application || view->call))
        return doing_inside_mpi(situation, view);
    enum doing doing = doing_outside_mpi(situation, state, view);
    return has_own_code || doing == DOING_WORK ? doing : DOING_NOTHING;
}

/* The rank, plus 1, that holds the file lock or shared mutex that this thread wants; or 0. */
static uint32_t find_lock_holder(struct situation *situation, const struct thread_row *thread)
{
    const struct session *session = situation->session;
    uint32_t tid = thread->file_lock_holder;
    if (thread->wait_kind == THREAD_WAIT_MUTEX && !thread_awaited_by(situation->sample, thread))
        tid = thread->waits_for_tid;
    if (!tid || tid == session_rank(session, thread->rank)->pid)
        return 0;
    if (!situation->owners.count)
        array_each (row, &situation->sample->threads)
            *map_slot(&situation->owners,
                      map_key(session_rank(session, row->rank)->host, row->tid)) = row->rank + 1;
    string_id host = session_rank(session, thread->rank)->host;
    const uint64_t *holder = map_find(&situation->owners, map_key(host, tid));
    return holder ? (uint32_t)*holder : 0;
}

static struct thread_view *view_of(const thread_views *views, uint32_t tid)
{
    array_each (view, views)
        if (view->thread->tid == tid)
            return view;
    return NULL;
}

static struct thread_view *view_awaited_by(const thread_views *views,
                                           const struct thread_view *view)
{
    const struct thread_row *thread = view->thread;
    if (thread->flags & THREAD_AWAITS_GIL && view->doing < DOING_WORK)
        array_each (other, views)
            if (other != view && other->thread->flags & THREAD_HOLDS_GIL)
                return other;
    bool waits = thread->wait_kind != THREAD_WAIT_NONE && thread->waits_for_tid;
    return waits && view->doing < DOING_WORK ? view_of(views, thread->waits_for_tid) : NULL;
}

/* A thread on a cycle of waits, none of which has a timeout or ended while we watched. */
static const struct thread_view *find_lock_cycle(const thread_views *views)
{
    array_each (start, views) {
        const struct thread_view *view = start;
        for (size_t steps = 0; view && steps < views->count; steps++) {
            if (view->thread->flags & (THREAD_TIMED_WAIT | THREAD_AWAITS_GIL))
                break;
            view = view_awaited_by(views, view);
            if (view == start)
                return start;
        }
    }
    return NULL;
}

/* The thread that the main thread's fate hangs on. */
static const struct thread_view *find_focus(const thread_views *views,
                                            const struct thread_view *const first[DOING_COUNT])
{
    const struct thread_view *focus = views->items;
    for (size_t steps = 0; steps < views->count; steps++) {
        const struct thread_view *next = view_awaited_by(views, focus);
        if (!next || next->doing == DOING_NOTHING)
            break;
        focus = next;
    }
    if (focus->doing > DOING_PASSIVE)
        return focus;
    for (int doing = DOING_ADVANCE; doing > DOING_PASSIVE; doing--)
        if (first[doing])
            return first[doing];
    return focus;
}

static void add_wait(struct situation *situation, const struct thread_view *view)
{
    if (view->lock_holder)
        waits_add_for_lock(situation, view->thread, view->lock_holder - 1);
    else
        waits_add(situation, view->thread, view->call, view->activity);
}

static void add_waits(struct situation *situation, struct rank_state *state,
                      const thread_views *views, const struct thread_view *focus)
{
    state->first_wait = (uint32_t)situation->waits.count;
    if (focus->doing == DOING_WAIT)
        add_wait(situation, focus);
    array_each (view, views)
        if (view != focus && view->doing == DOING_WAIT)
            add_wait(situation, view);
    state->wait_count = (uint32_t)situation->waits.count - state->first_wait;
}

static void take_stance(struct situation *situation, struct rank_state *state,
                        const thread_views *views)
{
    const struct thread_view *first[DOING_COUNT] = {0};
    array_each (view, views)
        if (!first[view->doing])
            first[view->doing] = view;
    const struct thread_view *focus = find_focus(views, first);
    const struct thread_view *worker =
        first[DOING_ADVANCE] ? first[DOING_ADVANCE] : first[DOING_WORK];
    uint32_t signs = state->activity ? state->activity->flags : 0;
    bool alive = worker || signs & (ACTIVITY_CHILD | ACTIVITY_THREADS);
    state->thread = focus->thread;

    if (focus->doing == DOING_WAIT) {
        state->stance = STANCE_WAITING;
        state->busy = alive;
        state->worker = worker ? worker->thread : NULL;
        add_waits(situation, state, views, focus);
        if (first[DOING_UNCLEAR] && state->activity)
            situation->waits.items[state->first_wait].doubts |= DOUBT_STARVED;
    } else if (alive) {
        state->stance = first[DOING_ADVANCE] ? STANCE_ADVANCING : STANCE_WORKING;
        if (worker && focus->doing < DOING_WORK)
            state->thread = worker->thread;
    } else if (first[DOING_UNCLEAR] || !state->activity) {
        state->stance = STANCE_UNCLEAR;
    } else {
        state->stance = STANCE_STILL;
        add_waits(situation, state, views, focus);
    }
}

static bool is_stopped(const struct rank_state *state, const thread_views *views)
{
    const struct process_row *process = state->process;
    if (process->flags & PROCESS_FROZEN)
        return true;
    if (process->state != 'T' && process->state != 't')
        return false;
    /* A rank that was stopped only part of the way through has not been still all the time. */
    array_each (view, views)
        if (view->doing >= DOING_WORK ||
            (view->activity && view->activity->cpu_us >= THREAD_RAN_US))
            return false;
    return true;
}

static void read_rank(struct situation *situation, struct rank_state *state, thread_views *views)
{
    const struct process_row *process = state->process;
    state->thread = views->count ? views->items[0].thread : NULL;
    if (process->problem == PROBLEM_GONE || process->flags & PROCESS_EXITED) {
        state->dead = true;
        state->stance = STANCE_STILL;
        return;
    }
    /* A thread that is left alone because it moves data has no stack, but shows life enough. */
    if (process->problem == PROBLEM_IN_KERNEL && views->count && state->activity &&
        state->activity->life == LIFE_ALIVE)
        state->stance = STANCE_WORKING;
    if (process->problem != PROBLEM_NONE || process->flags & PROCESS_PAUSED || !views->count)
        return;

    array_each (view, views) {
        view->lock_holder = find_lock_holder(situation, view->thread);
        view->doing = thread_doing(situation, state, view);
    }
    const struct thread_view *locked = find_lock_cycle(views);
    if (locked) {
        state->stance = STANCE_LOCKED;
        state->thread = locked->thread;
        array_each (view, views)
            state->busy |= view->doing >= DOING_WORK;
    } else if (is_stopped(state, views)) {
        state->stopped = true;
        state->stance = STANCE_STILL;
    } else {
        take_stance(situation, state, views);
    }
}

/* Where each table of the sample has been read to. All are sorted by rank. */
struct cursors {
    size_t threads, activity, calls;
};

static void collect_views(const struct sample *sample, struct cursors *at, uint32_t rank,
                          struct rank_state *state, thread_views *views)
{
    views->count = 0;
    for (; at->threads < sample->threads.count; at->threads++) {
        const struct thread_row *row = &sample->threads.items[at->threads];
        if (row->rank > rank)
            break;
        /* A file that merges moments can give a rank several main threads. */
        if (row->rank == rank && !(views->count && row->flags & THREAD_MAIN))
            array_push(views, (struct thread_view){.thread = row});
    }
    for (; at->activity < sample->activity.count; at->activity++) {
        const struct activity_row *row = &sample->activity.items[at->activity];
        if (row->rank > rank)
            break;
        struct thread_view *view = row->rank == rank ? view_of(views, row->tid) : NULL;
        if (row->rank == rank && row->tid == 0)
            state->activity = row;
        else if (view)
            view->activity = row;
    }
    for (; at->calls < sample->calls.count; at->calls++) {
        const struct call_row *row = &sample->calls.items[at->calls];
        if (row->rank > rank)
            break;
        struct thread_view *view = row->rank == rank ? view_of(views, row->tid) : NULL;
        if (view)
            view->call = row;
    }
}

void ranks_read(struct situation *situation)
{
    struct cursors at = {0};
    thread_views views = {0};
    array_each (process, &situation->sample->processes) {
        struct rank_state *state = &situation->ranks[process->rank];
        if (state->process)
            continue;
        state->process = process;
        collect_views(situation->sample, &at, process->rank, state, &views);
        read_rank(situation, state, &views);
    }
    array_free(&views);
    for (uint32_t rank = 0; rank < situation->size; rank++)
        situation->stance_counts[situation->ranks[rank].stance]++;
}
