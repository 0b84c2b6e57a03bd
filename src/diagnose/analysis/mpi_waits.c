/* Turns MPI's calls and queues into operations. */
#include "base/text.h"
#include "diagnose/analysis/waits.h"

/* Every MPI sends this much without waiting for the receiver. */
enum { EAGER_BYTES = 128 };

static struct operation operation_of_row(const struct operation_row *row)
{
    return (struct operation){.rank = row->rank,
                              .group = row->comm,
                              .peer = row->peer,
                              .tag = row->tag,
                              .kind = row->queue == QUEUE_COLLECTIVE ? OPERATION_OTHER : row->queue,
                              .awaited = row->awaited_by,
                              .has_bytes = row->has_bytes,
                              .bytes = row->bytes};
}

size_t mpi_call_messages(const struct mpi_call *known, const struct call_row *call,
                         struct operation out[2])
{
    out[0] = (struct operation){.rank = call->rank,
                                .group = call->comm,
                                .peer = call->peer,
                                .tag = call->tag,
                                .kind = OPERATION_SEND,
                                .awaited = true,
                                .has_bytes = call->has_bytes,
                                .bytes = call->bytes};
    switch (known ? known->kind : CALL_LOCAL) {
    case CALL_SEND:
    case CALL_SYNCHRONOUS_SEND:
        return 1;
    case CALL_SENDRECV:
        out[1] = (struct operation){.rank = call->rank,
                                    .group = call->comm,
                                    .peer = call->source,
                                    .tag = call->source_tag,
                                    .kind = OPERATION_RECEIVE};
        return 2;
    case CALL_RECEIVE:
    case CALL_PROBE:
    case CALL_POLL:
        out[0].kind = OPERATION_RECEIVE;
        return mpi_call_argument(known, ARGUMENT_PEER) >= 0;
    default:
        return 0;
    }
}

static bool is_queued(const struct session *session, const struct sample *sample,
                      const struct operation *message)
{
    rows_each (row, &sample->operations, message->rank) {
        struct operation queued = operation_of_row(row);
        if (messages_may_be_one(session, &queued, message))
            return true;
    }
    return false;
}

/* The queues, and the blocking sends and receives that those lack. */
static void list_messages(const struct session *session, const struct sample *sample,
                          operation_list *messages)
{
    array_each (row, &sample->operations)
        if (row->queue != QUEUE_COLLECTIVE)
            array_push(messages, operation_of_row(row));

    const struct mpi_call *known = NULL;
    string_id known_name = 0;
    array_each (call, &sample->calls) {
        if (call->name != known_name) {
            known_name = call->name;
            known = mpi_call_find(session_string(session, call->name));
        }
        /* A probe posts nothing, and either half of MPI_Sendrecv may be done. */
        struct operation halves[2];
        if (!known || !(call->flags & CALL_IS_CURRENT) || known->kind == CALL_PROBE ||
            known->kind == CALL_POLL || mpi_call_messages(known, call, halves) != 1)
            continue;
        if (halves[0].peer.state != VALUE_NONE && !is_queued(session, sample, &halves[0]))
            array_push(messages, halves[0]);
    }
}

/* One thread's MPI call, and the wait that is made of it. */
struct translation {
    const struct sampled_job *job;
    const struct mpi_call *call;
    const struct call_row *row; /* NULL if the arguments were not read */
    struct wait *wait;
    operation_list *needs;
};

static bool leads_to_another_job(const struct sampled_job *job, comm_id id)
{
    const struct comm *comm = session_comm(job->session, id);
    return comm->flags & COMM_INTER && !comm->remote;
}

static bool is_member(const struct sampled_job *job, comm_id id, uint32_t rank)
{
    const struct comm *comm = session_comm(job->session, id);
    struct rankset members = session_rankset(job->session, comm->members);
    return !job->misnumbered && (comm->flags & COMM_WORLD || rankset_contains(&members, rank));
}

/* Puts a wait in a collective of no size on its communicator, and returns that operation. */
static struct operation enter_collective(const struct sampled_job *job, struct wait *wait,
                                         const struct mpi_call *call)
{
    struct operation collective = {.rank = wait->thread->rank,
                                   .kind = OPERATION_COLLECTIVE,
                                   .group = wait->group,
                                   .peer.state = VALUE_NONE,
                                   .has_bytes = true};
    if (mpi_call_is_rooted(call))
        collective.peer = wait->root ? mpi_value_of(wait->root - 1) : (struct mpi_value){0};
    /* MPI_Init matches MPI_Init_thread, and a non-blocking collective any other: whichever call
     * waits for that one does not say what it is. */
    size_t count;
    if (!mpi_call_is_collective(call))
        wait->flags |= WAIT_NONBLOCKING;
    else if (call->kind == CALL_INIT)
        collective.tag = mpi_value_of(1);
    else
        collective.tag = mpi_value_of(2 + (uint32_t)(call - mpi_calls(&count)));

    /* A rank that has left MPI_Finalize can hold nobody up, so it is as good as a barrier. */
    if (call->kind != CALL_FINALIZE &&
        (call->flow != FLOW_ALL || call->kind == CALL_INIT ||
         session_comm(job->session, wait->group)->flags & COMM_INTER))
        wait->flags |= WAIT_MAY_LEAVE_EARLY;
    if (call->flow == FLOW_FROM_ROOT)
        wait->flags |= WAIT_FOR_ROOT;
    if (call->kind == CALL_COLLECTIVE && !mpi_call_has(call, TRAIT_NO_DATA))
        wait->flags |= WAIT_HAS_DATA;
    if (mpi_call_has(call, TRAIT_NEIGHBOURS))
        wait->flags |= WAIT_NEIGHBOURS;
    return collective;
}

static void add_collective(const struct translation *from)
{
    const struct mpi_call *call = from->call;
    struct wait *wait = from->wait;
    if (call->kind == CALL_INIT || call->kind == CALL_FINALIZE) {
        if (from->job->sample->worlds.count < 2)
            wait->group = 0;
        array_push(from->needs, enter_collective(from->job, wait, call));
        return;
    }
    if (!is_member(from->job, wait->group, wait->thread->rank)) {
        wait->group = 0;
        return;
    }
    struct operation *collective = array_push(from->needs, enter_collective(from->job, wait, call));
    if (from->row->has_bytes) {
        collective->bytes = from->row->bytes;
        wait->datatype = from->row->datatype;
        if (mpi_call_has(call, TRAIT_IN_PARTS))
            wait->flags |= WAIT_IN_PARTS;
    } else if (call->kind == CALL_COLLECTIVE || call->kind == CALL_FILE_COLLECTIVE) {
        collective->has_bytes = mpi_call_has(call, TRAIT_NO_DATA);
    }
}

static void add_need(const struct translation *from, struct operation need)
{
    if (need.peer.state == VALUE_NONE)
        return;
    if (leads_to_another_job(from->job, need.group))
        from->wait->doubts |= DOUBT_OTHER_JOB;
    if (from->job->misnumbered) {
        need.peer.state = VALUE_UNKNOWN;
        need.group = 0;
    }
    if (need.peer.state == VALUE_KNOWN) {
        const struct mpi_row *peer = rows_find(&from->job->sample->mpi, need.peer.number);
        enum queue_kind other = need.kind == OPERATION_SEND ? QUEUE_RECEIVE : QUEUE_SEND;
        need.peer_is_listed = peer && peer->queue_state[other] == QUEUE_COMPLETE;
    }
    array_push(from->needs, need);
}

static void add_arguments(const struct translation *from)
{
    struct operation halves[2];
    size_t count = mpi_call_messages(from->call, from->row, halves);
    /* Either half of MPI_Sendrecv may be done, and a small send is. */
    bool sent = count == 2 && halves[0].has_bytes && halves[0].bytes <= EAGER_BYTES &&
                halves[1].peer.state != VALUE_NONE;
    for (size_t i = sent; i < count; i++)
        add_need(from, halves[i]);
    from->wait->flags |= WAIT_ANY;
}

static void add_transfers(const struct translation *from)
{
    const struct mpi_call *call = from->call;
    struct wait *wait = from->wait;
    const uint32_t rank = wait->thread->rank;
    const size_t first = from->needs->count;
    bool complete = from->row->flags & CALL_AWAITED_COMPLETE;
    bool takes_requests = mpi_call_argument(call, ARGUMENT_PEER) < 0;
    if (takes_requests || call->kind == CALL_SENDRECV)
        rows_each (row, &from->job->sample->operations, rank)
            if (row->awaited_by && row->awaited_by == wait->thread->tid)
                add_need(from, operation_of_row(row));
    if (from->needs->count == first) {
        add_arguments(from);
        return;
    }
    /* A loop of MPI_Test may go round several requests, and be content with any of them. */
    if (call->kind == CALL_WAIT_ANY ||
        (call->kind == CALL_POLL && !mpi_call_has(call, TRAIT_TESTS_ALL)))
        wait->flags |= WAIT_ANY;
    if (!complete && wait->flags & WAIT_ANY)
        add_need(from,
                 (struct operation){.rank = rank, .kind = OPERATION_OTHER, .group = wait->group});

    /* A wait for nothing but one non-blocking collective is as good as being in it. */
    struct operation *need = &from->needs->items[first];
    if (complete && from->needs->count == first + 1 && need->kind == OPERATION_OTHER &&
        !(wait->doubts & DOUBT_OTHER_JOB) && is_member(from->job, need->group, rank)) {
        wait->group = need->group;
        *need = enter_collective(from->job, wait, call);
    } else if (from->row->flags & CALL_ALSO_PROBES) {
        wait->flags |= WAIT_ANY;
        add_need(from, (struct operation){.rank = rank,
                                          .kind = OPERATION_RECEIVE,
                                          .group = from->row->comm,
                                          .peer = from->row->source,
                                          .tag = from->row->source_tag});
    }
}

/* What the row says besides the call's peers. */
static void read_row(const struct translation *from)
{
    const struct call_row *row = from->row;
    struct wait *wait = from->wait;
    wait->group = from->job->misnumbered ? 0 : row->comm;
    if (row->root.state == VALUE_KNOWN && from->call && mpi_call_is_rooted(from->call))
        wait->root = row->root.number + 1;
    if (row->progress == PROGRESS_UNCHANGED)
        wait->flags |= WAIT_INFERRED;
    if (row->comm && !session_comm(from->job->session, row->comm)->members)
        wait->flags |= WAIT_MEMBERS_UNREAD;
    if (row->flags & CALL_WATCHED_IN_TURNS)
        wait->flags |= WAIT_MAY_MISS_CALLS;
}

static bool describe(const struct sampled_job *job, const struct thread_rows *rows,
                     struct wait *wait, operation_list *needs)
{
    const struct stack_position *position = thread_position(job, rows->thread);
    const struct call_row *row = rows->call && call_is_shown(rows->call) ? rows->call : NULL;
    if (!row && position->at.opaque)
        return false;
    const struct mpi_call *call = position->call;
    if (row && (!call || !text_equal(call->name, session_string(job->session, row->name))))
        call = mpi_call_find(session_string(job->session, row->name));
    const struct translation from = {job, call, row, wait, needs};
    if (row)
        read_row(&from);

    enum call_progress progress = row ? row->progress : PROGRESS_NOT_MEASURED;
    if (progress == PROGRESS_ONLY_POLLS || (call && call->kind == CALL_POLL))
        wait->doubts |= DOUBT_POLLS;
    else if (progress == PROGRESS_NOT_MEASURED)
        wait->doubts |= DOUBT_UNMEASURED;
    const bool meets = mpi_call_has(call, TRAIT_MEETS_JOB);
    if (meets && mpi_follow_meeting(job, call, row, wait, needs)) {
        wait->call = call->name;
        return true;
    }
    if (meets || leads_to_another_job(job, wait->group))
        wait->doubts |= DOUBT_OTHER_JOB;
    if (!call)
        return true;
    wait->call = call->name;
    if (call->kind == CALL_FINALIZE)
        wait->flags |= WAIT_FINALIZES;

    if (wait->doubts & DOUBT_OTHER_JOB)
        return true;
    if (mpi_follow_partners(job, call, row, wait, needs))
        return true;
    if (call->kind == CALL_NONBLOCKING_COLLECTIVE)
        wait->group = 0;
    else if (mpi_call_is_collective(call))
        add_collective(&from);
    else if (row)
        add_transfers(&from);
    return true;
}

/* The Python call and the communicator; 0 if the wait cannot be part of mpi4py's reduction. */
static uint64_t reduction_key(const struct sampled_job *job, const struct wait *wait)
{
    const struct comm *comm = session_comm(job->session, wait->group);
    if (!wait->call || !comm->members || comm->name || comm->flags & COMM_WORLD)
        return 0;
    stack_id site = thread_position(job, wait->thread)->site;
    bool from_python = session_stack_frame(job->session, site)->flags & FRAME_PYTHON;
    return from_python ? map_key(site, wait->group) : 0;
}

/* mpi4py builds `comm.allreduce` from sends, receives and a broadcast on a private communicator.
 * Taken one by one, those calls would put innocent ranks on a cycle with the one that is missing.
 */
static void join_python_reductions(const struct sampled_job *job, struct waits *waits)
{
    enum { BROADCASTS = 1, RECEIVES = 2 };
    const char *broadcast = mpi_call_find("MPI_Bcast")->name;
    const char *receive = mpi_call_find("MPI_Recv")->name;
    const struct mpi_call *reduction = mpi_call_find("MPI_Allreduce");
    struct map seen = {0};
    array_each (wait, &waits->all) {
        uint64_t key = reduction_key(job, wait);
        if (key && (wait->call == receive || (wait->call == broadcast && wait_collective(wait))))
            *map_slot(&seen, key) |= wait->call == receive ? RECEIVES : BROADCASTS;
    }
    for (size_t i = 0; seen.count && i < waits->all.count; i++) {
        struct wait *wait = &waits->all.items[i];
        uint64_t key = reduction_key(job, wait);
        const uint64_t *calls = key ? map_find(&seen, key) : NULL;
        if (!calls || *calls != (BROADCASTS | RECEIVES))
            continue;
        wait->flags |= wait_collective(wait) ? 0 : WAIT_JOINED;
        wait->call = reduction->name;
        wait->root = 0;
        wait->flags &= ~(WAIT_FINALIZES | WAIT_MAY_LEAVE_EARLY | WAIT_FOR_ROOT | WAIT_NONBLOCKING);
        wait->needs.items[0] = enter_collective(job, wait, reduction);
        wait->needs.count = 1;
    }
    map_free(&seen);
}

/* MPI_Finalize waits for the rank's own world, and then for the worlds that are connected to it. */
static void widen_finalize(const struct sampled_job *job, struct waits *waits)
{
    const world_list *worlds = &job->sample->worlds;
    AUTO_FREE uint32_t *arrived = xcalloc(worlds->count + 1, sizeof *arrived);
    array_each (wait, &waits->all) {
        const struct world_row *world = world_of_rank(worlds, wait->thread->rank);
        if (world && wait->flags & WAIT_FINALIZES)
            arrived[world - worlds->items]++;
    }
    array_each (wait, &waits->all) {
        const struct world_row *world = world_of_rank(worlds, wait->thread->rank);
        if (world && wait->flags & WAIT_FINALIZES && arrived[world - worlds->items] >= world->size)
            wait->group = wait->needs.items->group = 0;
    }
}

static void amend(const struct sampled_job *job, struct waits *waits)
{
    join_python_reductions(job, waits);
    widen_finalize(job, waits);
}

const struct wait_producer mpi_wait_producer = {list_messages, describe, amend};
