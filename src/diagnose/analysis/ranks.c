/* Decides what each rank is doing, from what its threads do. */
#include "diagnose/analysis/ranks.h"
#include "base/text.h"
#include "runtimes/launchers/launcher.h"

struct thread_view {
    struct thread_rows rows;
    enum thread_state state;
};

typedef ARRAY(struct thread_view) thread_views;

struct rank_reader {
    const struct sampled_job *job;
    struct thread_reader threads;
    const char *program; /* that a rank past MPI_Init runs, if a launcher started the job */
    struct map owners;   /* host and thread id to rank, made when a lock needs it */
    thread_views views;  /* of the present rank */
    struct wait_builder builder;
};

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

static bool does_more_than_tick(const struct rank_reader *reader, const struct thread_view *view)
{
    return view->state == THREAD_IS_ADVANCING ||
           (view->state == THREAD_IS_WORKING && !thread_only_ticks(reader->job, &view->rows));
}

/* Whether anything but the focus does more than tick. */
static bool works_aside(const struct rank_reader *reader, const struct rank_state *state,
                        const struct thread_view *focus)
{
    array_each (view, &reader->views)
        if (view != focus && does_more_than_tick(reader, view))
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

/* Of a thread at work: whether that work is in calls which take other ranks as partners. */
static bool communicates(const struct sampled_job *job, const struct thread_view *worker)
{
    const struct call_row *row = worker->rows.call;
    const struct activity_row *activity = worker->rows.activity;
    const struct mpi_call *call =
        row ? mpi_call_find(session_string(job->session, row->name)) : NULL;
    if (!call || call->kind == CALL_LOCAL || call->kind == CALL_FILE)
        return false;
    return worker->state == THREAD_IS_ADVANCING ||
           (call->kind != CALL_POLL && activity && activity->in_mpi == activity->snapshots);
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
        state->communicates = worker && communicates(reader->job, worker);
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
        view->state = thread_state(&reader->threads, &view->rows);
    }
    const struct thread_view *locked = find_lock_cycle(views);
    if (locked) {
        state->kind = RANK_LOCKED;
        state->thread = locked->rows.thread;
        array_each (view, views)
            state->busy |= does_more_than_tick(reader, view);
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

struct ranks ranks_read(const struct sampled_job *job, const struct messages *messages)
{
    struct ranks ranks = {.states = xcalloc(job->size, sizeof *ranks.states)};
    const struct thread_reader threads = thread_reader_of(job);
    struct rank_reader reader = {.job = job,
                                 .threads = threads,
                                 .program = program_of_world(job, threads.past_init),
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

void ranks_free(struct ranks *ranks)
{
    free(ranks->states);
    array_free(&ranks->waits.all);
    array_free(&ranks->waits.needs);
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
