#include "collectors/recorder/recorder.h"

#include "collectors/recorder/copy.h"
#include "sampler/rows/rows.h"
#include "symbols/object.h"

typedef ARRAY(struct record_copy) copy_list;

static void ask_about_comms(struct record_copy *copy)
{
    for (uint32_t slot = 1; slot < copy->header.comm_limit; slot++) {
        if (copy->comms[slot].serial && !copy->inquiry) {
            const struct mpi_library library = mpi_library_find(copy->process);
            copy->inquiry = inquiry_create(copy->process, &library, 0);
        }
        copy->lookups[slot] =
            copy->comms[slot].serial
                ? inquiry_ask(copy->inquiry, SUBJECT_COMM, copy->comms[slot].handle, false)
                : GHOST_NONE;
    }
}

/* The recorder knows only handles. Ghosts turn them into the same communicators as they find in the
 * arguments of calls, so that the two kinds of row can be compared. */
static void identify_comms(struct session *session, copy_list *copies, bool use_ghosts)
{
    inquiry_list inquiries = {0};
    array_each (copy, copies) {
        if (use_ghosts)
            ask_about_comms(copy);
        if (copy->inquiry)
            array_push(&inquiries, copy->inquiry);
    }
    inquiries_run(&inquiries);
    struct communicators *all = communicators_gather(&inquiries);
    array_each (copy, copies) {
        copy->comm_ids[0] = communicators_world(session, copy->header.world_size).comm;
        for (uint32_t slot = 1; copy->inquiry && slot < copy->header.comm_limit; slot++) {
            const struct ghost_lookup *lookup = inquiry_lookup(copy->inquiry, copy->lookups[slot]);
            if (lookup)
                copy->comm_ids[slot] =
                    communicators_view(all, session, copy->inquiry, lookup->result).comm;
        }
    }
    communicators_destroy(all);
    array_free(&inquiries);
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

static void add_traffic(struct sample *sample, const struct record_copy *copy)
{
    for (uint32_t i = 0; i < copy->header.peer_limit; i++)
        recorder_add_traffic(sample, process_rank(copy->process), &copy->peers[i]);
    recorder_add_traffic(sample, process_rank(copy->process), &copy->header.other_peers);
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
    const struct snapshot site = {.process = process, .frames = &frame, .frame_count = 1};
    return rows_add_stack(session, &site, NULL);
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
                       .peer = record_value(message->peer),
                       .tag = record_value(message->tag),
                       .bytes = message->bytes > 0 ? (uint64_t)message->bytes : 0,
                       .has_bytes = message->bytes >= 0,
                       .repeats = capped(entry->repeats),
                       .unfinished = age == 0 && thread->in_call,
                   });
    }
}

void recorder_add_rows(struct session *session, struct sample *sample,
                       struct process *const *processes, size_t count)
{
    copy_list copies = {0};
    for (size_t i = 0; i < count; i++) {
        struct record_copy copy;
        if (process_thread_count(processes[i]) && record_copy_take(&copy, processes[i]))
            array_push(&copies, copy);
    }
    if (copies.count == 0)
        return;
    identify_comms(session, &copies, sample->contents & (SAMPLE_CALLS | SAMPLE_QUEUES));
    sample_sort(sample);
    operation_list added = {0};
    array_each (copy, &copies) {
        add_traffic(sample, copy);
        add_collectives(session, sample, copy);
        for (uint32_t i = 0; i < copy->header.thread_limit; i++)
            add_history(session, sample, copy, &copy->threads[i]);
        record_copy_settle_waits(copy, session, sample, &added);
        record_copy_free(copy);
    }
    array_each (operation, &added)
        array_push(&sample->operations, *operation);
    array_free(&added);
    array_free(&copies);
    sample_sort(sample);
}
