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

/* Whichever of the thread and its caller is the second to let go of this frees it. */
struct call {
    void (*work)(void *), (*abandon)(void *);
    void *data;
    int done; /* the thread closes it at the end */
    atomic_bool was_let_go;
};

static void *call_main(void *argument)
{
    struct call *call = argument;
    const int done = call->done;
    call->work(call->data);
    if (atomic_exchange(&call->was_let_go, true)) {
        call->abandon(call->data);
        free(call);
    }
    close(done);
    return NULL;
}

bool call_with_deadline(void (*work)(void *), void (*abandon)(void *), void *data,
                        int64_t deadline_ms)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        work(data);
        return true;
    }
    AUTO_CLOSE int done = ends[0];
    struct call *call = xmalloc(sizeof *call);
    *call = (struct call){work, abandon, data, ends[1], false};
    pthread_t thread;
    if (thread_start(&thread, call_main, call) != 0) {
        close(ends[1]);
        free(call);
        work(data);
        return true;
    }
    pthread_detach(thread);
    wait_for_descriptor(done, 0, deadline_ms);
    if (!atomic_exchange(&call->was_let_go, true))
        return false;
    free(call);
    return true;
}

/* Each probe that is stuck costs a thread. */
enum { MOST_STUCK = 32, SHORTER_WHEN_STUCK = 10 };

static atomic_int unfinished;

static void read_start(void *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    char byte;
    while (fd >= 0 && read(fd, &byte, 1) < 0 && errno == EINTR)
        continue;
}

static void end_probe(void *path)
{
    free(path);
    unfinished--;
}

bool path_answers(const char *path, int timeout_ms)
{
    const int stuck = unfinished;
    if (stuck >= MOST_STUCK)
        return false;
    const int64_t deadline = clock_ms() + (stuck ? timeout_ms / SHORTER_WHEN_STUCK : timeout_ms);
    char *copy = xstrdup(path);
    unfinished++;
    const bool answered = call_with_deadline(read_start, end_probe, copy, deadline);
    if (answered)
        end_probe(copy);
    return answered;
}
