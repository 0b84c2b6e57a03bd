#include "attach/live.h"

#include "attach/fleet/orders.h"
#include "attach/fleet/routing.h"
#include "attach/live/connection.h"
#include "base/deadline.h"
#include "base/file.h"
#include "session/request.h"
#include "session/session.h"

#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>

enum { CALLBACK_MS = 100 };

struct live {
    struct attach_options options; /* with our own copies of the strings */
    char *remote_shell, *agent_path;
    struct connection connection; /* the worker's alone */
    pthread_t worker;
    int to_worker, to_caller;

    pthread_mutex_t lock; /* for all below */
    struct live_progress progress;
    struct sample_request request;
    uint64_t request_number; /* changes with each submission and cancellation */
    uint64_t working_on;
    bool has_request, closing, wants_pause, pause_is_due;
    int signal_due; /* or 0 once it has been sent */
    pthread_cond_t signalled;
    struct error signal_error;
    struct session *result; /* outside LIVE_READY it is unwanted, and the worker frees it */
    struct error error;
    struct job job; /* as it was opened */
    struct host_set hosts;
    ARRAY(const struct route_type *) reached_by; /* for each of them; NULL if none has */
};

static void unlock_and_tell(struct live *live, int fd)
{
    pthread_mutex_unlock(&live->lock);
    eventfd_write(fd, 1);
}

static void on_progress(void *context, enum live_phase phase, struct fleet_progress hosts)
{
    struct live *live = context;
    pthread_mutex_lock(&live->lock);
    /* A hundred steps are enough to see, however many hosts there are. */
    bool worth_telling = phase != live->progress.phase ||
                         !hosts.slow != !live->progress.hosts_slow ||
                         hosts.answered % (hosts.asked / 100 + 1) == 0;
    if (live->has_request && live->working_on == live->request_number) {
        live->progress.phase = phase;
        live->progress.hosts_answered = hosts.answered;
        live->progress.hosts_asked = hosts.asked;
        live->progress.hosts_slow = hosts.slow;
    }
    pthread_mutex_unlock(&live->lock);
    if (worth_telling)
        eventfd_write(live->to_caller, 1);
}

static void remember_routes(struct live *live)
{
    const struct fleet *fleet = live->connection.fleet;
    live->reached_by.count = 0;
    for (uint32_t i = 0; i < fleet_host_count(fleet); i++) {
        if (i == live->hosts.names.count)
            host_set_add(&live->hosts, fleet_host(fleet, i).name);
        array_push(&live->reached_by, fleet_host(fleet, i).route);
    }
}

static void work_on_request(struct live *live, const struct sample_request *request)
{
    struct error error = {0};
    struct session *session = connection_sample(&live->connection, request, &error);
    pthread_mutex_lock(&live->lock);
    live->progress.ended = live->connection.ended;
    remember_routes(live);
    /* A failure that only came of being woken is no answer: the request is taken up again. */
    if (live->working_on == live->request_number &&
        (session || !connection_is_woken(&live->connection))) {
        live->has_request = false;
        live->result = session;
        live->error = error;
        live->progress.phase = LIVE_READY;
        session = NULL;
    }
    unlock_and_tell(live, live->to_caller);
    session_destroy(session);
}

static void work_on_pause(struct live *live, bool pause)
{
    struct error error = {0};
    bool any_holds;
    bool interrupted = !connection_pause(&live->connection, pause, &any_holds, &error);
    pthread_mutex_lock(&live->lock);
    live->pause_is_due |= interrupted;
    if (!interrupted) {
        live->progress.paused = any_holds;
        snprintf(live->progress.pause_problem, sizeof live->progress.pause_problem, "%.*s",
                 (int)sizeof live->progress.pause_problem - 1, error.message);
    }
    unlock_and_tell(live, live->to_caller);
}

static void work_on_signal(struct live *live, int signal)
{
    struct error error = {0};
    struct connection *connection = &live->connection;
    bool sent =
        connection_prepare(connection, &error) &&
        fleet_signal_job(connection->fleet, &connection->job, &live->options, signal, &error);
    pthread_mutex_lock(&live->lock);
    live->signal_error = sent ? (struct error){0} : error;
    live->signal_due = 0;
    pthread_cond_signal(&live->signalled);
    unlock_and_tell(live, live->to_caller);
}

static void take_news(struct live *live)
{
    bool is_connected = connection_take_news(&live->connection);
    pthread_mutex_lock(&live->lock);
    live->progress.ended = live->connection.ended;
    live->progress.paused &= is_connected;
    unlock_and_tell(live, live->to_caller);
}

static struct session *take_result(struct live *live)
{
    struct session *session = live->result;
    live->result = NULL;
    return session;
}

/* False when it is time to stop. */
static bool work_once(struct live *live)
{
    pthread_mutex_lock(&live->lock);
    eventfd_read(live->to_worker, &(eventfd_t){0});
    bool closing = live->closing;
    bool pause_is_due = live->pause_is_due;
    bool pause = live->wants_pause;
    bool has_request = live->has_request;
    int signal = live->signal_due;
    struct sample_request request = request_copy(&live->request);
    live->working_on = live->request_number;
    live->pause_is_due = false;
    struct session *unwanted = live->progress.phase == LIVE_READY ? NULL : take_result(live);
    pthread_mutex_unlock(&live->lock);
    session_destroy(unwanted);
    if (!closing && pause_is_due)
        work_on_pause(live, pause);
    else if (!closing && signal)
        work_on_signal(live, signal);
    else if (!closing && has_request)
        work_on_request(live, &request);
    else if (!closing && !fleet_idle(live->connection.fleet))
        take_news(live);
    request_free(&request);
    return !closing;
}

static void *worker_main(void *argument)
{
    struct live *live = argument;
    while (work_once(live))
        if (live->connection.ended)
            fleet_dismiss(live->connection.fleet);
    /* Here, because what a thread has started is signalled when that thread ends. */
    connection_close(&live->connection);
    return NULL;
}

static void live_free(struct live *live)
{
    job_free(&live->job);
    host_set_free(&live->hosts);
    array_free(&live->reached_by);
    request_free(&live->request);
    session_destroy(live->result);
    file_close(&live->to_worker);
    file_close(&live->to_caller);
    free(live->remote_shell);
    free(live->agent_path);
    free(live);
}

static bool start_worker(struct live *live, struct error *err)
{
    if (live->to_worker < 0 || live->to_caller < 0)
        return error_errno(err, "cannot attach (see ulimit -n)");
    live->connection =
        (struct connection){&live->options, live->to_worker, on_progress, .context = live};
    if (!connection_open(&live->connection, &live->job, err))
        return false;
    int failure = thread_start(&live->worker, worker_main, live);
    if (failure)
        connection_close(&live->connection);
    return !failure || error_set(err, ERROR_FAILED, "cannot start a thread (see ulimit -u): %s",
                                 strerror(failure));
}

struct live *live_open(const struct job *job, const struct attach_options *options,
                       struct error *err)
{
    struct live *live = xmalloc(sizeof *live);
    *live =
        (struct live){.options = *options,
                      .remote_shell = options->remote_shell ? xstrdup(options->remote_shell) : NULL,
                      .agent_path = options->agent_path ? xstrdup(options->agent_path) : NULL,
                      .to_worker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                      .to_caller = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .signalled = PTHREAD_COND_INITIALIZER};
    live->options.remote_shell = live->remote_shell;
    live->options.agent_path = live->agent_path;
    job_copy(&live->job, job);
    if (start_worker(live, err))
        return live;
    live_free(live);
    return NULL;
}

void live_close(struct live *live)
{
    if (!live)
        return;
    pthread_mutex_lock(&live->lock);
    live->closing = true;
    unlock_and_tell(live, live->to_worker);
    pthread_join(live->worker, NULL);
    live_free(live);
}

int live_descriptor(const struct live *live)
{
    return live->to_caller;
}

struct live_progress live_poll(struct live *live)
{
    eventfd_read(live->to_caller, &(eventfd_t){0});
    pthread_mutex_lock(&live->lock);
    struct live_progress progress = live->progress;
    pthread_mutex_unlock(&live->lock);
    return progress;
}

const char *live_phase_name(enum live_phase phase)
{
    static const char *const names[] = {"idle",     "finding the ranks", "starting agents",
                                        "sampling", "naming frames",     "done"};
    return names[phase];
}

/* With NULL, it only drops the earlier one. */
void live_submit(struct live *live, const struct sample_request *request)
{
    pthread_mutex_lock(&live->lock);
    request_free(&live->request);
    live->request = request ? request_copy(request) : (struct sample_request){0};
    live->has_request = request != NULL;
    live->request_number++;
    live->progress.phase = request ? LIVE_SAMPLING : LIVE_IDLE;
    live->progress.hosts_answered = live->progress.hosts_slow = 0;
    /* Under the lock, or the worker could take up the request and then be woken out of it. */
    eventfd_write(live->to_worker, 1);
    pthread_mutex_unlock(&live->lock);
}

void live_cancel(struct live *live)
{
    live_submit(live, NULL);
}

struct session *live_collect(struct live *live, struct error *err)
{
    pthread_mutex_lock(&live->lock);
    struct session *session = NULL;
    if (live->progress.phase != LIVE_READY) {
        error_set(err, ERROR_FAILED, "no sample is ready");
    } else {
        session = take_result(live);
        if (!session)
            error_set(err, live->error.code, "%s", live->error.message);
        live->progress.phase = LIVE_IDLE;
    }
    pthread_mutex_unlock(&live->lock);
    return session;
}

void live_set_paused(struct live *live, bool paused)
{
    pthread_mutex_lock(&live->lock);
    live->wants_pause = paused;
    live->progress.paused &= paused;
    live->pause_is_due = true;
    live->progress.pause_problem[0] = '\0';
    eventfd_write(live->to_worker, 1);
    pthread_mutex_unlock(&live->lock);
}

struct session *live_sample(struct live *live, const struct sample_request *request,
                            live_progress_callback *callback, void *context, struct error *err)
{
    live_submit(live, request);
    for (struct live_progress progress; (progress = live_poll(live)).phase != LIVE_READY;) {
        if (callback && !callback(&progress, context)) {
            live_cancel(live);
            error_set(err, ERROR_CANCELLED, "cancelled");
            return NULL;
        }
        poll(&(struct pollfd){live->to_caller, POLLIN, 0}, 1, CALLBACK_MS);
    }
    return live_collect(live, err);
}

bool live_signal(struct live *live, int signal, struct error *err)
{
    live_cancel(live);
    pthread_mutex_lock(&live->lock);
    live->signal_due = signal;
    eventfd_write(live->to_worker, 1);
    while (live->signal_due)
        pthread_cond_wait(&live->signalled, &live->lock);
    struct error error = live->signal_error;
    pthread_mutex_unlock(&live->lock);
    return !error.code || error_set(err, error.code, "%s", error.message);
}

char **live_host_command(struct live *live, const char *host, const char *const *command)
{
    pthread_mutex_lock(&live->lock);
    int64_t index = host_set_find(&live->hosts, host);
    const struct route_type *route = index < 0 ? NULL : live->reached_by.items[index];
    pthread_mutex_unlock(&live->lock);
    const struct route_job job = route_job_of(&live->job, &live->options);
    string_list words = {0};
    route_add_terminal_command(&words, route, &job, host, command);
    array_push(&words, NULL);
    return words.items;
}

void live_command_free(char **arguments)
{
    for (char **argument = arguments; argument && *argument; argument++)
        free(*argument);
    free(arguments);
}
