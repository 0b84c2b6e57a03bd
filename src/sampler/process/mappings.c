/*
 * The address space of a process. Reading /proc/PID/maps costs more than all the rest of a sample,
 * so we ask for single addresses where the kernel can answer that (Linux 6.11). Elsewhere we try
 * shortcuts first, and keep what we have learnt for as long as it can be shown to be right.
 */
#include "sampler/process/state.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

/* struct procmap_query of linux/fs.h, which the headers of most systems do not have yet. */
struct map_query {
    uint64_t size;
    uint64_t query_flags;
    uint64_t address;
    uint64_t start, end;
    uint64_t flags;
    uint64_t page_size;
    uint64_t file_position;
    uint64_t inode;
    uint32_t device_major, device_minor;
    uint32_t name_size, build_id_size;
    uint64_t name_address, build_id_address;
};
#define MAP_QUERY _IOWR('f', 17, struct map_query)
enum { QUERY_READABLE = 1, QUERY_WRITABLE = 2, QUERY_EXECUTABLE = 4, QUERY_SHARED = 8 };

static const char deleted_suffix[] = " (deleted)";

static bool path_is_device(const char *path)
{
    if (text_starts_with(path, "/dev/"))
        return !text_starts_with(path, "/dev/shm/") && !text_starts_with(path, "/dev/hugepages") &&
               !text_equal(path, "/dev/zero");
    return text_starts_with(path, "/sys/") || text_starts_with(path, "/proc/") ||
           text_starts_with(path, "anon_inode:") || text_starts_with(path, "/dmabuf") ||
           text_starts_with(path, "[vvar");
}

/* The index of the first mapping that ends above `address`. */
static size_t first_above(const struct mapping_cache *cache, uint64_t address)
{
    return binary_search(i, cache->sorted.count, cache->sorted.items[i]->end <= address);
}

static const struct mapping *cached_at(const struct mapping_cache *cache, uint64_t address)
{
    size_t index = first_above(cache, address);
    bool found = index < cache->sorted.count && cache->sorted.items[index]->start <= address;
    return found ? cache->sorted.items[index] : NULL;
}

static void keep_path(struct process *process, struct mapping *mapping)
{
    const struct mapping_cache *cache = &process->mappings;
    const struct mapping *last = cache->owned.count ? *array_last(&cache->owned) : NULL;
    if (last && text_equal(last->path, mapping->path)) {
        mapping->path = last->path;
        mapping->is_device = last->is_device;
        return;
    }
    struct intern *paths = &process->host->paths;
    size_t length = strlen(mapping->path);
    if (text_ends_with(mapping->path, deleted_suffix))
        length -= strlen(deleted_suffix);
    host_cache_lock();
    mapping->path = intern_bytes(paths, intern_add(paths, mapping->path, length));
    host_cache_unlock();
    mapping->is_device = path_is_device(mapping->path);
}

const struct mapping *mappings_add(struct process *process, const struct mapping *mapping)
{
    struct mapping_cache *cache = &process->mappings;
    struct mapping *copy = xmemdup(mapping, sizeof *mapping);
    keep_path(process, copy);
    array_push(&cache->owned, copy);

    size_t first = first_above(cache, copy->start);
    size_t after = first;
    while (after < cache->sorted.count && cache->sorted.items[after]->start < copy->end)
        after++;
    array_reserve(&cache->sorted, cache->sorted.count + 1);
    memmove(cache->sorted.items + first + 1, cache->sorted.items + after,
            (cache->sorted.count - after) * sizeof(const struct mapping *));
    cache->sorted.items[first] = copy;
    cache->sorted.count += first + 1 - after;
    return copy;
}

/* Several times faster than strtoull, which shows over the 30,000 lines of 64 ranks. */
static uint64_t parse_number(const char **at, unsigned base)
{
    uint64_t value = 0;
    for (;; ++*at) {
        unsigned digit = (unsigned)(**at >= 'a' ? **at - 'a' + 10 : **at <= '9' ? **at - '0' : -1);
        if (digit >= base)
            return value;
        value = value * base + digit;
    }
}

bool mapping_parse(const char *line, struct mapping *mapping)
{
    const char *at = line;
    *mapping = (struct mapping){.start = parse_number(&at, 16)};
    if (*at++ != '-')
        return false;
    mapping->end = parse_number(&at, 16);
    if (strnlen(at, 6) < 6 || mapping->end <= mapping->start)
        return false;
    mapping->readable = at[1] == 'r';
    mapping->writable = at[2] == 'w';
    mapping->executable = at[3] == 'x';
    mapping->shared = at[4] == 's';
    at += 6;
    mapping->file_position = parse_number(&at, 16);
    if (*at++ != ' ')
        return false;
    unsigned device_major = (unsigned)parse_number(&at, 16);
    if (*at++ != ':')
        return false;
    unsigned device_minor = (unsigned)parse_number(&at, 16);
    if (*at++ != ' ')
        return false;
    mapping->device = makedev(device_major, device_minor);
    mapping->inode = parse_number(&at, 10);
    mapping->path = at + strspn(at, " ");
    return true;
}

static void read_whole(struct process *process)
{
    struct mapping_cache *cache = &process->mappings;
    AUTO_FREE char *text = proc_read_all(process->pid, process->reader, "maps", NULL);
    cache->sorted.count = 0;
    cache->is_whole = text != NULL;
    cache->is_fresh = true;
    cache->virtual_bytes = process->stat.virtual_bytes;
    struct mapping mapping;
    for (char *rest = text; rest;)
        if (mapping_parse(strsep(&rest, "\n"), &mapping))
            mappings_add(process, &mapping);
}

static const struct mapping *query_one(struct process *process, uint64_t address)
{
    int *fd = &process->mappings.query_fd;
    if (*fd < 0 && (*fd = proc_open(process->reader, 0, "maps", 0)) < 0)
        return NULL;
    char name[PATH_MAX];
    name[0] = '\0';
    struct map_query query = {
        .size = sizeof query,
        .address = address,
        .name_size = sizeof name,
        .name_address = (uintptr_t)name,
    };
    bool found = ioctl(*fd, MAP_QUERY, &query) == 0;
    bool unmapped = !found && errno == ENOENT;
    if (!found && !unmapped && errno != ESRCH && errno != EINTR && errno != ENAMETOOLONG)
        process->host->lacks_map_query = true;
    if ((!found && !unmapped) || !proc_may_keep(*fd))
        file_close(fd);
    if (!found)
        return NULL;
    struct mapping mapping = {
        .start = query.start,
        .end = query.end,
        .file_position = query.file_position,
        .device = makedev(query.device_major, query.device_minor),
        .inode = query.inode,
        .path = name,
        .readable = query.flags & QUERY_READABLE,
        .writable = query.flags & QUERY_WRITABLE,
        .executable = query.flags & QUERY_EXECUTABLE,
        .shared = query.flags & QUERY_SHARED,
    };
    return mappings_add(process, &mapping);
}

const struct mapping *process_mapping_at(struct process *process, uint64_t address)
{
    struct mapping_cache *cache = &process->mappings;
    const struct mapping *mapping = cached_at(cache, address);
    if (mapping || process->image || cache->is_fresh)
        return mapping;
    if (!process->host->lacks_map_query)
        mapping = query_one(process, address);
    if (process->host->lacks_map_query && !cache->is_whole)
        mapping = shortcuts_find_code(process, address);
    if (mapping || !process->host->lacks_map_query)
        return mapping;
    read_whole(process);
    return cached_at(cache, address);
}

const struct mapping *const *process_mappings(struct process *process, size_t *count)
{
    struct mapping_cache *cache = &process->mappings;
    if (!cache->is_whole && !process->image)
        read_whole(process);
    *count = cache->sorted.count;
    return cache->sorted.items;
}

const struct mapping *mapping_head(struct process *process, const struct mapping *mapping)
{
    size_t count;
    const struct mapping *const *all = process_mappings(process, &count);
    const struct mapping *head = NULL;
    for (size_t i = 0; i < count && all[i]->start <= mapping->start; i++)
        if (all[i]->inode == mapping->inode && all[i]->device == mapping->device &&
            all[i]->file_position == 0)
            head = all[i];
    return head;
}

/* How many of the bytes lie in ordinary readable memory. */
static size_t readable_length(struct process *process, uint64_t address, size_t size)
{
    if (!cached_at(&process->mappings, address) && shortcuts_is_anonymous(process, address, size))
        return size;
    size_t length = 0;
    while (length < size) {
        const struct mapping *mapping = process_mapping_at(process, address + length);
        if (!mapping || !mapping->readable || mapping->is_device)
            return length;
        length = mapping->end - address;
    }
    return size;
}

size_t process_read_some(struct process *process, uint64_t address, void *buffer, size_t size)
{
    size = readable_length(process, address, size);
    if (size == 0)
        return 0;
    if (process->image)
        return process->image->read(process->image, address, buffer, size);
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t length = process_vm_readv(process->reader, &local, 1, &remote, 1, 0);
    return length > 0 ? (size_t)length : 0;
}

bool process_read(struct process *process, uint64_t address, void *buffer, size_t size)
{
    return process_read_some(process, address, buffer, size) == size;
}

bool process_read_string(struct process *process, uint64_t address, char *buffer, size_t size)
{
    size_t length = process_read_some(process, address, buffer, size - 1);
    buffer[length] = '\0';
    return length > 0;
}

void mappings_distrust(struct process *process)
{
    struct mapping_cache *cache = &process->mappings;
    cache->sorted.count = cache->anonymous.count = 0;
    cache->loader = cache->mounts = 0;
    cache->is_whole = cache->is_fresh = false;
    mappings_close(process);
}

void mappings_close(struct process *process)
{
    file_close(&process->mappings.query_fd);
    file_close(&process->mappings.pagemap_fd);
}

void mappings_clear(struct process *process)
{
    struct mapping_cache *cache = &process->mappings;
    array_each (known, &process->modules)
        free(*known);
    array_free(&process->modules);
    array_free(&process->module_list);
    array_each (mapping, &cache->owned)
        free(*mapping);
    array_free(&cache->owned);
    array_free(&cache->sorted);
    array_free(&cache->anonymous);
    cache->loader = cache->mounts = 0;
    cache->virtual_bytes = process->stat.virtual_bytes;
    cache->is_whole = cache->is_fresh = false;
}

bool mapping_is_in_place(const struct process *process, const struct mapping *mapping)
{
    char name[64];
    char target[PATH_MAX];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    return proc_read_link(process->reader, 0, name, target, sizeof target) &&
           text_equal(target, mapping->path);
}

void mappings_revalidate(struct process *process)
{
    const struct mapping_cache *cache = &process->mappings;
    bool valid = process->host->lacks_map_query &&
                 cache->virtual_bytes == process->stat.virtual_bytes &&
                 cache->owned.count <= 2 * cache->sorted.count;
    /* A library may have been unloaded, and replaced by another of the same size. */
    array_each (known, &process->modules)
        if (valid && (*known)->mapping->inode)
            valid = mapping_is_in_place(process, (*known)->mapping);
    if (!valid)
        mappings_clear(process);
}
