#include "attach/logs/tail.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/file.h"
#include "sampler/process/procfs.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A read that is stuck cannot be cancelled, and costs a thread. */
enum { MOST_STUCK = 8 };

static atomic_int unfinished;

struct reading {
    char link[PROC_PATH_SIZE];
    size_t limit;
    struct tail tail;
};

/* A progress bar returns to the start of its line, and a file that was emptied under its writer
 * starts with NULs. */
static char *tidy(const char *bytes, size_t length)
{
    struct buffer text = {0};
    size_t line_start = 0;
    bool returned = false;
    for (const char *at = bytes; at < bytes + length; at++) {
        if (*at == '\r' || *at == '\0') {
            returned |= *at == '\r';
            continue;
        }
        if (returned && *at != '\n')
            buffer_truncate(&text, line_start);
        returned = false;
        buffer_putc(&text, *at);
        if (*at == '\n')
            line_start = text.length;
    }
    while (text.length && text.data[text.length - 1] == '\n')
        buffer_truncate(&text, text.length - 1);
    return buffer_take(&text);
}

static void read_end(int fd, size_t limit, struct tail *tail)
{
    const size_t wanted = tail->size < limit ? tail->size : limit;
    AUTO_FREE char *bytes = xmalloc(wanted);
    const ssize_t length = pread(fd, bytes, wanted, (off_t)(tail->size - wanted));
    if (length < 0) {
        tail->state = LOG_DENIED;
        return;
    }
    const char *start = bytes, *end = bytes + length;
    const char *newline = memchr(bytes, '\n', (size_t)length);
    if (wanted < tail->size && newline && newline + 1 < end)
        start = newline + 1;
    tail->is_binary = memchr(start, '\0', (size_t)(end - start)) != NULL;
    tail->text = tidy(start, (size_t)(end - start));
}

/* O_PATH holds the file without opening it, so nothing can take its place after the check. The
 * kernel's own files, some of which lose what is read from them, have no size. */
static void read_file(void *data)
{
    struct reading *reading = data;
    struct tail *tail = &reading->tail;
    AUTO_CLOSE int handle = open(reading->link, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode)) {
        tail->state = handle < 0 ? LOG_DENIED : LOG_NOT_A_FILE;
        return;
    }
    snprintf(reading->link, sizeof reading->link, "/proc/self/fd/%d", handle);
    AUTO_CLOSE int fd = open(reading->link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    tail->inode = status.st_ino;
    if (fd < 0 || fstat(fd, &status) != 0) { /* NFS learns the size when a file is opened */
        tail->state = LOG_DENIED;
        return;
    }
    const int64_t age_ms =
        clock_wall_ms() - (status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000);
    tail->age_ms = age_ms > 0 ? (uint64_t)age_ms : 0;
    tail->size = (uint64_t)status.st_size;
    if (tail->size)
        read_end(fd, reading->limit, tail);
}

static void release(void *data)
{
    struct reading *reading = data;
    free(reading->tail.text);
    free(reading);
    unfinished--;
}

struct tail tail_read(pid_t pid, int descriptor, size_t limit, int64_t deadline_ms)
{
    if (unfinished >= MOST_STUCK)
        return (struct tail){.state = LOG_SILENT};
    struct reading *reading = xcalloc(1, sizeof *reading);
    snprintf(reading->link, sizeof reading->link, "/proc/%d/fd/%d", pid, descriptor);
    reading->limit = limit;
    unfinished++;
    if (!call_with_deadline(read_file, release, reading, deadline_ms))
        return (struct tail){.state = LOG_SILENT};
    const struct tail tail = reading->tail;
    reading->tail.text = NULL;
    release(reading);
    return tail;
}
