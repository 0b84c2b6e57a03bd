#include "base/deadline.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

bool wait_for_descriptor(int fd, short events, int64_t deadline_ms)
{
    struct pollfd waited = {.fd = fd, .events = events};
    while (poll(&waited, 1, clock_remaining_ms(deadline_ms)) < 0 && errno == EINTR)
        continue;
    return waited.revents != 0;
}

/* A probe's calls cannot be cancelled, so each one that is stuck costs a thread. */
enum { MOST_STUCK = 32, SHORTER_WHEN_STUCK = 10 };

static atomic_int unfinished;

/* Belongs to its thread, which closes `done` at the end. */
struct probe {
    char *path;
    int done;
};

static void read_start(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    char byte;
    while (fd >= 0 && read(fd, &byte, 1) < 0 && errno == EINTR)
        continue;
}

static void probe_finish(struct probe *probe)
{
    const int done = probe->done;
    free(probe->path);
    free(probe);
    unfinished--;
    close(done);
}

static void *probe_main(void *argument)
{
    struct probe *probe = argument;
    read_start(probe->path);
    probe_finish(probe);
    return NULL;
}

/* Without a thread, it ends at once and the caller takes its chance. */
static void probe_start(const char *path, int done)
{
    struct probe *probe = xmalloc(sizeof *probe);
    *probe = (struct probe){xstrdup(path), done};
    unfinished++;
    pthread_t thread;
    if (thread_start(&thread, probe_main, probe) == 0)
        pthread_detach(thread);
    else
        probe_finish(probe);
}

bool path_answers(const char *path, int timeout_ms)
{
    const int stuck = unfinished;
    int ends[2];
    if (stuck >= MOST_STUCK)
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return true;
    const int64_t deadline = clock_ms() + (stuck ? timeout_ms / SHORTER_WHEN_STUCK : timeout_ms);
    probe_start(path, ends[1]);
    AUTO_CLOSE int done = ends[0];
    return wait_for_descriptor(done, 0, deadline);
}
