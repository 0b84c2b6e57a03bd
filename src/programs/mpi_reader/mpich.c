/*
 * MPICH exports no types and no variables, and its layouts differ from build to build. So each
 * offset is found by experiment: change something through the public interface, and see where the
 * change lands in the copy.
 */
#include "programs/mpi_reader/library.h"

enum {
    THREADED_AFTER_LEVEL = 16, /* MPIR_ThreadInfo is {level, main thread, whether to lock} */
    SCANNED_BYTES = 1024,
    SELF_CONTEXT = 0x10,
    PREDEFINED_COMMS = 2,
    DIRECT_SLOTS = 8,
    INDEX_BITS = 12, /* the rest of a handle names a block of objects */
};

#define ERRORS_RETURN 0x54000001U
#define FIRST_DIRECT_COMM 0x84000000U
#define FIRST_INDIRECT_COMM 0xc4000000U

static uint64_t locking_flag;
static bool errors_can_return;
static uint64_t name_offset, comm_bytes, context_offset, context_size;

static void prepare(void)
{
    if (locking_flag)
        AT(int32_t, locking_flag) = 0;
    if (errors_can_return) {
        CALL(PMPI_Comm_set_errhandler, HANDLE(WORLD), ERRORS_RETURN);
        CALL(PMPI_Comm_set_errhandler, HANDLE(SELF), ERRORS_RETURN);
    }
}

static int32_t thread_level(void)
{
    int32_t level = 0;
    CALL(PMPI_Query_thread, ADDRESS(&level));
    return level;
}

/* A thread that waits holds the global lock most of the time, and MPICH asserts that it is free. */
static void find_locking_flag(void *unused)
{
    (void)unused;
    const int32_t multiple = abi->thread_multiple;
    if (thread_level() != multiple)
        return;
    for (uint64_t at = 0; !locking_flag && (at = memory_find(&multiple, sizeof multiple, at));) {
        if (at % 8 || AT(int32_t, at + THREADED_AFTER_LEVEL) != 1)
            continue;
        AT(int32_t, at) = multiple - 1;
        if (thread_level() != multiple)
            locking_flag = at + THREADED_AFTER_LEVEL;
        AT(int32_t, at) = multiple;
    }
}

static uint64_t name_address(uint64_t comm)
{
    static char marker[] = "\x7fg?#";
    char name[256];
    int length;
    CALL(PMPI_Comm_get_name, comm, ADDRESS(name), ADDRESS(&length));
    CALL(PMPI_Comm_set_name, comm, ADDRESS(marker));
    uint64_t address = memory_find(marker, sizeof marker - 1, 0);
    CALL(PMPI_Comm_set_name, comm, ADDRESS(name));
    if (!address)
        attempt_abandon();
    return address;
}

/* The context ids for sending and receiving stand side by side, as 16 or 32 bits each. */
static void find_context(uint64_t world, uint64_t self)
{
    for (uint64_t at = 8; at < name_offset && !context_size; at += 2) {
        context_offset = at;
        if (AT(uint32_t, world + at) != 0)
            continue;
        if (AT(uint32_t, self + at) == (SELF_CONTEXT << 16 | SELF_CONTEXT))
            context_size = 2;
        else if (AT(uint32_t, self + at) == SELF_CONTEXT && AT(uint32_t, world + at + 4) == 0 &&
                 AT(uint32_t, self + at + 4) == SELF_CONTEXT)
            context_size = 4;
    }
}

/* Every object of MPICH's starts with its own handle. */
static void find_layout(void *unused)
{
    (void)unused;
    uint64_t world = name_address(HANDLE(WORLD)), self = name_address(HANDLE(SELF));
    for (uint64_t back = 4; back < SCANNED_BYTES && !name_offset; back += 4)
        if (AT(uint32_t, world - back) == HANDLE(WORLD) &&
            AT(uint32_t, self - back) == HANDLE(SELF))
            name_offset = back;
    comm_bytes = self - world;
    find_context(world - name_offset, self - name_offset);
}

static void learn(void)
{
    attempt(find_locking_flag, NULL);
    errors_can_return = true;
    attempt(find_layout, NULL);
}

/* The search for a name is slow, so one communicator leads to the others of its block. */
static uint64_t object_of(uint64_t comm)
{
    static uint64_t last_comm, last_object;
    uint64_t object = comm >> INDEX_BITS == last_comm >> INDEX_BITS
                          ? last_object + (comm - last_comm) * comm_bytes
                          : 0;
    if (!memory_has_data(object) || AT(uint32_t, object) != comm)
        object = name_address(comm) - name_offset;
    if (AT(uint32_t, object) != comm)
        attempt_abandon();
    last_comm = comm;
    last_object = object;
    return object;
}

static struct context_field context_field(uint64_t comm, enum queue_kind kind)
{
    if (!context_size)
        attempt_abandon();
    uint64_t offset = context_offset + (kind == QUEUE_SEND ? 0 : context_size);
    return (struct context_field){object_of(comm) + offset, context_size};
}

static int64_t context_of(uint64_t comm)
{
    if (!context_size)
        return READER_NONE;
    uint32_t sending = comm_context(comm, QUEUE_SEND);
    uint32_t receiving = comm_context(comm, QUEUE_RECEIVE);
    /* The two sides of an intercommunicator have the pair the other way round. */
    uint32_t low = sending < receiving ? sending : receiving, high = sending ^ receiving ^ low;
    return low == high ? low : (int64_t)high << 16 ^ low;
}

static uint64_t comm_at(uint64_t address)
{
    uint32_t handle = AT(uint32_t, address);
    if (!handle_matches(abi->comm_object, handle) || object_of(handle) != address)
        attempt_abandon();
    return handle;
}

/* An object begins with its handle and a count of references. The low half of one pointer in 32
 * looks like such a handle, but the high half is then no count. */
static uint64_t group_at(uint64_t address)
{
    enum { MOST_REFERENCES = 4096 };
    static const struct handle_pattern made_group = {0xbc000000, 0x88000000};
    const uint32_t handle = AT(uint32_t, address), references = AT(uint32_t, address + 4);
    return handle_matches(made_group, handle) && references && references < MOST_REFERENCES ? handle
                                                                                            : 0;
}

static uint64_t comm_at_index(uint64_t index)
{
    if (index < PREDEFINED_COMMS)
        return index ? HANDLE(SELF) : HANDLE(WORLD);
    index -= PREDEFINED_COMMS;
    return index < DIRECT_SLOTS ? FIRST_DIRECT_COMM + index
                                : FIRST_INDIRECT_COMM + index - DIRECT_SLOTS;
}

const struct comm_reader mpich_comm_reader = {
    .abi = &mpich_abi,
    .learn = learn,
    .prepare = prepare,
    .context = context_of,
    .context_field = context_field,
    .comm_at = comm_at,
    .group_at = group_at,
    .comm_at_index = comm_at_index,
    .dense_from = PREDEFINED_COMMS + DIRECT_SLOTS,
    .block_length = 1 << INDEX_BITS,
};
