/* Communicators, windows and files: who belongs to them, in world ranks. */
#include "programs/mpi_reader/ghost.h"

enum { BATCH = 256, LONGEST_NAME = 256 };

static uint64_t local_group(uint64_t comm)
{
    uint64_t group = 0;
    CALL(PMPI_Comm_group, comm, ADDRESS(&group));
    return group;
}

static uint64_t remote_group(uint64_t comm)
{
    uint64_t group = 0;
    CALL(PMPI_Comm_remote_group, comm, ADDRESS(&group));
    return group;
}

static int32_t size_of(uint64_t group)
{
    int32_t size = 0;
    CALL(PMPI_Group_size, group, ADDRESS(&size));
    if (size <= 0)
        attempt_abandon();
    return size;
}

/* The world ranks of the first `count` members. */
static void translate(uint64_t group, int32_t count, int32_t *world_ranks)
{
    uint64_t world = local_group(library.world);
    for (int32_t done = 0; done < count; done += BATCH) {
        int32_t ranks[BATCH], batch = count - done < BATCH ? count - done : BATCH;
        for (int32_t i = 0; i < batch; i++)
            ranks[i] = done + i;
        CALL(PMPI_Group_translate_ranks, group, (uint64_t)batch, ADDRESS(ranks), world,
             ADDRESS(world_ranks + done));
    }
}

static void list_members(struct ghost_group *entry, uint64_t local, uint64_t remote)
{
    uint32_t first = exchange->member_count;
    if ((int64_t)entry->size + entry->remote_size > GHOST_MAX_MEMBERS - first)
        attempt_abandon();
    translate(local, entry->size, &exchange->members[first]);
    translate(remote, entry->remote_size, &exchange->members[first + (uint32_t)entry->size]);
    exchange->member_count += (uint32_t)(entry->size + entry->remote_size);
    entry->first_member = (int32_t)first;
}

static struct ghost_group describe(uint64_t handle, uint64_t group)
{
    struct ghost_group entry = {.handle = handle,
                                .context = GHOST_NONE,
                                .size = size_of(group),
                                .first_member = GHOST_NONE};
    entry.is_world_order = group == local_group(library.world);
    translate(group, 1, &entry.leader);
    return entry;
}

static void read_name(struct ghost_group *entry, enum ghost_symbol getter)
{
    char name[LONGEST_NAME] = "";
    int length;
    rank_call(getter, (const uint64_t[7]){entry->handle, ADDRESS(name), ADDRESS(&length)});
    for (size_t i = 0; i + 1 < sizeof entry->name && name[i]; i++)
        entry->name[i] = name[i];
}

static int32_t add(const struct ghost_group *entry)
{
    if (exchange->group_count == GHOST_MAX_GROUPS)
        attempt_abandon();
    exchange->groups[exchange->group_count] = *entry;
    return (int32_t)exchange->group_count++;
}

int32_t group_of_comm(uint64_t comm)
{
    for (uint32_t i = 0; i < exchange->group_count; i++)
        if (exchange->groups[i].handle == comm)
            return (int32_t)i;
    struct ghost_group entry = describe(comm, local_group(comm));
    int32_t is_inter = 0;
    CALL(PMPI_Comm_test_inter, comm, ADDRESS(&is_inter));
    if (is_inter) {
        entry.remote_size = size_of(remote_group(comm));
        entry.is_world_order = false;
    }
    read_name(&entry, SYMBOL_PMPI_Comm_get_name);
    entry.context = library_context(comm);
    return add(&entry);
}

static struct ghost_group describe_owner(uint64_t handle, enum ghost_symbol getter)
{
    uint64_t group = 0;
    if ((int)rank_call(getter, (const uint64_t[7]){handle, ADDRESS(&group)}) != 0)
        attempt_abandon();
    struct ghost_group entry = describe(handle, group);
    if (!entry.is_world_order)
        list_members(&entry, group, 0);
    return entry;
}

int32_t group_of_window(uint64_t window)
{
    struct ghost_group entry = describe_owner(window, SYMBOL_PMPI_Win_get_group);
    read_name(&entry, SYMBOL_PMPI_Win_get_name);
    return add(&entry);
}

int32_t group_of_file(uint64_t file)
{
    struct ghost_group entry = describe_owner(file, SYMBOL_PMPI_File_get_group);
    return add(&entry);
}

static void list_comm_members(void *argument)
{
    struct ghost_group *entry = argument;
    list_members(entry, local_group(entry->handle),
                 entry->remote_size ? remote_group(entry->handle) : 0);
}

/* One list serves all members that know the communicator by the same context id. */
void groups_list_members(void)
{
    for (uint32_t i = 0; i < exchange->group_count; i++) {
        struct ghost_group *entry = &exchange->groups[i];
        bool ours = exchange->tasks & TASK_MEMBERS || entry->context == GHOST_NONE ||
                    entry->leader == exchange->world_rank;
        if (ours && !entry->is_world_order && entry->first_member == GHOST_NONE)
            attempt(list_comm_members, entry);
    }
}
