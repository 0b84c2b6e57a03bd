/* What is recorded before and after each call. This is on the path of every message, so the two
 * entry points are flattened, and what is rare is kept out of them. */
#include "programs/recorder/mpi/history.h"
#include "runtimes/mpi_calls.h"

enum { ANY_TAG = -1, POLLS_PER_SWEEP = 64, INDEX_ARGUMENT = 2, INDICES_ARGUMENT = 3 };

/* Where a call's arguments are; -1 for those that it lacks. */
struct shape {
    enum record_role role;
    int last;
    int count, type, peer, tag, source, source_tag, root, comm, requests, request_count, flag;
    bool polls;
};

#define SHAPE(name, argument_count, role_) {.role = ROLE_##role_, .last = (argument_count)-1},
static struct shape shapes[] = {RECORDED_CALLS(SHAPE, SHAPE)};

_Thread_local struct own_history self;

static void learn_shape(struct shape *shape, enum recorded_call number)
{
    const bool prepares = shape->role == ROLE_PREPARE_SEND || shape->role == ROLE_PREPARE_RECEIVE;
    const char *name = prepares ? "MPI_Isend" : recorded_call_name(number);
    /* These have their requests where a wait has them. */
    if (shape->role == ROLE_START || shape->role == ROLE_FREE_REQUEST)
        name = number == RECORDED_Startall ? "MPI_Waitall" : "MPI_Wait";
    const struct mpi_call *call = mpi_call_find(name);
    shape->count = mpi_call_argument(call, ARGUMENT_COUNT);
    shape->type = mpi_call_argument(call, ARGUMENT_DATATYPE);
    shape->peer = mpi_call_argument(call, ARGUMENT_PEER);
    shape->tag = mpi_call_argument(call, ARGUMENT_TAG);
    shape->source = mpi_call_argument(call, ARGUMENT_SOURCE);
    shape->source_tag = mpi_call_argument(call, ARGUMENT_SOURCE_TAG);
    shape->root = mpi_call_argument(call, ARGUMENT_ROOT);
    shape->comm = mpi_call_argument(call, ARGUMENT_COMM);
    shape->requests = mpi_call_argument(call, ARGUMENT_REQUESTS);
    shape->request_count = mpi_call_argument(call, ARGUMENT_REQUEST_COUNT);
    shape->flag = mpi_call_argument(call, ARGUMENT_FLAG);
    shape->polls = call->kind == CALL_POLL;
}

static int int_at(const struct visit *visit, int position)
{
    return (int)visit->arguments[position];
}

static const int *ints_at(const struct visit *visit, int position)
{
    return word_pointer(visit->arguments[position]);
}

static int request_count(const struct visit *visit, const struct shape *shape)
{
    return shape->request_count < 0 ? 1 : int_at(visit, shape->request_count);
}

static int32_t peer_at(const struct visit *visit, word comm, int position)
{
    const int peer = position < 0 ? INT32_MIN : int_at(visit, position);
    if (visit->message.comm == RECORD_WORLD && peer >= 0)
        return (uint32_t)peer < ranktree_record.header.world_size ? peer : RECORD_UNKNOWN;
    if (peer >= 0)
        return comm_world_rank(comm, visit->message.comm, peer);
    if (peer == mpi.any_source)
        return RECORD_ANY;
    return peer == mpi.no_process ? RECORD_NOBODY : RECORD_UNKNOWN;
}

static int32_t tag_at(const struct visit *visit, int position)
{
    const int tag = position < 0 ? INT32_MIN : int_at(visit, position);
    return tag >= 0 ? tag : tag == ANY_TAG ? RECORD_ANY : RECORD_UNKNOWN;
}

static int64_t bytes_of(const struct visit *visit, const struct shape *shape)
{
    /* A rank that only looks on in a collective between two groups need not give a valid type. */
    if (shape->count < 0 || shape->type < 0 || (shape->root >= 0 && int_at(visit, shape->root) < 0))
        return RECORD_UNKNOWN;
    const int64_t count =
        visit->large_count ? (int64_t)visit->arguments[shape->count] : int_at(visit, shape->count);
    return library_bytes(count, handle_of(visit->arguments[shape->type]));
}

static void describe(struct visit *visit, const struct shape *shape)
{
    const word comm =
        shape->comm < 0 ? visit->freed_comm : handle_of(visit->arguments[shape->comm]);
    struct record_message *message = &visit->message;
    message->call = visit->call;
    message->comm = comm == mpi.world ? RECORD_WORLD : comm_serial(comm);
    message->bytes = bytes_of(visit, shape);
    message->tag = tag_at(visit, shape->tag);
    const bool has_root = shape->root >= 0 && int_at(visit, shape->root) >= 0;
    message->peer = peer_at(visit, comm, has_root ? shape->root : shape->peer);
    visit->source = visit->source_tag = RECORD_UNKNOWN;
    if (shape->source >= 0) {
        visit->source = peer_at(visit, comm, shape->source);
        visit->source_tag = tag_at(visit, shape->source_tag);
    }
}

__attribute__((noinline)) static void begin_completion(struct visit *visit,
                                                       const struct shape *shape, uint64_t repeats)
{
    struct held_requests *held = &visit->held;
    struct record_thread *thread = visit->thread;
    requests_hold(held, visit->arguments[shape->requests], request_count(visit, shape),
                  thread ? thread->tid : 0);
    if (!thread)
        return;
    const bool some_may_be_done = shape->role == ROLE_COMPLETE_ALL && held->pending_count > 1;
    /* One poll says nothing of what else its loop polls for. */
    if (!held->all_known || (shape->polls && repeats < POLLS_PER_SWEEP)) {
        thread->knows_waits = false;
    } else if (!some_may_be_done) {
        thread->knows_waits = true;
    } else if (!shape->polls) {
        thread->knows_waits = false;
        requests_follow(held, &thread->knows_waits);
    } else if (repeats % POLLS_PER_SWEEP == 0) {
        thread->knows_waits = requests_sweep(held);
    }
}

static void count_send(const struct visit *visit, int times)
{
    tables_lock();
    traffic_count(visit->message.peer, visit->message.bytes, times);
    tables_unlock();
}

static void record_start(struct visit *visit, const struct shape *shape, uintptr_t site)
{
    if (!self.has_claimed)
        self.record = thread_claim();
    self.has_claimed = true;
    visit->thread = self.record;
    describe(visit, shape);
    const uint64_t repeats = visit->thread ? add_entry(visit->thread, visit, site) : 0;
    if (visit->thread)
        __atomic_store_n(&visit->thread->in_call, true, __ATOMIC_RELEASE);
    if (shape->role == ROLE_SEND || shape->role == ROLE_START_SEND)
        count_send(visit, 1);
    else if (shape->role == ROLE_COLLECTIVE || shape->role == ROLE_START_COLLECTIVE ||
             shape->role == ROLE_FREE_COMM)
        comm_count_collective(visit->message.comm, visit->call);
    else if (shape->role >= ROLE_FREE_REQUEST)
        begin_completion(visit, shape, repeats);
    else if (shape->role == ROLE_FINALIZE)
        tally_write();
}

static void check_large_counts(const struct visit *visit, const struct shape *shape)
{
    enum { SEND_COUNT = 1, RECEIVE_COUNT = 4, SENDRECV_RECEIVE_COUNT = 6 };
    library_check_count((int64_t)visit->arguments[shape->count < 0 ? SEND_COUNT : shape->count]);
    if (shape->count < 0)
        library_check_count((int64_t)visit->arguments[RECEIVE_COUNT]);
    if (visit->call == RECORDED_Sendrecv)
        library_check_count((int64_t)visit->arguments[SENDRECV_RECEIVE_COUNT]);
}

static uintptr_t site_of(const struct visit *visit)
{
    uintptr_t *known = known_site(visit->return_address);
    if (*known == visit->return_address)
        return *known;
    const uintptr_t site = site_find(visit->return_address, visit->caller_sp);
    if (site == visit->return_address)
        *known = site;
    return site;
}

__attribute__((flatten)) void visit_begin(struct visit *visit)
{
    const struct shape *shape = &shapes[visit->call];
    visit->is_recorded = false;
    visit->freed_comm = 0;
    if (!mpi.recording)
        return;
    if (visit->large_count)
        check_large_counts(visit, shape);
    if (shape->role == ROLE_FREE_COMM && visit->arguments[0])
        visit->freed_comm = handle_at(visit->arguments[0], 0);
    /* Depth is told by the stack, because an error handler may leave a call by longjmp or throw. */
    if (visit->caller_sp < self.outer_sp)
        return;
    const uintptr_t site = site_of(visit);
    if (site == SITE_INSIDE_MPI)
        return;
    visit->is_recorded = true;
    self.outer_sp = visit->caller_sp;
    record_start(visit, shape, site);
}

__attribute__((noinline)) static void end_completion(struct visit *visit, const struct shape *shape,
                                                     int status)
{
    struct held_requests *held = &visit->held;
    const bool succeeded = !status && (shape->flag < 0 || *ints_at(visit, shape->flag));
    if (succeeded && shape->role == ROLE_COMPLETE_ALL)
        for (size_t i = 0; i < held->count; i++)
            request_finish(held, (int)i);
    else if (succeeded && shape->role == ROLE_COMPLETE_ANY)
        request_finish(held, *ints_at(visit, INDEX_ARGUMENT));
    else if (succeeded && shape->role == ROLE_COMPLETE_SOME)
        for (int i = 0; i < *ints_at(visit, INDEX_ARGUMENT); i++)
            request_finish(held, ints_at(visit, INDICES_ARGUMENT)[i]);
    requests_release(held, shape->polls);
}

static void record_end(struct visit *visit, const struct shape *shape, int status)
{
    if (visit->thread)
        __atomic_store_n(&visit->thread->in_call, false, __ATOMIC_RELEASE);
    const enum record_role role = shape->role;
    if (role >= ROLE_FREE_REQUEST)
        end_completion(visit, shape, status);
    else if (status && (role == ROLE_SEND || role == ROLE_START_SEND))
        count_send(visit, -1);
    else if (!status && role == ROLE_START)
        requests_start(visit->arguments[shape->requests], request_count(visit, shape));
    else if (!status && (role == ROLE_START_COLLECTIVE || role == ROLE_START_SEND ||
                         role == ROLE_START_RECEIVE || role == ROLE_PREPARE_SEND ||
                         role == ROLE_PREPARE_RECEIVE))
        request_add(handle_at(visit->arguments[shape->last], 0), &visit->message, role);
    else if (role == ROLE_FINALIZE)
        mpi.recording = false;
    self.outer_sp = 0;
}

__attribute__((noinline, cold)) static void start_recording(struct visit *visit,
                                                            const void *function)
{
    if (ranktree_record.header.version || !library_learn(function))
        return;
    for (enum recorded_call call = 0; call < RECORDED_COUNT; call++)
        learn_shape(&shapes[call], call);
    tables_start();
    mpi.recording = true;
    const uintptr_t site = site_find(visit->return_address, visit->caller_sp);
    record_start(visit, &shapes[visit->call], site == SITE_INSIDE_MPI ? 0 : site);
    record_end(visit, &shapes[visit->call], 0);
    __atomic_store_n(&ranktree_record.header.version, RECORD_VERSION, __ATOMIC_RELEASE);
}

__attribute__((flatten)) void visit_end(struct visit *visit, const void *function, int status)
{
    const struct shape *shape = &shapes[visit->call];
    /* Libraries free their communicators from callbacks, so this cannot wait to be recorded. */
    if (visit->freed_comm && !status)
        comm_forget(visit->freed_comm, visit->is_recorded ? visit->message.comm : 0);
    if (visit->is_recorded)
        record_end(visit, shape, status);
    else if (shape->role == ROLE_INIT && !status)
        start_recording(visit, function);
}
