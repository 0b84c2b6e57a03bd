/* What is recorded before and after each call. This is on the path of every message, so the two
 * entry points are flattened, and what is rare is kept out of them. */
#include "programs/recorder/invocation.h"
#include "runtimes/mpi_calls.h"

enum { POLLS_PER_SWEEP = 64, INDEX_ARGUMENT = 2, INDICES_ARGUMENT = 3 };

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

static int int_at(const struct invocation *invocation, int position)
{
    return (int)invocation->arguments[position];
}

static const int *ints_at(const struct invocation *invocation, int position)
{
    return word_pointer(invocation->arguments[position]);
}

static int request_count(const struct invocation *invocation, const struct shape *shape)
{
    return shape->request_count < 0 ? 1 : int_at(invocation, shape->request_count);
}

static int32_t peer_at(const struct invocation *invocation, word comm, int position)
{
    const int peer = position < 0 ? INT32_MIN : int_at(invocation, position);
    if (invocation->message.comm == RECORD_WORLD && peer >= 0)
        return (uint32_t)peer < ranktree_record.header.world_size ? peer : RECORD_UNKNOWN;
    if (peer >= 0)
        return comm_world_rank(comm, invocation->message.comm, peer);
    if (peer == mpi.abi.any_source)
        return RECORD_ANY;
    return peer == mpi.abi.no_process ? RECORD_NOBODY : RECORD_UNKNOWN;
}

static int32_t tag_at(const struct invocation *invocation, int position)
{
    const int tag = position < 0 ? INT32_MIN : int_at(invocation, position);
    return tag >= 0 ? tag : tag == mpi.abi.any_tag ? RECORD_ANY : RECORD_UNKNOWN;
}

static int64_t bytes_of(const struct invocation *invocation, const struct shape *shape)
{
    /* A rank that takes no part in a collective between two groups need not give a valid type. */
    if (shape->count < 0 || shape->type < 0 ||
        (shape->root >= 0 && int_at(invocation, shape->root) < 0))
        return RECORD_UNKNOWN;
    const int64_t count = invocation->large_count ? (int64_t)invocation->arguments[shape->count]
                                                  : int_at(invocation, shape->count);
    return library_bytes(count, handle_of(invocation->arguments[shape->type]));
}

static void describe(struct invocation *invocation, const struct shape *shape)
{
    const word comm =
        shape->comm < 0 ? invocation->freed_comm : handle_of(invocation->arguments[shape->comm]);
    struct record_message *message = &invocation->message;
    message->call = invocation->call;
    message->comm = comm == mpi.handles[HANDLE_WORLD] ? RECORD_WORLD : comm_serial(comm);
    message->bytes = bytes_of(invocation, shape);
    message->tag = tag_at(invocation, shape->tag);
    const bool has_root = shape->root >= 0 && int_at(invocation, shape->root) >= 0;
    message->peer = peer_at(invocation, comm, has_root ? shape->root : shape->peer);
    invocation->source = invocation->source_tag = RECORD_UNKNOWN;
    if (shape->source >= 0) {
        invocation->source = peer_at(invocation, comm, shape->source);
        invocation->source_tag = tag_at(invocation, shape->source_tag);
    }
}

__attribute__((noinline)) static void begin_completion(struct invocation *invocation,
                                                       const struct shape *shape, uint64_t repeats)
{
    struct held_requests *held = &invocation->held;
    struct record_thread *thread = invocation->thread;
    requests_hold(held, invocation->arguments[shape->requests], request_count(invocation, shape),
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

static void count_send(const struct invocation *invocation, int times)
{
    tables_lock();
    traffic_count(invocation->message.peer, invocation->message.bytes, times);
    tables_unlock();
}

static void record_start(struct invocation *invocation, const struct shape *shape, uintptr_t site)
{
    if (!self.has_claimed)
        self.record = thread_claim();
    self.has_claimed = true;
    invocation->thread = self.record;
    describe(invocation, shape);
    const uint64_t repeats =
        invocation->thread ? add_entry(invocation->thread, invocation, site) : 0;
    if (invocation->thread)
        __atomic_store_n(&invocation->thread->in_call, true, __ATOMIC_RELEASE);
    if (shape->role == ROLE_SEND || shape->role == ROLE_START_SEND)
        count_send(invocation, 1);
    else if (shape->role == ROLE_COLLECTIVE || shape->role == ROLE_START_COLLECTIVE ||
             shape->role == ROLE_FREE_COMM)
        comm_count_collective(invocation->message.comm, invocation->call);
    else if (shape->role >= ROLE_FREE_REQUEST)
        begin_completion(invocation, shape, repeats);
    else if (shape->role == ROLE_FINALIZE)
        final_counts_write();
}

static void check_large_counts(const struct invocation *invocation, const struct shape *shape)
{
    enum { SEND_COUNT = 1, RECEIVE_COUNT = 4, SENDRECV_RECEIVE_COUNT = 6 };
    library_check_count(
        (int64_t)invocation->arguments[shape->count < 0 ? SEND_COUNT : shape->count]);
    if (shape->count < 0)
        library_check_count((int64_t)invocation->arguments[RECEIVE_COUNT]);
    if (invocation->call == RECORDED_Sendrecv)
        library_check_count((int64_t)invocation->arguments[SENDRECV_RECEIVE_COUNT]);
}

static uintptr_t site_of(const struct invocation *invocation)
{
    uintptr_t *known = known_site(invocation->return_address);
    if (*known == invocation->return_address)
        return *known;
    const uintptr_t site = site_find(invocation->return_address, invocation->caller_sp);
    if (site == invocation->return_address)
        *known = site;
    return site;
}

__attribute__((flatten)) void invocation_begin(struct invocation *invocation)
{
    const struct shape *shape = &shapes[invocation->call];
    invocation->is_recorded = false;
    invocation->freed_comm = 0;
    if (!mpi.recording)
        return;
    if (invocation->large_count)
        check_large_counts(invocation, shape);
    if (shape->role == ROLE_FREE_COMM && invocation->arguments[0])
        invocation->freed_comm = handle_at(invocation->arguments[0], 0);
    /* Depth is told by the stack, because an error handler may leave a call by longjmp or throw. */
    if (invocation->caller_sp < self.outer_sp)
        return;
    const uintptr_t site = site_of(invocation);
    if (site == SITE_INSIDE_MPI)
        return;
    invocation->is_recorded = true;
    self.outer_sp = invocation->caller_sp;
    record_start(invocation, shape, site);
}

__attribute__((noinline)) static void end_completion(struct invocation *invocation,
                                                     const struct shape *shape, int status)
{
    struct held_requests *held = &invocation->held;
    const bool succeeded = !status && (shape->flag < 0 || *ints_at(invocation, shape->flag));
    if (succeeded && shape->role == ROLE_COMPLETE_ALL)
        for (size_t i = 0; i < held->count; i++)
            request_finish(held, (int)i);
    else if (succeeded && shape->role == ROLE_COMPLETE_ANY)
        request_finish(held, *ints_at(invocation, INDEX_ARGUMENT));
    else if (succeeded && shape->role == ROLE_COMPLETE_SOME)
        for (int i = 0; i < *ints_at(invocation, INDEX_ARGUMENT); i++)
            request_finish(held, ints_at(invocation, INDICES_ARGUMENT)[i]);
    requests_release(held, shape->polls);
}

static void record_end(struct invocation *invocation, const struct shape *shape, int status)
{
    if (invocation->thread)
        __atomic_store_n(&invocation->thread->in_call, false, __ATOMIC_RELEASE);
    const enum record_role role = shape->role;
    if (role >= ROLE_FREE_REQUEST)
        end_completion(invocation, shape, status);
    else if (status && (role == ROLE_SEND || role == ROLE_START_SEND))
        count_send(invocation, -1);
    else if (!status && role == ROLE_START)
        requests_start(invocation->arguments[shape->requests], request_count(invocation, shape));
    else if (!status && (role == ROLE_START_COLLECTIVE || role == ROLE_START_SEND ||
                         role == ROLE_START_RECEIVE || role == ROLE_PREPARE_SEND ||
                         role == ROLE_PREPARE_RECEIVE))
        request_add(handle_at(invocation->arguments[shape->last], 0), &invocation->message, role);
    else if (role == ROLE_FINALIZE)
        mpi.recording = false;
    self.outer_sp = 0;
}

__attribute__((noinline, cold)) static void start_recording(struct invocation *invocation,
                                                            const void *function)
{
    if (ranktree_record.header.version || !library_learn(function))
        return;
    for (enum recorded_call call = 0; call < RECORDED_COUNT; call++)
        learn_shape(&shapes[call], call);
    tables_start();
    mpi.recording = true;
    const uintptr_t site = site_find(invocation->return_address, invocation->caller_sp);
    record_start(invocation, &shapes[invocation->call], site == SITE_INSIDE_MPI ? 0 : site);
    record_end(invocation, &shapes[invocation->call], 0);
    __atomic_store_n(&ranktree_record.header.version, RECORD_VERSION, __ATOMIC_RELEASE);
}

__attribute__((flatten)) void invocation_end(struct invocation *invocation, const void *function,
                                             int status)
{
    const struct shape *shape = &shapes[invocation->call];
    /* Libraries free their communicators from callbacks, so this cannot wait to be recorded. */
    if (invocation->freed_comm && !status)
        comm_forget(invocation->freed_comm, invocation->is_recorded ? invocation->message.comm : 0);
    if (invocation->is_recorded)
        record_end(invocation, shape, status);
    else if (shape->role == ROLE_INIT && !status)
        start_recording(invocation, function);
}
