/*
 * The requests of MPICH and of the libraries made from it. A request starts with its handle, a
 * count of references, its kind, and a pointer to the count of what it still waits for. It lies in
 * a pool that has one static block and a table of further ones. All of that is checked against
 * telltales, and the rest is found by them.
 */
#include "programs/mpi_reader/telltale.h"

enum {
    AT_REFERENCES = 4,
    AT_KIND = 8,
    AT_COUNTER_POINTER = 16,
    HEAD_BYTES = 64,
    OWN_SEND = 1,
    OWN_RECEIVE = 2,
    OWN_PERSISTENT_SEND = 3,

    POOL_IS_READY = 8,
    POOL_TABLE = 16,
    POOL_TABLE_LENGTH = 24,
    POOL_OF_REQUESTS = 0xb, /* somewhere after that, and followed by their size */
    LONGEST_POOL = 256,
    MAX_POOLS = 64, /* one for each of the threads' channels */
    BLOCK_LENGTH = 1 << 12,
    LONGEST_REQUEST = 2048,
};

#define FIRST_HANDLE 0xac000000U

static struct {
    uint64_t first, stride, count; /* of the pools */
    uint64_t kind_offset, static_offset;
} pools;

static struct {
    uint64_t size, counter, comm, is_local;
    uint32_t collective;
} layout;

/* ---- Pools ---- */

static bool is_pool(uint64_t pool)
{
    const uint64_t kind = pool + pools.kind_offset;
    return memory_has_data(kind) && AT(uint32_t, kind) == POOL_OF_REQUESTS &&
           AT(uint32_t, kind + 4) == layout.size;
}

static bool take_pool_at(uint64_t kind)
{
    const uint64_t static_block = (kind + 8 + 7) & ~7UL;
    layout.size = AT(uint32_t, kind + 4);
    if (layout.size < HEAD_BYTES || layout.size > LONGEST_REQUEST ||
        !memory_has_data(AT(uint64_t, static_block)) ||
        AT(uint32_t, AT(uint64_t, static_block)) != FIRST_HANDLE)
        return false;
    pools.first = (kind - POOL_TABLE_LENGTH - 4) & ~7UL;
    while (AT(uint32_t, pools.first + POOL_IS_READY) != 1 && kind - pools.first < LONGEST_POOL)
        pools.first -= 8;
    pools.kind_offset = kind - pools.first;
    pools.static_offset = static_block - pools.first;
    pools.stride = pools.static_offset;
    while (pools.stride < LONGEST_POOL && !is_pool(pools.first + pools.stride))
        pools.stride += 8;
    while (pools.count < MAX_POOLS && is_pool(pools.first + pools.count * pools.stride))
        pools.count++;
    return true;
}

/* A telltale has just come from the first pool, so the copy has its page. */
static void find_pools(void)
{
    uint64_t page;
    for (size_t i = 0; (page = memory_page(i)); i++)
        for (uint64_t at = page; at < page + PAGE_BYTES; at += 4)
            if (AT(uint32_t, at) == POOL_OF_REQUESTS && memory_has_data(at + 20) &&
                take_pool_at(at))
                return;
    attempt_abandon();
}

/* Requests with consecutive handles, up to `length` of them. */
struct block {
    uint64_t start;
    uint32_t length;
};

/* Block `index` of a pool, which has no start if it is past the last. */
static struct block block_of(size_t number, uint32_t index)
{
    const uint64_t pool = pools.first + number * pools.stride;
    if (!AT(uint32_t, pool + POOL_IS_READY) || index > AT(uint32_t, pool + POOL_TABLE_LENGTH))
        return (struct block){0};
    if (index == 0)
        return (struct block){AT(uint64_t, pool + pools.static_offset),
                              AT(uint32_t, pool + pools.static_offset + 8)};
    return (struct block){AT(uint64_t, AT(uint64_t, pool + POOL_TABLE) + 8UL * (index - 1)),
                          BLOCK_LENGTH};
}

/* Request `index` of a block, or 0 past its end. */
static uint64_t request_in(struct block block, uint32_t index)
{
    const uint64_t address = block.start + index * layout.size;
    return index < block.length && memory_has_data(address) &&
                   AT(uint32_t, address) == AT(uint32_t, block.start) + index
               ? address
               : 0;
}

static uint64_t address_of(uint64_t handle)
{
    if (handle == HANDLE(NULL_REQUEST) || handle_matches(abi->finished_request, handle))
        return 0;
    struct block block;
    uint64_t address;
    for (size_t pool = 0; pool < pools.count; pool++)
        for (uint32_t i = 0; (block = block_of(pool, i)).start; i++)
            if ((address = request_in(block, (uint32_t)handle - AT(uint32_t, block.start))))
                return address;
    attempt_abandon();
}

static bool list(void (*visit)(uint64_t address))
{
    struct block block;
    uint64_t address;
    for (size_t pool = 0; pool < pools.count; pool++)
        for (uint32_t i = 0; (block = block_of(pool, i)).start; i++)
            for (uint32_t index = 0; (address = request_in(block, index)); index++)
                visit(address);
    return true;
}

/* ---- Requests ---- */

static uint64_t comm_behind(uint64_t pointer)
{
    uint32_t handle = pointer % 8 == 0 && memory_has_data(pointer) ? AT(uint32_t, pointer) : 0;
    return handle_matches(abi->comm_object, handle) ? handle : 0;
}

static uint64_t make(enum request_kind kind, uint32_t own_kind)
{
    struct telltale telltale = telltale_with(kind, HANDLE(WORLD), exchange->world_rank);
    const uint64_t handle = telltale_post(&telltale);
    if (!pools.count)
        find_pools();
    const uint64_t address = address_of(handle);
    if (AT(uint32_t, address + AT_KIND) != own_kind)
        attempt_abandon();
    return address;
}

static void learn_head(void *unused)
{
    (void)unused;
    const uint64_t receive = make(KIND_RECEIVE, OWN_RECEIVE);
    const uint64_t persistent = make(KIND_PERSISTENT_SEND, OWN_PERSISTENT_SEND);
    layout.counter = AT(uint64_t, receive + AT_COUNTER_POINTER) - receive;
    if (layout.counter >= HEAD_BYTES || !AT(int32_t, receive + layout.counter) ||
        AT(int32_t, persistent + layout.counter))
        attempt_abandon();
    for (uint64_t at = AT_COUNTER_POINTER; at < HEAD_BYTES; at += 8)
        if (comm_behind(AT(uint64_t, persistent + at)) == HANDLE(WORLD))
            layout.comm = at;
}

/* Shared memory and the network use the same bytes in different ways, and a flag says which has the
 * request. It is the number that both a receive and a send to oneself set to 1. A withdrawn
 * request is the next to be used, so the reader can wipe it first. */
static void find_local_flag(void *unused)
{
    (void)unused;
    const uint64_t slot = make(KIND_RECEIVE, OWN_RECEIVE);
    bool is_set[LONGEST_REQUEST / 4];
    for (uint64_t at = HEAD_BYTES; at < layout.size; at += 4)
        is_set[at / 4] = AT(uint32_t, slot + at) == 1;
    for (enum request_kind kind = KIND_RECEIVE; kind >= KIND_SEND; kind--) {
        telltale_withdraw(AT(uint32_t, slot));
        for (uint64_t at = HEAD_BYTES; at < layout.size; at += 4)
            if (is_set[at / 4])
                AT(uint32_t, slot + at) = 0;
        if (make(kind, kind == KIND_SEND ? OWN_SEND : OWN_RECEIVE) != slot)
            attempt_abandon();
        for (uint64_t at = HEAD_BYTES; at < layout.size; at += 4)
            is_set[at / 4] &= AT(uint32_t, slot + at) == 1;
    }
    for (uint64_t at = HEAD_BYTES; at < layout.size && !layout.is_local; at += 4)
        if (is_set[at / 4])
            layout.is_local = at;
}

/* A request that is complete from the start may be a built-in one, whose handle ends in its kind.
 */
static void learn_collective(void *unused)
{
    (void)unused;
    uint64_t handle = 0;
    CALL(PMPI_Ibarrier, HANDLE(SELF), ADDRESS(&handle));
    const uint64_t address = address_of(handle);
    layout.collective = address ? AT(uint32_t, address + AT_KIND) : (uint8_t)handle;
}

static bool learn(void)
{
    telltales_need_comms = !attempt(learn_head, NULL);
    if (telltales_need_comms && !attempt(learn_head, NULL))
        return false;
    attempt(find_local_flag, NULL);
    attempt(learn_collective, NULL);
    return true;
}

static enum request_kind kind_of(uint64_t address)
{
    const uint32_t kind = AT(uint32_t, address + AT_KIND);
    if (kind == OWN_SEND || kind == OWN_RECEIVE)
        return kind == OWN_SEND ? KIND_SEND : KIND_RECEIVE;
    if (kind == OWN_PERSISTENT_SEND)
        return KIND_PERSISTENT_SEND;
    return kind && kind == layout.collective ? KIND_COLLECTIVE : KIND_OTHER;
}

static enum route route_of(const struct request *request)
{
    if (request->kind != KIND_SEND && request->kind != KIND_RECEIVE)
        return ROUTE_USUAL;
    int32_t size = 0, is_inter = 0;
    if (request->comm && (int)TRY(PMPI_Comm_size, request->comm, ADDRESS(&size)) == 0 &&
        size == 1 && (int)TRY(PMPI_Comm_test_inter, request->comm, ADDRESS(&is_inter)) == 0 &&
        !is_inter)
        return ROUTE_ALONE;
    const bool is_local = layout.is_local && AT(uint32_t, request->address + layout.is_local) == 1;
    return is_local ? ROUTE_LOCAL : ROUTE_USUAL;
}

/* A persistent request that has been started points to its carrier's count. */
static struct request inspect(uint64_t address)
{
    struct request request = {.address = address,
                              .size = layout.size,
                              .handle = AT(uint32_t, address),
                              .kind = KIND_DONE,
                              .route = ROUTE_USUAL};
    const uint64_t counter = AT(uint64_t, address + AT_COUNTER_POINTER);
    if (AT(int32_t, address + AT_REFERENCES) <= 0 || !AT(int32_t, counter))
        return request;
    request.kind = kind_of(address);
    if (counter != address + layout.counter)
        request.carrier = counter - layout.counter;
    request.comm = layout.comm ? comm_behind(AT(uint64_t, address + layout.comm)) : 0;
    request.route = route_of(&request);
    return request;
}

const struct request_reader mpich_request_reader = {
    .abi = &mpich_abi,
    .learn = learn,
    .address_of = address_of,
    .inspect = inspect,
    .list = list,
    .lists_blocking_calls = true,
};
