#include "collectors/life/surroundings.h"

#include "arch/machine.h"
#include "base/text.h"
#include "collectors/life/life.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 4096 };

struct listing {
    const struct process *process;
    file_list files;
    size_t seen;
};

static bool is_ordinary(const char *path)
{
    return path[0] == '/' && !text_starts_with(path, "/proc/") &&
           !text_starts_with(path, "/sys/") && !text_starts_with(path, "/memfd:") &&
           (!text_starts_with(path, "/dev/") || text_starts_with(path, "/dev/shm/"));
}

static bool list_one(int descriptor, void *context)
{
    struct listing *listing = context;
    char path[PATH_MAX];
    char name[32];
    char details[256];
    snprintf(name, sizeof name, "fdinfo/%d", descriptor);
    if (descriptor_target(listing->process, descriptor, path, sizeof path) && is_ordinary(path) &&
        proc_read(listing->process->reader, 0, name, details, sizeof details) > 0) {
        const char *flags = proc_field(details, "flags");
        long mode = flags ? strtol(flags, NULL, 8) & O_ACCMODE : O_RDONLY;
        array_push(&listing->files,
                   (struct open_file){descriptor, xstrdup(path), proc_field_number(details, "pos"),
                                      mode != O_WRONLY, mode != O_RDONLY});
    }
    return ++listing->seen < MOST_DESCRIPTORS;
}

file_list files_list(const struct process *process)
{
    struct listing listing = {.process = process};
    proc_list(process->reader, 0, "fd", list_one, &listing);
    return listing.files;
}

void files_free(file_list *files)
{
    array_each (file, files)
        free(file->path);
    array_free(files);
}

/* An offset may be shared with other processes, so it counts for no more than our own bytes. */
static uint64_t bytes_moved(const struct open_file *file, const file_list *before, uint64_t most)
{
    uint64_t start = 0;
    array_each (earlier, before)
        if (earlier->descriptor == file->descriptor && text_equal(earlier->path, file->path))
            start = earlier->position;
    /* One that went back has been rewound, and could have taken any amount. */
    return file->position < start || file->position - start > most ? most : file->position - start;
}

/* pread and pwrite leave the offset alone, but a thread may be caught in one. */
static bool is_in_use(const struct process *process, const struct open_file *file)
{
    array_each (thread, &process->threads) {
        const struct snapshot *snapshot = &(*thread)->snapshot;
        if (syscall_facts(thread_syscall(*thread))->descriptor &&
            (int)snapshot->syscall_arguments[0] == file->descriptor)
            return true;
    }
    return false;
}

/* Asks only for cached attributes, so that a file server that hangs cannot hold us. */
static bool was_modified_since(const struct process *process, const struct open_file *file,
                               int64_t time_ms)
{
    char path[PROC_PATH_SIZE];
    struct statx status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process->reader, file->descriptor);
    return file->writable && statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_MTIME, &status) == 0 &&
           status.stx_mtime.tv_sec * 1000 + status.stx_mtime.tv_nsec / 1000000 >= time_ms;
}

/* The only file that pwrite can have gone to; NULL if there are several. */
static const struct open_file *only_modified(const struct process *process, const file_list *files,
                                             int64_t since_ms)
{
    const struct open_file *found = NULL;
    array_each (file, files) {
        if (file->descriptor <= STDERR_FILENO || text_starts_with(file->path, "/dev/") ||
            !was_modified_since(process, file, since_ms))
            continue;
        if (found && !text_equal(found->path, file->path))
            return NULL;
        found = file;
    }
    return found;
}

void files_describe(struct session *session, const struct process *process, const file_list *before,
                    struct activity_row *row)
{
    bool written = row->flags & ACTIVITY_WRITES && row->bytes_written >= row->bytes_read;
    uint64_t total = written ? row->bytes_written : row->bytes_read;
    file_list after = files_list(process);
    const struct open_file *busiest = NULL;
    array_each (file, &after) {
        uint64_t bytes = bytes_moved(file, before, total);
        if (bytes == 0 && is_in_use(process, file))
            bytes = total;
        if ((written ? file->writable : file->readable) && bytes > row->file_bytes) {
            busiest = file;
            row->file_bytes = bytes;
        }
    }
    if (!busiest && written && (busiest = only_modified(process, &after, row->began_ms)))
        row->file_bytes = total;
    if (busiest) {
        row->file = session_add_string(session, busiest->path);
        row->file_written = written;
    }
    files_free(&after);
}
