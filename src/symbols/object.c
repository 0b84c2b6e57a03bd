/*
 * Headers are read in place, not through libelf: a first sample opens dozens of libraries and needs
 * a few pages of each.
 */
#include "symbols/object_private.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

struct object {
    char *path;
    char *root;
    unsigned char *bytes;
    size_t size;
    bool mapped;
    struct stat status; /* zeroed for an image */
    struct object_segment *segments;
    size_t segment_count;
    char *build_id;
    Elf *elf;
    bool debug_file_sought;
    struct object *debug_file;
    struct object_index indexes[INDEX_KIND_COUNT];
};

const void *object_range(const struct object *object, uint64_t position, uint64_t size,
                         size_t alignment)
{
    if (position > object->size || size > object->size - position || position % alignment != 0)
        return NULL;
    return object->bytes + position;
}

static const Elf64_Ehdr *file_header(const struct object *object)
{
    return object_range(object, 0, sizeof(Elf64_Ehdr), 1);
}

static bool read_segments(struct object *object)
{
    const Elf64_Ehdr *header = file_header(object);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    const Elf64_Phdr *headers =
        object_range(object, header->e_phoff, header->e_phnum * sizeof *headers, 8);
    if (!headers)
        return false;
    object->segment_count = header->e_phnum;
    object->segments = xcalloc(object->segment_count + 1, sizeof *object->segments);
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *from = &headers[i];
        object->segments[i] =
            (struct object_segment){from->p_type,  from->p_flags,  from->p_vaddr,
                                    from->p_memsz, from->p_offset, from->p_filesz};
    }
    return true;
}

static struct object *object_create(struct object fields, const char *path, struct error *err)
{
    struct object *object = xmemdup(&fields, sizeof fields);
    object->path = xstrdup(path);
    if (read_segments(object))
        return object;
    object_close(object);
    error_set(err, ERROR_FORMAT, "%s is not a 64-bit ELF file", path);
    return NULL;
}

struct object *object_open_fd(int fd, const char *path, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
        error_set(err, ERROR_FORMAT, "%s is not a 64-bit ELF file", path);
        return NULL;
    }
    size_t size = (size_t)status.st_size;
    /* Writable, but private: libelf edits section headers in place when it decompresses. */
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (bytes == MAP_FAILED) {
        error_errno(err, "cannot map %s", path);
        return NULL;
    }
    struct object fields = {.bytes = bytes, .size = size, .mapped = true, .status = status};
    return object_create(fields, path, err);
}

struct object *object_open_path(const char *path, struct error *err)
{
    /* The path comes from a job. Opening a device can have effects, and a FIFO would block. */
    struct stat status;
    if (stat(path, &status) != 0) {
        error_errno(err, "cannot open %s", path);
        return NULL;
    }
    if (!S_ISREG(status.st_mode)) {
        error_set(err, ERROR_FORMAT, "%s is not a regular file", path);
        return NULL;
    }
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        error_errno(err, "cannot open %s", path);
        return NULL;
    }
    return object_open_fd(fd, path, err);
}

struct object *object_open_image(const void *bytes, size_t size, const char *path,
                                 struct error *err)
{
    return object_create((struct object){.bytes = xmemdup(bytes, size), .size = size}, path, err);
}

void object_close(struct object *object)
{
    while (object) {
        struct object *debug_file = object->debug_file;
        for (size_t i = 0; i < INDEX_KIND_COUNT; i++)
            if (object->indexes[i].data)
                object->indexes[i].destroy(object->indexes[i].data);
        elf_end(object->elf);
        if (object->mapped)
            munmap(object->bytes, object->size);
        else
            free(object->bytes);
        free(object->segments);
        free(object->build_id);
        free(object->root);
        free(object->path);
        free(object);
        object = debug_file;
    }
}

bool object_is_intact(const struct object *object)
{
    for (; object && object->mapped; object = object->debug_file) {
        const struct stat *then = &object->status;
        struct stat now;
        if (stat(object->path, &now) == 0 && now.st_dev == then->st_dev &&
            now.st_ino == then->st_ino &&
            (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
             now.st_mtim.tv_nsec != then->st_mtim.tv_nsec))
            return false;
    }
    return true;
}

struct object_index *object_index(struct object *object, enum object_index_kind kind)
{
    return &object->indexes[kind];
}

void object_set_root(struct object *object, const char *root)
{
    free(object->root);
    object->root = xstrdup(root);
}

const char *object_path(const struct object *object)
{
    return object->path;
}

int64_t object_mtime(const struct object *object)
{
    return object->status.st_mtime;
}

uint64_t object_size(const struct object *object)
{
    return object->size;
}

const unsigned char *object_bytes(const struct object *object)
{
    return object->bytes;
}

const struct object_segment *object_segments(const struct object *object, size_t *count)
{
    *count = object->segment_count;
    return object->segments;
}

const struct object_segment *object_segment_find(const struct object *object, uint32_t type)
{
    for (size_t i = 0; i < object->segment_count; i++)
        if (object->segments[i].type == type)
            return &object->segments[i];
    return NULL;
}

bool object_load_bias(const struct object *object, uint64_t map_start, uint64_t map_position,
                      bool executable, uint64_t *bias)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    const struct object_segment *best = NULL;
    for (size_t i = 0; i < object->segment_count; i++) {
        const struct object_segment *segment = &object->segments[i];
        if (segment->type != PT_LOAD || map_position < (segment->file_position & ~(page - 1)) ||
            map_position >= segment->file_position + segment->file_size)
            continue;
        /* lld lets segments share a page of the file; the permission tells them apart. */
        if (!best || (((segment->flags & PF_X) != 0) == executable &&
                      ((best->flags & PF_X) != 0) != executable))
            best = segment;
    }
    if (best)
        *bias = map_start - map_position + best->file_position - best->offset;
    return best != NULL;
}

const unsigned char *object_bytes_at(const struct object *object, uint64_t offset,
                                     size_t *available)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const struct object_segment *segment = &object->segments[i];
        uint64_t into = offset - segment->offset;
        if (segment->type != PT_LOAD || offset < segment->offset || into >= segment->file_size ||
            segment->file_position > object->size || into >= object->size - segment->file_position)
            continue;
        uint64_t in_file = object->size - segment->file_position - into;
        uint64_t in_segment = segment->file_size - into;
        *available = in_file < in_segment ? in_file : in_segment;
        return object->bytes + segment->file_position + into;
    }
    *available = 0;
    return NULL;
}

const Elf64_Shdr *object_section_header(const struct object *object, size_t index)
{
    const Elf64_Ehdr *header = file_header(object);
    const Elf64_Shdr *headers =
        object_range(object, header->e_shoff, header->e_shnum * sizeof *headers, 8);
    return headers && index < header->e_shnum ? &headers[index] : NULL;
}

const char *object_string_section(const struct object *object, size_t index, size_t *size)
{
    const Elf64_Shdr *section = object_section_header(object, index);
    if (!section || section->sh_type != SHT_STRTAB || section->sh_size == 0)
        return NULL;
    const char *strings = object_range(object, section->sh_offset, section->sh_size, 1);
    *size = section->sh_size;
    return strings && strings[*size - 1] == '\0' ? strings : NULL;
}

const unsigned char *object_section(struct object *object, const char *name, uint64_t *offset,
                                    size_t *size)
{
    size_t names_size = 0;
    const char *names = object_string_section(object, file_header(object)->e_shstrndx, &names_size);
    for (size_t i = 1; names && object_section_header(object, i); i++) {
        const Elf64_Shdr *section = object_section_header(object, i);
        if (section->sh_type == SHT_NOBITS || section->sh_name >= names_size ||
            strcmp(names + section->sh_name, name) != 0)
            continue;
        *offset = section->sh_addr;
        *size = section->sh_size;
        return object_range(object, section->sh_offset, section->sh_size, 1);
    }
    return NULL;
}

bool object_has_section(struct object *object, const char *name)
{
    uint64_t offset = 0;
    size_t size = 0;
    return object && object_section(object, name, &offset, &size);
}

static char *build_id_text(const unsigned char *bytes, size_t size)
{
    struct buffer text = {0};
    for (size_t i = 0; i < size; i++)
        buffer_printf(&text, "%02x", bytes[i]);
    return buffer_take(&text);
}

static char *build_id_in_notes(const unsigned char *notes, size_t size)
{
    for (size_t at = 0; notes && at + sizeof(Elf64_Nhdr) <= size;) {
        Elf64_Nhdr note;
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note;
        size_t body = name + (((size_t)note.n_namesz + 3) & ~(size_t)3);
        if (body + note.n_descsz > size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(notes + name, "GNU", 4) == 0)
            return build_id_text(notes + body, note.n_descsz);
        at = body + (((size_t)note.n_descsz + 3) & ~(size_t)3);
    }
    return NULL;
}

const char *object_build_id(struct object *object)
{
    for (size_t i = 0; !object->build_id && i < object->segment_count; i++) {
        const struct object_segment *notes = &object->segments[i];
        if (notes->type == PT_NOTE)
            object->build_id = build_id_in_notes(
                object_range(object, notes->file_position, notes->file_size, 1), notes->file_size);
    }
    if (!object->build_id) {
        /* The program headers of a debug file may describe the file that it was split from. */
        uint64_t offset = 0;
        size_t size = 0;
        const unsigned char *notes = object_section(object, ".note.gnu.build-id", &offset, &size);
        object->build_id = build_id_in_notes(notes, size);
    }
    if (!object->build_id)
        object->build_id = xstrdup("");
    return object->build_id;
}

Elf *object_elf(struct object *object)
{
    if (!object->elf && elf_version(EV_CURRENT) != EV_NONE)
        object->elf = elf_memory((char *)object->bytes, object->size);
    return object->elf;
}

Dwarf *object_begin_dwarf(struct object *object)
{
    Elf *elf = object ? object_elf(object) : NULL;
    return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

/* What a debug file must be: the file with this build id or, when that is "", this checksum. */
struct identity {
    const char *build_id;
    uint32_t checksum;
};

static bool matches(struct object *candidate, const struct identity *wanted)
{
    if (wanted->build_id[0])
        return strcmp(object_build_id(candidate), wanted->build_id) == 0;
    return crc32_z(0, candidate->bytes, candidate->size) == wanted->checksum;
}

static struct object *try_path(const struct object *owner, const struct identity *wanted,
                               const char *path)
{
    const char *roots[] = {"", owner->root};
    for (size_t i = 0; i < COUNT_OF(roots) && roots[i] && strcmp(path, owner->path) != 0; i++) {
        AUTO_FREE char *rooted = xasprintf("%s%s", roots[i], path);
        struct object *found = object_open_path(rooted, NULL);
        if (found && matches(found, wanted)) {
            found->debug_file_sought = true;
            return found;
        }
        object_close(found);
    }
    return NULL;
}

/*
 * Tries the paths that gdb does. libdw's own way is avoided because it loads libdebuginfod and
 * libcurl on the first miss, and may then use the network.
 */
static struct object *seek(const struct object *owner, const struct identity *wanted,
                           const char *link)
{
    AUTO_STRING_LIST paths = {0};
    const char *id = wanted->build_id;
    int own_folder = (int)(text_basename(owner->path) - owner->path);
    const char *extra = getenv("RANKTREE_DEBUG_PATH");
    AUTO_FREE char *folders = xasprintf("%s:/usr/lib/debug", extra ? extra : "");
    char *rest = NULL;
    for (char *folder = strtok_r(folders, ":", &rest); folder;
         folder = strtok_r(NULL, ":", &rest)) {
        if (strlen(id) > 2)
            array_push(&paths, xasprintf("%s/.build-id/%.2s/%s.debug", folder, id, id + 2));
        if (link)
            array_push(&paths, xasprintf("%s/%.*s%s", folder, own_folder, owner->path, link));
    }
    if (link && link[0] == '/') {
        array_push(&paths, xstrdup(link));
    } else if (link) {
        array_push(&paths, xasprintf("%.*s%s", own_folder, owner->path, link));
        array_push(&paths, xasprintf("%.*s.debug/%s", own_folder, owner->path, link));
    }
    struct object *found = NULL;
    for (size_t i = 0; !found && i < paths.count; i++)
        found = try_path(owner, wanted, paths.items[i]);
    return found;
}

/* .gnu_debuglink holds a file name, padding to four bytes, and that file's CRC-32. */
static const char *debug_link(struct object *object, uint32_t *checksum)
{
    uint64_t offset = 0;
    size_t size = 0;
    const unsigned char *link = object_section(object, ".gnu_debuglink", &offset, &size);
    if (!link || size < 8 || !link[0] || !memchr(link, '\0', size - sizeof *checksum))
        return NULL;
    memcpy(checksum, link + size - sizeof *checksum, sizeof *checksum);
    return (const char *)link;
}

struct object *object_debug_file(struct object *object)
{
    if (!object->debug_file_sought) {
        object->debug_file_sought = true;
        struct identity wanted = {object_build_id(object), 0};
        const char *link = debug_link(object, &wanted.checksum);
        object->debug_file = seek(object, &wanted, link);
    }
    return object->debug_file;
}

struct object *object_open_supplement(const struct object *object, const char *link,
                                      const void *build_id, size_t build_id_size)
{
    AUTO_FREE char *text = build_id_text(build_id, build_id_size);
    return text[0] ? seek(object, &(struct identity){text, 0}, link) : NULL;
}
