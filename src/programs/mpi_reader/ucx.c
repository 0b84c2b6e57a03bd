/*
 * Under UCX, Open MPI's request is the tail of an element of a pool. An element that is in use
 * starts with the address of the pool, which leads to a list of chunks of elements. The reader
 * follows that from a telltale, and believes a list only if it has the telltale.
 */
#include "programs/mpi_reader/open_mpi_request.h"
#include "programs/mpi_reader/telltale.h"

enum {
    POOL_DATA = 8,
    CHUNK_NEXT = 0,
    CHUNK_ELEMENTS = 8,
    CHUNK_LENGTH = 16,
    DATA_BYTES = 96,
    LONGEST_ELEMENT = 1024,
    MAX_CHUNKS = 4096,
};

static struct {
    uint64_t address, first_chunk; /* the second is where the list starts */
    uint64_t request_offset, stride;
} pool;

static uint64_t word_at(uint64_t address)
{
    return memory_has_data(address) && memory_has_data(address + 7) ? AT(uint64_t, address) : 0;
}

/* Sets the stride, which is how far apart the classes of the first two requests are. */
static bool list_has(uint64_t chunk, uint64_t request)
{
    const uint64_t class = AT(uint64_t, request);
    const uint64_t first = word_at(chunk + CHUNK_ELEMENTS) + pool.request_offset;
    if (word_at(first) != class)
        return false;
    for (pool.stride = 8; word_at(first + pool.stride) != class; pool.stride += 8)
        if (pool.stride == LONGEST_ELEMENT)
            return false;
    for (size_t i = 0; chunk && i < MAX_CHUNKS; i++, chunk = word_at(chunk + CHUNK_NEXT)) {
        uint64_t offset = request - pool.request_offset - word_at(chunk + CHUNK_ELEMENTS);
        if (offset % pool.stride == 0 &&
            offset / pool.stride < (uint32_t)word_at(chunk + CHUNK_LENGTH))
            return true;
    }
    return false;
}

static void find_pool(void *unused)
{
    (void)unused;
    struct telltale receive = telltale_with(KIND_RECEIVE, HANDLE(SELF), 0);
    const uint64_t request = telltale_post(&receive);
    for (pool.request_offset = 8; pool.request_offset < LONGEST_ELEMENT; pool.request_offset += 8) {
        pool.address = word_at(request - pool.request_offset);
        const uint64_t data = word_at(pool.address + POOL_DATA);
        for (pool.first_chunk = data; data && pool.first_chunk < data + DATA_BYTES;
             pool.first_chunk += 8)
            if (list_has(word_at(pool.first_chunk), request))
                return;
    }
    attempt_abandon();
}

bool ucx_pool_find(void)
{
    return SYMBOL(ucp_worker_progress) && attempt(find_pool, NULL);
}

void ucx_pool_list(void (*visit)(uint64_t address))
{
    for (uint64_t chunk = AT(uint64_t, pool.first_chunk); chunk;
         chunk = AT(uint64_t, chunk + CHUNK_NEXT)) {
        uint64_t element = AT(uint64_t, chunk + CHUNK_ELEMENTS);
        for (uint32_t i = AT(uint32_t, chunk + CHUNK_LENGTH); i-- > 0; element += pool.stride)
            if (AT(uint64_t, element) == pool.address)
                visit(element + pool.request_offset);
    }
}
