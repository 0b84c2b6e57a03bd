#include "sampler/process/shortcuts.h"

#include "base/file.h"
#include "sampler/process/state.h"
#include "symbols/object.h"

#include <unistd.h>

enum {
    MOST_KNOWN_CODE = 256,
    MOST_PAGES_ASKED = STACK_COPY_USUAL / 4096 + 2,
    /* Beside one for each thread's stack. Whoever reads more is better served by the maps. */
    SPARE_RANGES = 8,
};

static bool needs_shortcuts(const struct process *process)
{
    return process->host->lacks_map_query && !process->image;
}

static uint64_t loader_address(struct process *process)
{
    if (!process->mappings.loader)
        process->mappings.loader = process_auxv_value(process, AT_BASE);
    return process->mappings.loader;
}

static uint64_t mount_namespace(struct process *process)
{
    if (!process->mappings.mounts)
        process->mappings.mounts = proc_namespace(process->reader, "mnt");
    return process->mappings.mounts;
}

static bool is_known(const struct host_cache *host, const struct loaded_module *file,
                     uint64_t offset)
{
    for (size_t i = 0; i < host->known_code_count; i++) {
        const struct known_code *known = &host->known_code[i];
        if (known->file == file && known->seen_at - known->code.start == offset)
            return true;
    }
    return false;
}

static void add_known(struct host_cache *host, struct known_code known)
{
    host_cache_lock();
    if (!host->known_code)
        host->known_code = xreallocarray(NULL, MOST_KNOWN_CODE, sizeof known);
    if (host->known_code_count < MOST_KNOWN_CODE) {
        host->known_code[host->known_code_count] = known;
        host->known_code_count++;
    }
    host_cache_unlock();
}

void shortcuts_learn(struct process *process, const struct loaded_module *module, uint64_t address)
{
    struct host_cache *host = process->host;
    if (!needs_shortcuts(process) || !process->mappings.is_whole || !module->object ||
        host->known_code_count == MOST_KNOWN_CODE)
        return;
    const struct mapping *code = process_mapping_at(process, address);
    if (!code || !code->executable || !code->inode ||
        is_known(host, module->file, address - code->start))
        return;
    const struct mapping *head = mapping_head(process, code);
    /* A file that was deleted since has lost its path to another. */
    if (head && mapping_is_in_place(process, code))
        add_known(host, (struct known_code){module->file, *code, *head, address,
                                            loader_address(process), mount_namespace(process)});
}

static struct mapping shifted(struct mapping mapping, uint64_t shift)
{
    mapping.start += shift;
    mapping.end += shift;
    return mapping;
}

/* The kernel confirms both ranges and the path. The first page, which is safe to read after that,
 * must then show that they are the right two of the file's mappings. */
static const struct mapping *try_shift(struct process *process, const struct known_code *known,
                                       uint64_t shift, uint64_t address)
{
    const struct mapping code = shifted(known->code, shift);
    const struct mapping head = shifted(known->head, shift);
    if (shift % (uint64_t)getpagesize() || address < code.start || address >= code.end ||
        !mapping_is_in_place(process, &code) ||
        (head.start != code.start && !mapping_is_in_place(process, &head)))
        return NULL;
    mappings_add(process, &head);
    return mappings_add(process, &code);
}

/*
 * Ranks of one program return to the same places, which shows in the address within the page. And
 * the libraries that they started with lie equally far from the dynamic linker.
 */
const struct mapping *shortcuts_find_code(struct process *process, uint64_t address)
{
    for (int by_loader = 0; by_loader < 2; by_loader++) {
        for (size_t i = 0; i < process->host->known_code_count; i++) {
            const struct known_code *known = &process->host->known_code[i];
            if (known->mounts != mount_namespace(process))
                continue;
            uint64_t shift =
                by_loader ? loader_address(process) - known->loader : address - known->seen_at;
            const struct mapping *code = try_shift(process, known, shift, address);
            if (code)
                return process_has_head_of(process, known->head.start + shift, known->file->object)
                           ? code
                           : NULL;
        }
    }
    return NULL;
}

/* A driver's pages count as a file's, or as nobody's, and memory that has moved to a GPU is not
 * present. */
static bool are_anonymous(struct process *process, uint64_t first_page, size_t count)
{
    const uint64_t anonymous = PAGE_IS_PRESENT | PAGE_IS_EXCLUSIVE;
    uint64_t entries[MOST_PAGES_ASKED];
    int *fd = &process->mappings.pagemap_fd;
    if (*fd < 0)
        *fd = proc_open(process->reader, 0, "pagemap", 0);
    bool are_all = count <= COUNT_OF(entries) && proc_read_pages(*fd, first_page, entries, count);
    if (!proc_may_keep(*fd))
        file_close(fd);
    for (size_t i = 0; are_all && i < count; i++)
        are_all = (entries[i] & (anonymous | PAGE_IS_OF_FILE)) == anonymous;
    return are_all;
}

bool shortcuts_is_anonymous(struct process *process, uint64_t address, size_t size)
{
    range_list *ranges = &process->mappings.anonymous;
    if (!needs_shortcuts(process) || process->mappings.is_whole || address + size <= address)
        return false;
    array_each (range, ranges)
        if (range->start <= address && address + size <= range->end)
            return true;
    const uint64_t page_size = (uint64_t)getpagesize();
    const uint64_t first = address / page_size;
    const uint64_t after = (address + size - 1) / page_size + 1;
    if (ranges->count >= process->threads.count + SPARE_RANGES ||
        !are_anonymous(process, first, after - first))
        return false;
    array_push(ranges, (struct address_range){first * page_size, after * page_size});
    return true;
}
