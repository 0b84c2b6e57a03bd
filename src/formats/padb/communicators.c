/* The two modes that go by communicator, whose members padb numbers by local rank: the messages
 * that are queued on each, and which members are in which collective call. */
#include "base/map.h"
#include "formats/padb/layout.h"
#include "runtimes/mpi_calls.h"

#include <inttypes.h>
#include <string.h>

/* A communicator of the session, or MPI_COMM_WORLD where no call or message names it. */
struct padb_comm {
    const char *name;
    uint64_t context;
    struct rankset members; /* world ranks; empty if not known */
    bool in_order;          /* the members' local ranks follow their world ranks */
};

static bool is_world(const struct session *session, comm_id id)
{
    return !id || session_comm(session, id)->flags & COMM_WORLD;
}

/* Id 0 gives the world. Release the members with rankset_free. */
static struct padb_comm comm_of(const struct session *session, comm_id id)
{
    if (is_world(session, id)) {
        struct padb_comm world = {.name = "MPI_COMM_WORLD", .in_order = true};
        rankset_add_range(&world.members, 0, session_job_size(session) - 1);
        return world;
    }
    const struct comm *comm = session_comm(session, id);
    const struct rankset members = session_rankset(session, comm->members);
    return (struct padb_comm){.name = session_string(session, comm->name),
                              .context = comm->context,
                              .members = rankset_copy(&members),
                              .in_order = !comm->order && !(comm->flags & COMM_INTER)};
}

/* -1 if it is not known. */
static int64_t local_rank(const struct padb_comm *comm, uint32_t world_rank)
{
    int64_t before = 0;
    array_each (range, &comm->members) {
        if (comm->in_order && world_rank >= range->first && world_rank <= range->last)
            return before + world_rank - range->first;
        before += range->last - range->first + 1;
    }
    return -1;
}

/* Whether two ids are one communicator, which its members may have given different names. */
static bool same_comm(const struct session *session, comm_id a, comm_id b)
{
    if (is_world(session, a) || is_world(session, b))
        return is_world(session, a) == is_world(session, b);
    const struct comm *x = session_comm(session, a);
    const struct comm *y = session_comm(session, b);
    return x->context == y->context && x->members == y->members;
}

/* Every rank lists every member, so the table is left out where it would drown the messages. */
enum { MOST_LISTED_MEMBERS = 256 };

static const char *const operation_names[MESSAGE_QUEUE_COUNT] = {"pending_send", "pending_receive",
                                                                 "unexpected_message"};

static void append_comm(struct buffer *lines, size_t number, const struct padb_comm *comm,
                        uint32_t own_rank)
{
    const uint32_t size = rankset_size(&comm->members);
    padb_line(lines, "comm%zu: name: '%s'", number, comm->name);
    if (local_rank(comm, own_rank) >= 0)
        padb_line(lines, "comm%zu: rank: '%" PRId64 "'", number, local_rank(comm, own_rank));
    if (size > 0)
        padb_line(lines, "comm%zu: size: '%u'", number, size);
    padb_line(lines, "comm%zu: id: '%#" PRIx64 "'", number, comm->context);
    if (!comm->in_order || size < 2 || size > MOST_LISTED_MEMBERS)
        return;
    uint32_t local = 0;
    rankset_each (rank, &comm->members)
        padb_line(lines, "comm%zu: Rank: local %u global %u", number, local++, rank);
}

/* As the message queue interface numbers them, -1 is a wildcard. What we could not read is "?". */
static char *value_text(struct mpi_value value, int64_t number)
{
    if (value.state == VALUE_ANY || value.state == VALUE_NONE)
        return xstrdup(value.state == VALUE_ANY ? "-1" : "-2");
    return value.state == VALUE_KNOWN && number >= 0 ? xasprintf("%" PRId64, number) : xstrdup("?");
}

static void append_message(struct buffer *lines, size_t number, const struct padb_comm *comm,
                           const struct operation_row *row)
{
    AUTO_FREE char *local = value_text(row->peer, local_rank(comm, row->peer.number));
    AUTO_FREE char *global = value_text(row->peer, row->peer.number);
    AUTO_FREE char *tag = value_text(row->tag, row->tag.number);
    AUTO_FREE char *size = row->has_bytes ? xasprintf("%" PRIu64, row->bytes) : xstrdup("?");
    padb_line(lines, "msg%zu: Operation %d (%s) status 0 (pending)", number, row->queue,
              operation_names[row->queue]);
    padb_line(lines, "msg%zu: Rank local %s global %s", number, local, global);
    padb_line(lines, "msg%zu: Size desired %s", number, size);
    padb_line(lines, "msg%zu: tag_wild %d", number, row->tag.state == VALUE_ANY);
    padb_line(lines, "msg%zu: Tag desired %s", number, tag);
    padb_line(lines, "msg%zu: system_buffer %d", number, row->queue == QUEUE_UNEXPECTED);
}

static void add_comm(const struct session *session, id_array *comms, comm_id id)
{
    array_each (known, comms)
        if (same_comm(session, *known, id))
            return;
    array_push(comms, id);
}

static void append_messages(const struct padb_view *view, uint32_t rank, const id_array *comms,
                            size_t index, struct buffer *lines)
{
    const struct mpi_row *mpi = rows_find(&view->sample->mpi, rank);
    const bool is_named = index < comms->count;
    struct padb_comm comm = is_named ? comm_of(view->session, comms->items[index])
                                     : (struct padb_comm){.name = "(not known)"};
    if (is_named)
        append_comm(lines, index, &comm,
                    mpi && mpi->world_rank.state == VALUE_KNOWN ? mpi->world_rank.number : rank);
    size_t number = 0;
    rows_each (row, &view->sample->operations, rank) {
        const bool belongs =
            is_named ? row->comm && same_comm(view->session, row->comm, comms->items[index])
                     : !row->comm;
        if (!belongs || row->queue >= MESSAGE_QUEUE_COUNT)
            continue;
        if (!is_named && number == 0)
            padb_line(lines, "comm%zu: name: '%s'", index, comm.name);
        append_message(lines, number++, &comm, row);
    }
    rankset_free(&comm.members);
}

static void append_limits(const struct padb_view *view, uint32_t rank, struct buffer *lines)
{
    const struct mpi_row *mpi = rows_find(&view->sample->mpi, rank);
    if (!mpi)
        padb_line(lines, "Message queues unavailable, because this rank's MPI state was not read");
    for (size_t queue = 0; mpi && queue < MESSAGE_QUEUE_COUNT; queue++)
        if (mpi->queue_state[queue] != QUEUE_COMPLETE)
            padb_line(lines, "Queue %zu (%s) %s, because %s", queue, operation_names[queue],
                      mpi->queue_state[queue] == QUEUE_PARTIAL ? "may be incomplete"
                                                               : "unavailable",
                      session_string(view->session, mpi->queue_reason[queue]));
}

static void append_rank(const struct padb_view *view, void *context, uint32_t rank,
                        struct buffer *lines)
{
    (void)context;
    AUTO_ARRAY id_array comms = {0};
    array_push(&comms, 0);
    rows_each (call, &view->sample->calls, rank)
        add_comm(view->session, &comms, call->comm);
    rows_each (operation, &view->sample->operations, rank)
        add_comm(view->session, &comms, operation->comm);
    /* The turn after the last is for messages whose communicator is not known. */
    for (size_t index = 0; index <= comms.count; index++)
        append_messages(view, rank, &comms, index, lines);
    append_limits(view, rank, lines);
}

void padb_write_queues(const struct padb_view *view)
{
    padb_write_by_rank(view, append_rank, NULL);
}

struct collective {
    string_id name;
    uint64_t number; /* among the communicator's collective calls; 0 without the recorder */
    bool completed;
    struct rankset ranks;
};

struct group {
    comm_id comm;
    bool unknown;          /* the calls whose communicator could not be read */
    struct rankset inside; /* the ranks that are in one of its collectives now */
    ARRAY(struct collective) collectives;
};

typedef ARRAY(struct group) group_list;

static struct group *group_of(group_list *groups, struct map *index, const struct session *session,
                              comm_id id)
{
    uint64_t *number = map_slot(index, id);
    for (size_t i = 0; id && !*number && i < groups->count; i++)
        if (!groups->items[i].unknown && same_comm(session, groups->items[i].comm, id))
            *number = i + 1;
    if (!*number) {
        array_push(groups, (struct group){.comm = id, .unknown = !id});
        *number = groups->count;
    }
    return &groups->items[*number - 1];
}

static void add_rank(struct group *group, struct collective wanted, uint32_t rank)
{
    array_each (known, &group->collectives) {
        if (known->name == wanted.name && known->number == wanted.number &&
            known->completed == wanted.completed) {
            rankset_add(&known->ranks, rank);
            return;
        }
    }
    rankset_add(&array_push(&group->collectives, wanted)->ranks, rank);
}

static void add_call(const struct padb_view *view, struct group *group, const struct call_row *call)
{
    struct collective collective = {.name = call->name};
    rows_each (row, &view->sample->collectives, call->rank)
        if (call->comm && row->last == call->name &&
            same_comm(view->session, row->comm, call->comm))
            collective.number = row->count;
    add_rank(group, collective, call->rank);
    rankset_add(&group->inside, call->rank);
}

static void add_completed(const struct padb_view *view, struct group *group)
{
    array_each (row, &view->sample->collectives) {
        const struct mpi_call *last = mpi_call_find(session_string(view->session, row->last));
        if (last && row->comm && same_comm(view->session, row->comm, group->comm) &&
            !rankset_contains(&group->inside, row->rank))
            add_rank(
                group,
                (struct collective){.name = row->last, .number = row->count, .completed = true},
                row->rank);
    }
}

static group_list find_groups(const struct padb_view *view)
{
    group_list groups = {0};
    struct map index = {0};
    array_push(&groups, (struct group){0});
    array_each (call, &view->sample->calls) {
        const struct mpi_call *known = mpi_call_find(session_string(view->session, call->name));
        const bool is_collective =
            known && mpi_call_is_collective(known) && (call->flags & CALL_IS_CURRENT);
        if (is_collective && (known->kind == CALL_INIT || known->kind == CALL_FINALIZE))
            add_call(view, groups.items, call);
        else if (is_collective)
            add_call(view, group_of(&groups, &index, view->session, call->comm), call);
        else if (call->comm)
            group_of(&groups, &index, view->session, call->comm);
    }
    array_each (group, &groups)
        if (!group->unknown && group->inside.count > 0)
            add_completed(view, group);
    map_free(&index);
    return groups;
}

/* `verbs` is for one member, then for several. */
static void append_members(struct buffer *lines, const struct padb_comm *comm,
                           const struct rankset *ranks, const char *const verbs[2],
                           const char *what)
{
    AUTO_RANKSET members = {0};
    rankset_each (rank, ranks) {
        const int64_t local = local_rank(comm, rank);
        rankset_add(&members, local < 0 ? rank : (uint32_t)local);
    }
    const bool several = rankset_size(ranks) > 1;
    const uint32_t size = rankset_size(&comm->members);
    AUTO_FREE char *list = several ? padb_ranks(&members) : rankset_text(&members, 0);
    AUTO_FREE char *sized = size ? xasprintf(" (size %u)", size) : xstrdup("");
    if (ranks->count > 0)
        padb_line(lines, "Group member%s %s%s %s %s.", several ? "s" : "", list, sized,
                  verbs[several], what);
}

static void append_heading(struct buffer *lines, const struct padb_view *view,
                           const struct padb_comm *comm)
{
    padb_line(lines, "Information for group '%#" PRIx64 "' (%s)", comm->context, comm->name);
    if (!comm->in_order)
        padb_line(lines, "Members are given as world ranks.");
    if (!view->settings->show_group_members || !comm->in_order)
        return;
    padb_line(lines, "group has %u members", rankset_size(&comm->members));
    uint32_t local = 0;
    rankset_each (rank, &comm->members)
        padb_line(lines, "group member[%u] => grank[%u]", local++, rank);
}

static char *describe(const struct session *session, const struct collective *collective)
{
    const char *name = session_string(session, collective->name) + strlen("MPI_");
    const char *verb = collective->completed ? "completed" : "in";
    return collective->number
               ? xasprintf("%s call %" PRIu64 " to %s", verb, collective->number, name)
               : xasprintf("%s a call to %s", verb, name);
}

static void append_group(struct buffer *lines, const struct padb_view *view,
                         const struct group *group)
{
    static const char *const is[] = {"is", "are"};
    static const char *const has[] = {"has", "have"};
    static const char *const was[] = {"was", "were"};
    struct padb_comm comm = group->unknown ? (struct padb_comm){.name = "not known"}
                                           : comm_of(view->session, group->comm);
    append_heading(lines, view, &comm);
    AUTO_RANKSET all_unread = sample_unread_ranks(view->sample);
    AUTO_RANKSET unread = rankset_intersection(&all_unread, &comm.members);
    AUTO_RANKSET accounted = rankset_union(&unread, &group->inside);
    array_each (collective, &group->collectives) {
        AUTO_FREE char *what = describe(view->session, collective);
        append_members(lines, &comm, &collective->ranks, collective->completed ? has : is, what);
    }
    /* A rank in a collective on a communicator that could not be read may be in this one. */
    array_each (call, &view->sample->calls) {
        const struct mpi_call *known = mpi_call_find(session_string(view->session, call->name));
        if (!call->comm && known && known->kind == CALL_COLLECTIVE)
            rankset_add(&accounted, call->rank);
    }
    AUTO_RANKSET absent = rankset_difference(&comm.members, &accounted);
    append_members(lines, &comm, &absent, is, "not in a call to the collectives");
    append_members(lines, &comm, &unread, was, "not sampled");
    rankset_free(&comm.members);
}

void padb_write_deadlock(const struct padb_view *view)
{
    AUTO_ARRAY group_list groups = find_groups(view);
    AUTO_BUFFER lines = {0};
    size_t in_use = 0;
    array_each (group, &groups) {
        in_use += group->collectives.count > 0;
        if (group->collectives.count > 0 || view->settings->show_all_groups)
            append_group(&lines, view, group);
        array_each (collective, &group->collectives)
            rankset_free(&collective->ranks);
        array_free(&group->collectives);
        rankset_free(&group->inside);
    }
    if (view->sample->mpi.count == 0)
        padb_line(&lines, "Total: 0 communicators, no communication data recorded.");
    else
        padb_line(&lines, "Total: %zu communicators of which %zu %s in use.", groups.count, in_use,
                  in_use == 1 ? "is" : "are");
    fputs(lines.data, view->out);
}
