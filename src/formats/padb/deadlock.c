/* Which members of each communicator are in which collective call. */
#include "formats/padb/comms.h"
#include "formats/padb/grouping.h"

#include "base/map.h"
#include "runtimes/mpi_calls.h"

#include <inttypes.h>
#include <string.h>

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
        if (!groups->items[i].unknown && padb_same_comm(session, groups->items[i].comm, id))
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
            padb_same_comm(view->session, row->comm, call->comm))
            collective.number = row->count;
    add_rank(group, collective, call->rank);
    rankset_add(&group->inside, call->rank);
}

static void add_completed(const struct padb_view *view, struct group *group)
{
    array_each (row, &view->sample->collectives) {
        const struct mpi_call *last = mpi_call_find(session_string(view->session, row->last));
        if (last && row->comm && padb_same_comm(view->session, row->comm, group->comm) &&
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
        const int64_t local = padb_local_rank(comm, rank);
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
    if (!collective->number)
        return xasprintf("%s a call to %s", collective->completed ? "completed" : "in", name);
    return xasprintf("%s call %" PRIu64 " to %s", collective->completed ? "completed" : "in",
                     collective->number, name);
}

static void append_group(struct buffer *lines, const struct padb_view *view,
                         const struct group *group)
{
    static const char *const is[] = {"is", "are"};
    static const char *const has[] = {"has", "have"};
    static const char *const was[] = {"was", "were"};
    struct padb_comm comm = group->unknown ? (struct padb_comm){.name = "not known"}
                                           : padb_comm_of(view->session, group->comm);
    append_heading(lines, view, &comm);
    AUTO_RANKSET all_unread = sample_unread_ranks(view->sample);
    AUTO_RANKSET unread = rankset_intersection(&all_unread, &comm.members);
    AUTO_RANKSET placed = rankset_union(&unread, &group->inside);
    array_each (collective, &group->collectives) {
        AUTO_FREE char *what = describe(view->session, collective);
        append_members(lines, &comm, &collective->ranks, collective->completed ? has : is, what);
    }
    /* A rank in a collective on a communicator that could not be read may be in this one. */
    array_each (call, &view->sample->calls) {
        const struct mpi_call *known = mpi_call_find(session_string(view->session, call->name));
        if (!call->comm && known && known->kind == CALL_COLLECTIVE)
            rankset_add(&placed, call->rank);
    }
    AUTO_RANKSET absent = rankset_difference(&comm.members, &placed);
    append_members(lines, &comm, &absent, is, "not in a call to the collectives");
    append_members(lines, &comm, &unread, was, "not sampled");
    rankset_free(&comm.members);
}

void padb_write_deadlock(const struct padb_view *view)
{
    group_list groups = find_groups(view);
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
    array_free(&groups);
}
