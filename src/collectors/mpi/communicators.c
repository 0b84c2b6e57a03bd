#include "collectors/mpi/communicators.h"

#include "base/hash.h"

struct member_list {
    const struct reader_group *group;
    const int32_t *members; /* NULL while a reader has yet to list them */
    struct comm comm;       /* without a name; made when it is first needed */
    bool has_comm;
};

struct communicators {
    ARRAY(struct member_list) lists;
    query_list follow_ups;
};

/* A process never has two communicators with one context id, so the id and one member identify
 * a communicator, even among the siblings of a split. */
static bool same_communicator(const struct reader_group *a, const struct reader_group *b)
{
    return a == b ||
           (a->context != READER_NONE && a->context == b->context && a->leader == b->leader &&
            a->leader >= 0 && a->size == b->size && a->remote_size == b->remote_size);
}

static struct member_list *list_of(struct communicators *all, const struct reader_group *group)
{
    array_each (list, &all->lists)
        if (same_communicator(list->group, group))
            return list;
    return NULL;
}

/* The ranks of the job that are not of the process's own world. */
static struct rankset other_worlds(const struct process *process)
{
    struct rankset ranks = {0};
    array_each (world, process_worlds(process))
        if (world->rank != process_world_start(process))
            rankset_add_range(&ranks, world->rank, world->rank + world->size - 1);
    return ranks;
}

/* 0 if a member is not known. Where the library does not say who those of other worlds are, they
 * are known, though not their order, if they are as many as the job has. */
static rankset_id add_members(struct session *session, const struct process *process,
                              const int32_t *members, int32_t count)
{
    AUTO_ARRAY id_array known = {0};
    for (int32_t i = 0; i < count; i++)
        if (members[i] >= 0 && members[i] < SESSION_MAX_RANKS)
            array_push(&known, (uint32_t)members[i]);
    AUTO_RANKSET set = rankset_from_ranks(known.items, known.count);
    if (known.count < (size_t)count) {
        AUTO_RANKSET others = other_worlds(process);
        if (known.count + rankset_size(&others) != (size_t)count || rankset_overlaps(&set, &others))
            return 0;
        rankset_add_set(&set, &others);
    }
    return session_add_rankset(session, &set);
}

static uint64_t order_of(const int32_t *members, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        if (members[i] < 0) /* each world would give another */
            return 0;
    for (int32_t i = 1; i < count; i++)
        if (members[i] < members[i - 1])
            return hash_bytes(0, members, (size_t)count * sizeof *members) | 1;
    return 0;
}

static struct comm comm_of(struct member_list *list, struct session *session,
                           const struct process *process)
{
    const struct reader_group *group = list->group;
    if (!list->has_comm)
        list->comm =
            (struct comm){.members = add_members(session, process, list->members, group->size),
                          .remote = add_members(session, process, list->members + group->size,
                                                group->remote_size),
                          .order = order_of(list->members, group->size)};
    list->has_comm = true;
    return list->comm;
}

static void take_lists(struct communicators *all, const struct query *query)
{
    const struct reader_group *group;
    for (int64_t i = 0; (group = query_group(query, i)); i++) {
        struct member_list *list = list_of(all, group);
        if (group->first_member == READER_NONE || (list && list->members))
            continue;
        if (!list)
            list = array_push(&all->lists, (struct member_list){.group = group});
        list->members = &query->exchange->members[group->first_member];
    }
}

static void ask_for_missing(struct communicators *all, const struct query *query)
{
    struct query *follow_up = NULL;
    const struct reader_group *group;
    for (int64_t i = 0; (group = query_group(query, i)); i++) {
        if (group->is_world_order || group->context == READER_NONE || list_of(all, group))
            continue;
        if (!follow_up) {
            struct mpi_library library = mpi_library_find(query->process);
            follow_up = query_create(query->process, &library, TASK_MEMBERS);
            array_push(&all->follow_ups, follow_up);
        }
        query_ask(follow_up, SUBJECT_COMM, group->handle, false);
        array_push(&all->lists, (struct member_list){.group = group});
    }
}

struct communicators *communicators_gather(const query_list *answered)
{
    struct communicators *all = xcalloc(1, sizeof *all);
    array_each (query, answered)
        take_lists(all, *query);
    array_each (query, answered)
        ask_for_missing(all, *query);
    queries_run(&all->follow_ups);
    array_each (query, &all->follow_ups)
        take_lists(all, *query);
    return all;
}

void communicators_destroy(struct communicators *communicators)
{
    if (!communicators)
        return;
    array_each (query, &communicators->follow_ups)
        query_destroy(*query);
    array_free(&communicators->follow_ups);
    array_free(&communicators->lists);
    free(communicators);
}

static rankset_id add_world(struct session *session, uint32_t start, uint32_t count)
{
    AUTO_RANKSET set = {0};
    if (count && count <= SESSION_MAX_RANKS - start)
        rankset_add_range(&set, start, start + count - 1);
    return session_add_rankset(session, &set);
}

/* The flag also says that every rank of the job is a member. */
static uint32_t world_flag(const struct process *process)
{
    return process_worlds(process)->count > 1 ? 0 : COMM_WORLD;
}

struct group_view communicators_view(struct communicators *communicators, struct session *session,
                                     const struct query *query, int64_t index)
{
    const struct reader_group *group = query_group(query, index);
    if (!group)
        return (struct group_view){0};
    struct group_view view = {.is_inter = group->remote_size > 0,
                              .has_world_order = group->is_world_order,
                              .world_start = process_world_start(query->process)};
    view.peer_count = (uint32_t)(view.is_inter ? group->remote_size : group->size);
    struct comm comm = {0};
    struct member_list *list = list_of(communicators, group);
    if (view.has_world_order) {
        comm.members = add_world(session, view.world_start, view.peer_count);
    } else if (list && list->members) {
        comm = comm_of(list, session, query->process);
        view.peers = list->members + (view.is_inter ? group->size : 0);
        AUTO_RANKSET others = other_worlds(query->process);
        if (rankset_size(&others) == 1 && (view.is_inter ? comm.remote : comm.members))
            view.only_outsider = rankset_first(&others) + 1;
    }
    comm.name = session_add_string(session, group->name);
    comm.context = group->context == READER_NONE ? 0 : (uint64_t)group->context;
    comm.flags = (group->context == READER_NONE ? 0 : COMM_HAS_CONTEXT) |
                 (view.is_inter ? COMM_INTER : 0) |
                 (group->context == 0 ? world_flag(query->process) : 0);
    view.comm = session_add_comm(session, &comm);
    return view;
}

struct group_view communicators_world(struct session *session, const struct process *process,
                                      uint32_t size)
{
    const uint32_t start = process_world_start(process);
    struct comm comm = {.members = add_world(session, start, size),
                        .name = session_add_string(session, "MPI_COMM_WORLD"),
                        .flags = COMM_HAS_CONTEXT | world_flag(process)};
    return (struct group_view){.comm = session_add_comm(session, &comm),
                               .has_world_order = true,
                               .world_start = start,
                               .peer_count = size ? size : SESSION_MAX_RANKS};
}

struct mpi_value group_view_world_rank(const struct group_view *view, int64_t rank)
{
    if (rank < 0 || rank >= view->peer_count || (!view->has_world_order && !view->peers))
        return (struct mpi_value){0};
    int64_t world_rank = view->has_world_order ? view->world_start + rank : view->peers[rank];
    if (world_rank < 0 && view->only_outsider)
        world_rank = view->only_outsider - 1;
    bool in_job = world_rank >= 0 && world_rank < SESSION_MAX_RANKS;
    return in_job ? mpi_value_of((uint32_t)world_rank) : (struct mpi_value){0};
}
