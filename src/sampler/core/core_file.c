#include "sampler/core/core_file.h"

#include "arch/machine.h"

#include <signal.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOTES_LIMIT = 256 << 20, SEGMENT_LIMIT = 1 << 20 };

struct note {
    uint32_t type;
    const unsigned char *bytes;
    size_t size;
};

/* What the notes have given so far. A thread's notes follow its NT_PRSTATUS. */
struct reading {
    struct core_file *core;
    struct snapshot *thread;
    struct machine_state state;
    struct note files;
    struct note auxv;
};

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
    if (!reading->thread && dumps_core(status.pr_cursig))
        core->fatal_signal = status.pr_cursig;
    reading->thread = process_add_thread(core->process, status.pr_pid);
    reading->state = machine_from_core(&status);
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
    } else {
        machine_add_core_note(&reading->state, note->type, note->bytes, note->size);
    }
    if (reading->thread)
        snapshot_set_state(reading->thread, &reading->state);
}

static size_t padded(uint32_t size)
{
    return ((size_t)size + 3) & ~(size_t)3;
}

static void read_notes(struct reading *reading, const unsigned char *bytes, size_t size)
{
    static const char owner[] = "CORE";
    Elf64_Nhdr header;
    for (size_t at = 0; at + sizeof header <= size;) {
        memcpy(&header, bytes + at, sizeof header);
        size_t name = at + sizeof header;
        size_t content = name + padded(header.n_namesz);
        if (content + header.n_descsz > size)
            return;
        if (header.n_namesz == sizeof owner && memcmp(bytes + name, owner, sizeof owner) == 0)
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
    if (!reading.thread)
        return false;
    const struct note *auxv = &reading.auxv;
    core->process->entry_point = auxv_value(auxv->bytes, auxv->size, AT_ENTRY);
    core_load_mappings(core, segments, count, reading.files.bytes, reading.files.size,
                       auxv_value(auxv->bytes, auxv->size, AT_SYSINFO_EHDR));
    core_load_environment(core, auxv->bytes, auxv->size);
    return true;
}

static bool read_core(struct core_file *core, struct error *err)
{
    AUTO_FREE Elf64_Ehdr *header = read_part(core, 0, sizeof *header);
    if (header && (!cores_recognise(header, sizeof *header) ||
                   header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != CPU_ELF_MACHINE))
        return error_set(err, ERROR_FORMAT,
                         "%s: not the core of an " CPU_NAME
                         " process, the only kind that can be read",
                         core->name);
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
        .name = input->name,
        .fd = input->fd,
        .size = (uint64_t)status.st_size,
        .process = process_create(host, 0, 0),
        .folder = realpath(folder ? folder : ".", NULL),
    };
    core->image.folder = core->folder;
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
    free(core->folder);
    free(core);
}
