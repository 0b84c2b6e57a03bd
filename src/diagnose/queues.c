#include "diagnose/queues.h"

#include "base/text.h"
#include "diagnose/words/phrases.h"

enum { NEAR_MISSES_SHOWN = 8 };

struct merger {
    const struct session *session;
    const struct sample *sample;
    const struct rankset *chosen;
    struct messages messages;
    /* How many ranks name each peer, and each distance to one. A peer is named by its distance
     * where many ranks share that, so that a halo exchange is one line. */
    struct map by_peer, by_distance;
    queue_lines lines;
    struct intern texts; /* of the lines since the last heading */
    size_t section;      /* where those start */
};

const char *queue_name(unsigned queue)
{
    static const char *const names[] = {"send", "receive", "unexpected", "collective"};
    return names[queue];
}

static void add_heading(struct merger *merger, char *text)
{
    array_push(&merger->lines, (struct queue_line){.kind = QUEUE_LINE_HEADING, .text = text});
    merger->section = merger->lines.count;
    intern_free(&merger->texts);
}

/* Adds the rank to the section's line with this text, and empties the text. */
static void add_line(struct merger *merger, enum queue_line_kind kind, uint32_t rank,
                     struct buffer *text)
{
    size_t index = merger->section + intern_add(&merger->texts, text->data, text->length) - 1;
    if (index == merger->lines.count)
        array_push(&merger->lines, (struct queue_line){.kind = kind, .text = xstrdup(text->data)});
    rankset_add(&merger->lines.items[index].ranks, rank);
    buffer_truncate(text, 0);
}

static uint64_t distance_of(const struct operation *message)
{
    return map_key(message->kind, message->peer.number - message->rank);
}

static void count_peer(struct merger *merger, const struct operation *message)
{
    if (message->peer.state != VALUE_KNOWN)
        return;
    /* Each value is a count of ranks, and the last of them, so that a rank counts once. */
    uint64_t *slots[] = {map_slot(&merger->by_peer, map_key(message->kind, message->peer.number)),
                         map_slot(&merger->by_distance, distance_of(message))};
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        if ((uint32_t)*slots[i] != message->rank + 1)
            *slots[i] = map_key((uint32_t)(*slots[i] >> 32) + 1, message->rank + 1);
}

static void append_peer(struct buffer *out, const struct merger *merger,
                        const struct operation *message)
{
    enum { WORTH_MERGING = 4 };
    buffer_puts(out, message->kind == OPERATION_SEND ? "to " : "from ");
    const uint64_t *same_peer =
        map_find(&merger->by_peer, map_key(message->kind, message->peer.number));
    const uint64_t *same_distance = map_find(&merger->by_distance, distance_of(message));
    if (message->peer.state == VALUE_KNOWN && same_peer && same_distance &&
        *same_distance >> 32 >= WORTH_MERGING && *same_distance >> 32 > *same_peer >> 32)
        buffer_printf(out, "own rank%+d", (int32_t)(message->peer.number - message->rank));
    else
        buffer_puts(out, phrase_peer(message->peer).text);
    buffer_printf(out, ", %s", phrase_tag(message->tag).text);
}

static void describe_call(struct buffer *out, const struct merger *merger,
                          const struct call_row *call)
{
    const struct session *session = merger->session;
    struct operation halves[2];
    size_t count =
        mpi_call_messages(mpi_call_find(session_string(session, call->name)), call, halves);
    count += c10d_call_message(session, call, halves);
    buffer_puts(out, call->name ? session_string(session, call->name) : "an unknown MPI call");
    for (size_t i = 0; i < count; i++) {
        buffer_puts(out, i ? " and " : " ");
        append_peer(out, merger, &halves[i]);
    }
    if (call->root.state == VALUE_KNOWN)
        buffer_printf(out, " with root %u", call->root.number);
    if (call->comm)
        phrase_comm(out, count ? ", on " : " on ", session, call->comm);
}

static void add_calls(struct merger *merger)
{
    add_heading(merger, xstrdup("Calls"));
    AUTO_BUFFER text = {0};
    array_each (process, &merger->sample->processes) {
        if (!rankset_admits(merger->chosen, process->rank))
            continue;
        bool in_call = false;
        rows_each (call, &merger->sample->calls, process->rank) {
            if (!call_is_shown(call))
                continue;
            in_call = true;
            describe_call(&text, merger, call);
            add_line(merger, QUEUE_LINE_ENTRY, call->rank, &text);
        }
        if (in_call)
            continue;
        bool known = rows_find(&merger->sample->mpi, process->rank);
        buffer_puts(&text, known ? "outside MPI" : "unknown");
        add_line(merger, QUEUE_LINE_ENTRY, process->rank, &text);
    }
}

static void describe_message(struct buffer *out, const struct merger *merger,
                             const struct operation *message, size_t repeats)
{
    static const char *const kinds[] = {"pending send", "pending receive", "unexpected message"};
    if (repeats > 1)
        buffer_printf(out, "%zu ", repeats);
    buffer_printf(out, "%s%s ", kinds[message->kind], text_plural(repeats));
    append_peer(out, merger, message);
    if (message->has_bytes) {
        buffer_puts(out, ", ");
        text_append_bytes(out, message->bytes);
    }
}

/* A message, with the number of its communicator's section. */
struct entry {
    uint32_t section;
    const struct operation *message;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *first = left, *second = right;
    const struct operation *a = first->message, *b = second->message;
    const uint64_t keys[][2] = {
        {first->section, second->section},
        {a->rank, b->rank},
        {a->kind, b->kind},
        {map_key(a->peer.state, a->peer.number), map_key(b->peer.state, b->peer.number)},
        {map_key(a->tag.state, a->tag.number), map_key(b->tag.state, b->tag.number)},
        {a->bytes, b->bytes},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

static void add_near_misses(struct merger *merger, const struct entry *entries, size_t count)
{
    AUTO_BUFFER text = {0};
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        const struct operation *one = entries[i].message;
        struct counterpart other = messages_counterpart(&merger->messages, one);
        if (!fit_is_near_miss(other.fit))
            continue;
        /* A pair is told from the receiver's end, if that rank is shown. */
        if (one->kind == OPERATION_SEND && rankset_admits(merger->chosen, other.message->rank))
            continue;
        buffer_puts(&text, "Near miss: ");
        if (found++ < NEAR_MISSES_SHOWN)
            phrase_near_miss(&text, merger->session, one, other);
        else
            buffer_puts(&text, "there are more like these.");
        add_line(merger, QUEUE_LINE_NEAR_MISS, one->rank, &text);
    }
}

static void add_section(struct merger *merger, const struct entry *entries, size_t count)
{
    AUTO_BUFFER text = {0};
    const struct session *session = merger->session;
    const comm_id comm = entries->message->group;
    const struct rankset members = session_rankset(session, session_comm(session, comm)->members);
    phrase_comm(&text, "Messages on ", session, comm);
    if (*comm_name(session, comm) && members.count)
        buffer_printf(&text, " (%s)", phrase_ranks(&members).text);
    add_heading(merger, buffer_take(&text));
    for (size_t i = 0, repeats; i < count; i += repeats) {
        repeats = 1;
        while (i + repeats < count && compare_entries(&entries[i], &entries[i + repeats]) == 0)
            repeats++;
        describe_message(&text, merger, entries[i].message, repeats);
        add_line(merger, QUEUE_LINE_ENTRY, entries[i].message->rank, &text);
    }
    add_near_misses(merger, entries, count);
}

static void add_messages(struct merger *merger)
{
    AUTO_ARRAY ARRAY(struct entry) entries = {0};
    struct intern comms = {0};
    array_each (message, &merger->messages.all) {
        struct comm comm = *session_comm(merger->session, message->group);
        comm.name = 0; /* each rank names a communicator for itself */
        if (rankset_admits(merger->chosen, message->rank))
            array_push(&entries, (struct entry){intern_add(&comms, &comm, sizeof comm), message});
    }
    array_sort(&entries, compare_entries);
    for (size_t start = 0, end = 0; start < entries.count; start = end) {
        while (end < entries.count && entries.items[end].section == entries.items[start].section)
            end++;
        add_section(merger, entries.items + start, end - start);
    }
    intern_free(&comms);
}

const char *queue_absence(const struct session *session, const struct sample *sample, uint32_t rank,
                          unsigned queue)
{
    const struct mpi_row *mpi = rows_find(&sample->mpi, rank);
    const struct process_row *process = rows_find(&sample->processes, rank);
    if (mpi && mpi->queue_state[queue] == QUEUE_COMPLETE)
        return NULL;
    if (mpi && mpi->queue_reason[queue])
        return session_string(session, mpi->queue_reason[queue]);
    if (!(sample->contents & SAMPLE_QUEUES))
        return "the sample holds only stacks";
    if (!process || process->problem != PROBLEM_NONE)
        return "the rank could not be sampled";
    return mpi && !mpi->library ? "the process does not use MPI" : "the queue could not be read";
}

static void describe_queue(struct buffer *out, const struct merger *merger, uint32_t rank,
                           unsigned queue)
{
    static const char *const kinds[] = {"pending sends", "pending receives", "unexpected messages"};
    const struct mpi_row *mpi = rows_find(&merger->sample->mpi, rank);
    const char *reason = queue_absence(merger->session, merger->sample, rank, queue);
    bool any = false;
    rows_each (message, &merger->messages.all, rank)
        any |= message->kind == queue;
    buffer_printf(out, "%s: ", kinds[queue]);
    if (!reason)
        buffer_puts(out, any ? "all are listed above" : "none");
    else if (mpi && mpi->queue_state[queue] == QUEUE_PARTIAL)
        buffer_printf(out, "there may be more than are listed, because %s", reason);
    else
        buffer_printf(out, "unavailable, because %s", reason);
}

static void add_availability(struct merger *merger)
{
    AUTO_BUFFER text = {0};
    add_heading(merger, xstrdup("What could be read"));
    for (unsigned queue = 0; queue < MESSAGE_QUEUE_COUNT; queue++) {
        array_each (process, &merger->sample->processes) {
            if (!rankset_admits(merger->chosen, process->rank))
                continue;
            describe_queue(&text, merger, process->rank, queue);
            add_line(merger, QUEUE_LINE_NOTE, process->rank, &text);
        }
    }
}

queue_lines queues_merge(const struct session *session, const struct sample *sample,
                         const struct rankset *ranks)
{
    struct merger merger = {.session = session, .sample = sample, .chosen = ranks};
    merger.messages = messages_of_sample(session, sample);
    array_each (message, &merger.messages.all)
        if (rankset_admits(ranks, message->rank))
            count_peer(&merger, message);

    add_calls(&merger);
    add_messages(&merger);
    add_availability(&merger);
    map_free(&merger.by_peer);
    map_free(&merger.by_distance);
    messages_free(&merger.messages);
    intern_free(&merger.texts);
    return merger.lines;
}

void queue_lines_free(queue_lines *lines)
{
    array_each (line, lines) {
        rankset_free(&line->ranks);
        free(line->text);
    }
    array_free(lines);
}
