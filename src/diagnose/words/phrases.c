#include "diagnose/words/phrases.h"

#include "base/short_name.h"
#include "base/text.h"

#include <inttypes.h>

enum { RANK_LIST_WIDTH = 40 };

__attribute__((format(printf, 1, 2))) static struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    AUTO_BUFFER text = {0};
    buffer_print_arguments(&text, format);
    snprintf(phrase.text, sizeof phrase.text, "%s", buffer_text(&text));
    return phrase;
}

struct phrase phrase_ranks(const struct rankset *ranks)
{
    AUTO_BUFFER list = {0};
    rankset_describe(&list, ranks, RANK_LIST_WIDTH);
    return phrase_of("%s", buffer_text(&list));
}

struct phrase phrase_subject(const struct rankset *ranks)
{
    struct phrase phrase = phrase_ranks(ranks);
    phrase.text[0] = 'R';
    return phrase;
}

struct phrase phrase_count(uint64_t count)
{
    return count < 1000 ? phrase_of("%" PRIu64, count)
                        : phrase_of("%s,%03" PRIu64, phrase_count(count / 1000).text, count % 1000);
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

void phrase_site(struct buffer *out, const char *before, const struct session *session,
                 stack_id site, bool with_line)
{
    const struct frame *frame = session_stack_frame(session, site);
    const char *path = session_string(session, session_module(session, frame->module)->path);
    buffer_puts(out, before);
    if (frame->function)
        short_name_append(out, session_string(session, frame->function));
    else if (*path)
        buffer_printf(out, "%s+0x%" PRIx64, text_basename(path), frame->offset);
    else
        buffer_puts(out, "unknown code");
    if (with_line)
        append_line(out, session, frame);
}

void phrase_caller(struct buffer *out, const struct session *session, stack_id site)
{
    const struct frame *frame = session_stack_frame(session, site);
    if (append_line(out, session, frame) || !frame->function)
        return;
    phrase_site(out, " (from ", session, site, false);
    buffer_putc(out, ')');
}

bool sample_uses_c10d(const struct sample *sample)
{
    return sample->calls.count && sample->calls.items->flags & CALL_OF_C10D;
}

const char *library_name(const struct sample *sample)
{
    return sample_uses_c10d(sample) ? "torch.distributed" : "MPI";
}

const char *comm_name(const struct session *session, comm_id id)
{
    const struct comm *comm = session_comm(session, id);
    if (!comm->name && comm->flags & COMM_WORLD)
        return "MPI_COMM_WORLD";
    return session_string(session, comm->name);
}

void phrase_comm(struct buffer *out, const char *before, const struct session *session, comm_id id)
{
    const struct comm *comm = session_comm(session, id);
    const char *name = comm_name(session, id);
    struct rankset members = session_rankset(session, comm->members);
    struct rankset remote = session_rankset(session, comm->remote);
    buffer_puts(out, before);
    if (comm->flags & COMM_PROCESS_GROUP && comm->flags & COMM_WORLD)
        buffer_puts(out, "the default process group");
    else if (comm->flags & COMM_PROCESS_GROUP)
        buffer_printf(out, "the process group \"%s\" of %s", name, phrase_ranks(&members).text);
    else if (text_starts_with(name, "MPI_COMM_"))
        buffer_puts(out, name);
    else if (*name)
        buffer_printf(out, "the communicator \"%s\"", name);
    else if (!members.count)
        buffer_puts(out, "an unknown communicator");
    else if (remote.count)
        buffer_printf(out, "the intercommunicator from %s to %s", phrase_ranks(&members).text,
                      phrase_ranks(&remote).text);
    else if (comm->flags & COMM_HAS_CONTEXT)
        buffer_printf(out, "communicator #%" PRIu64 " of %s", comm->context,
                      phrase_ranks(&members).text);
    else
        buffer_printf(out, "the group of %s", phrase_ranks(&members).text);
}

struct phrase phrase_peer(struct mpi_value peer)
{
    if (peer.state == VALUE_KNOWN)
        return phrase_of("rank %u", peer.number);
    if (peer.state == VALUE_NONE)
        return phrase_of("MPI_PROC_NULL");
    return phrase_of(peer.state == VALUE_ANY ? "any rank" : "an unknown rank");
}

struct phrase phrase_tag(struct mpi_value tag)
{
    if (tag.state == VALUE_KNOWN)
        return phrase_of("tag %u", tag.number);
    return phrase_of(tag.state == VALUE_ANY ? "any tag" : "unknown tag");
}

struct phrase phrase_signal(int number)
{
    return phrase_of("signal %d (%s)", number, strsignal(number));
}

void phrase_near_miss(struct buffer *out, const struct session *session,
                      const struct operation *one, struct counterpart other)
{
    const struct operation *send = one->kind == OPERATION_RECEIVE ? other.message : one;
    const struct operation *receive = send == one ? other.message : one;
    bool arrived = send->kind == OPERATION_UNEXPECTED;
    buffer_printf(out, "Rank %u %s %s", arrived ? send->peer.number : send->rank,
                  arrived ? "has sent" : "sends", phrase_tag(send->tag).text);
    if (other.fit != FIT_OTHER_TAG)
        phrase_comm(out, " on ", session, send->group);
    buffer_printf(out, " to rank %u, while rank %u receives %s", receive->rank, receive->rank,
                  phrase_tag(receive->tag).text);
    if (other.fit != FIT_OTHER_TAG)
        phrase_comm(out, " on ", session, receive->group);
    buffer_printf(out, " from %s.", phrase_peer(receive->peer).text);
}
