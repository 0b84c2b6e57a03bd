#include "formats/atomic_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* False with errno set. */
static bool write_bytes(int fd, const struct buffer *bytes)
{
    /* Past `ulimit -f` we want EFBIG, as for a full disk, and not the default of dying. */
    struct sigaction before;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    const bool written = file_write_all(fd, buffer_text(bytes), bytes->length);
    sigaction(SIGXFSZ, &before, NULL);
    return written;
}

static bool write_in_place(const char *path, const struct buffer *bytes)
{
    /* With O_NONBLOCK, a FIFO that nobody reads is an error and not a hang. */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 && write_bytes(fd, bytes);
}

/* A file with no name yet, or -1 where the file system or a missing /proc does not allow one. */
static int open_unnamed(const char *folder)
{
    if (access("/proc/self/fd", X_OK) != 0)
        return -1;
    return open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
}

static bool give_name(int fd, const char *name)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool replace(const char *path, const struct buffer *bytes)
{
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(text_basename(path) - path), path);
    AUTO_FREE char *temporary =
        xasprintf("%sranktree-%d-%llx.tmp", folder, getpid(), (unsigned long long)clock_ns());
    AUTO_CLOSE int fd = open_unnamed(folder);
    const bool unnamed = fd >= 0;
    if (!unnamed)
        fd = open(temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    if (write_bytes(fd, bytes) && (fsync(fd) == 0 || errno == EINVAL) &&
        (!unnamed || give_name(fd, temporary)) && rename(temporary, path) == 0)
        return true;
    const int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

/* Behind such a name may be a log that the shell has opened, which must not be replaced. */
static bool names_descriptor(const char *path)
{
    return text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/proc/self/fd/");
}

static const char *advice_for(int cause)
{
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return "free some space, or save on another file system";
    return cause == ENOENT ? "create its folder, or choose another" : "choose another name";
}

bool atomic_file_write(const char *path, const struct buffer *bytes, struct error *err)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    AUTO_FREE char *target = exists ? realpath(path, NULL) : NULL;
    const bool in_place = exists && (!S_ISREG(status.st_mode) || names_descriptor(path));
    if (in_place ? write_in_place(path, bytes) : replace(target ? target : path, bytes))
        return true;
    const int cause = errno;
    return error_set(err, ERROR_FAILED, "cannot write %s: %s; %s%s", path, strerror(cause),
                     advice_for(cause), exists && !in_place ? " (the old file is unchanged)" : "");
}
