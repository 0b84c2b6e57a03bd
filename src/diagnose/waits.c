/* Turns a thread's call into what it needs from other ranks, and into our doubts about that. */
#include "diagnose/situation.h"

#include <string.h>

enum {
    /* Every MPI sends this much without waiting for the receiver. */
    EAGER_BYTES = 128,
    /* A transfer slower than this, in bytes per millisecond, counts as not moving. */
    SLOWEST_TRANSFER = 100000,
    /* Copying less than this is over too soon to be caught in a snapshot. */
    BULK_BYTES = 65536,
    /* More than the kernel's NUMA balancing causes in a loop that waits. */
    MANY_PAGE_FAULTS = 1024,
    /* A runnable thread that had less CPU than this may not have looked at its messages. */
    STARVED_CPU_US = 100,
};

/* A library that only waits copies nothing, touches no new pages and leaves its buffers alone. */
static bool may_be_copying(const struct situation *situation, const struct wait *wait)
{
    const struct activity_row *thread = wait->activity;
    const struct activity_row *rank = situation->ranks[wait->thread->rank].activity;
    return (thread && (thread->copying || thread->page_faults >= MANY_PAGE_FAULTS)) ||
           (rank && rank->flags & ACTIVITY_SHARED_MEMORY);
}

/* Whether a thread could still be busy with so much data. Time spent waiting for a core is lost. */
static bool is_large(const struct situation *situation, const struct wait *wait, uint64_t bytes,
                     uint32_t copies)
{
    uint64_t window = situation->sample->observed_ms, least = window / 8;
    uint64_t lost = wait->activity ? wait->activity->queued_us / 1000 : 0;
    uint64_t usable = window > lost + least ? window - lost : least;
    if (bytes >= BULK_BYTES && may_be_copying(situation, wait))
        return true;
    return bytes > SLOWEST_TRANSFER * usable / (copies ? copies : 1);
}

/* Whether the peer is known to have nothing under way for this need, however large it is. */
static bool is_unmatched(const struct situation *situation, const struct message *need)
{
    if (need->peer.state != VALUE_KNOWN)
        return false;
    const struct mpi_row *peer = rows_find(&situation->sample->mpi, need->peer.number);
    enum queue_kind other = need->queue == QUEUE_SEND ? QUEUE_RECEIVE : QUEUE_SEND;
    return (peer && peer->queue_state[other] == QUEUE_COMPLETE) ||
           messages_is_unmatched(&situation->messages, need);
}

static uint16_t transfer_doubts(const struct situation *situation, const struct wait *wait,
                                const struct message *need)
{
    enum fit fit = messages_counterpart(&situation->messages, need).fit;
    if (fit == FIT_MATCH)
        return DOUBT_MATCHED;
    bool large = need->has_bytes && is_large(situation, wait, need->bytes, 1);
    if (fit == FIT_PERHAPS)
        return large || !need->has_bytes ? DOUBT_MATCHED : 0;
    return large && !is_unmatched(situation, need) ? DOUBT_LARGE : 0;
}

static bool leads_to_another_job(const struct situation *situation, comm_id id)
{
    const struct comm *comm = session_comm(situation->session, id);
    return comm->flags & COMM_INTER && !comm->remote;
}

static bool meets_another_job(const struct mpi_call *call)
{
    static const char *const names[] = {"MPI_Comm_accept", "MPI_Comm_connect", "MPI_Comm_join",
                                        "MPI_Comm_spawn", "MPI_Comm_spawn_multiple"};
    for (size_t i = 0; call && i < COUNT_OF(names); i++)
        if (strcmp(call->name, names[i]) == 0)
            return true;
    return false;
}

static void add_need(struct situation *situation, struct wait *wait, struct message need)
{
    if (need.peer.state == VALUE_NONE)
        return;
    if (leads_to_another_job(situation, need.comm))
        wait->doubts |= DOUBT_OTHER_JOB;
    if (situation->misnumbered) {
        need.peer.state = VALUE_UNKNOWN;
        need.comm = 0;
    }
    if (need.peer.state == VALUE_KNOWN && need.peer.number >= situation->size)
        need.peer.state = VALUE_UNKNOWN;
    if (need.peer.state == VALUE_UNKNOWN)
        wait->doubts |= DOUBT_PEER;
    else
        wait->doubts |= transfer_doubts(situation, wait, &need);
    array_push(&situation->needs, need);
    wait->need_count++;
}

static void add_unknown_need(struct situation *situation, struct wait *wait)
{
    add_need(situation, wait,
             (struct message){
                 .rank = wait->thread->rank, .comm = wait->comm, .queue = QUEUE_COLLECTIVE});
}

static bool has_members(const struct situation *situation, comm_id id, uint32_t rank)
{
    const struct comm *comm = session_comm(situation->session, id);
    struct rankset members = session_rankset(situation->session, comm->members);
    return !situation->misnumbered &&
           (comm->flags & COMM_WORLD || rankset_contains(&members, rank));
}

static bool collective_is_large(const struct situation *situation, const struct wait *wait)
{
    const char *name = wait->call->name;
    bool has_data = wait->call->kind == CALL_COLLECTIVE || wait->call->kind == CALL_FILE_COLLECTIVE;
    if (!wait->row->has_bytes)
        return has_data && strcmp(name, "MPI_Barrier") != 0 &&
               is_large(situation, wait, BULK_BYTES, 1);
    /* Where each rank has a part of its own, the count is that of one part. */
    bool in_parts =
        strcasestr(name, "gather") || strcasestr(name, "scatter") || strcasestr(name, "alltoall");
    const struct arena *arena = &situation->arenas.items[wait->arena];
    return is_large(situation, wait, wait->row->bytes, in_parts ? arena->size : 1);
}

static void meet(struct situation *situation, struct wait *wait, comm_id comm)
{
    wait->comm = comm;
    wait->collective = true;
    wait->arena = arena_of(situation, comm, false);
}

static void join_collective(struct situation *situation, struct wait *wait)
{
    if (wait_is_kind(wait, CALL_INIT) || wait_is_kind(wait, CALL_FINALIZE)) {
        meet(situation, wait, 0);
        return;
    }
    if (!has_members(situation, wait->comm, wait->thread->rank)) {
        wait->comm = 0;
        add_unknown_need(situation, wait);
        return;
    }
    meet(situation, wait, wait->comm);
    if (collective_is_large(situation, wait))
        wait->doubts |= DOUBT_LARGE;
}

static void add_awaited_operations(struct situation *situation, struct wait *wait)
{
    rows_each (operation, &situation->sample->operations, wait->thread->rank)
        if (operation->awaited_by && operation->awaited_by == wait->thread->tid)
            add_need(situation, wait, message_of_operation(operation));
}

static void add_call_arguments(struct situation *situation, struct wait *wait)
{
    struct message parts[2];
    size_t count = messages_of_call(wait->call, wait->row, parts);
    /* Either half of MPI_Sendrecv may be done, and a small send is. */
    bool sent = count == 2 && parts[0].has_bytes && parts[0].bytes <= EAGER_BYTES &&
                parts[1].peer.state != VALUE_NONE;
    for (size_t i = sent; i < count; i++)
        add_need(situation, wait, parts[i]);
    wait->any = true;
}

/* A wait for nothing but one non-blocking collective is as good as being in it. */
static void promote_lone_collective(struct situation *situation, struct wait *wait)
{
    const struct message *need = wait_needs(situation, wait);
    if (wait->need_count != 1 || wait->doubts & DOUBT_OTHER_JOB ||
        need->queue != QUEUE_COLLECTIVE || !has_members(situation, need->comm, need->rank))
        return;
    meet(situation, wait, need->comm);
    wait->need_count = 0;
    wait->doubts &= (uint16_t)~DOUBT_PEER;
    situation->needs.count--;
}

static void add_transfers(struct situation *situation, struct wait *wait)
{
    const char *name = wait->call->name;
    bool complete = wait->row->flags & CALL_AWAITED_COMPLETE;
    bool takes_requests = mpi_call_argument(wait->call, ARGUMENT_PEER) < 0;
    if (takes_requests || (complete && wait->call->kind == CALL_SENDRECV))
        add_awaited_operations(situation, wait);
    if (!wait->need_count) {
        add_call_arguments(situation, wait);
        return;
    }
    /* A loop of MPI_Test may go round several requests, and be content with any of them. */
    wait->any = wait->call->kind == CALL_WAIT_ANY ||
                (wait->call->kind == CALL_POLL && !strstr(name, "all"));
    if (complete)
        promote_lone_collective(situation, wait);
    else if (wait->any)
        add_unknown_need(situation, wait);
}

static uint16_t observation_doubts(const struct situation *situation, const struct wait *wait)
{
    const struct activity_row *activity = wait->activity;
    enum call_progress progress = wait->row ? wait->row->progress : PROGRESS_NOT_MEASURED;
    uint16_t doubts = 0;
    if (progress == PROGRESS_ONLY_POLLS || wait_is_kind(wait, CALL_POLL))
        doubts |= DOUBT_POLLS;
    else if (progress == PROGRESS_NOT_MEASURED && !wait->for_lock)
        doubts |= DOUBT_UNMEASURED;
    if (activity && wait->thread->state == 'R' && activity->cpu_us < STARVED_CPU_US)
        doubts |= DOUBT_STARVED;
    const struct activity_row *rank = situation->ranks[wait->thread->rank].activity;
    if (rank && (situation->middle_ms < rank->began_ms ||
                 (uint64_t)situation->middle_ms - (uint64_t)rank->began_ms > rank->window_ms))
        doubts |= DOUBT_OFF_WINDOW;
    return doubts;
}

static struct wait *new_wait(struct situation *situation, const struct thread_row *thread)
{
    return array_push(&situation->waits, (struct wait){
                                             .thread = thread,
                                             .first_need = (uint32_t)situation->needs.count,
                                         });
}

void waits_add(struct situation *situation, const struct thread_row *thread,
               const struct call_row *row, const struct activity_row *activity)
{
    const struct place *place = thread_place(situation, thread);
    struct wait *wait = new_wait(situation, thread);
    wait->activity = activity;
    wait->call = place->call;
    if (row && (row->flags & CALL_IS_CURRENT || row->progress == PROGRESS_ONLY_POLLS)) {
        wait->row = row;
        const char *name = session_string(situation->session, row->name);
        if (!wait->call || strcmp(wait->call->name, name) != 0)
            wait->call = mpi_call_find(name);
        wait->comm = situation->misnumbered ? 0 : row->comm;
    }
    wait->doubts = observation_doubts(situation, wait);
    if (place->device && !wait->row)
        wait->doubts = DOUBT_DEVICE;

    enum call_kind kind = wait->call ? wait->call->kind : CALL_OTHER_WAIT;
    bool may_meet = kind == CALL_GROUP_CREATE || kind == CALL_OTHER_WAIT;
    if (leads_to_another_job(situation, wait->comm) || (may_meet && meets_another_job(wait->call)))
        wait->doubts |= DOUBT_OTHER_JOB;
    else if (kind == CALL_GROUP_CREATE || kind == CALL_NONBLOCKING_COLLECTIVE)
        wait->comm = 0;
    else if (wait->call && mpi_call_is_collective(wait->call))
        join_collective(situation, wait);
    else if (wait->call && wait->row)
        add_transfers(situation, wait);
    if (!wait->collective && !wait->need_count)
        add_unknown_need(situation, wait);
}

void waits_add_for_lock(struct situation *situation, const struct thread_row *thread,
                        uint32_t holder)
{
    struct wait *wait = new_wait(situation, thread);
    wait->for_lock = true;
    wait->doubts = observation_doubts(situation, wait);
    if (thread->flags & THREAD_TIMED_WAIT)
        wait->doubts |= DOUBT_POLLS;
    wait->need_count = 1;
    array_push(&situation->needs, (struct message){.rank = thread->rank,
                                                   .peer = mpi_value_of(holder),
                                                   .queue = QUEUE_COLLECTIVE});
}

bool wait_allows_early_leavers(const struct situation *situation, const struct wait *wait)
{
    /* A rank that has left MPI_Finalize can hold nobody up, so it is as good as a barrier. */
    if (wait_is_kind(wait, CALL_FINALIZE))
        return false;
    return wait->call->flow != FLOW_ALL || wait_is_kind(wait, CALL_INIT) ||
           session_comm(situation->session, wait->comm)->flags & COMM_INTER;
}

bool wait_add_awaited(const struct situation *situation, const struct wait *wait,
                      struct rankset *ranks)
{
    if (wait->collective) {
        const struct side *side = &situation->sides.items[wait->side - 1];
        const struct arena *arena = &situation->arenas.items[side->arena];
        AUTO_RANKSET others = rankset_difference(&arena->members, &side->ranks);
        bool only_absent = arena->absent.count &&
                           (arena->has_stuck_insider || wait_allows_early_leavers(situation, wait));
        rankset_add_set(ranks, only_absent ? &arena->absent : &others);
        return true;
    }
    bool named = true;
    for (uint32_t i = 0; i < wait->need_count; i++) {
        const struct message *need = &wait_needs(situation, wait)[i];
        if (need->peer.state == VALUE_KNOWN)
            rankset_add(ranks, need->peer.number);
        else
            named = false;
    }
    return named;
}
