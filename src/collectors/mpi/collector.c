/* The collector of MPI state: the call that each thread is in, with its arguments and communicator;
 * the message queues; and, over an observation, whether calls return or only poll. */
#include "collectors/collectors.h"

#include <errno.h>

#include "collectors/mpi/rows.h"
#include "sampler/collector.h"

/* Ranks that stand still are read during the observation, so that its end is not delayed. */
enum { EARLY_READING_ROUND = 4 };

struct tracked_rank {
    struct rank_tracker tracker;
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
        struct rank_tracker tracker = {
            .process = collection->processes[i], .library.abi = &unknown_abi, .code = state->code};
        array_push(&state->ranks, (struct tracked_rank){.tracker = tracker});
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
        if (!rank->tracker.library.module && has_stacks(rank->tracker.process))
            rank->tracker.library = mpi_library_find(rank->tracker.process);
}

static void take_fingerprints(struct mpi_state *state, bool is_first)
{
    AUTO_ARRAY query_list queries = {0};
    AUTO_ARRAY ARRAY(struct tracked_rank *) asked = {0};
    array_each (rank, &state->ranks) {
        struct rank_tracker *tracker = &rank->tracker;
        if (is_first ? tracker_needs_fingerprint(tracker) : rank->fingerprint != 0) {
            array_push(&queries,
                       query_create(tracker->process, &tracker->library, TASK_FINGERPRINT));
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
}

/* Whether repeating the call would post receives, here or at its peer. */
static bool works_by_messages(const struct tracked_rank *rank, const struct snapshot *snapshot,
                              enum call_kind kind)
{
    const char *const *patterns = rank->tracker.library.abi->algorithms.with_messages;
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
    if (rank->has_posted_receives && thread->progress != PROGRESS_BLOCKED)
        return PROGRESS_MOVED;
    if (thread->progress != PROGRESS_UNCHANGED)
        return thread->progress;
    enum call_kind kind = thread->call->kind;
    bool is_proved = kind == CALL_INIT || kind == CALL_FINALIZE ||
                     (rank->has_posted_none && works_by_messages(rank, snapshot, kind));
    return is_proved ? PROGRESS_UNCHANGED : PROGRESS_NOT_MEASURED;
}

static struct rank_reading describe_rank(struct tracked_rank *rank)
{
    struct process *process = rank->tracker.process;
    struct rank_reading reading = {.rank = &rank->tracker};
    for (size_t i = 0; i < process_thread_count(process); i++) {
        const struct snapshot *snapshot = process_thread(process, i);
        struct thread_call thread = tracker_describe(&rank->tracker, snapshot);
        if (!thread.call)
            continue;
        thread.progress = progress_by_fingerprint(rank, snapshot, &thread);
        reading.has_moved |= thread.progress == PROGRESS_MOVED;
        array_push(&reading.calls, (struct asked_call){.thread = thread});
    }
    reading.lacks_decoder = code_cache_lacks_decoder(rank->tracker.code);
    return reading;
}

static int32_t ask_about(struct query *query, enum reader_subject subject,
                         const struct argument *handle)
{
    return handle->is_known ? query_ask(query, subject, handle->value, handle->is_fortran)
                            : READER_NONE;
}

static void ask_next(struct query *query, enum reader_subject subject, uint64_t handle,
                     bool is_fortran, struct lookup_run *run)
{
    int32_t index = query_ask(query, subject, handle, is_fortran);
    if (index != READER_NONE && run->count++ == 0)
        run->first = index;
}

/* A library may trade the handle for a pointer to its own structure. */
static void ask_about_comm_objects(const struct rank_reading *reading, struct asked_call *asked)
{
    array_each (address, &asked->thread.arguments.own_registers) {
        uint32_t handle;
        if (process_read(reading->rank->process, *address, &handle, sizeof handle) &&
            handle_matches(reading->rank->library.abi->comm_object, handle))
            ask_next(reading->query, SUBJECT_COMM_OBJECT, *address, false, &asked->comm_objects);
    }
}

/* Creates the query, with the lookups that the calls need. */
static void rank_reading_ask(struct rank_reading *reading)
{
    struct query *query =
        query_create(reading->rank->process, &reading->rank->library, TASK_QUEUES);
    reading->query = query;
    array_each (asked, &reading->calls) {
        const struct call_arguments *arguments = &asked->thread.arguments;
        asked->object = ask_about(query, arguments->subject, &arguments->object);
        asked->datatype = ask_about(query, SUBJECT_DATATYPE, &arguments->datatype);
        asked->peer_comm = ask_about(query, SUBJECT_COMM, &arguments->peer_comm);
        asked->group = ask_about(query, SUBJECT_GROUP, &arguments->group);
        array_each (request, &arguments->requests)
            ask_next(query, SUBJECT_REQUEST, *request, arguments->requests_are_fortran,
                     &asked->requests);
        if (!arguments->object.is_known && reading->rank->library.abi->comm_object.mask &&
            mpi_call_argument(asked->thread.call, ARGUMENT_COMM) >= 0)
            ask_about_comm_objects(reading, asked);
    }
}

static void rank_reading_free(struct rank_reading *reading)
{
    array_free(&reading->calls);
    query_destroy(reading->query);
}

/* Replaces the rank's reading, and says whether that leaves its earlier answer as it was. */
static bool read_rank(struct tracked_rank *rank, bool is_last, query_list *to_run)
{
    struct rank_reading earlier = rank->reading, *now = &rank->reading;
    *now = describe_rank(rank);
    if (has_stacks(rank->tracker.process) && (is_last || !now->has_moved))
        rank_reading_ask(now);
    bool is_same = !earlier.query && !now->query;
    if (earlier.query && now->query && !now->has_moved &&
        query_answers(earlier.query, now->query)) {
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
    AUTO_ARRAY query_list queries = {0};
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
}

/* The first round sets the breakpoints. */
static void take_round(struct collection *collection, unsigned number)
{
    struct mpi_state *state = collection->state;
    identify_libraries(state);
    int refusal = 0;
    if (number == 1)
        refusal = getenv("RANKTREE_NO_BREAKPOINTS") ? ECANCELED : breakpoints_check();
    array_each (rank, &state->ranks) {
        if (refusal)
            rank->tracker.refusal = refusal;
        tracker_round(&rank->tracker, number > 1, false);
    }
    if (number == 1)
        take_fingerprints(state, true);
    if (number == EARLY_READING_ROUND)
        read_ranks(state, false);
    state->has_rounds = true;
}

/* The breakpoints stay until now, so "blocked" also vouches for what was read in the meantime. */
static void confirm_blocked(struct rank_reading *reading)
{
    array_each (asked, &reading->calls) {
        struct thread_call *thread = &asked->thread;
        if (thread->progress == PROGRESS_BLOCKED && breakpoint_hits(thread->on_return)) {
            thread->progress = PROGRESS_MOVED;
            reading->has_moved = true;
        }
    }
}

static void state_destroy(struct mpi_state *state)
{
    array_each (rank, &state->ranks) {
        rank_reading_free(&rank->reading);
        tracker_free(&rank->tracker);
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
        tracker_round(&rank->tracker, state->has_rounds, true);
    take_fingerprints(state, false);
    read_ranks(state, true);
    array_each (rank, &state->ranks) {
        confirm_blocked(&rank->reading);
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
