/* The address space of a core: what was dumped, and else the files that were mapped. */
#include "sampler/core/core_file.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "symbols/object.h"

#include <string.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 1024,
    WORD = 8,
    STRING_LIMIT = 4096,
    VECTORS_LIMIT = 4 << 20,
    MOST_STRINGS = 8192
};

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct core_range *)a)->start, ((const struct core_range *)b)->start);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct core_range *range = item;
    return address < range->start ? -1 : address >= range->end;
}

static size_t read_dumped(const struct core_file *core, uint64_t address, void *buffer, size_t size)
{
    const struct core_range *range = core->ranges.count
                                         ? bsearch(&address, core->ranges.items, core->ranges.count,
                                                   sizeof *range, compare_address)
                                         : NULL;
    if (!range)
        return 0;
    ssize_t length =
        pread(core->fd, buffer, size < range->end - address ? size : range->end - address,
              (off_t)(range->position + address - range->start));
    return length > 0 ? (size_t)length : 0;
}

/* What could be written to may have changed, so only the rest can be taken from the file. */
static size_t read_mapped_file(struct process *process, uint64_t address, void *buffer, size_t size)
{
    const struct mapping *mapping = process_mapping_at(process, address);
    const struct loaded_module *module =
        mapping && !mapping->writable ? process_module_at(process, address) : NULL;
    if (!module || !module->object)
        return 0;
    uint64_t position = mapping->file_position + address - mapping->start;
    if (position >= object_size(module->object))
        return 0;
    size = size < mapping->end - address ? size : mapping->end - address;
    size = size < object_size(module->object) - position ? size
                                                         : object_size(module->object) - position;
    memcpy(buffer, object_bytes(module->object) + position, size);
    return size;
}

static size_t core_read(const struct memory_image *image, uint64_t address, void *buffer,
                        size_t size)
{
    const struct core_file *core = (const struct core_file *)image;
    size_t done = 0;
    while (done < size) {
        char *rest = (char *)buffer + done;
        size_t length = read_dumped(core, address + done, rest, size - done);
        if (!length)
            length = read_mapped_file(core->process, address + done, rest, size - done);
        if (!length)
            break;
        done += length;
    }
    return done;
}

static void add_segment(struct core_file *core, const Elf64_Phdr *segment, uint64_t vdso)
{
    struct mapping mapping = {
        .start = segment->p_vaddr,
        .end = segment->p_vaddr + segment->p_memsz,
        .path = segment->p_vaddr == vdso ? "[vdso]" : "",
        .readable = segment->p_flags & PF_R,
        .writable = segment->p_flags & PF_W,
        .executable = segment->p_flags & PF_X,
    };
    if (segment->p_type != PT_LOAD || mapping.end <= mapping.start)
        return;
    mappings_add(core->process, &mapping);
    uint64_t present = segment->p_offset < core->size ? core->size - segment->p_offset : 0;
    uint64_t size = segment->p_filesz < segment->p_memsz ? segment->p_filesz : segment->p_memsz;
    core->is_truncated |= size > present;
    size = size < present ? size : present;
    if (size)
        array_push(&core->ranges,
                   (struct core_range){mapping.start, mapping.start + size, segment->p_offset});
}

/* A core has no inodes. The path and the first bytes, with the build id, tell files apart. */
static uint64_t file_identity(const struct core_file *core, const struct mapping *mapping)
{
    unsigned char head[HEAD_SIZE];
    size_t size = mapping->file_position ? 0 : read_dumped(core, mapping->start, head, sizeof head);
    return hash_bytes(hash_bytes(0, mapping->path, strlen(mapping->path)), head, size) | 1;
}

static void add_file(struct core_file *core, struct mapping *mapping, struct map *identities)
{
    /* gcore writes no header for a part that it leaves out, and that is mostly code. */
    const struct mapping *segment = process_mapping_at(core->process, mapping->start);
    mapping->readable = !segment || segment->readable;
    mapping->writable = segment && segment->writable;
    mapping->executable = !segment || segment->executable;
    uint64_t *identity = map_slot(identities, hash_bytes(0, mapping->path, strlen(mapping->path)));
    if (!*identity)
        *identity = file_identity(core, mapping);
    mapping->inode = *identity;
    mappings_add(core->process, mapping);
}

/* NT_FILE: a count, the page size, then start, end and page for each, then their paths. */
static void add_files(struct core_file *core, const unsigned char *note, size_t size)
{
    uint64_t header[2];
    uint64_t entry[3];
    if (size < sizeof header)
        return;
    memcpy(header, note, sizeof header);
    if (header[0] > (size - sizeof header) / sizeof entry)
        return;
    struct map identities = {0};
    const char *path = (const char *)note + sizeof header + header[0] * sizeof entry;
    const char *end = (const char *)note + size;
    for (size_t i = 0; i < header[0] && memchr(path, '\0', (size_t)(end - path)); i++) {
        memcpy(entry, note + sizeof header + i * sizeof entry, sizeof entry);
        struct mapping mapping = {.start = entry[0],
                                  .end = entry[1],
                                  .file_position = entry[2] * header[1],
                                  .path = path};
        if (mapping.start < mapping.end)
            add_file(core, &mapping, &identities);
        path += strlen(path) + 1;
    }
    map_free(&identities);
}

void core_load_mappings(struct core_file *core, const Elf64_Phdr *segments, size_t segment_count,
                        const unsigned char *files, size_t files_size, uint64_t vdso)
{
    core->image.read = core_read;
    for (size_t i = 0; i < segment_count; i++)
        add_segment(core, &segments[i], vdso);
    array_sort(&core->ranges, compare_ranges);
    add_files(core, files, files_size);
}

/* The index of the first word of the list that ends, with a NULL, just before words[end]. */
static size_t list_start(const uint64_t *words, size_t end)
{
    size_t start = end ? end - 1 : 0;
    /* Before the arguments stands their number, which no pointer is as small as. */
    while (start > 0 && words[start - 1] > VECTORS_LIMIT && end - start < MOST_STRINGS)
        start--;
    return start;
}

static struct buffer join_strings(struct process *process, const uint64_t *words, size_t start,
                                  size_t end, char separator)
{
    struct buffer joined = {0};
    char text[STRING_LIMIT];
    for (size_t i = start; i + 1 < end; i++) {
        if (i > start)
            buffer_putc(&joined, separator);
        process_read_string(process, words[i], text, sizeof text);
        buffer_puts(&joined, text);
    }
    return joined;
}

void core_load_environment(struct core_file *core, const void *auxv, size_t auxv_size)
{
    enum { COMPARED = 8 * WORD };
    struct process *process = core->process;
    uint64_t top = auxv_value(auxv, auxv_size, AT_RANDOM) / WORD * WORD;
    const struct mapping *stack = process_mapping_at(process, top);
    if (!stack || auxv_size < COMPARED || top <= stack->start)
        return;
    size_t size = top - stack->start < VECTORS_LIMIT ? top - stack->start : VECTORS_LIMIT;
    AUTO_FREE uint64_t *words = xmalloc(size);
    if (!process_read(process, top - size, words, size))
        return;
    size_t end = size < COMPARED ? 0 : (size - COMPARED) / WORD;
    while (end > 0 && memcmp(words + end, auxv, COMPARED) != 0)
        end--;
    /* unsetenv closes the gap in this list, and leaves more than one NULL at its end. */
    while (end > 1 && words[end - 2] == 0)
        end--;
    size_t start = list_start(words, end);
    process->environment = join_strings(process, words, start, end, '\0');
    if (start > 1 && words[start - 1] == 0) {
        free(process->command);
        struct buffer command = join_strings(process, words, list_start(words, start), start, ' ');
        process->command = buffer_take(&command);
    }
}
