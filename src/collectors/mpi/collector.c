/* The collector of MPI state: the call that each thread is in, with its arguments and communicator;
 * the message queues; and, over an observation, whether calls return or only poll. */
#include "collectors/collectors.h"

#include <errno.h>
#include <sys/syscall.h>

#include "collectors/mpi/rows.h"
#include "sampler/collector.h"

/* Each takes up to four descriptors, and a rank may have hundreds of OpenMP threads. */
enum { MAX_THREADS_OUTSIDE_MPI = 4, MAX_THREADS_WITH_NAPPERS = 12 };

/* Ranks that stand still are read during the observation, so that its end is not delayed. */
enum { EARLY_READING_ROUND = 4 };

struct tracked_rank {
    struct rank_context context;
    ARRAY(struct thread_tracker *) threads;
    struct rank_reading reading;
    uint64_t fingerprint; /* of the library's state, taken when there are no breakpoints */
    bool has_posted_receives, has_posted_none;
};

struct mpi_state {
    ARRAY(struct tracked_rank) ranks;
    struct code_cache *code;
    bool has_rounds;
    struct communicators *communicators;
};

static void begin(struct collection *collection)
{
    struct mpi_state *state = xcalloc(1, sizeof *state);
    state->code = code_cache_create();
    for (size_t i = 0; i < collection->count; i++) {
        struct rank_context context = {
            .process = collection->processes[i], .library.abi = &unknown_abi, .code = state->code};
        array_push(&state->ranks, (struct tracked_rank){.context = context});
    }
    collection->state = state;
}

static bool has_stacks(const struct process *process)
{
    for (size_t i = 0; i < process_thread_count(process); i++)
        if (process_thread(process, i)->frame_count)
            return true;
    return false;
}

static void identify_libraries(struct mpi_state *state)
{
    array_each (rank, &state->ranks)
        if (!rank->context.library.module && has_stacks(rank->context.process))
            rank->context.library = mpi_library_find(rank->context.process);
}

static struct thread_tracker *tracker_of(const struct tracked_rank *rank, pid_t tid)
{
    array_each (tracker, &rank->threads)
        if (tracker_tid(*tracker) == tid)
            return *tracker;
    return NULL;
}

/* A poller that naps is hardly ever caught inside MPI, so an idle pool must not take its room. */
static size_t room_for(const struct snapshot *snapshot)
{
    enum { FUTEX_TIMEOUT = 3 };
    bool may_nap = snapshot->syscall == SYS_futex ? snapshot->syscall_arguments[FUTEX_TIMEOUT] != 0
                                                  : snapshot->syscall != NO_SYSCALL;
    return may_nap ? MAX_THREADS_WITH_NAPPERS : MAX_THREADS_OUTSIDE_MPI;
}

static bool is_worth_tracking(const struct tracked_rank *rank, const struct snapshot *snapshot)
{
    if (call_site_find(rank->context.code, snapshot).call)
        return true;
    if (!rank->context.library.module || rank->threads.count >= room_for(snapshot))
        return false;
    for (size_t i = 0; !snapshot->is_main && i < snapshot->frame_count; i++)
        if (module_is_mpi(snapshot->frames[i].module))
            return false; /* one of the library's own threads */
    return true;
}

static void track_rank(struct tracked_rank *rank, bool is_late, bool is_last)
{
    struct process *process = rank->context.process;
    for (size_t i = 0; i < process_thread_count(process); i++) {
        const struct snapshot *snapshot = process_thread(process, i);
        struct thread_tracker *tracker = tracker_of(rank, snapshot->tid);
        if (!tracker && is_worth_tracking(rank, snapshot))
            tracker = *array_push(&rank->threads, tracker_create(snapshot->tid, is_late));
        if (tracker)
            tracker_round(tracker, &rank->context, snapshot, is_last);
    }
}

/* A library may number probes as it does receives, so a loop of them would pass for progress. */
static bool needs_fingerprint(struct tracked_rank *rank)
{
    if (!rank->context.refusal || !rank->threads.count)
        return false;
    array_each (tracker, &rank->threads) {
        const struct mpi_call *call = tracker_lasting_call(*tracker);
        if (call && call->kind != CALL_POLL)
            return true;
    }
    array_each (point, &rank_context_entries(&rank->context)->polls)
        if (mpi_call_argument(point->call, ARGUMENT_PEER) >= 0)
            return false;
    return true;
}

static void take_fingerprints(struct mpi_state *state, bool is_first)
{
    query_list queries = {0};
    ARRAY(struct tracked_rank *) asked = {0};
    array_each (rank, &state->ranks) {
        if (is_first ? needs_fingerprint(rank) : rank->fingerprint != 0) {
            array_push(&queries, query_create(rank->context.process, &rank->context.library,
                                              TASK_FINGERPRINT));
            array_push(&asked, rank);
        }
    }
    queries_run(&queries);
    for (size_t i = 0; i < asked.count; i++) {
        struct tracked_rank *rank = asked.items[i];
        struct query *query = queries.items[i];
        uint64_t fingerprint = query->failure ? 0 : query->exchange->fingerprint;
        rank->has_posted_receives = !is_first && fingerprint && fingerprint != rank->fingerprint;
        rank->has_posted_none = !is_first && fingerprint == rank->fingerprint;
        rank->fingerprint = fingerprint;
        query_destroy(query);
    }
    array_free(&queries);
    array_free(&asked);
}

static int breakpoint_refusal(void)
{
    return getenv("RANKTREE_NO_BREAKPOINTS") ? ECANCELED : breakpoints_check();
}

/* Whether repeating the call would post receives, here or at its peer. */
static bool works_by_messages(const struct tracked_rank *rank, const struct snapshot *snapshot,
                              enum call_kind kind)
{
    const char *const *patterns = rank->context.library.abi->algorithms.with_messages;
    if (kind != CALL_COLLECTIVE || !*patterns)
        return kind != CALL_WINDOW_COLLECTIVE && kind != CALL_WINDOW_SYNC &&
               kind != CALL_FILE_COLLECTIVE && kind != CALL_FILE && kind != CALL_START &&
               kind != CALL_OTHER_WAIT;
    for (size_t i = 0; i < snapshot->frame_count; i++)
        if (algorithm_is_among(snapshot->frames[i].symbol, patterns))
            return true;
    return false;
}

/* Equal snapshots alone prove nothing, except in a call that can be made only once. */
static enum call_progress progress_by_fingerprint(const struct tracked_rank *rank,
                                                  const struct snapshot *snapshot,
                                                  const struct thread_call *thread)
{
    if (thread->call && rank->has_posted_receives && thread->progress != PROGRESS_BLOCKED)
        return PROGRESS_MOVED;
    if (thread->progress != PROGRESS_UNCHANGED || !thread->call)
        return thread->progress;
    enum call_kind kind = thread->call->kind;
    bool is_proved = kind == CALL_INIT || kind == CALL_FINALIZE ||
                     (rank->has_posted_none && works_by_messages(rank, snapshot, kind));
    return is_proved ? PROGRESS_UNCHANGED : PROGRESS_NOT_MEASURED;
}

static struct rank_reading describe_rank(struct tracked_rank *rank)
{
    struct process *process = rank->context.process;
    struct rank_reading reading = {.process = process, .library = &rank->context.library};
    for (size_t i = 0; i < process_thread_count(process); i++) {
        const struct snapshot *snapshot = process_thread(process, i);
        struct thread_tracker *tracker = tracker_of(rank, snapshot->tid);
        if (!tracker)
            continue;
        struct thread_call thread = tracker_describe(tracker, &rank->context, snapshot);
        thread.progress = progress_by_fingerprint(rank, snapshot, &thread);
        if (thread.call)
            array_push(&reading.calls, (struct asked_call){.thread = thread});
    }
    reading.breakpoint_refusal = rank->context.refusal;
    reading.lacks_decoder = code_cache_lacks_decoder(rank->context.code);
    return reading;
}

static int32_t ask_about(struct query *query, enum reader_subject subject,
                         const struct argument *handle)
{
    return handle->is_known ? query_ask(query, subject, handle->value, handle->is_fortran)
                            : READER_NONE;
}

/* Returns how many were asked. */
static int32_t ask_about_each(struct query *query, enum reader_subject subject,
                              const word_array *handles, bool is_fortran, int32_t *first)
{
    int32_t count = 0;
    array_each (handle, handles) {
        int32_t index = query_ask(query, subject, *handle, is_fortran);
        if (index != READER_NONE && count++ == 0)
            *first = index;
    }
    return count;
}

/* A library may trade the handle for a pointer to its own structure. */
static void ask_about_comm_objects(const struct rank_reading *reading, struct asked_call *asked)
{
    word_array objects = {0};
    array_each (address, &asked->thread.arguments.own_registers) {
        uint32_t handle;
        if (process_read(reading->process, *address, &handle, sizeof handle) &&
            handle_matches(reading->library->abi->comm_object, handle))
            array_push(&objects, *address);
    }
    asked->comm_object_count = ask_about_each(reading->query, SUBJECT_COMM_OBJECT, &objects, false,
                                              &asked->first_comm_object);
    array_free(&objects);
}

/* Creates the query, with the lookups that the calls need. */
static void rank_reading_ask(struct rank_reading *reading)
{
    struct query *query = query_create(reading->process, reading->library, TASK_QUEUES);
    reading->query = query;
    array_each (asked, &reading->calls) {
        const struct call_arguments *arguments = &asked->thread.arguments;
        asked->object = ask_about(query, arguments->subject, &arguments->object);
        asked->datatype = ask_about(query, SUBJECT_DATATYPE, &arguments->datatype);
        asked->request_count =
            ask_about_each(query, SUBJECT_REQUEST, &arguments->requests,
                           arguments->requests_are_fortran, &asked->first_request);
        if (!arguments->object.is_known && reading->library->abi->comm_object.mask &&
            mpi_call_argument(asked->thread.call, ARGUMENT_COMM) >= 0)
            ask_about_comm_objects(reading, asked);
    }
}

static void rank_reading_free(struct rank_reading *reading)
{
    array_each (asked, &reading->calls)
        call_arguments_free(&asked->thread.arguments);
    array_free(&reading->calls);
    query_destroy(reading->query);
    reading->query = NULL;
}

/* Replaces the rank's reading, and says whether that leaves its earlier answer as it was. */
static bool read_rank(struct tracked_rank *rank, bool is_last, query_list *to_run)
{
    struct rank_reading earlier = rank->reading, *now = &rank->reading;
    *now = describe_rank(rank);
    bool has_moved = rank_reading_has_moved(now);
    if (has_stacks(now->process) && (is_last || !has_moved))
        rank_reading_ask(now);
    bool is_same = !earlier.query && !now->query;
    if (earlier.query && now->query && !has_moved && query_answers(earlier.query, now->query)) {
        struct query *unneeded = now->query;
        now->query = earlier.query;
        earlier.query = unneeded;
        is_same = true;
    } else if (now->query) {
        array_push(to_run, now->query);
        is_same = now->query->failure && (!earlier.query || earlier.query->failure);
    }
    rank_reading_free(&earlier);
    return is_same;
}

static void read_ranks(struct mpi_state *state, bool is_last)
{
    query_list queries = {0};
    bool is_same = state->communicators != NULL;
    array_each (rank, &state->ranks)
        is_same &= read_rank(rank, is_last, &queries);
    queries_run(&queries);
    queries.count = 0;
    array_each (rank, &state->ranks)
        if (rank->reading.query)
            array_push(&queries, rank->reading.query);
    if (!is_same) {
        communicators_destroy(state->communicators);
        state->communicators = communicators_gather(&queries);
    }
    array_free(&queries);
}

/* The first round sets the breakpoints. */
static void take_round(struct collection *collection, unsigned number)
{
    struct mpi_state *state = collection->state;
    identify_libraries(state);
    int refusal = number == 1 ? breakpoint_refusal() : 0;
    array_each (rank, &state->ranks) {
        if (refusal)
            rank->context.refusal = refusal;
        track_rank(rank, number > 1, false);
    }
    if (number == 1)
        take_fingerprints(state, true);
    if (number == EARLY_READING_ROUND)
        read_ranks(state, false);
    state->has_rounds = true;
}

/* The breakpoints stay until now, so "blocked" also vouches for what was read in the meantime. */
static void confirm_blocked(struct tracked_rank *rank)
{
    array_each (asked, &rank->reading.calls)
        if (asked->thread.progress == PROGRESS_BLOCKED &&
            tracker_has_returned(tracker_of(rank, asked->thread.tid)))
            asked->thread.progress = PROGRESS_MOVED;
}

static void state_destroy(struct mpi_state *state)
{
    array_each (rank, &state->ranks) {
        array_each (tracker, &rank->threads)
            tracker_destroy(*tracker);
        array_free(&rank->threads);
        rank_reading_free(&rank->reading);
        entry_points_free(&rank->context.entries);
    }
    array_free(&state->ranks);
    communicators_destroy(state->communicators);
    code_cache_destroy(state->code);
    free(state);
}

static void finish(struct collection *collection)
{
    struct mpi_state *state = collection->state;
    identify_libraries(state);
    array_each (rank, &state->ranks)
        track_rank(rank, state->has_rounds, true);
    take_fingerprints(state, false);
    read_ranks(state, true);
    array_each (rank, &state->ranks) {
        confirm_blocked(rank);
        if (rank->reading.query)
            rank_reading_add_rows(&rank->reading, state->communicators, collection->session,
                                  collection->sample);
    }
    state_destroy(state);
}

const struct collector mpi_collector = {
    .contents = SAMPLE_CALLS | SAMPLE_QUEUES,
    .registers = NEEDS_SAVED_REGISTERS,
    .begin = begin,
    .round = take_round,
    .finish = finish,
};
