/* The private copy of the rank: each page is fetched, to its own address, when first touched. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "programs/mpi_reader/sandbox.h"

enum { MAX_PAGES = 16384 };

#define EXCHANGE_START (standalone_machine.unused_address)
#define RESERVE_START (EXCHANGE_START + (32UL << 20))
#define HEAP_START (RESERVE_START + (64UL << 20))
#define HEAP_END (HEAP_START + (256UL << 20))

_Static_assert(sizeof(struct reader_exchange) <= 32UL << 20, "it must end before the reserve");

struct reader_exchange *exchange;
const struct mpi_abi *abi;

static struct page {
    uint64_t address;
    uint64_t hash; /* as fetched; only kept for a fingerprint */
} data_pages[MAX_PAGES];
static size_t data_page_count;
static uint64_t heap_used, reserve_used, copy_number;

/* A lock may have been copied while held, and progress would go to the network. */
static const enum reader_symbol blanked[] = {
    SYMBOL_pthread_mutex_lock, SYMBOL_pthread_mutex_trylock, SYMBOL_pthread_mutex_unlock,
    SYMBOL_pthread_spin_lock, SYMBOL_ucp_worker_progress};

bool exchange_open(void)
{
    if (SYSTEM(SYS_mmap, EXCHANGE_START, sizeof *exchange, PROT_READ | PROT_WRITE,
               MAP_SHARED | MAP_FIXED, 0) != (long)EXCHANGE_START)
        return false;
    exchange = pointer_to(EXCHANGE_START);
    abi = mpi_abi_at(exchange->abi);
    return exchange->version == READER_EXCHANGE_VERSION && abi;
}

bool names_equal(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

uint64_t own_symbol(const char *name)
{
    for (size_t i = 0; i < MPI_OWN_SYMBOLS && abi->own_symbols[i]; i++)
        if (names_equal(abi->own_symbols[i], name))
            return exchange->own_symbols[i];
    return 0;
}

static bool map_zeroes(uint64_t address, uint64_t size)
{
    return SYSTEM(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, UINT64_MAX) == (long)address;
}

static bool is_ours(uint64_t start, uint64_t end)
{
    return start < IMAGE_END || (start < HEAP_END && end > EXCHANGE_START);
}

bool memory_start(void)
{
    for (uint32_t i = 0; i < exchange->range_count; i++)
        if (is_ours(exchange->ranges[i].start, exchange->ranges[i].end))
            return false;
    memory_reset();
    /* This fails under a kernel with fewer address bits, where no reset would work. */
    return SYSTEM(SYS_munmap, standalone_machine.address_space_end - PAGE_BYTES, PAGE_BYTES) == 0;
}

void memory_reset(void)
{
    SYSTEM(SYS_munmap, IMAGE_END, EXCHANGE_START - IMAGE_END);
    SYSTEM(SYS_munmap, HEAP_START, standalone_machine.address_space_end - HEAP_START);
    data_page_count = 0;
    heap_used = 0;
    copy_number++;
}

static const struct reader_range *range_at(uint64_t address)
{
    const struct reader_range *ranges = exchange->ranges;
    size_t found = binary_search(i, exchange->range_count, ranges[i].end <= address);
    return found < exchange->range_count && ranges[found].start <= address ? &ranges[found] : NULL;
}

/* A sum over words, so that words which have not changed cancel in a difference. */
static uint64_t page_hash(uint64_t page)
{
    uint64_t sum = 0;
    for (uint64_t at = page; at < page + PAGE_BYTES; at += sizeof(uint64_t)) {
        uint64_t mixed = (AT(uint64_t, at) + at) * 0x9e3779b97f4a7c15U;
        sum += (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U;
    }
    return sum;
}

static bool copy_page(uint64_t page)
{
    struct iovec span = {pointer_to(page), PAGE_BYTES};
    return SYSTEM(SYS_process_vm_readv, (uint64_t)exchange->pid, ADDRESS(&span), 1, ADDRESS(&span),
                  1) == (long)PAGE_BYTES;
}

void memory_restore(void)
{
    SYSTEM(SYS_munmap, HEAP_START, HEAP_END - HEAP_START);
    heap_used = 0;
    copy_number++;
    for (size_t i = 0; i < data_page_count; i++)
        if (!copy_page(data_pages[i].address))
            memory_reset();
}

uint64_t memory_copy_number(void)
{
    return copy_number;
}

bool memory_fetch(uint64_t address)
{
    const struct reader_range *range = range_at(address);
    uint64_t page = address & ~(PAGE_BYTES - 1);
    if (!range || data_page_count == MAX_PAGES || !map_zeroes(page, PAGE_BYTES))
        return false;
    if (range->kind == RANGE_DEVICE) /* a blank page takes what is meant for a network card */
        return true;
    if (!copy_page(page))
        return false;
    if (range->kind == RANGE_CODE) {
        for (size_t i = 0; i < COUNT_OF(blanked); i++)
            standalone_blank_function(pointer_to(page), PAGE_BYTES, exchange->symbols[blanked[i]]);
        if (abi->progress_function)
            standalone_blank_function(pointer_to(page), PAGE_BYTES,
                                      own_symbol(abi->progress_function));
        return SYSTEM(SYS_mprotect, page, PAGE_BYTES, PROT_READ | PROT_EXEC) == 0;
    }
    uint64_t hash = exchange->tasks & TASK_FINGERPRINT ? page_hash(page) : 0;
    data_pages[data_page_count++] = (struct page){page, hash};
    return true;
}

bool memory_has_data(uint64_t address)
{
    const struct reader_range *range = range_at(address);
    return range ? range->kind == RANGE_DATA : address - HEAP_START < heap_used;
}

static uint64_t take_pages(uint64_t first, uint64_t end, uint64_t *used, uint64_t size)
{
    uint64_t start = first + *used;
    if (size > end - start || !map_zeroes(start, size))
        return 0;
    *used += (size + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
    return start;
}

uint64_t memory_allocate(uint64_t size)
{
    return take_pages(HEAP_START, HEAP_END, &heap_used, size);
}

void *memory_reserve(uint64_t size)
{
    uint64_t start = take_pages(RESERVE_START, HEAP_START, &reserve_used, size);
    if (!start)
        sandbox_exit();
    return pointer_to(start);
}

uint64_t memory_page(size_t index)
{
    if (index < data_page_count)
        return data_pages[index].address;
    uint64_t offset = (index - data_page_count) * PAGE_BYTES;
    return offset < heap_used ? HEAP_START + offset : 0;
}

static bool holds(uint64_t address, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (AT(uint8_t, address + i) != bytes[i])
            return false;
    return true;
}

uint64_t memory_find(const void *bytes, size_t size, uint64_t after)
{
    uint64_t lowest = 0, page;
    for (size_t i = 0; (page = memory_page(i)); i++) {
        for (uint64_t at = page; at + size <= page + PAGE_BYTES; at += 4)
            if (at > after && (!lowest || at < lowest) && holds(at, bytes, size))
                lowest = at;
    }
    return lowest;
}

uint64_t memory_changes(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < data_page_count; i++)
        sum += page_hash(data_pages[i].address) - data_pages[i].hash;
    return sum;
}
