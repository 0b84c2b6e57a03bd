#include "timeline/recorded.h"

#include "base/text.h"
#include "diagnose/words/phrases.h"
#include "runtimes/mpi_calls.h"
#include "tree/label.h"

#include <inttypes.h>

const struct sample *recorded_sample(const struct session *session)
{
    /* Ranks that have ended say nothing, so a later sample may know less than an earlier one. */
    const struct sample *best = NULL;
    size_t most_ranks = 0;
    for (size_t i = session->samples.count; i-- > 0 && most_ranks < session->ranks.count;) {
        const struct sample *sample = &session->samples.items[i];
        size_t ranks = 0;
        array_each (row, &sample->history)
            ranks += row == sample->history.items || row->rank != row[-1].rank;
        if (ranks > most_ranks) {
            best = sample;
            most_ranks = ranks;
        }
    }
    return best;
}

struct message_profile message_profile_build(const struct session *session,
                                             const struct rankset *senders, uint32_t most_buckets)
{
    const struct sample *sample = recorded_sample(session);
    const uint32_t size = session_job_size(session);
    if (!sample || !size || !most_buckets)
        return (struct message_profile){0};
    struct message_profile profile = {.rank_count = size,
                                      .bucket_size = (size - 1) / most_buckets + 1};
    profile.buckets = (size - 1) / profile.bucket_size + 1;
    profile.cells = xcalloc((size_t)profile.buckets * profile.buckets, sizeof *profile.cells);
    array_each (row, &sample->traffic) {
        if (row->peer.state != VALUE_KNOWN || row->peer.number >= size || row->rank >= size ||
            (senders && !rankset_contains(senders, row->rank)))
            continue;
        struct message_cell *cell =
            &profile.cells[(size_t)(row->rank / profile.bucket_size) * profile.buckets +
                           row->peer.number / profile.bucket_size];
        cell->messages += row->messages;
        cell->bytes += row->bytes;
        profile.total.messages += row->messages;
        profile.total.bytes += row->bytes;
        if (cell->messages > profile.most.messages)
            profile.most.messages = cell->messages;
        if (cell->bytes > profile.most.bytes)
            profile.most.bytes = cell->bytes;
    }
    return profile;
}

void message_profile_free(struct message_profile *profile)
{
    free(profile->cells);
    *profile = (struct message_profile){0};
}

static const char *peer_preposition(const char *name)
{
    const struct mpi_call *call = mpi_call_find(name);
    if (call && mpi_call_is_rooted(call))
        return "with root";
    return strcasestr(name, "send") ? "to" : "from";
}

static void append_arguments(struct buffer *out, const struct session *session,
                             const struct history_row *row)
{
    const char *preposition = peer_preposition(session_string(session, row->name));
    if (row->peer.state == VALUE_KNOWN)
        buffer_printf(out, " %s %u", preposition, row->peer.number);
    else if (row->peer.state != VALUE_UNKNOWN)
        buffer_printf(out, " %s %s", preposition, phrase_peer(row->peer).text);
    if (row->tag.state == VALUE_KNOWN || row->tag.state == VALUE_ANY)
        buffer_printf(out, ", %s", phrase_tag(row->tag).text);
    if (row->has_bytes) {
        buffer_puts(out, ", ");
        text_append_bytes(out, row->bytes);
    }
    const struct comm *comm = session_comm(session, row->comm);
    if (comm->name && !(comm->flags & COMM_WORLD)) {
        buffer_printf(out, " on %s", session_string(session, comm->name));
    } else if (comm->members && !(comm->flags & COMM_WORLD)) {
        const struct rankset members = session_rankset(session, comm->members);
        buffer_puts(out, " among ranks ");
        rankset_format(out, &members, 24);
    }
}

void history_append_call(struct buffer *out, const struct session *session,
                         const struct history_row *row)
{
    buffer_puts(out, session_string(session, row->name));
    append_arguments(out, session, row);
    if (row->site) {
        const struct frame *frame = session_stack_frame(session, row->site);
        buffer_puts(out, ", in ");
        frame_append_name(out, session, frame, DETAIL_FUNCTION, true);
        if (frame->file && frame->line) {
            buffer_puts(out, " (");
            frame_append_source_location(out, session, frame);
            buffer_putc(out, ')');
        }
    }
    if (row->repeats)
        buffer_printf(out, ", %" PRIu64 " times", row->repeats + 1);
    if (row->unfinished)
        buffer_puts(out, ", not returned");
}
