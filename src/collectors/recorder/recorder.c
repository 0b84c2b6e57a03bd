#include "collectors/recorder/recorder.h"

#include "base/text.h"
#include "collectors/collectors.h"
#include "collectors/mpi/communicators.h"
#include "sampler/collector.h"
#include "sampler/rows/rows.h"
#include "symbols/object.h"

/* The recorder's clock is coarse: a time that it gives may be this much too early. */
enum { CLOCK_TICK_MS = 20 };

/* A copy of one rank's record. It comes from the job, so nothing in it is trusted. */
struct record_copy {
    struct process *process;
    struct record_header header;
    struct record_thread *threads;
    struct record_comm *comms;
    struct record_peer *peers;
    struct record_request *requests; /* NULL if there are none, or if they were changing */

    struct query *query; /* about its communicators; NULL if there is only the world */
    comm_id *comm_ids;   /* by slot, as `comms` */
};

typedef ARRAY(struct record_copy) copy_list;
typedef ARRAY(struct operation_row) operation_list;

/* A process's libraries are preloaded or not from its start, so this is looked up once. */
static uint64_t record_address(struct process *process)
{
    uint64_t *address = process_slot(process, &recorder_collector);
    if (address)
        return *address;
    if (!process_executable(process))
        return 0;
    const struct loaded_module *module = process_module_named(process, RECORD_LIBRARY);
    const uint64_t found = module ? process_symbol_address(process, module, RECORD_SYMBOL) : 0;
    /* Unless the dynamic linker has yet to load them. */
    if (found || process_module_named(process, "libc.so"))
        process_set_slot(process, &recorder_collector, xmemdup(&found, sizeof found), free);
    return found;
}

static void *read_table(struct process *process, uint64_t address, size_t count, size_t size)
{
    void *table = xcalloc(count + 1, size);
    if (process_read(process, address, table, count * size))
        return table;
    free(table);
    return NULL;
}

#define READ_TABLE(copy, address, member, count)                                                   \
    ((copy)->member = read_table((copy)->process, (address) + offsetof(struct record, member),     \
                                 count, sizeof *(copy)->member))

static void record_copy_free(struct record_copy *copy)
{
    query_destroy(copy->query);
    free(copy->threads);
    free(copy->comms);
    free(copy->peers);
    free(copy->requests);
    free(copy->comm_ids);
}

/* False if the process has no recorder at work. Free the copy only after a success. */
static bool record_copy_take(struct record_copy *copy, struct process *process)
{
    *copy = (struct record_copy){.process = process};
    const uint64_t address = record_address(process);
    struct record_header *header = &copy->header, after;
    if (!address || !process_read(process, address, header, sizeof *header) ||
        header->version != RECORD_VERSION || header->thread_limit > RECORD_THREADS ||
        header->comm_limit - 1 >= RECORD_COMMS || header->peer_limit > RECORD_PEERS)
        return false;
    if (!READ_TABLE(copy, address, threads, header->thread_limit) ||
        !READ_TABLE(copy, address, comms, header->comm_limit) ||
        !READ_TABLE(copy, address, peers, header->peer_limit)) {
        record_copy_free(copy);
        return false;
    }
    /* Steady: no request came or went while it was read. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    const bool is_read =
        !header->request_count || READ_TABLE(copy, address, requests, RECORD_REQUESTS);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    const bool is_steady = is_read && process_read(process, address, &after, sizeof after) &&
                           after.changes == header->changes && after.changes % 2 == 0;
    if (!is_steady) {
        free(copy->requests);
        copy->requests = NULL;
    }
    copy->comm_ids = xcalloc(header->comm_limit, sizeof *copy->comm_ids);
    return true;
}

/* The session's communicator; 0 if it has been freed or could not be read. */
static comm_id record_copy_comm(const struct record_copy *copy, uint32_t serial)
{
    const uint32_t slot = serial % RECORD_COMMS;
    return serial && slot < copy->header.comm_limit && copy->comms[slot].serial == serial
               ? copy->comm_ids[slot]
               : 0;
}

/* Entry `age` before the thread's latest, or NULL. */
static const struct record_entry *record_thread_entry(const struct record_thread *thread,
                                                      uint64_t age)
{
    /* The oldest slot of a full ring may be half overwritten. */
    if (!thread->tid || age >= thread->entry_count || age >= RECORD_HISTORY - 1)
        return NULL;
    const struct record_entry *entry =
        &thread->entries[(thread->entry_count - 1 - age) % RECORD_HISTORY];
    return entry->message.call < RECORDED_COUNT ? entry : NULL;
}

static struct mpi_value record_value(int32_t value)
{
    if (value >= 0)
        return mpi_value_of((uint32_t)value);
    if (value == RECORD_ANY)
        return (struct mpi_value){.state = VALUE_ANY};
    return (struct mpi_value){.state = value == RECORD_NOBODY ? VALUE_NONE : VALUE_UNKNOWN};
}

/* The recorder knows only its own world. */
static int32_t job_peer(const struct record_copy *copy, int32_t peer)
{
    const bool is_rank = peer >= 0 && peer < SESSION_MAX_RANKS;
    return is_rank ? peer + (int32_t)process_world_start(copy->process) : peer;
}

_Static_assert((int)RECORD_COMMS <= READER_MAX_LOOKUPS, "each communicator must get its lookup");

/* One lookup for each slot in use, in their order. */
static void ask_about_comms(struct record_copy *copy, query_list *queries)
{
    for (uint32_t slot = 1; slot < copy->header.comm_limit; slot++) {
        if (!copy->comms[slot].serial)
            continue;
        if (!copy->query) {
            const struct mpi_library library = mpi_library_find(copy->process);
            copy->query = *array_push(queries, query_create(copy->process, &library, 0));
        }
        query_ask(copy->query, SUBJECT_COMM, copy->comms[slot].handle, false);
    }
}

/* The recorder knows only handles. MPI readers turn them into the same communicators as they find
 * in the arguments of calls, so that the two kinds of row can be compared. */
static void identify_comms(struct session *session, copy_list *copies, bool use_readers)
{
    AUTO_ARRAY query_list queries = {0};
    array_each (copy, copies)
        if (use_readers)
            ask_about_comms(copy, &queries);
    queries_run(&queries);
    struct communicators *all = communicators_gather(&queries);
    array_each (copy, copies) {
        copy->comm_ids[0] =
            communicators_world(session, copy->process, copy->header.world_size).comm;
        int32_t lookup = 0;
        for (uint32_t slot = 1; slot < copy->header.comm_limit; slot++)
            if (copy->comms[slot].serial)
                copy->comm_ids[slot] = communicators_view(all, session, copy->query,
                                                          query_result(copy->query, lookup++))
                                           .comm;
    }
    communicators_destroy(all);
}

static uint64_t capped(uint64_t count)
{
    return count < INT64_MAX ? count : INT64_MAX - 1;
}

void recorder_add_traffic(struct sample *sample, uint32_t rank, const struct record_peer *peer)
{
    struct traffic_row row = {
        .rank = rank, .messages = capped(peer->messages), .bytes = capped(peer->bytes)};
    if (peer->rank_plus_one && peer->rank_plus_one <= SESSION_MAX_RANKS)
        row.peer = mpi_value_of(peer->rank_plus_one - 1);
    if (row.messages)
        array_push(&sample->traffic, row);
}

static void add_traffic(struct sample *sample, const struct record_copy *copy,
                        struct record_peer peer)
{
    peer.rank_plus_one += peer.rank_plus_one ? process_world_start(copy->process) : 0;
    recorder_add_traffic(sample, process_rank(copy->process), &peer);
}

static void add_collectives(struct session *session, struct sample *sample,
                            const struct record_copy *copy)
{
    for (uint32_t slot = 0; slot < copy->header.comm_limit; slot++) {
        const struct record_comm *comm = &copy->comms[slot];
        const bool has_last = comm->collectives && comm->last_collective < RECORDED_COUNT;
        if (comm->serial && copy->comm_ids[slot])
            array_push(&sample->collectives,
                       (struct collective_row){
                           .rank = process_rank(copy->process),
                           .comm = copy->comm_ids[slot],
                           .count = capped(comm->collectives),
                           .last = session_add_string(
                               session, has_last ? recorded_call_name(comm->last_collective) : ""),
                       });
    }
}

/* A stack of one frame, which the front end names as it does any other. */
static stack_id add_site(struct session *session, struct process *process, uint64_t address)
{
    struct native_frame frame = {.pc = address, .lookup_pc = address - 1};
    frame.module = address ? process_module_at(process, frame.lookup_pc) : NULL;
    if (!frame.module)
        return 0;
    struct object_symbol symbol;
    if (frame.module->object &&
        object_symbol_at(frame.module->object, frame.lookup_pc - frame.module->bias, &symbol)) {
        frame.symbol = symbol.name;
        frame.symbol_start = frame.module->bias + symbol.start;
    }
    return rows_add_frame(session, &frame);
}

static void add_history(struct session *session, struct sample *sample,
                        const struct record_copy *copy, const struct record_thread *thread)
{
    for (uint64_t age = RECORD_HISTORY; age-- > 0;) {
        const struct record_entry *entry = record_thread_entry(thread, age);
        if (!entry)
            continue;
        const struct record_message *message = &entry->message;
        array_push(&sample->history,
                   (struct history_row){
                       .rank = process_rank(copy->process),
                       .tid = thread->tid,
                       .name = session_add_string(session, recorded_call_name(message->call)),
                       .site = add_site(session, copy->process, entry->site),
                       .comm = record_copy_comm(copy, message->comm),
                       .peer = record_value(job_peer(copy, message->peer)),
                       .tag = record_value(message->tag),
                       .bytes = message->bytes > 0 ? (uint64_t)message->bytes : 0,
                       .has_bytes = message->bytes >= 0,
                       .repeats = capped(entry->repeats),
                       .unfinished = age == 0 && thread->in_call,
                   });
    }
}

/* What the recorder adds to the calls and operations that were read from MPI itself. */
struct settling {
    const struct record_copy *copy;
    struct session *session;
    struct sample *sample;
    struct mpi_row *summary;
    operation_list *added;
    bool *claimed; /* for each of the rank's operations in the sample: a request stands for it */
};

static void fill_value(struct mpi_value *value, int32_t recorded)
{
    if (value->state == VALUE_UNKNOWN)
        *value = record_value(recorded);
}

static void fill_arguments(const struct settling *settling, struct call_row *row,
                           const struct record_entry *entry, const struct mpi_call *call)
{
    const struct record_message *message = &entry->message;
    if (!row->comm)
        row->comm = record_copy_comm(settling->copy, message->comm);
    fill_value(mpi_call_is_rooted(call) ? &row->root : &row->peer,
               job_peer(settling->copy, message->peer));
    fill_value(&row->tag, message->tag);
    fill_value(&row->source, job_peer(settling->copy, entry->source));
    fill_value(&row->source_tag, entry->source_tag);
    if (!row->has_bytes && message->bytes >= 0) {
        row->bytes = (uint64_t)message->bytes;
        row->has_bytes = true;
    }
}

/* Without hardware breakpoints, only the recorder can tell one long call from a loop of them. */
static void settle_progress(const struct settling *settling, struct call_row *row,
                            const struct record_entry *entry, bool is_current)
{
    const struct activity_row *activity = rows_find(&settling->sample->activity, row->rank);
    if (row->progress != PROGRESS_UNCHANGED || !activity)
        return;
    if (entry->began_ms > activity->began_ms)
        row->progress = PROGRESS_MOVED;
    else if (is_current && entry->began_ms + CLOCK_TICK_MS < activity->began_ms)
        row->progress = PROGRESS_BLOCKED;
}

static struct operation_row operation_of(const struct settling *settling,
                                         const struct record_request *request)
{
    const struct record_message *message = &request->message;
    struct operation_row row = {.rank = settling->summary->rank,
                                .comm = record_copy_comm(settling->copy, message->comm),
                                .queue = QUEUE_COLLECTIVE};
    if (request->role == ROLE_START_COLLECTIVE)
        return row;
    const bool sends = request->role == ROLE_START_SEND || request->role == ROLE_PREPARE_SEND;
    row.queue = sends ? QUEUE_SEND : QUEUE_RECEIVE;
    row.peer = record_value(job_peer(settling->copy, message->peer));
    row.tag = record_value(message->tag);
    row.has_bytes = message->bytes >= 0;
    row.bytes = row.has_bytes ? (uint64_t)message->bytes : 0;
    return row;
}

static bool may_be_equal(struct mpi_value a, struct mpi_value b)
{
    return !a.state || !b.state || (a.state == b.state && a.number == b.number);
}

/* The row that MPI itself gave for the same operation, or NULL. */
static struct operation_row *claim_twin(const struct settling *settling,
                                        const struct operation_row *wanted)
{
    struct operation_row *first = rows_find(&settling->sample->operations, wanted->rank);
    rows_each (row, &settling->sample->operations, wanted->rank) {
        const ptrdiff_t at = row - first;
        if (settling->claimed[at] || row->queue != wanted->queue ||
            (row->comm && wanted->comm && row->comm != wanted->comm) ||
            !may_be_equal(row->peer, wanted->peer) || !may_be_equal(row->tag, wanted->tag))
            continue;
        settling->claimed[at] = true;
        return first + at;
    }
    return NULL;
}

/* Returns the operation as it now stands. */
static struct operation_row merge_request(const struct settling *settling,
                                          const struct record_request *request, uint32_t awaited_by)
{
    struct operation_row row = operation_of(settling, request);
    row.awaited_by = awaited_by;
    struct operation_row *twin = claim_twin(settling, &row);
    if (twin) {
        twin->awaited_by = awaited_by ? awaited_by : twin->awaited_by;
        return row;
    }
    uint8_t *state =
        row.queue < QUEUE_COLLECTIVE ? &settling->summary->queue_state[row.queue] : NULL;
    if (awaited_by || (state && *state != QUEUE_COMPLETE))
        array_push(settling->added, row);
    if (state && *state != QUEUE_COMPLETE) {
        *state = QUEUE_PARTIAL;
        settling->summary->queue_reason[row.queue] = session_add_string(
            settling->session, "the recorder lists the requests that the program has not seen "
                               "finish, and only some of those of blocking calls");
    }
    return row;
}

/* Takes the requests of one wait out of the copy. */
static void settle_requests(const struct settling *settling, struct call_row *row)
{
    struct record_request *requests = settling->copy->requests;
    struct operation_row only = {0};
    size_t count = 0;
    for (size_t i = 0; requests && i < RECORD_REQUESTS; i++) {
        if (requests[i].state != RECORD_PENDING || requests[i].awaited_by != row->tid)
            continue;
        only = merge_request(settling, &requests[i], row->tid);
        requests[i].state = RECORD_FREE;
        count++;
    }
    if (count)
        row->flags |= CALL_AWAITED_COMPLETE;
    if (count == 1) {
        row->comm = only.comm;
        row->peer = only.peer;
        row->tag = only.tag;
    }
}

static void settle_call(const struct settling *settling, struct call_row *row,
                        const struct record_thread *thread)
{
    const struct record_entry *entry = record_thread_entry(thread, 0);
    if (!entry)
        return;
    const struct mpi_call *call = mpi_call_find(recorded_call_name(entry->message.call));
    if (!call || !text_equal(call->name, session_string(settling->session, row->name)))
        return;
    const bool polls = call->kind == CALL_POLL;
    if (!polls)
        settle_progress(settling, row, entry, thread->in_call);
    if (row->progress == PROGRESS_MOVED || !(thread->in_call || polls))
        return;
    if (!polls)
        fill_arguments(settling, row, entry, call);
    if (mpi_call_argument(call, ARGUMENT_REQUESTS) >= 0 && thread->knows_waits &&
        !(row->flags & CALL_AWAITED_COMPLETE))
        settle_requests(settling, row);
}

/* Completes the rank's call rows, and gathers the operations that the sorted sample lacks. */
static void settle_waits(const struct record_copy *copy, struct session *session,
                         struct sample *sample, operation_list *added)
{
    const uint32_t rank = process_rank(copy->process);
    struct mpi_row *summary = rows_find(&sample->mpi, rank);
    if (!summary)
        return;
    size_t operation_count = 0;
    rows_each (row, &sample->operations, rank)
        operation_count++;
    AUTO_FREE bool *claimed = xcalloc(operation_count + 1, sizeof *claimed);
    const struct settling settling = {copy, session, sample, summary, added, claimed};
    rows_each (row, &sample->calls, rank)
        for (uint32_t i = 0; i < copy->header.thread_limit; i++)
            if (copy->threads[i].tid == row->tid)
                settle_call(&settling, &sample->calls.items[row - sample->calls.items],
                            &copy->threads[i]);
    for (size_t i = 0; copy->requests && i < RECORD_REQUESTS; i++)
        if (copy->requests[i].state == RECORD_PENDING)
            merge_request(&settling, &copy->requests[i], 0);
}

/* Completes the calls and operations of MPI state, so it comes after that collector and after the
 * activity rows. It sorts the sample. */
static void finish(struct collection *collection)
{
    struct session *session = collection->session;
    struct sample *sample = collection->sample;
    AUTO_ARRAY copy_list copies = {0};
    for (size_t i = 0; i < collection->count; i++) {
        struct process *process = collection->processes[i];
        struct record_copy copy;
        if (process_thread_count(process) && record_copy_take(&copy, process))
            array_push(&copies, copy);
    }
    if (copies.count == 0)
        return;
    identify_comms(session, &copies, sample->contents & (SAMPLE_CALLS | SAMPLE_QUEUES));
    sample_sort(sample);
    AUTO_ARRAY operation_list added = {0};
    array_each (copy, &copies) {
        for (uint32_t i = 0; i < copy->header.peer_limit; i++)
            add_traffic(sample, copy, copy->peers[i]);
        add_traffic(sample, copy, copy->header.other_peers);
        add_collectives(session, sample, copy);
        for (uint32_t i = 0; i < copy->header.thread_limit; i++)
            add_history(session, sample, copy, &copy->threads[i]);
        settle_waits(copy, session, sample, &added);
        record_copy_free(copy);
    }
    array_each (operation, &added)
        array_push(&sample->operations, *operation);
    sample_sort(sample);
}

const struct collector recorder_collector = {.contents = SAMPLE_RECORDER, .finish = finish};
