#include "collectors/life/memory.h"

#include "arch/abi.h"
#include "base/file.h"
#include "base/hash.h"
#include "runtimes/libraries.h"
#include "symbols/object.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    BYTES_PER_READ = 256 << 10,
    ENTRIES_PER_READ = 4096,
    /* One hash stands for a block of pages, and blocks grow with the process. */
    USUAL_BLOCK_COUNT = 4096,
    /* A library that waits keeps a few counters and clocks. More is work. */
    MOST_RESTLESS_BLOCKS = 32,
    REREADS = 2,
    /* In a block's hash. */
    HAS_CHANGED = 1,
    /* Looking a page up costs about as much as reading this many bytes. */
    LOOKUP_COST = 32,
    RSEQ_AREA_SIZE = 32,
};

/* Ranges that start together become one, so that a list that is kept for long stays short. */
static void add_range(range_list *list, uint64_t start, uint64_t end)
{
    array_each (range, list) {
        if (range->start == start) {
            range->end = MAX(end, range->end);
            return;
        }
    }
    array_push(list, (struct address_range){start, end});
}

static bool overlaps(const range_list *list, uint64_t start, uint64_t end)
{
    array_each (range, list)
        if (range->start < end && start < range->end)
            return true;
    return false;
}

static void add_static_data(range_list *list, struct process *process)
{
    size_t module_count;
    const struct loaded_module *const *modules = process_modules(process, &module_count);
    for (size_t i = 0; i < module_count; i++) {
        const struct loaded_module *module = modules[i];
        if (!module->object || !runtime_holds_application_state(module->runtime))
            continue;
        size_t count;
        const struct object_segment *segments = object_segments(module->object, &count);
        for (const struct object_segment *at = segments; at < segments + count; at++)
            if (at->type == PT_LOAD && at->flags & PF_W)
                add_range(list, module->bias + at->offset,
                          module->bias + at->offset + at->memory_size);
    }
}

struct memory_scan memory_scan_create(struct process *process, enum memory_scope scope)
{
    struct memory_scan scan = {.scope = scope, .page_size = (uint64_t)getpagesize()};
    scan.block_size = scan.page_size;
    while (scan.block_size * USUAL_BLOCK_COUNT < process_stat(process)->resident_bytes)
        scan.block_size *= 2;
    if (scope == MEMORY_ALL)
        add_static_data(&scan.application, process);
    return scan;
}

/* Where glibc lets the kernel note which core a thread is on, from its thread pointer. */
static bool find_rseq_offset(struct process *process, uint64_t *offset)
{
    const struct loaded_module *loader = process_module_named(process, "ld-");
    uint64_t address = process_symbol_address(
        process, loader ? loader : process_executable(process), "__rseq_offset");
    return address && process_read(process, address, offset, sizeof *offset);
}

void memory_scan_follow_threads(struct memory_scan *scan, struct process *process)
{
    uint64_t rseq_offset;
    bool has_rseq = find_rseq_offset(process, &rseq_offset);
    lives_each (life, process) {
        uint64_t pointer = snapshot_thread_pointer(life->snapshot);
        if (has_rseq && pointer)
            add_range(&scan->ignored, pointer + rseq_offset,
                      pointer + rseq_offset + RSEQ_AREA_SIZE);
        uint64_t pthread = pointer ? abi_pthread_of(process_read, process, pointer) : 0;
        if (pthread)
            add_range(&scan->ignored, pthread + THREAD_CANCEL_STATE_OFFSET,
                      pthread + THREAD_CANCEL_STATE_OFFSET + sizeof(int));
        for (size_t i = 0; i < life->masks.count; i++)
            add_range(&scan->ignored, life->masks.addresses[i],
                      life->masks.addresses[i] + MASK_SIZE);
        /* A coroutine's stack lies in the heap, and what is below it there is data. */
        uint64_t floor = life->stack_floor;
        const struct mapping *stack = floor ? process_mapping_at(process, floor) : NULL;
        uint64_t top = life->snapshot->tid == process_pid(process)
                           ? process_stat(process)->stack_start
                           : pointer;
        if (stack && floor <= top && top < stack->end) {
            add_range(&scan->ignored, stack->start, floor);
            add_range(&scan->application, stack->start, life->is_helper ? stack->start : top);
        }
    }
}

/* A page of zeros counts as none: reading one that was never touched makes it present. */
static uint64_t hash_page(const struct memory_scan *scan, uint64_t address, unsigned char *bytes)
{
    array_each (range, &scan->ignored) {
        uint64_t start = MAX(range->start, address);
        uint64_t end = MIN(range->end, address + scan->page_size);
        if (start < end)
            memset(bytes + (start - address), 0, end - start);
    }
    return !bytes[0] && memcmp(bytes, bytes + 1, scan->page_size - 1) == 0
               ? 0
               : hash_bytes(address, bytes, scan->page_size);
}

/* One step through one mapping. */
struct reader {
    struct memory_scan *scan;
    struct process *process;
    const struct mapping *mapping;
    int pagemap;
    int64_t *budget;
    uint64_t first_page, entries[ENTRIES_PER_READ];
    size_t entry_count;
};

static uint64_t page_entry(struct reader *reader, uint64_t address)
{
    uint64_t page = address / reader->scan->page_size;
    if (page - reader->first_page >= reader->entry_count) {
        uint64_t left = (reader->mapping->end - address) / reader->scan->page_size;
        size_t count = MIN(left, ENTRIES_PER_READ);
        if (!proc_read_pages(reader->pagemap, page, reader->entries, count)) {
            reader->scan->changes.is_unreadable = true;
            memset(reader->entries, 0, count * sizeof *reader->entries);
        }
        reader->first_page = page;
        reader->entry_count = count;
        *reader->budget -= (int64_t)count * LOOKUP_COST;
    }
    return reader->entries[page - reader->first_page];
}

/* In a private mapping, a page that is still the file's has never been written. */
static bool holds_data(struct reader *reader, uint64_t address)
{
    uint64_t entry = page_entry(reader, address);
    return entry & PAGE_IS_PRESENT && (reader->mapping->shared || !(entry & PAGE_IS_OF_FILE));
}

/* The sum over its pages. A swapped page cannot change without coming back, so it is left there. */
static uint64_t hash_block(struct reader *reader, uint64_t start, uint64_t end)
{
    static unsigned char bytes[BYTES_PER_READ];
    uint64_t sum = 0;
    for (uint64_t at = start; at < end;) {
        size_t size = 0;
        while (size < sizeof bytes && at + size < end && holds_data(reader, at + size))
            size += reader->scan->page_size;
        if (size == 0) {
            sum += page_entry(reader, at) & PAGE_IS_SWAPPED ? hash_mix(0, at) : 0;
            at += reader->scan->page_size;
            continue;
        }
        if (process_read(reader->process, at, bytes, size))
            for (size_t done = 0; done < size; done += reader->scan->page_size)
                sum += hash_page(reader->scan, at + done, bytes + done);
        else
            reader->scan->changes.is_unreadable = true;
        *reader->budget -= (int64_t)size;
        at += size;
    }
    return sum & ~(uint64_t)HAS_CHANGED;
}

static void compare_block(struct reader *reader, uint64_t start, uint64_t end)
{
    struct memory_scan *scan = reader->scan;
    uint64_t hash = hash_block(reader, start, end);
    const uint64_t *known = map_find(&scan->hash_by_block, start);
    uint64_t before = known ? *known : 0;
    bool has_changed = start < scan->known_end;
    /* A lock that a loop takes and gives back makes no change, if we catch it held. */
    for (int i = 0; i < REREADS && has_changed && hash != before && !(before & HAS_CHANGED); i++)
        hash = hash_block(reader, start, end);
    if (hash == (before & ~(uint64_t)HAS_CHANGED))
        return;
    *map_slot(&scan->hash_by_block, start) = hash | (has_changed ? HAS_CHANGED : 0);
    if (!has_changed)
        return;
    if (reader->mapping->shared || overlaps(&scan->application, start, end)) {
        scan->changes.in_shared |= reader->mapping->shared;
        scan->changes.in_application |= !reader->mapping->shared;
        return;
    }
    scan->restless_blocks += !(before & HAS_CHANGED);
    scan->changes.elsewhere = true;
    scan->changes.in_new_block |=
        !(before & HAS_CHANGED) || scan->restless_blocks > MOST_RESTLESS_BLOCKS;
}

static const struct mapping *next_mapping(struct memory_scan *scan, struct process *process)
{
    size_t count;
    const struct mapping *const *mappings = process_mappings(process, &count);
    /* Or a list that could not be read would pass for the end of the memory. */
    scan->changes.is_unreadable |= count == 0;
    for (size_t i = 0; i < count; i++) {
        const struct mapping *mapping = mappings[i];
        if (mapping->end > scan->cursor && mapping->writable && mapping->readable &&
            !mapping->is_device && (mapping->shared || scan->scope == MEMORY_ALL))
            return mapping;
    }
    return NULL;
}

bool memory_scan_advance(struct memory_scan *scan, struct process *process, int64_t *budget)
{
    AUTO_CLOSE int pagemap = proc_open(process_pid(process), process_reader(process), "pagemap", 0);
    AUTO_FREE struct reader *reader = xmalloc(sizeof *reader);
    *reader =
        (struct reader){.scan = scan, .process = process, .pagemap = pagemap, .budget = budget};
    while (*budget > 0 && (reader->mapping = next_mapping(scan, process))) {
        uint64_t end = reader->mapping->end;
        scan->cursor = MAX(scan->cursor, reader->mapping->start);
        while (*budget > 0 && scan->cursor < end) {
            uint64_t block_end = (scan->cursor | (scan->block_size - 1)) + 1;
            block_end = MIN(block_end, end);
            compare_block(reader, scan->cursor, block_end);
            scan->cursor = block_end;
        }
    }
    if (next_mapping(scan, process))
        return false;
    scan->cursor = UINT64_MAX;
    memory_scan_rewind(scan);
    return true;
}

void memory_scan_rewind(struct memory_scan *scan)
{
    scan->known_end = MAX(scan->cursor, scan->known_end);
    scan->cursor = 0;
}

void memory_scan_free(struct memory_scan *scan)
{
    array_free(&scan->ignored);
    array_free(&scan->application);
    map_free(&scan->hash_by_block);
    *scan = (struct memory_scan){0};
}
