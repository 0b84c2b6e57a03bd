/* The constants of each family's binary interface, and where Open MPI keeps a context id. */
#include "programs/mpi_reader/ghost.h"

enum {
    SEARCHED_BYTES = 512, /* the padded size of Open MPI's predefined communicators */
    MAX_MISSES = 64,
    UNDEFINED = -32766,
    FLAGS_AFTER_INDEX = 8,
    FLAG_GLOBAL_INDEX = 0x10000,
    MPICH_BUILT_IN_SLOTS = 8,
};

#define MPICH_COMM_SELF 0x44000001U
#define MPICH_BYTE 0x4c00010dU
#define MPICH_COMM_DIRECT 0x84000000U
#define MPICH_COMM_INDIRECT 0xc4000000U

struct library library;
static uint64_t context_offset;

static bool is_mpich(void)
{
    return exchange->family == FAMILY_MPICH;
}

void library_prepare(void)
{
    if (is_mpich()) {
        mpich_prepare();
        return;
    }
    /* Its checks refuse every call once MPI_Finalize has begun, and end in abort. */
    if (SYMBOL(ompi_mpi_param_check))
        AT(bool, SYMBOL(ompi_mpi_param_check)) = false;
    if (SYMBOL(opal_uses_threads))
        AT(bool, SYMBOL(opal_uses_threads)) = false;
}

static void find_context_offset(void *unused)
{
    (void)unused;
    for (uint64_t offset = 0; offset < SEARCHED_BYTES && !context_offset; offset += 4)
        if (AT(uint32_t, library.world + offset) == 0 && AT(uint32_t, library.self + offset) == 1 &&
            AT(uint32_t, SYMBOL(ompi_mpi_comm_null) + offset) == 2)
            context_offset = offset;
}

static void ask_world(void *unused)
{
    (void)unused;
    int32_t rank = -1, size = 0;
    CALL(PMPI_Comm_rank, library.world, ADDRESS(&rank));
    CALL(PMPI_Comm_size, library.world, ADDRESS(&size));
    if (rank < 0 || rank >= size)
        attempt_abandon();
    exchange->world_rank = rank;
    exchange->world_size = size;
}

bool library_start(void)
{
    if (is_mpich()) {
        library = (struct library){MPICH_COMM_WORLD, MPICH_COMM_SELF, MPICH_BYTE, -2, -1};
        mpich_start();
    } else {
        library = (struct library){SYMBOL(ompi_mpi_comm_world), SYMBOL(ompi_mpi_comm_self),
                                   SYMBOL(ompi_mpi_byte), -1, -1};
        attempt(find_context_offset, NULL);
    }
    return attempt(ask_world, NULL);
}

uint64_t library_handle(const struct ghost_lookup *lookup)
{
    static const enum ghost_symbol converters[] = {[SUBJECT_COMM] = SYMBOL_PMPI_Comm_f2c,
                                                   [SUBJECT_WINDOW] = SYMBOL_PMPI_Win_f2c,
                                                   [SUBJECT_FILE] = SYMBOL_PMPI_File_f2c,
                                                   [SUBJECT_DATATYPE] = SYMBOL_PMPI_Type_f2c,
                                                   [SUBJECT_REQUEST] = SYMBOL_PMPI_Request_f2c};
    if (lookup->subject == SUBJECT_COMM_OBJECT)
        return mpich_comm_at(lookup->handle);
    uint64_t handle = lookup->handle;
    if (lookup->is_fortran && (!is_mpich() || lookup->subject == SUBJECT_FILE))
        handle = rank_call(converters[lookup->subject], (const uint64_t[7]){handle});
    /* With its checks off, Open MPI would take any address for a communicator. */
    if (!is_mpich() && lookup->subject == SUBJECT_COMM &&
        AT(uint64_t, handle) != AT(uint64_t, library.world))
        attempt_abandon();
    return handle;
}

int64_t library_context(uint64_t comm)
{
    if (comm == library.world)
        return 0;
    if (is_mpich())
        return mpich_context(comm);
    /* In Open MPI 5, a communicator made from a group has another index in each member. */
    if (!context_offset ||
        (SYMBOL(PMPI_Session_init) &&
         !(AT(uint32_t, comm + context_offset + FLAGS_AFTER_INDEX) & FLAG_GLOBAL_INDEX)))
        return GHOST_NONE;
    return AT(uint32_t, comm + context_offset);
}

struct conversion {
    uint64_t index, comm;
};

static void convert_index(void *argument)
{
    struct conversion *conversion = argument;
    uint64_t comm = TRY(PMPI_Comm_f2c, conversion->index);
    bool is_being_made = comm && context_offset && AT(int32_t, comm + context_offset) == UNDEFINED;
    conversion->comm = is_being_made || comm == SYMBOL(ompi_mpi_comm_null) ? 0 : comm;
}

/* Both families hand out the lowest free slots first, so a long run of gaps is the end. */
void library_each_comm(bool (*visit)(uint64_t comm))
{
    if (is_mpich()) {
        visit(library.world);
        visit(library.self);
        for (uint32_t i = 0; i < MPICH_BUILT_IN_SLOTS; i++)
            visit(MPICH_COMM_DIRECT + i);
    }
    for (uint64_t index = 0, misses = 0; misses < MAX_MISSES; index++) {
        struct conversion slot = {index, MPICH_COMM_INDIRECT + index};
        bool usable = is_mpich() || (attempt(convert_index, &slot) && slot.comm);
        misses = usable && visit(slot.comm) ? 0 : misses + 1;
    }
}
