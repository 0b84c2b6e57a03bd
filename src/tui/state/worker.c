#include "tui/state/worker.h"

#include "base/memory.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct work *waiting, *done;
    bool stopping;
    int event_fd;
    size_t uncollected; /* touched by the key loop alone */
};

static void queue_append(struct work **queue, struct work *work)
{
    while (*queue)
        queue = &(*queue)->next;
    work->next = NULL;
    *queue = work;
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        struct work *work = worker->waiting;
        if (!work) {
            pthread_cond_wait(&worker->wake, &worker->lock);
            continue;
        }
        worker->waiting = work->next;
        pthread_mutex_unlock(&worker->lock);
        work->run(work);
        pthread_mutex_lock(&worker->lock);
        queue_append(&worker->done, work);
        eventfd_write(worker->event_fd, 1);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

/* Signals belong to the key loop. Faults stay open, so that a crash restores the terminal. */
static int start_thread(struct worker *worker)
{
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(&worker->thread, NULL, worker_main, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

struct worker *worker_create(struct error *err)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->wake, NULL);
    worker->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->event_fd >= 0 && (errno = start_thread(worker)) == 0)
        return worker;
    error_errno(err, "cannot start a thread (see `ulimit -u` and `ulimit -n`)");
    if (worker->event_fd >= 0)
        close(worker->event_fd);
    free(worker);
    return NULL;
}

/* Work that is being finished no longer keeps the worker busy. */
static void finish_all(struct worker *worker, struct work *queue, struct ui *ui)
{
    for (struct work *next = NULL; queue; queue = next) {
        next = queue->next;
        worker->uncollected--;
        queue->finish(queue, ui);
    }
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    finish_all(worker, worker->done, NULL);
    finish_all(worker, worker->waiting, NULL);
    close(worker->event_fd);
    free(worker);
}

void worker_submit(struct worker *worker, struct work *work)
{
    struct work *needless = NULL;
    pthread_mutex_lock(&worker->lock);
    for (struct work **at = &worker->waiting; *at;) {
        struct work *earlier = *at;
        if (earlier->series && earlier->series == work->series) {
            *at = earlier->next;
            queue_append(&needless, earlier);
        } else {
            at = &earlier->next;
        }
    }
    queue_append(&worker->waiting, work);
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->lock);
    worker->uncollected++;
    finish_all(worker, needless, NULL);
}

int worker_descriptor(const struct worker *worker)
{
    return worker->event_fd;
}

void worker_collect(struct worker *worker, struct ui *ui)
{
    eventfd_t count = 0;
    eventfd_read(worker->event_fd, &count);
    pthread_mutex_lock(&worker->lock);
    struct work *done = worker->done;
    worker->done = NULL;
    pthread_mutex_unlock(&worker->lock);
    finish_all(worker, done, ui);
}

bool worker_finish(struct worker *worker, struct ui *ui, int timeout_ms)
{
    struct pollfd wait = {.fd = worker->event_fd, .events = POLLIN};
    while (worker_is_busy(worker) && poll(&wait, 1, timeout_ms) != 0)
        worker_collect(worker, ui);
    return !worker_is_busy(worker);
}

bool worker_is_busy(const struct worker *worker)
{
    return worker->uncollected > 0;
}
