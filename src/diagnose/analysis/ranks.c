/* Decides what each rank is doing, from what its threads do. */
#include "diagnose/analysis/ranks.h"
#include "base/text.h"
#include "runtimes/launchers/launcher.h"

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

struct thread_view {
    struct thread_rows rows;
    enum thread_state state;
};

typedef ARRAY(struct thread_view) thread_views;

struct rank_reader {
    const struct sampled_job *job;
    bool past_init;        /* some rank has left MPI_Init, so those still in it wait for no rank */
    bool window_is_polled; /* its requests and answers are traffic, and no work */
    const char *program;   /* that a rank past MPI_Init runs, if a launcher started the job */
    struct map owners;     /* host and thread id to rank, made when a lock needs it */
    thread_views views;    /* of the present rank */
    struct wait_builder builder;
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

static bool moves_data(const struct activity_row *activity)
{
    return activity && activity->bytes_read + activity->bytes_written >= TRANSFER_BYTES;
}

/* Of a thread that is in MPI, or polls. */
static bool moves_own_data(const struct rank_reader *reader, const struct thread_rows *rows)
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

static bool waits_for_no_rank(const struct rank_reader *reader, const struct thread_row *thread)
{
    const struct mpi_call *call = thread_position(reader->job, thread)->call;
    switch (call ? call->kind : CALL_OTHER_WAIT) {
    case CALL_LOCAL:
    case CALL_FILE:
        return true;
    case CALL_FILE_COLLECTIVE:
        return is_in_file_system(reader->job->session, thread);
    case CALL_INIT:
        return reader->past_init;
    default:
        return call && text_equal(call->name, "MPI_Abort");
    }
}

static enum thread_state state_inside_mpi(const struct rank_reader *reader,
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

static enum thread_state thread_state(const struct rank_reader *reader,
                                      const struct thread_rows *rows)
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

/* The rank, plus 1, that holds the file lock or shared mutex that this thread wants; or 0. */
static uint32_t find_lock_holder(struct rank_reader *reader, const struct thread_row *thread)
{
    const struct session *session = reader->job->session;
    uint32_t tid = thread->file_lock_holder;
    if (thread->wait_kind == THREAD_WAIT_MUTEX && !thread_awaited_by(reader->job->sample, thread))
        tid = thread->waits_for_tid;
    if (!tid || tid == session_rank(session, thread->rank)->pid)
        return 0;
    if (!reader->owners.count)
        array_each (row, &reader->job->sample->threads)
            *map_slot(&reader->owners, map_key(session_rank(session, row->rank)->host, row->tid)) =
                row->rank + 1;
    string_id host = session_rank(session, thread->rank)->host;
    const uint64_t *holder = map_find(&reader->owners, map_key(host, tid));
    return holder ? (uint32_t)*holder : 0;
}

static struct thread_view *view_of(const thread_views *views, uint32_t tid)
{
    array_each (view, views)
        if (view->rows.thread->tid == tid)
            return view;
    return NULL;
}

static struct thread_view *view_awaited_by(const thread_views *views,
                                           const struct thread_view *view)
{
    const struct thread_row *thread = view->rows.thread;
    if (thread->flags & THREAD_AWAITS_GIL && view->state < THREAD_IS_WORKING)
        array_each (other, views)
            if (other != view && other->rows.thread->flags & THREAD_HOLDS_GIL)
                return other;
    bool waits = thread->wait_kind != THREAD_WAIT_NONE && thread->waits_for_tid;
    return waits && view->state < THREAD_IS_WORKING ? view_of(views, thread->waits_for_tid) : NULL;
}

/* A thread on a cycle of waits, none of which has a timeout or ended during the observation. */
static const struct thread_view *find_lock_cycle(const thread_views *views)
{
    array_each (start, views) {
        const struct thread_view *view = start;
        for (size_t steps = 0; view && steps < views->count; steps++) {
            if (view->rows.thread->flags & (THREAD_TIMED_WAIT | THREAD_AWAITS_GIL))
                break;
            view = view_awaited_by(views, view);
            if (view == start)
                return start;
        }
    }
    return NULL;
}

/* A signal listener, an event loop or a pool's manager: it sleeps whether or not the rank is well.
 */
static bool only_listens(const struct sampled_job *job, const struct thread_view *view)
{
    const struct session *session = job->session;
    const struct thread_row *thread = view->rows.thread;
    if (view->state != THREAD_IS_STUCK || thread->state != 'S')
        return false;
    if (thread_is_in(session, thread, SYSCALLS_LISTEN))
        return true;
    /* In Python, so does a thread that runs nothing of the user's and uses no file or socket. */
    const struct process_row *process = rows_find(&job->sample->processes, thread->rank);
    const struct frame *site = session_stack_frame(session, thread_position(job, thread)->site);
    return process->flags & PROCESS_PYTHON &&
           frame_familiarity(session, site) != FRAME_WITH_SOURCE &&
           (!thread->waits_on ||
            text_starts_with(session_string(session, thread->waits_on), "pipe:"));
}

/* The thread that the main thread's fate hangs on. */
static const struct thread_view *find_focus(const struct sampled_job *job,
                                            const thread_views *views)
{
    const struct thread_view *focus = views->items;
    for (size_t steps = 0; steps < views->count; steps++) {
        const struct thread_view *next = view_awaited_by(views, focus);
        if (!next || next->state == THREAD_IS_HELPER)
            break;
        focus = next;
    }
    if (focus->state > THREAD_IS_PASSIVE)
        return focus;
    for (int state = THREAD_IS_ADVANCING; state > THREAD_IS_PASSIVE; state--)
        array_each (view, views)
            if ((int)view->state == state && !only_listens(job, view))
                return view;
    return focus;
}

/* The wait of `focus` comes first, and has these doubts besides its own. */
static void add_waits(struct rank_reader *reader, struct rank_state *state,
                      const struct thread_view *focus, uint16_t doubts)
{
    struct wait_builder *builder = &reader->builder;
    state->first_wait = (uint32_t)builder->waits.all.count;
    if (focus->state == THREAD_IS_WAITING)
        waits_add(builder, &focus->rows, doubts);
    array_each (view, &reader->views)
        if (view != focus && view->state == THREAD_IS_WAITING)
            waits_add(builder, &view->rows, 0);
    state->wait_count = (uint32_t)builder->waits.all.count - state->first_wait;
}

/* A thread that wakes now and then to count or to log, as a heartbeat does. */
static bool only_ticks(const struct rank_reader *reader, const struct thread_view *view)
{
    const struct activity_row *activity = view->rows.activity, *rank = view->rows.rank_activity;
    return view->state == THREAD_IS_WORKING && activity && rank && !moves_data(activity) &&
           !thread_position(reader->job, view->rows.thread)->at.opaque &&
           2 * activity->asleep > activity->snapshots &&
           activity->cpu_us < 10ULL * TICK_PERCENT * rank->window_ms;
}

/* Whether anything but the focus does more than tick. */
static bool works_aside(const struct rank_reader *reader, const struct rank_state *state,
                        const struct thread_view *focus)
{
    array_each (view, &reader->views)
        if (view != focus && view->state >= THREAD_IS_WORKING && !only_ticks(reader, view))
            return true;
    const uint32_t signs = state->activity ? state->activity->flags : 0;
    return signs & ACTIVITY_THREADS || (signs & ACTIVITY_CHILD && !(signs & ACTIVITY_CHILD_TICKS));
}

/* Only an MPI call can end a blocking one, and below MPI_THREAD_MULTIPLE no thread may make it. */
static bool may_be_freed(const struct rank_reader *reader, const struct rank_state *state,
                         const struct thread_view *focus, bool has_live_thread)
{
    const struct call_row *call = focus->rows.call;
    if (!call || !(call->flags & CALL_IS_CURRENT) || call->progress == PROGRESS_ONLY_POLLS ||
        focus->rows.lock_holder)
        return true;
    const struct mpi_row *mpi = rows_find(&reader->job->sample->mpi, state->process->rank);
    bool may_call =
        !mpi || mpi->thread_level == LEVEL_UNKNOWN || mpi->thread_level == LEVEL_MULTIPLE;
    /* A program may break the rule. */
    array_each (view, &reader->views)
        may_call |= view->rows.call && !(view->rows.thread->flags & THREAD_MAIN);
    return may_call && has_live_thread;
}

static void combine_threads(struct rank_reader *reader, struct rank_state *state)
{
    const thread_views *views = &reader->views;
    const struct thread_view *first[THREAD_STATE_COUNT] = {0};
    array_each (view, views)
        if (!first[view->state])
            first[view->state] = view;
    const struct thread_view *focus = find_focus(reader->job, views);
    const struct thread_view *worker =
        first[THREAD_IS_ADVANCING] ? first[THREAD_IS_ADVANCING] : first[THREAD_IS_WORKING];
    uint32_t signs = state->activity ? state->activity->flags : 0;
    bool alive = worker || signs & (ACTIVITY_CHILD | ACTIVITY_THREADS);
    state->thread = focus->rows.thread;
    state->ticks = alive && focus->state < THREAD_IS_WORKING && !works_aside(reader, state, focus);

    if (focus->state == THREAD_IS_WAITING) {
        state->kind = RANK_WAITING;
        state->busy = alive && !state->ticks;
        state->worker = worker ? worker->rows.thread : NULL;
        state->may_be_freed =
            alive && may_be_freed(reader, state, focus, worker || signs & ACTIVITY_THREADS);
        add_waits(reader, state, focus,
                  (first[THREAD_IS_UNCLEAR] && state->activity ? DOUBT_STARVED : 0) |
                      (state->ticks && state->may_be_freed ? DOUBT_THREAD : 0));
    } else if (alive) {
        state->kind = first[THREAD_IS_ADVANCING] ? RANK_ADVANCING : RANK_WORKING;
        if (worker && state->ticks)
            state->worker = worker->rows.thread;
        else if (worker && focus->state < THREAD_IS_WORKING)
            state->thread = worker->rows.thread;
    } else if (first[THREAD_IS_UNCLEAR] || !state->activity) {
        state->kind = RANK_UNCLEAR;
    } else {
        state->kind = RANK_STILL;
        add_waits(reader, state, focus, 0);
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
        if (view->state >= THREAD_IS_WORKING ||
            (view->rows.activity && view->rows.activity->cpu_us >= THREAD_RAN_US))
            return false;
    return true;
}

/* No rank leaves MPI_Init before all have entered it. So if another program without MPI has this
 * rank's place, the rank has ended and its wrapper script has gone on. */
static bool is_left_of_wrapper(const struct rank_reader *reader, uint32_t rank)
{
    const struct mpi_row *mpi = rows_find(&reader->job->sample->mpi, rank);
    if (!reader->program || !mpi || mpi->library)
        return false;
    array_each (view, &reader->views)
        if (thread_position(reader->job, view->rows.thread)->at.in_mpi)
            return false;
    const struct session *session = reader->job->session;
    const char *command = session_string(session, session_rank(session, rank)->command);
    const size_t length = strcspn(command, " ");
    return length && (length != strcspn(reader->program, " ") ||
                      strncmp(command, reader->program, length) != 0);
}

static void read_rank(struct rank_reader *reader, struct rank_state *state)
{
    const thread_views *views = &reader->views;
    const struct process_row *process = state->process;
    state->thread = views->count ? views->items[0].rows.thread : NULL;
    if (process->problem == PROBLEM_GONE || process->flags & PROCESS_EXITED ||
        (process->problem == PROBLEM_NONE && is_left_of_wrapper(reader, process->rank))) {
        state->dead = true;
        state->kind = RANK_STILL;
        return;
    }
    /* A thread that is left alone because it moves data has no stack, but shows life enough. */
    if (process->problem == PROBLEM_IN_KERNEL && views->count && state->activity &&
        state->activity->life == LIFE_ALIVE)
        state->kind = RANK_WORKING;
    if (process->problem != PROBLEM_NONE || process->flags & PROCESS_PAUSED || !views->count)
        return;

    array_each (view, views) {
        view->rows.rank_activity = state->activity;
        view->rows.lock_holder = find_lock_holder(reader, view->rows.thread);
        view->state = thread_state(reader, &view->rows);
    }
    const struct thread_view *locked = find_lock_cycle(views);
    if (locked) {
        state->kind = RANK_LOCKED;
        state->thread = locked->rows.thread;
        array_each (view, views)
            state->busy |= view->state >= THREAD_IS_WORKING && !only_ticks(reader, view);
        state->may_be_freed = state->busy;
    } else if (is_stopped(state, views)) {
        state->stopped = true;
        state->kind = RANK_STILL;
    } else {
        combine_threads(reader, state);
    }
}

static void collect_views(struct rank_reader *reader, struct rank_state *state)
{
    const struct sample *sample = reader->job->sample;
    const uint32_t rank = state->process->rank;
    thread_views *views = &reader->views;
    views->count = 0;
    /* A file that merges moments can give a rank several main threads. */
    rows_each (row, &sample->threads, rank)
        if (!(views->count && row->flags & THREAD_MAIN))
            array_push(views, (struct thread_view){.rows.thread = row});
    rows_each (row, &sample->activity, rank) {
        struct thread_view *view = view_of(views, row->tid);
        if (row->tid == 0)
            state->activity = row;
        else if (view)
            view->rows.activity = row;
    }
    rows_each (row, &sample->calls, rank) {
        struct thread_view *view = view_of(views, row->tid);
        if (view)
            view->rows.call = row;
    }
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

/* The command line of that thread's rank, if its MPI_COMM_WORLD is the launcher's job; or NULL. */
static const char *program_of_world(const struct sampled_job *job, const struct thread_row *thread)
{
    const struct session *session = job->session;
    const struct mpi_row *mpi = thread ? rows_find(&job->sample->mpi, thread->rank) : NULL;
    if (!mpi || !mpi->library || mpi->world_size != session_job_size(session) || job->misnumbered ||
        !session->job.launcher || session_is_of_script(session) ||
        text_equal(session_string(session, session->job.launcher), launcher_none.name))
        return NULL;
    return session_string(session, session_rank(session, thread->rank)->command);
}

static void note_position(const struct sampled_job *job, struct rank_state *state)
{
    const struct stack_position *position = thread_position(job, state->thread);
    state->may_be_in_call =
        state->kind == RANK_UNSEEN || state->dead ||
        (state->kind != RANK_ADVANCING && (position->at.in_mpi || position->enclosing));
    state->has_left = state->dead || position->is_exiting ||
                      (position->call && position->call->kind == CALL_FINALIZE) ||
                      (state->process && state->process->flags & PROCESS_PYTHON_EXITING);
    state->exchanges = rank_is_at_work(state) && position->call &&
                       position->call->kind == CALL_COLLECTIVE && state->activity &&
                       2 * state->activity->in_mpi > state->activity->snapshots;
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

struct ranks ranks_read(const struct sampled_job *job, const struct messages *messages)
{
    struct ranks ranks = {.states = xcalloc(job->size, sizeof *ranks.states)};
    const struct thread_row *past_init = find_past_init(job);
    struct rank_reader reader = {.job = job,
                                 .past_init = past_init != NULL,
                                 .program = program_of_world(job, past_init),
                                 .window_is_polled = is_window_polled(job),
                                 .builder = waits_begin(job, messages)};
    array_each (process, &job->sample->processes) {
        struct rank_state *state = &ranks.states[process->rank];
        if (state->process)
            continue;
        state->process = process;
        collect_views(&reader, state);
        read_rank(&reader, state);
    }
    for (uint32_t rank = 0; rank < job->size; rank++) {
        note_position(job, &ranks.states[rank]);
        ranks.in_state[ranks.states[rank].kind]++;
    }
    ranks.waits = waits_finish(&reader.builder);
    ranks_note_exceptions(job, &ranks);
    array_free(&reader.views);
    map_free(&reader.owners);
    return ranks;
}

bool ranks_are_motionless(const struct sampled_job *job, const struct ranks *ranks)
{
    const uint32_t waiting = ranks->in_state[RANK_WAITING];
    if (!job->sample->observed_ms || !waiting ||
        waiting + ranks->in_state[RANK_STILL] < job->size ||
        ranks->waits.doubts & ~(DOUBTS_OF_PROOF | DOUBT_MATCHED))
        return false;
    for (uint32_t rank = 0; rank < job->size; rank++) {
        const struct wait *wait = rank_wait(ranks, rank);
        const struct rank_state *state = &ranks->states[rank];
        if (wait && (rank_is_busy(state) || !state->activity || wait->flags & WAIT_MAY_COMPUTE))
            return false;
    }
    return true;
}

bool ranks_have_left(const struct ranks *ranks, const struct rankset *all_of)
{
    rankset_each (rank, all_of)
        if (!ranks->states[rank].has_left)
            return false;
    return true;
}
