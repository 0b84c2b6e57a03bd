/*
 * Finds the very file behind a mapping. Its path may mean another file here than in the rank's
 * mount namespace, and the file may have been rebuilt or deleted since the job started.
 */
#include "sampler/process/state.h"

#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/object.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { HEAD_SIZE = 4096, IMAGE_LIMIT = 512 << 20 };
enum { FILE_PATIENCE_MS = 2000 };

/* Where the start of the file is mapped, or 0. */
static uint64_t head_address(struct process *process, const struct mapping *mapping)
{
    const struct mapping *head = mapping_head(process, mapping);
    return head ? head->start : 0;
}

bool process_has_head_of(struct process *process, uint64_t address, struct object *object)
{
    unsigned char head[HEAD_SIZE];
    size_t size = MIN(object_size(object), sizeof head);
    if (!process_read(process, address, head, size))
        return process->image != NULL; /* a core file may leave it out */
    /* strip rewrites the section fields of the ELF header and nothing else that is loaded. */
    size_t skip = sizeof(Elf64_Ehdr);
    return memcmp(head + skip, object_bytes(object) + skip, size - skip) == 0;
}

static struct object *open_candidate(struct process *process, const struct mapping *mapping,
                                     const char *candidate, bool by_inode_only)
{
    struct stat status;
    if (stat(candidate, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    /* Device numbers are left out: on btrfs and overlayfs, stat and maps give different ones. */
    bool same_inode = !process->image && status.st_ino == mapping->inode;
    if (!same_inode && by_inode_only)
        return NULL;
    AUTO_CLOSE int fd = open(candidate, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct object *object =
        fd < 0 ? NULL : object_open_fd(fd, process->image ? candidate : mapping->path, NULL);
    if (object && !same_inode &&
        !process_has_head_of(process, head_address(process, mapping), object)) {
        object_close(object);
        return NULL;
    }
    return object;
}

static bool has_own_root(const char *root)
{
    struct stat theirs;
    struct stat ours;
    return stat(root, &theirs) == 0 && stat("/", &ours) == 0 &&
           (theirs.st_ino != ours.st_ino || theirs.st_dev != ours.st_dev);
}

static struct object *open_live_file(struct process *process, const struct mapping *mapping)
{
    AUTO_FREE char *root = xasprintf("/proc/%d/root", process->reader);
    AUTO_FREE char *inside = xasprintf("%s%s", root, mapping->path);
    /* A file server that hangs is the usual reason why a rank is in state D. */
    if (!path_answers(inside, FILE_PATIENCE_MS))
        return NULL;
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", process->reader);
    /* Only a privileged user may open this one. */
    AUTO_FREE char *mapped = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, process->reader,
                                       mapping->start, mapping->end);
    const char *candidates[] = {inside, program, mapped, mapping->path};
    struct object *object = NULL;
    for (size_t i = 0; i < 2 * COUNT_OF(candidates) && !object; i++)
        object = open_candidate(process, mapping, candidates[i % COUNT_OF(candidates)],
                                i < COUNT_OF(candidates));
    if (object && has_own_root(root))
        object_set_root(object, root);
    return object;
}

/* Cores are often carried elsewhere together with their program. */
static struct object *open_dumped_file(struct process *process, const struct mapping *mapping)
{
    struct object *object = open_candidate(process, mapping, mapping->path, false);
    if (object || !process->image->folder)
        return object;
    AUTO_FREE char *beside =
        xasprintf("%s/%s", process->image->folder, text_basename(mapping->path));
    return open_candidate(process, mapping, beside, false);
}

/* The loader has added the bias to the addresses in the dynamic section. */
static void undo_relocation(unsigned char *image, const Elf64_Phdr *dynamic, uint64_t bias)
{
    Elf64_Dyn entry;
    for (size_t at = 0; at + sizeof entry <= dynamic->p_filesz; at += sizeof entry) {
        memcpy(&entry, image + dynamic->p_offset + at, sizeof entry);
        bool is_address = entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB ||
                          entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH ||
                          entry.d_tag == DT_VERSYM;
        if (is_address && entry.d_un.d_ptr >= bias)
            entry.d_un.d_ptr -= bias;
        memcpy(image + dynamic->p_offset + at, &entry, sizeof entry);
    }
}

/* The size of the part of the file that is loaded, or 0 if that is absurd; also the bias. */
static size_t image_extent(const Elf64_Phdr *segments, size_t count, uint64_t head, uint64_t *bias)
{
    size_t size = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD && segment->p_type != PT_DYNAMIC)
            continue;
        if (segment->p_offset > IMAGE_LIMIT || segment->p_filesz > IMAGE_LIMIT)
            return 0;
        if (segment->p_type == PT_LOAD && segment->p_offset == 0)
            *bias = head - segment->p_vaddr;
        if (segment->p_offset + segment->p_filesz > size)
            size = segment->p_offset + segment->p_filesz;
    }
    return size;
}

/* What is loaded has the unwind tables and the exported names, but no sections. */
static struct object *rebuild_from_memory(struct process *process, const struct mapping *mapping)
{
    uint64_t head = head_address(process, mapping);
    uint64_t bias = 0;
    Elf64_Ehdr header;
    Elf64_Phdr segments[64];
    if (!process_read(process, head, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > COUNT_OF(segments) ||
        !process_read(process, head + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return NULL;
    size_t size = image_extent(segments, header.e_phnum, head, &bias);
    if (size < sizeof header)
        return NULL;
    AUTO_FREE unsigned char *image = xcalloc(size, 1);
    for (size_t i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            process_read_some(process, bias + segments[i].p_vaddr, image + segments[i].p_offset,
                              segments[i].p_filesz);
    for (size_t i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            undo_relocation(image, &segments[i], bias);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(image, &header, sizeof header);
    return object_open_image(image, size, mapping->path, NULL);
}

static struct object *copy_vdso(struct process *process, const struct mapping *mapping)
{
    size_t size = mapping->end - mapping->start;
    if (size > IMAGE_LIMIT)
        return NULL;
    AUTO_FREE void *image = xmalloc(size);
    if (!process_read(process, mapping->start, image, size))
        return NULL;
    return object_open_image(image, size, mapping->path, NULL);
}

struct object *mapping_open_object(struct process *process, const struct mapping *mapping)
{
    if (!mapping->inode)
        return copy_vdso(process, mapping);
    struct object *object =
        process->image ? open_dumped_file(process, mapping) : open_live_file(process, mapping);
    return object ? object : rebuild_from_memory(process, mapping);
}
