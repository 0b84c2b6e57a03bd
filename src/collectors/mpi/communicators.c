#include "collectors/mpi/communicators.h"

#include "base/hash.h"

struct roster {
    const struct ghost_group *group;
    const int32_t *members; /* NULL while a ghost has yet to list them */
    struct comm comm;       /* without a name; made when it is first needed */
    bool has_comm;
};

struct communicators {
    ARRAY(struct roster) rosters;
    inquiry_list follow_ups;
};

/* A process never has two communicators with one context id, so the id and one member identify
 * a communicator, even among the siblings of a split. */
static bool same_communicator(const struct ghost_group *a, const struct ghost_group *b)
{
    return a == b ||
           (a->context != GHOST_NONE && a->context == b->context && a->leader == b->leader &&
            a->leader >= 0 && a->size == b->size && a->remote_size == b->remote_size);
}

static struct roster *roster_of(struct communicators *all, const struct ghost_group *group)
{
    array_each (roster, &all->rosters)
        if (same_communicator(roster->group, group))
            return roster;
    return NULL;
}

/* 0 if a member belongs to another job, as after MPI_Comm_spawn. */
static rankset_id add_members(struct session *session, const int32_t *members, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        if (members[i] < 0 || members[i] >= SESSION_MAX_RANKS)
            return 0;
    AUTO_RANKSET set = rankset_from_ranks((const uint32_t *)members, (size_t)count);
    return session_add_rankset(session, &set);
}

static uint64_t order_of(const int32_t *members, int32_t count)
{
    for (int32_t i = 1; i < count; i++)
        if (members[i] < members[i - 1])
            return hash_bytes(0, members, (size_t)count * sizeof *members) | 1;
    return 0;
}

static struct comm comm_of(struct roster *roster, struct session *session)
{
    const struct ghost_group *group = roster->group;
    if (!roster->has_comm)
        roster->comm = (struct comm){
            .members = add_members(session, roster->members, group->size),
            .remote = add_members(session, roster->members + group->size, group->remote_size),
            .order = order_of(roster->members, group->size)};
    roster->has_comm = true;
    return roster->comm;
}

static void take_rosters(struct communicators *all, const struct inquiry *inquiry)
{
    const struct ghost_group *group;
    for (int64_t i = 0; (group = inquiry_group(inquiry, i)); i++) {
        struct roster *roster = roster_of(all, group);
        if (group->first_member == GHOST_NONE || (roster && roster->members))
            continue;
        if (!roster)
            roster = array_push(&all->rosters, (struct roster){.group = group});
        roster->members = &inquiry->exchange->members[group->first_member];
    }
}

static void ask_for_missing(struct communicators *all, const struct inquiry *inquiry)
{
    struct inquiry *follow_up = NULL;
    const struct ghost_group *group;
    for (int64_t i = 0; (group = inquiry_group(inquiry, i)); i++) {
        if (group->is_world_order || group->context == GHOST_NONE || roster_of(all, group))
            continue;
        if (!follow_up) {
            struct mpi_library library = mpi_library_find(inquiry->process);
            follow_up = inquiry_create(inquiry->process, &library, TASK_MEMBERS);
            array_push(&all->follow_ups, follow_up);
        }
        inquiry_ask(follow_up, SUBJECT_COMM, group->handle, false);
        array_push(&all->rosters, (struct roster){.group = group});
    }
}

struct communicators *communicators_gather(const inquiry_list *answered)
{
    struct communicators *all = xcalloc(1, sizeof *all);
    array_each (inquiry, answered)
        take_rosters(all, *inquiry);
    array_each (inquiry, answered)
        ask_for_missing(all, *inquiry);
    inquiries_run(&all->follow_ups);
    array_each (inquiry, &all->follow_ups)
        take_rosters(all, *inquiry);
    return all;
}

void communicators_destroy(struct communicators *communicators)
{
    if (!communicators)
        return;
    array_each (inquiry, &communicators->follow_ups)
        inquiry_destroy(*inquiry);
    array_free(&communicators->follow_ups);
    array_free(&communicators->rosters);
    free(communicators);
}

static rankset_id add_first_ranks(struct session *session, uint32_t count)
{
    AUTO_RANKSET set = {0};
    if (count && count <= SESSION_MAX_RANKS)
        rankset_add_range(&set, 0, count - 1);
    return session_add_rankset(session, &set);
}

struct group_view communicators_view(struct communicators *communicators, struct session *session,
                                     const struct inquiry *inquiry, int64_t index)
{
    const struct ghost_group *group = inquiry_group(inquiry, index);
    if (!group)
        return (struct group_view){0};
    struct group_view view = {.is_inter = group->remote_size > 0,
                              .has_world_order = group->is_world_order};
    view.peer_count = (uint32_t)(view.is_inter ? group->remote_size : group->size);
    struct comm comm = {0};
    struct roster *roster = roster_of(communicators, group);
    if (view.has_world_order) {
        comm.members = add_first_ranks(session, view.peer_count);
    } else if (roster && roster->members) {
        comm = comm_of(roster, session);
        view.peers = roster->members + (view.is_inter ? group->size : 0);
    }
    comm.name = session_add_string(session, group->name);
    comm.context = group->context == GHOST_NONE ? 0 : (uint64_t)group->context;
    comm.flags = (group->context == GHOST_NONE ? 0 : COMM_HAS_CONTEXT) |
                 (view.is_inter ? COMM_INTER : 0) | (group->context == 0 ? COMM_WORLD : 0);
    view.comm = session_add_comm(session, &comm);
    return view;
}

struct group_view communicators_world(struct session *session, uint32_t size)
{
    struct comm comm = {.members = add_first_ranks(session, size),
                        .name = session_add_string(session, "MPI_COMM_WORLD"),
                        .flags = COMM_HAS_CONTEXT | COMM_WORLD};
    return (struct group_view){.comm = session_add_comm(session, &comm),
                               .has_world_order = true,
                               .peer_count = size ? size : SESSION_MAX_RANKS};
}

struct mpi_value group_view_world_rank(const struct group_view *view, int64_t rank)
{
    if (rank < 0 || rank >= view->peer_count || (!view->has_world_order && !view->peers))
        return (struct mpi_value){0};
    int64_t world_rank = view->has_world_order ? rank : view->peers[rank];
    bool in_job = world_rank >= 0 && world_rank < SESSION_MAX_RANKS;
    return in_job ? mpi_value_of((uint32_t)world_rank) : (struct mpi_value){0};
}
