#include "sampler/core/core_file.h"

#include "base/hash.h"
#include "symbols/object.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOTES_LIMIT = 256 << 20, SEGMENT_LIMIT = 1 << 20, HEAD_SIZE = 1024 };
enum { WORD = 8, STRING_LIMIT = 4096, VECTORS_LIMIT = 4 << 20, MOST_STRINGS = 8192 };

struct note {
    uint32_t type;
    const unsigned char *bytes;
    size_t size;
};

struct dumped_thread {
    struct snapshot *snapshot;
    struct machine_state state;
};

/* What the notes have given so far. A thread's notes follow its NT_PRSTATUS. */
struct reading {
    struct core_file *core;
    ARRAY(struct dumped_thread) threads;
    struct note files;
    struct note auxv;
};

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct core_range *)a)->start, ((const struct core_range *)b)->start);
}

static size_t read_dumped(const struct core_file *core, uint64_t address, void *buffer, size_t size)
{
    size_t index = binary_search(i, core->ranges.count, core->ranges.items[i].end <= address);
    if (index == core->ranges.count || address < core->ranges.items[index].start)
        return 0;
    const struct core_range *range = &core->ranges.items[index];
    ssize_t length = pread(core->fd, buffer, MIN(size, range->end - address),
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
    size = MIN(size, MIN(mapping->end - address, object_size(module->object) - position));
    memcpy(buffer, object_bytes(module->object) + position, size);
    return size;
}

/* What was dumped, and else the files that were mapped. */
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
    uint64_t size = MIN(segment->p_filesz, segment->p_memsz);
    core->is_truncated |= size > present;
    size = MIN(size, present);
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

/* Finds the arguments and the environment, which lie below the stack's copy of `auxv`. */
static void load_environment(struct core_file *core, const void *auxv, size_t auxv_size)
{
    enum { COMPARED = 8 * WORD };
    struct process *process = core->process;
    uint64_t top = auxv_value(auxv, auxv_size, AT_RANDOM) / WORD * WORD;
    const struct mapping *stack = process_mapping_at(process, top);
    if (!stack || auxv_size < COMPARED || top <= stack->start)
        return;
    size_t size = MIN(top - stack->start, VECTORS_LIMIT);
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

bool cores_recognise(const void *head, size_t size)
{
    uint16_t type;
    if (size < EI_NIDENT + sizeof type || memcmp(head, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&type, (const char *)head + EI_NIDENT, sizeof type);
    return type == ET_CORE;
}

/* The caller frees the bytes. NULL if the file ends before they do. */
static void *read_part(const struct core_file *core, uint64_t position, uint64_t size)
{
    if (position > core->size || size > core->size - position)
        return NULL;
    void *bytes = xmalloc(size + 1);
    if (pread(core->fd, bytes, size, (off_t)position) == (ssize_t)size)
        return bytes;
    free(bytes);
    return NULL;
}

static bool dumps_core(int signal)
{
    static const int signals[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                  SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signal == signals[i])
            return true;
    return false;
}

static void read_thread(struct reading *reading, const struct note *note)
{
    struct elf_prstatus status;
    struct core_file *core = reading->core;
    memcpy(&status, note->bytes, sizeof status);
    /* The thread that took the signal comes first. */
    if (!reading->threads.count && dumps_core(status.pr_cursig))
        core->fatal_signal = status.pr_cursig;
    array_push(&reading->threads,
               (struct dumped_thread){process_add_thread(core->process, status.pr_pid),
                                      machine_from_core(&status)});
}

static void read_process(struct process *process, const struct note *note)
{
    struct elf_prpsinfo info;
    memcpy(&info, note->bytes, sizeof info);
    process->pid = info.pr_pid;
    free(process->command);
    process->command = xstrndup(info.pr_psargs, sizeof info.pr_psargs);
}

static void read_note(struct reading *reading, const struct note *note)
{
    if (note->type == NT_PRSTATUS && note->size >= sizeof(struct elf_prstatus)) {
        read_thread(reading, note);
    } else if (note->type == NT_PRPSINFO && note->size >= sizeof(struct elf_prpsinfo)) {
        read_process(reading->core->process, note);
    } else if (note->type == NT_FILE) {
        reading->files = *note;
    } else if (note->type == NT_AUXV) {
        reading->auxv = *note;
    } else if (reading->threads.count) {
        machine_add_core_note(&array_last(&reading->threads)->state, note->type, note->bytes,
                              note->size);
    }
}

static size_t padded(uint32_t size)
{
    return ((size_t)size + 3) & ~(size_t)3;
}

static bool is_kernels(const unsigned char *owner, size_t size)
{
    return (size == sizeof "CORE" && memcmp(owner, "CORE", size) == 0) ||
           (size == sizeof "LINUX" && memcmp(owner, "LINUX", size) == 0);
}

static void read_notes(struct reading *reading, const unsigned char *bytes, size_t size)
{
    Elf64_Nhdr header;
    for (size_t at = 0; at + sizeof header <= size;) {
        memcpy(&header, bytes + at, sizeof header);
        size_t name = at + sizeof header;
        size_t content = name + padded(header.n_namesz);
        if (content + header.n_descsz > size)
            return;
        if (is_kernels(bytes + name, header.n_namesz))
            read_note(reading, &(struct note){header.n_type, bytes + content, header.n_descsz});
        at = content + padded(header.n_descsz);
    }
}

/* With PN_XNUM segments or more, their number is in the first section header. */
static size_t count_segments(const struct core_file *core, const Elf64_Ehdr *header)
{
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    AUTO_FREE Elf64_Shdr *first = read_part(core, header->e_shoff, sizeof *first);
    return first && first->sh_info <= SEGMENT_LIMIT ? first->sh_info : 0;
}

static bool read_segments(struct core_file *core, const Elf64_Phdr *segments, size_t count)
{
    const Elf64_Phdr *note = segments;
    while (note < segments + count && note->p_type != PT_NOTE)
        note++;
    AUTO_FREE unsigned char *notes = note < segments + count && note->p_filesz <= NOTES_LIMIT
                                         ? read_part(core, note->p_offset, note->p_filesz)
                                         : NULL;
    struct reading reading = {.core = core};
    if (notes)
        read_notes(&reading, notes, note->p_filesz);
    if (!reading.threads.count)
        return false;
    const struct note *auxv = &reading.auxv;
    core->process->entry_point = auxv_value(auxv->bytes, auxv->size, AT_ENTRY);
    uint64_t vdso = auxv_value(auxv->bytes, auxv->size, AT_SYSINFO_EHDR);
    for (size_t i = 0; i < count; i++)
        add_segment(core, &segments[i], vdso);
    array_sort(&core->ranges, compare_ranges);
    add_files(core, reading.files.bytes, reading.files.size);
    load_environment(core, auxv->bytes, auxv->size);
    array_each (thread, &reading.threads) {
        machine_finish_core(process_read, core->process, &thread->state);
        snapshot_set_state(thread->snapshot, &thread->state);
    }
    array_free(&reading.threads);
    return true;
}

static bool read_core(struct core_file *core, struct error *err)
{
    AUTO_FREE Elf64_Ehdr *header = read_part(core, 0, sizeof *header);
    if (header && (!cores_recognise(header, sizeof *header) ||
                   header->e_ident[EI_CLASS] != ELFCLASS64 || !cpu_name(header->e_machine)))
        return error_set(err, ERROR_FORMAT,
                         "%s: not the core of an %s process, the only kind that can be read",
                         core->name, cpu_name(CPU_ELF_MACHINE));
    if (header && header->e_machine != CPU_ELF_MACHINE)
        return error_set(err, ERROR_FORMAT,
                         "%s: the core of an %s process, and this ranktree is for %s; open it on "
                         "such a host with --save FILE, which opens anywhere",
                         core->name, cpu_name(header->e_machine), cpu_name(CPU_ELF_MACHINE));
    size_t count = header ? count_segments(core, header) : 0;
    AUTO_FREE Elf64_Phdr *segments =
        count ? read_part(core, header->e_phoff, count * sizeof *segments) : NULL;
    if (!segments || !read_segments(core, segments, count))
        return error_set(err, ERROR_FORMAT,
                         "%s: the core file is cut short or damaged and holds no threads; raise "
                         "`ulimit -c` and check for free disk space",
                         core->name);
    return true;
}

struct core_file *core_file_open(struct host_cache *host, const struct core_input *input,
                                 struct error *err)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0) {
        error_errno(err, "%s", input->name);
        return NULL;
    }
    struct core_file *core = xmalloc(sizeof *core);
    const char *slash = strrchr(input->name, '/');
    AUTO_FREE char *folder =
        slash ? xstrndup(input->name, (size_t)(slash - input->name) + 1) : NULL;
    *core = (struct core_file){
        .image = {core_read, realpath(folder ? folder : ".", NULL)},
        .name = input->name,
        .fd = input->fd,
        .size = (uint64_t)status.st_size,
        .process = process_create(host, 0, 0),
    };
    core->process->image = &core->image;
    if (read_core(core, err))
        return core;
    core_file_close(core);
    return NULL;
}

void core_file_close(struct core_file *core)
{
    process_destroy(core->process);
    array_free(&core->ranges);
    free(core->image.folder);
    free(core);
}
