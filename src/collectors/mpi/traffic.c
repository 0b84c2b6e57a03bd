#include "collectors/mpi/traffic.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/file.h"
#include "base/hash.h"
#include "collectors/life/io.h"

enum {
    RUN_BYTES = 256 << 10,
    ENTRIES_PER_READ = 4096,
    /* For the whole host. */
    MOST_BYTES = 256 << 20,
    MOST_LOOKUPS = 16 << 20,
    READING_GAP_MS = 3,
};

/* Neighbouring pages of a shared segment, and a rank through which to read them. */
struct run {
    struct process *process;
    uint64_t address, size, hash;
};

struct rank_network {
    struct process *process;
    struct tcp_bytes first;
    bool is_whole;
    enum traffic_finding finding;
};

struct traffic {
    ARRAY(struct run) runs;
    size_t next_run;
    bool has_all_pages, has_changed;
    ARRAY(struct rank_network) ranks;
};

struct page_search {
    struct traffic *traffic;
    struct map known; /* the pages in `runs`, by file and position */
    uint64_t page_size, lookups;
};

static void add_page(struct page_search *search, struct process *process,
                     const struct mapping *mapping, uint64_t address)
{
    uint64_t position = mapping->file_position + (address - mapping->start);
    uint64_t key = hash_mix(hash_mix(hash_mix(0, mapping->device), mapping->inode), position);
    if ((*map_slot(&search->known, key))++)
        return;
    struct traffic *traffic = search->traffic;
    struct run *last = traffic->runs.count ? array_last(&traffic->runs) : NULL;
    if (last && last->process == process && last->address + last->size == address &&
        last->size + search->page_size <= RUN_BYTES)
        last->size += search->page_size;
    else
        array_push(&traffic->runs, (struct run){process, address, search->page_size, 0});
}

/* Only pages that the rank has in use: to read another would allocate it. False if cut short. */
static bool add_mapping(struct page_search *search, struct process *process, int pagemap,
                        const struct mapping *mapping)
{
    uint64_t entries[ENTRIES_PER_READ];
    uint64_t end = mapping->end / search->page_size;
    for (uint64_t page = mapping->start / search->page_size; page < end; page += ENTRIES_PER_READ) {
        size_t count = MIN(end - page, ENTRIES_PER_READ);
        search->lookups += count;
        if (search->lookups > MOST_LOOKUPS ||
            search->known.count * search->page_size > MOST_BYTES ||
            !proc_read_pages(pagemap, page, entries, count))
            return false;
        for (size_t i = 0; i < count; i++)
            if (entries[i] & PAGE_IS_PRESENT)
                add_page(search, process, mapping, (page + i) * search->page_size);
    }
    return true;
}

static bool add_process(struct page_search *search, struct process *process)
{
    AUTO_CLOSE int pagemap = proc_open(process_pid(process), process_reader(process), "pagemap", 0);
    size_t count;
    const struct mapping *const *mappings = process_mappings(process, &count);
    for (size_t i = 0; i < count; i++) {
        const struct mapping *mapping = mappings[i];
        if (mapping->shared && mapping->writable && mapping->readable && !mapping->is_device &&
            !add_mapping(search, process, pagemap, mapping))
            return false;
    }
    return count > 0;
}

static bool maps_a_device(struct process *process)
{
    size_t count;
    const struct mapping *const *mappings = process_mappings(process, &count);
    for (size_t i = 0; i < count; i++)
        if (mappings[i]->is_device && mappings[i]->writable)
            return true;
    return false;
}

/* Whether it was read before, and has changed since. A run that cannot be read is given up. */
static bool run_has_changed(struct traffic *traffic, struct run *run)
{
    static unsigned char bytes[RUN_BYTES];
    if (!run->size || !process_read(run->process, run->address, bytes, run->size)) {
        traffic->has_all_pages = false;
        run->size = 0;
        return false;
    }
    uint64_t before = run->hash;
    run->hash = hash_bytes(0, bytes, run->size) | 1;
    return before && before != run->hash;
}

/* Each run once, from where the last reading stopped. */
static void read_memory(struct traffic *traffic, int64_t until_ms)
{
    size_t count = traffic->runs.count;
    for (size_t i = 0; i < count && !traffic->has_changed && clock_ms() < until_ms; i++)
        traffic->has_changed =
            run_has_changed(traffic, &traffic->runs.items[traffic->next_run++ % count]);
}

struct traffic *traffic_begin(struct process *const *processes, size_t count)
{
    struct traffic *traffic = xcalloc(1, sizeof *traffic);
    struct page_search search = {.traffic = traffic, .page_size = (uint64_t)getpagesize()};
    struct tcp_table sockets = tcp_table_read();
    traffic->has_all_pages = true;
    for (size_t i = 0; i < count; i++) {
        struct rank_network *rank =
            array_push(&traffic->ranks, (struct rank_network){.process = processes[i]});
        if (!process_thread_count(rank->process))
            continue;
        rank->is_whole = tcp_bytes_of(rank->process, &sockets, &rank->first);
        traffic->has_all_pages &= add_process(&search, rank->process);
    }
    tcp_table_free(&sockets);
    map_free(&search.known);
    read_memory(traffic, INT64_MAX);
    return traffic;
}

void traffic_destroy(struct traffic *traffic)
{
    if (!traffic)
        return;
    array_free(&traffic->runs);
    array_free(&traffic->ranks);
    free(traffic);
}

void traffic_watch(struct traffic *traffic, int64_t until_ms)
{
    while (traffic->runs.count && !traffic->has_changed && clock_ms() < until_ms) {
        read_memory(traffic, until_ms);
        wait_for_descriptor(-1, 0, MIN(clock_ms() + READING_GAP_MS, until_ms));
    }
}

void traffic_end(struct traffic *traffic)
{
    read_memory(traffic, INT64_MAX);
    struct tcp_table sockets = tcp_table_read();
    array_each (rank, &traffic->ranks) {
        struct tcp_bytes now;
        if (!rank->is_whole || !tcp_bytes_of(rank->process, &sockets, &now))
            rank->finding = TRAFFIC_UNKNOWN;
        else if (now.sent > rank->first.sent || now.received > rank->first.received)
            rank->finding = TRAFFIC_SEEN;
        else
            rank->finding = maps_a_device(rank->process) ? TRAFFIC_UNKNOWN : TRAFFIC_NONE;
    }
    tcp_table_free(&sockets);
}

enum traffic_finding traffic_in_memory(const struct traffic *traffic)
{
    if (traffic->has_changed)
        return TRAFFIC_SEEN;
    return traffic->has_all_pages ? TRAFFIC_NONE : TRAFFIC_UNKNOWN;
}

enum traffic_finding traffic_on_network(const struct traffic *traffic, size_t index)
{
    return traffic->ranks.items[index].finding;
}
