/* The collector of MPI state: the call that each thread is in, with its arguments and communicator;
 * the message queues; and, over an observation, whether calls return or only poll. */
#include "collectors/collectors.h"

#include <sys/param.h>

#include "base/clock.h"
#include "collectors/mpi/inference.h"
#include "collectors/mpi/rows.h"
#include "sampler/collector.h"

/* Ranks that stand still are read during the observation, so that its end is not delayed. */
enum { EARLY_READING_ROUND = 4 };

/* For traffic, in each round. */
enum { LONGEST_WATCH_MS = 100 };

struct mpi_state {
    size_t count;
    struct rank_tracker *trackers;
    struct rank_reading *readings;
    struct code_cache *code;
    bool has_rounds;
    struct inference *inference;
    struct communicators *communicators;
};

static void begin(struct collection *collection)
{
    struct mpi_state *state = xcalloc(1, sizeof *state);
    state->count = collection->count;
    state->trackers = xcalloc(state->count, sizeof *state->trackers);
    state->readings = xcalloc(state->count, sizeof *state->readings);
    state->code = code_cache_create();
    for (size_t i = 0; i < state->count; i++)
        state->trackers[i] = (struct rank_tracker){
            .process = collection->processes[i], .library.abi = &unknown_abi, .code = state->code};
    collection->state = state;
}

static bool has_stacks(const struct process *process)
{
    for (size_t i = 0; i < process_thread_count(process); i++)
        if (process_thread(process, i)->frame_count)
            return true;
    return false;
}

static void track_ranks(struct mpi_state *state, int refusal, bool is_last)
{
    for (size_t i = 0; i < state->count; i++) {
        struct rank_tracker *tracker = &state->trackers[i];
        if (!tracker->library.module && has_stacks(tracker->process))
            tracker->library = mpi_library_find(tracker->process);
        if (refusal)
            tracker->refusal = refusal;
        tracker_round(tracker, state->has_rounds, is_last);
    }
}

static struct rank_reading describe_rank(struct mpi_state *state, size_t index)
{
    struct rank_tracker *tracker = &state->trackers[index];
    struct rank_reading reading = {.rank = tracker};
    for (size_t i = 0; i < process_thread_count(tracker->process); i++) {
        const struct snapshot *snapshot = process_thread(tracker->process, i);
        struct thread_call thread = tracker_describe(tracker, snapshot);
        if (!thread.call)
            continue;
        thread.progress = inference_progress(state->inference, index, snapshot, &thread);
        reading.has_moved |= thread.progress == PROGRESS_MOVED;
        array_push(&reading.calls, (struct asked_call){.thread = thread});
    }
    reading.lacks_decoder = code_cache_lacks_decoder(state->code);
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
        asked->group = mpi_call_has(asked->thread.call, TRAIT_ENDS_EXPOSURE)
                           ? ask_about(query, SUBJECT_ORIGINS, &arguments->object)
                           : ask_about(query, SUBJECT_GROUP, &arguments->group);
        array_each (request, &arguments->requests)
            ask_next(query, SUBJECT_REQUEST, *request, arguments->requests_are_fortran,
                     &asked->requests);
        if (!arguments->object.is_known && reading->rank->library.abi->comm_object.mask &&
            mpi_call_argument(asked->thread.call, ARGUMENT_COMM) >= 0)
            ask_about_comm_objects(reading, asked);
        if (asked->thread.call->kind == CALL_RECEIVE && asked->thread.flags & CALL_IS_CURRENT &&
            !(arguments->object.is_known && arguments->peer.is_known && arguments->tag.is_known))
            query_ask(query, SUBJECT_RECEIVE_FRAME, arguments->stack_high, false);
    }
}

static void rank_reading_free(struct rank_reading *reading)
{
    array_free(&reading->calls);
    query_destroy(reading->query);
}

/* Replaces the rank's reading, and says whether that leaves its earlier answer as it was. */
static bool read_rank(struct mpi_state *state, size_t index, bool is_last, query_list *to_run)
{
    struct rank_reading *now = &state->readings[index], earlier = *now;
    *now = describe_rank(state, index);
    if (has_stacks(now->rank->process) && (is_last || !now->has_moved))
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
    for (size_t i = 0; i < state->count; i++)
        is_same &= read_rank(state, i, is_last, &queries);
    queries_run(&queries);
    queries.count = 0;
    for (size_t i = 0; i < state->count; i++)
        if (state->readings[i].query)
            array_push(&queries, state->readings[i].query);
    if (!is_same) {
        communicators_destroy(state->communicators);
        state->communicators = communicators_gather(&queries);
    }
}

/* The first round sets the breakpoints. */
static void take_round(struct collection *collection, unsigned number)
{
    struct mpi_state *state = collection->state;
    int64_t round_ms = collection->request->observe_ms / OBSERVATION_ROUNDS;
    int64_t until_ms = clock_ms() + MIN(round_ms / 2, LONGEST_WATCH_MS);
    track_ranks(state, number == 1 ? breakpoints_check() : 0, false);
    if (number == 1)
        state->inference = inference_begin(collection->processes, state->trackers, state->count);
    if (number <= OBSERVATION_ROUNDS)
        inference_watch(state->inference, until_ms);
    if (number == EARLY_READING_ROUND)
        read_ranks(state, false);
    state->has_rounds = true;
}

static void make_room(struct collection *collection, size_t index)
{
    const struct mpi_state *state = collection->state;
    tracker_make_room(&state->trackers[index]);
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
    inference_destroy(state->inference);
    for (size_t i = 0; i < state->count; i++) {
        rank_reading_free(&state->readings[i]);
        tracker_free(&state->trackers[i]);
    }
    free(state->readings);
    free(state->trackers);
    communicators_destroy(state->communicators);
    code_cache_destroy(state->code);
    free(state);
}

static void finish(struct collection *collection)
{
    struct mpi_state *state = collection->state;
    track_ranks(state, 0, true);
    inference_conclude(state->inference);
    read_ranks(state, true);
    for (size_t i = 0; i < state->count; i++) {
        struct rank_reading *reading = &state->readings[i];
        confirm_blocked(reading);
        if (reading->query)
            rank_reading_add_rows(reading, state->communicators, collection->session,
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
    .make_room = make_room,
};
