/* Open MPI's communicators. A handle is the address of the structure, and the context id is where
 * the world, self and null communicators have 0, 1 and 2. */
#include "programs/mpi_reader/library.h"

enum {
    SCANNED_BYTES = 512, /* the padded size of Open MPI's predefined communicators */
    UNDEFINED = -32766,
    FLAGS_AFTER_INDEX = 8,
    FLAG_GLOBAL_INDEX = 0x10000,
    SCANNED_HEAD = 128,   /* of a group or a process */
    LIST_ITEM_BYTES = 40, /* the least that comes before a process's name */
};

/* What Open MPI calls a process. */
struct process_name {
    uint16_t job, launcher;
    uint32_t rank;
};

static uint64_t context_offset;
static uint64_t members_offset, name_offset; /* in a group, and in a process */

static void turn_off(const char *flag)
{
    uint64_t address = own_symbol(flag);
    if (address)
        AT(bool, address) = false;
}

static void prepare(void)
{
    /* Its checks refuse every call once MPI_Finalize has begun, and end in abort. */
    turn_off("ompi_mpi_param_check");
    turn_off("opal_uses_threads");
}

static void find_context_offset(void *unused)
{
    (void)unused;
    for (uint64_t offset = 0; offset < SCANNED_BYTES && !context_offset; offset += 4)
        if (AT(uint32_t, HANDLE(WORLD) + offset) == 0 && AT(uint32_t, HANDLE(SELF) + offset) == 1 &&
            AT(uint32_t, HANDLE(NULL_COMM) + offset) == 2)
            context_offset = offset;
}

static uint64_t own_process(void)
{
    return AT(uint64_t, own_symbol("ompi_proc_local_proc"));
}

static struct process_name name_at(uint64_t address)
{
    return (struct process_name){AT(uint16_t, address), AT(uint16_t, address + 2),
                                 AT(uint32_t, address + 4)};
}

/* The launcher's own world is its job 1. NULL if the job is none of ours. */
static const struct world_row *world_of_job(uint16_t job)
{
    const struct world_row *found = NULL;
    for (uint32_t i = 0; job && i < exchange->world_count && i < READER_MAX_WORLDS; i++)
        if (exchange->worlds[i].number == job || (job == 1 && !exchange->worlds[i].number))
            found = &exchange->worlds[i];
    return found;
}

/* MPI_COMM_SELF's group lists only this process, whose name we know but for the launcher. */
static void find_names(void *unused)
{
    (void)unused;
    uint64_t self = 0;
    int32_t rank = -1;
    CALL(PMPI_Comm_group, HANDLE(SELF), ADDRESS(&self));
    CALL(PMPI_Comm_rank, HANDLE(WORLD), ADDRESS(&rank));
    for (uint64_t offset = 0; offset < SCANNED_HEAD && !members_offset; offset += 8) {
        const uint64_t list = AT(uint64_t, self + offset);
        if (memory_has_data(list) && AT(uint64_t, list) == own_process())
            members_offset = offset;
    }
    for (uint64_t offset = LIST_ITEM_BYTES; offset < SCANNED_HEAD && !name_offset; offset += 4) {
        const struct process_name name = name_at(own_process() + offset);
        const struct world_row *world = world_of_job(name.job);
        if (world && world->rank == exchange->world_start && name.rank == (uint32_t)rank)
            name_offset = offset;
    }
}

/* A member that has not been talked to is not a pointer, but its name with the job doubled and the
 * lowest bit set. */
static int32_t outsider(uint64_t group, int32_t member)
{
    if (!members_offset || !name_offset)
        return READER_NONE;
    const uint64_t slot = AT(uint64_t, group + members_offset) + sizeof slot * (uint64_t)member;
    const uint64_t process = AT(uint64_t, slot);
    struct process_name name = name_at(process & 1 ? slot : process + name_offset);
    name.job >>= process & 1;
    const struct world_row *world = world_of_job(name.job);
    if (!world || name.rank >= world->size ||
        name.launcher != name_at(own_process() + name_offset).launcher)
        return READER_NONE;
    return (int32_t)(world->rank + name.rank);
}

static void learn(void)
{
    attempt(find_context_offset, NULL);
    if (exchange->world_count)
        attempt(find_names, NULL);
}

/* With its checks off, Open MPI would take any address. Each object starts with its class. */
static bool is_comm(uint64_t comm)
{
    return AT(uint64_t, comm) == AT(uint64_t, HANDLE(WORLD));
}

static uint64_t group_at(uint64_t address)
{
    static uint64_t class;
    if (!class) {
        uint64_t self = 0;
        CALL(PMPI_Comm_group, HANDLE(SELF), ADDRESS(&self));
        class = AT(uint64_t, self);
    }
    return AT(uint64_t, address) == class ? address : 0;
}

static int64_t context_of(uint64_t comm)
{
    /* In Open MPI 5, a communicator made from a group has another index in each member. */
    if (!context_offset ||
        (SYMBOL(PMPI_Session_init) &&
         !(AT(uint32_t, comm + context_offset + FLAGS_AFTER_INDEX) & FLAG_GLOBAL_INDEX)))
        return READER_NONE;
    return AT(uint32_t, comm + context_offset);
}

static struct context_field context_field(uint64_t comm, enum queue_kind kind)
{
    (void)kind;
    if (!context_offset)
        attempt_abandon();
    return (struct context_field){comm + context_offset, sizeof(uint32_t)};
}

/* Turns an index into its communicator, or into 0. */
static void convert_index(void *argument)
{
    uint64_t *value = argument, comm = TRY(PMPI_Comm_f2c, *value);
    bool is_being_made = comm && context_offset && AT(int32_t, comm + context_offset) == UNDEFINED;
    *value = is_being_made || comm == HANDLE(NULL_COMM) ? 0 : comm;
}

static uint64_t comm_at_index(uint64_t index)
{
    return attempt(convert_index, &index) ? index : 0;
}

const struct comm_reader open_mpi_comm_reader = {
    .abi = &open_mpi_abi,
    .learn = learn,
    .prepare = prepare,
    .is_comm = is_comm,
    .context = context_of,
    .context_field = context_field,
    .group_at = group_at,
    .outsider = outsider,
    .comm_at_index = comm_at_index,
};
