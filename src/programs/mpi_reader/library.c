/* Communicators, windows and files: their handles, and who belongs to them, in world ranks. */
#include "programs/mpi_reader/library.h"

enum { MAX_MISSES = 64, BATCH = 256, LONGEST_NAME = 256 };

static const struct comm_reader *const comm_readers[] = {&open_mpi_comm_reader, &mpich_comm_reader};
static struct comm_reader internals;

static void ask_world(void *unused)
{
    (void)unused;
    int32_t rank = -1, size = 0;
    CALL(PMPI_Comm_rank, HANDLE(WORLD), ADDRESS(&rank));
    CALL(PMPI_Comm_size, HANDLE(WORLD), ADDRESS(&size));
    if (rank < 0 || rank >= size)
        attempt_abandon();
    exchange->world_rank = rank;
    exchange->world_size = size;
}

/* The four levels have consecutive numbers in every ABI that we know. */
static void ask_thread_level(void *unused)
{
    (void)unused;
    int32_t level = -1;
    CALL(PMPI_Query_thread, ADDRESS(&level));
    exchange->thread_level = (uint32_t)(LEVEL_MULTIPLE + level - abi->thread_multiple);
}

bool library_start(void)
{
    for (size_t i = 0; i < COUNT_OF(comm_readers); i++)
        if (comm_readers[i]->abi == abi)
            internals = *comm_readers[i];
    prepare_attempt = internals.prepare;
    if (internals.learn)
        internals.learn();
    attempt(ask_thread_level, NULL);
    return attempt(ask_world, NULL);
}

uint64_t library_handle(const struct reader_lookup *lookup)
{
    static const enum reader_symbol converters[] = {
        [SUBJECT_COMM] = SYMBOL_PMPI_Comm_f2c,      [SUBJECT_GROUP] = SYMBOL_PMPI_Group_f2c,
        [SUBJECT_WINDOW] = SYMBOL_PMPI_Win_f2c,     [SUBJECT_FILE] = SYMBOL_PMPI_File_f2c,
        [SUBJECT_DATATYPE] = SYMBOL_PMPI_Type_f2c,  [SUBJECT_ORIGINS] = SYMBOL_PMPI_Win_f2c,
        [SUBJECT_REQUEST] = SYMBOL_PMPI_Request_f2c};
    if (lookup->subject == SUBJECT_COMM_OBJECT)
        return internals.comm_at(lookup->handle);
    uint64_t handle = lookup->handle;
    if (lookup->is_fortran && (!abi->int_handles || lookup->subject == SUBJECT_FILE))
        handle = rank_call(converters[lookup->subject], (const uint64_t[7]){handle});
    if (lookup->subject == SUBJECT_COMM && internals.is_comm && !internals.is_comm(handle))
        attempt_abandon();
    return handle;
}

uint64_t library_group_at(uint64_t address)
{
    const bool may_be = internals.group_at && address % 8 == 0 && memory_has_data(address);
    return may_be ? internals.group_at(address) : 0;
}

static bool visit_index(uint64_t index, bool (*visit)(uint64_t comm))
{
    const uint64_t comm = internals.comm_at_index(index);
    return comm && visit(comm);
}

/* Whether it has any communicator. */
static bool visit_block(uint64_t first, bool (*visit)(uint64_t comm))
{
    const uint64_t end = internals.block_length ? first + internals.block_length : UINT64_MAX;
    bool has_any = false;
    for (uint64_t index = first, misses = 0; index < end && misses < MAX_MISSES; index++) {
        misses = visit_index(index, visit) ? 0 : misses + 1;
        has_any |= !misses;
    }
    return has_any;
}

bool library_each_comm(bool (*visit)(uint64_t comm))
{
    if (!internals.comm_at_index)
        return false;
    for (uint64_t index = 0; index < internals.dense_from; index++)
        visit_index(index, visit);
    uint64_t first = internals.dense_from;
    while (visit_block(first, visit) && internals.block_length)
        first += internals.block_length;
    return true;
}

bool comm_exists(uint64_t comm)
{
    int32_t size = 0;
    return (int)TRY(PMPI_Comm_size, comm, ADDRESS(&size)) == 0 && size > 0;
}

static struct context_field context_field(uint64_t comm, enum queue_kind kind)
{
    if (!internals.context_field)
        attempt_abandon();
    return internals.context_field(comm, kind);
}

uint32_t comm_context(uint64_t comm, enum queue_kind kind)
{
    struct context_field field = context_field(comm, kind);
    return field.size == 2 ? AT(uint16_t, field.address) : AT(uint32_t, field.address);
}

uint32_t comm_swap_context(uint64_t comm, enum queue_kind kind, uint32_t context)
{
    struct context_field field = context_field(comm, kind);
    uint32_t before = comm_context(comm, kind);
    if (field.size == 2)
        AT(uint16_t, field.address) = (uint16_t)context;
    else
        AT(uint32_t, field.address) = context;
    return before;
}

/* `getter` is a function such as MPI_Comm_group. */
static uint64_t get_group(enum reader_symbol getter, uint64_t owner)
{
    uint64_t group = 0;
    if ((int)rank_call(getter, (const uint64_t[7]){owner, ADDRESS(&group)}) != 0)
        attempt_abandon();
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

/* The first `count` members, as the job numbers them. */
static void translate(uint64_t group, int32_t count, int32_t *world_ranks)
{
    uint64_t world = get_group(SYMBOL_PMPI_Comm_group, HANDLE(WORLD));
    for (int32_t done = 0; done < count; done += BATCH) {
        int32_t ranks[BATCH], batch = count - done < BATCH ? count - done : BATCH;
        for (int32_t i = 0; i < batch; i++)
            ranks[i] = done + i;
        CALL(PMPI_Group_translate_ranks, group, (uint64_t)batch, ADDRESS(ranks), world,
             ADDRESS(world_ranks + done));
    }
    for (int32_t i = 0; exchange->world_count && i < count; i++) {
        if (world_ranks[i] >= 0)
            world_ranks[i] += (int32_t)exchange->world_start;
        else if (internals.outsider)
            world_ranks[i] = internals.outsider(group, i);
    }
}

static void list_members(struct reader_group *entry, uint64_t local, uint64_t remote)
{
    uint32_t first = exchange->member_count;
    if ((int64_t)entry->size + entry->remote_size > READER_MAX_MEMBERS - first)
        attempt_abandon();
    translate(local, entry->size, &exchange->members[first]);
    translate(remote, entry->remote_size, &exchange->members[first + (uint32_t)entry->size]);
    exchange->member_count += (uint32_t)(entry->size + entry->remote_size);
    entry->first_member = (int32_t)first;
}

static struct reader_group describe(uint64_t handle, uint64_t group)
{
    struct reader_group entry = {.handle = handle,
                                 .context = READER_NONE,
                                 .size = size_of(group),
                                 .first_member = READER_NONE};
    entry.is_world_order = group == get_group(SYMBOL_PMPI_Comm_group, HANDLE(WORLD));
    translate(group, 1, &entry.leader);
    return entry;
}

static void read_name(enum reader_symbol getter, uint64_t handle, char name[READER_NAME_SIZE])
{
    char whole[LONGEST_NAME] = "";
    int length;
    rank_call(getter, (const uint64_t[7]){handle, ADDRESS(whole), ADDRESS(&length)});
    for (size_t i = 0; i + 1 < READER_NAME_SIZE && whole[i]; i++)
        name[i] = whole[i];
}

static int32_t add(const struct reader_group *entry)
{
    if (exchange->group_count == READER_MAX_GROUPS)
        attempt_abandon();
    exchange->groups[exchange->group_count] = *entry;
    return (int32_t)exchange->group_count++;
}

int32_t known_group_of_comm(uint64_t comm)
{
    for (uint32_t i = 0; i < exchange->group_count; i++)
        if (exchange->groups[i].handle == comm)
            return (int32_t)i;
    return READER_NONE;
}

int32_t group_of_comm(uint64_t comm)
{
    int32_t known = known_group_of_comm(comm);
    if (known != READER_NONE)
        return known;
    struct reader_group entry = describe(comm, get_group(SYMBOL_PMPI_Comm_group, comm));
    int32_t is_inter = 0;
    CALL(PMPI_Comm_test_inter, comm, ADDRESS(&is_inter));
    if (is_inter) {
        entry.remote_size = size_of(get_group(SYMBOL_PMPI_Comm_remote_group, comm));
        entry.is_world_order = false;
    }
    read_name(SYMBOL_PMPI_Comm_get_name, comm, entry.name);
    if (comm == HANDLE(WORLD))
        entry.context = 0;
    else if (internals.context)
        entry.context = internals.context(comm);
    return add(&entry);
}

/* Of a window, a file or an MPI_Group. */
static int32_t group_of_other(enum reader_subject subject, uint64_t handle)
{
    const uint64_t group = subject == SUBJECT_WINDOW ? get_group(SYMBOL_PMPI_Win_get_group, handle)
                           : subject == SUBJECT_FILE ? get_group(SYMBOL_PMPI_File_get_group, handle)
                                                     : handle;
    struct reader_group entry = describe(handle, group);
    if (!entry.is_world_order)
        list_members(&entry, group, 0);
    if (subject == SUBJECT_WINDOW)
        read_name(SYMBOL_PMPI_Win_get_name, handle, entry.name);
    return add(&entry);
}

void library_look_up(void *argument)
{
    struct reader_lookup *lookup = argument;
    uint64_t handle = library_handle(lookup);
    if (lookup->subject == SUBJECT_DATATYPE) {
        int64_t size;
        CALL(PMPI_Type_size_x, handle, ADDRESS(&size));
        lookup->result = size;
        read_name(SYMBOL_PMPI_Type_get_name, handle, lookup->name);
    } else if (lookup->subject == SUBJECT_COMM || lookup->subject == SUBJECT_COMM_OBJECT) {
        lookup->result = group_of_comm(handle);
    } else {
        lookup->result = group_of_other(lookup->subject, handle);
    }
}

static void list_comm_members(void *argument)
{
    struct reader_group *entry = argument;
    list_members(entry, get_group(SYMBOL_PMPI_Comm_group, entry->handle),
                 entry->remote_size ? get_group(SYMBOL_PMPI_Comm_remote_group, entry->handle) : 0);
}

/* One list serves all members that know the communicator by the same context id. */
void groups_list_members(void)
{
    for (uint32_t i = 0; i < exchange->group_count; i++) {
        struct reader_group *entry = &exchange->groups[i];
        bool ours = exchange->tasks & TASK_MEMBERS || entry->context == READER_NONE ||
                    entry->leader < 0 ||
                    entry->leader == (int32_t)exchange->world_start + exchange->world_rank;
        if (ours && !entry->is_world_order && entry->first_member == READER_NONE)
            attempt(list_comm_members, entry);
    }
}
