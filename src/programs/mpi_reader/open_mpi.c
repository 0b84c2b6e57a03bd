/* Open MPI's communicators. A handle is the address of the structure, and the context id is where
 * the world, self and null communicators have 0, 1 and 2. */
#include "programs/mpi_reader/library.h"

enum {
    SCANNED_BYTES = 512, /* the padded size of Open MPI's predefined communicators */
    UNDEFINED = -32766,
    FLAGS_AFTER_INDEX = 8,
    FLAG_GLOBAL_INDEX = 0x10000,
};

static uint64_t context_offset;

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

static void learn(void)
{
    attempt(find_context_offset, NULL);
}

/* With its checks off, Open MPI would take any address. Each object starts with its class. */
static bool is_comm(uint64_t comm)
{
    return AT(uint64_t, comm) == AT(uint64_t, HANDLE(WORLD));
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
    .comm_at_index = comm_at_index,
};
