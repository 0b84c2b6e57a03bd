#include "diagnose/words/phrases.h"

#include "base/short_name.h"
#include "base/text.h"

#include <inttypes.h>

enum { RANK_LIST_WIDTH = 40 };

struct rank_phrase phrase_ranks(const struct rankset *ranks)
{
    struct rank_phrase phrase;
    AUTO_BUFFER list = {0};
    rankset_format(&list, ranks, RANK_LIST_WIDTH);
    if (text_ends_with(buffer_text(&list), "..."))
        buffer_printf(&list, " (%u in all)", rankset_size(ranks));
    snprintf(phrase.text, sizeof phrase.text, "rank%s %s", verb_for(ranks, "", "s"),
             buffer_text(&list));
    return phrase;
}

struct rank_phrase phrase_subject(const struct rankset *ranks)
{
    struct rank_phrase phrase = phrase_ranks(ranks);
    phrase.text[0] = 'R';
    return phrase;
}

void phrase_count(struct buffer *out, uint64_t count)
{
    uint64_t unit = 1;
    while (count / unit >= 1000)
        unit *= 1000;
    buffer_printf(out, "%" PRIu64, count / unit);
    for (unit /= 1000; unit; unit /= 1000)
        buffer_printf(out, ",%03" PRIu64, count / unit % 1000);
}

static void append_function(struct buffer *out, const struct session *session,
                            const struct frame *frame)
{
    const char *path = session_string(session, session_module(session, frame->module)->path);
    if (frame->function)
        short_name_append(out, session_string(session, frame->function));
    else if (*path)
        buffer_printf(out, "%s+0x%" PRIx64, text_basename(path), frame->offset);
    else
        buffer_puts(out, "unknown code");
}

static bool append_line(struct buffer *out, const struct session *session,
                        const struct frame *frame)
{
    if (!frame->file || !frame->line)
        return false;
    buffer_printf(out, " (%s:%u)", text_basename(session_string(session, frame->file)),
                  frame->line);
    return true;
}

void phrase_site(struct buffer *out, const struct session *session, stack_id site, bool with_line)
{
    const struct frame *frame = session_stack_frame(session, site);
    append_function(out, session, frame);
    if (with_line)
        append_line(out, session, frame);
}

void phrase_caller(struct buffer *out, const struct session *session, stack_id site)
{
    const struct frame *frame = session_stack_frame(session, site);
    if (append_line(out, session, frame) || !frame->function)
        return;
    buffer_puts(out, " (from ");
    append_function(out, session, frame);
    buffer_putc(out, ')');
}

const char *comm_name(const struct session *session, comm_id id)
{
    const struct comm *comm = session_comm(session, id);
    if (!comm->name && comm->flags & COMM_WORLD)
        return "MPI_COMM_WORLD";
    return session_string(session, comm->name);
}

void phrase_comm(struct buffer *out, const struct session *session, comm_id id)
{
    const struct comm *comm = session_comm(session, id);
    const char *name = comm_name(session, id);
    struct rankset members = session_rankset(session, comm->members);
    if (text_starts_with(name, "MPI_COMM_")) {
        buffer_puts(out, name);
    } else if (*name) {
        buffer_printf(out, "the communicator \"%s\"", name);
    } else if (!members.count) {
        buffer_puts(out, "an unknown communicator");
    } else if (comm->flags & COMM_HAS_CONTEXT) {
        buffer_printf(out, "communicator #%" PRIu64 " of %s", comm->context,
                      phrase_ranks(&members).text);
    } else {
        buffer_printf(out, "the group of %s", phrase_ranks(&members).text);
    }
}

void phrase_peer(struct buffer *out, struct mpi_value peer)
{
    if (peer.state == VALUE_KNOWN)
        buffer_printf(out, "rank %u", peer.number);
    else if (peer.state == VALUE_NONE)
        buffer_puts(out, "MPI_PROC_NULL");
    else
        buffer_puts(out, peer.state == VALUE_ANY ? "any rank" : "an unknown rank");
}

void phrase_tag(struct buffer *out, struct mpi_value tag)
{
    if (tag.state == VALUE_KNOWN)
        buffer_printf(out, "tag %u", tag.number);
    else
        buffer_puts(out, tag.state == VALUE_ANY ? "any tag" : "unknown tag");
}

static void append_envelope(struct buffer *out, const struct session *session,
                            const struct operation *message, enum fit fit)
{
    phrase_tag(out, message->tag);
    if (fit == FIT_OTHER_TAG)
        return;
    buffer_puts(out, " on ");
    phrase_comm(out, session, message->group);
}

void phrase_near_miss(struct buffer *out, const struct session *session,
                      const struct operation *one, struct counterpart other)
{
    const struct operation *send = one->kind == OPERATION_RECEIVE ? other.message : one;
    const struct operation *receive = send == one ? other.message : one;
    bool arrived = send->kind == OPERATION_UNEXPECTED;
    buffer_printf(out, "Rank %u %s ", arrived ? send->peer.number : send->rank,
                  arrived ? "has sent" : "sends");
    append_envelope(out, session, send, other.fit);
    buffer_printf(out, " to rank %u, while rank %u receives ", receive->rank, receive->rank);
    append_envelope(out, session, receive, other.fit);
    buffer_puts(out, " from ");
    phrase_peer(out, receive->peer);
    buffer_putc(out, '.');
}
