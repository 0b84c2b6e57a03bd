#include "collectors/life/io.h"

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "collectors/life/digest.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 4096 };

file_list files_list(struct process *process)
{
    file_list files = {0};
    const descriptor_list *descriptors;
    process_descriptors(process, &descriptors);
    array_each (open, descriptors) {
        char name[32];
        char details[256];
        if (open->socket || !path_is_ordinary(open->target) || files.count == MOST_FILES)
            continue;
        snprintf(name, sizeof name, "fdinfo/%d", open->number);
        if (proc_read(process_reader(process), 0, name, details, sizeof details) <= 0)
            continue;
        const char *flags = proc_field(details, "flags");
        long mode = flags ? strtol(flags, NULL, 8) & O_ACCMODE : O_RDONLY;
        array_push(&files, (struct open_file){open->number, xstrdup(open->target),
                                              proc_field_number(details, "pos"), mode != O_WRONLY,
                                              mode != O_RDONLY});
    }
    return files;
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
    for (size_t i = 0; i < process_thread_count(process); i++) {
        const struct snapshot *snapshot = process_thread(process, i);
        if (syscall_facts(snapshot_syscall(snapshot))->descriptor &&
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
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process_reader(process), file->descriptor);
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

void files_describe(struct session *session, struct process *process, const file_list *before,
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

/* Newer than the oldest headers that we build with. */
enum { PIDFD_OPEN = 434, PIDFD_GETFD = 438 };

/* From a copy of the descriptor, which takes Linux 5.6. True also for other kinds of socket. */
static bool ask_socket(const struct process *process, int descriptor, struct tcp_bytes *bytes)
{
    char protocol[PROTOCOL_NAME_SIZE];
    if (!socket_protocol(process_reader(process), descriptor, protocol))
        return false;
    if (!text_starts_with(protocol, "TCP"))
        return true;
    AUTO_CLOSE int handle = (int)syscall(PIDFD_OPEN, process_pid(process), 0);
    AUTO_CLOSE int copy = (int)syscall(PIDFD_GETFD, handle, descriptor, 0);
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    if (getsockopt(copy, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
        return false;
    *bytes = (struct tcp_bytes){info.tcpi_bytes_acked, info.tcpi_bytes_received};
    return true;
}

bool tcp_bytes_of(struct process *process, const struct tcp_table *table, struct tcp_bytes *sum)
{
    bool is_in_table = table->is_read && proc_namespace(process_reader(process), "net") ==
                                             proc_namespace(getpid(), "net");
    const descriptor_list *descriptors;
    bool is_whole = process_descriptors(process, &descriptors);
    *sum = (struct tcp_bytes){0};
    array_each (open, descriptors) {
        if (!open->socket)
            continue;
        struct tcp_bytes bytes = {0};
        const struct tcp_socket *socket = tcp_table_find(table, open->socket);
        if (!is_in_table)
            is_whole &= ask_socket(process, open->number, &bytes);
        else if (socket)
            bytes = (struct tcp_bytes){socket->bytes_acknowledged, socket->bytes_received};
        sum->sent += bytes.sent;
        sum->received += bytes.received;
    }
    return is_whole;
}
