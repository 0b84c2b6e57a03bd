/* The one connection to a launcher. Until it is safe to disconnect, it serves every ranktree that
 * comes, so that nobody waits however many attach. It disconnects by ending: that is the only way
 * out of a stuck call, and PMIx_tool_finalize may close the socket at once or not at all. */
#include "programs/pmix/tool.h"

#include "attach/job.h"
#include "attach/scan/proc.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LINGER_MS = 150, /* the order to spawn follows that for the table */
    ORDER_WAIT_MS = 1000,
    TICK_MS = 50,
    QUIET_MS = 1300,
};

struct server {
    pid_t launcher;
    _Atomic int64_t leave_at; /* the end of the lingering, or of patience with a call */
};

/* Finding a safe moment to disconnect.
 *
 * mpirun merges the connections that it loses within a second into one event, and acts only on the
 * first. If ours is not the first it waits for us for ever, and never ends. The other may be a
 * tool's, or that of a rank on mpirun's host. So we follow its sockets until none has closed for
 * longer than that. */
struct quiet {
    pid_t launcher;
    int lock; /* keeps two of ours from choosing the same moment */
    id_array sockets;
    int64_t since;
};

static bool launcher_is_stopped(pid_t launcher)
{
    struct proc_stat facts;
    return proc_stat_read(launcher, 0, &facts) && (facts.state == 'T' || facts.state == 't');
}

/* Since the last call. */
static bool any_socket_has_closed(struct quiet *quiet)
{
    AUTO_ARRAY id_array before = quiet->sockets;
    id_array *now = &quiet->sockets;
    *now = (id_array){0};
    AUTO_ARRAY id_array descriptors = {0};
    proc_numbers(quiet->launcher, "fd", &descriptors);
    array_each (descriptor, &descriptors) {
        char target[64];
        proc_read_descriptor(quiet->launcher, 0, (int)*descriptor, target, sizeof target);
        if (proc_socket_inode(target))
            array_push(now, (uint32_t)proc_socket_inode(target));
    }
    array_sort(now, id_compare);
    array_each (socket, &before)
        if (now->count == 0 || !bsearch(socket, now->items, now->count, sizeof *socket, id_compare))
            return true;
    return false;
}

/* Call often. True if the process may end now; it then holds the lock until it does. */
static bool quiet_check(struct quiet *quiet)
{
    bool locked = quiet->lock < 0 || flock(quiet->lock, LOCK_EX | LOCK_NB) == 0;
    /* A stopped launcher sees what has closed only when it goes on. */
    if (any_socket_has_closed(quiet) || !locked || launcher_is_stopped(quiet->launcher))
        quiet->since = clock_ms();
    return clock_ms() - quiet->since >= QUIET_MS;
}

/* A thread of its own, because a spawn waits for every host, and mpirun cannot end meanwhile. */
static void *leaver_main(void *argument)
{
    struct server *server = argument;
    /* The lock is an existing file that only the user can open, so nothing is left to clean up. */
    struct quiet quiet = {server->launcher, proc_open(server->launcher, 0, "environ", O_RDONLY),
                          .since = clock_ms()};
    while (proc_is_running(server->launcher, 0) &&
           !(quiet_check(&quiet) && clock_ms() > server->leave_at))
        poll(NULL, 0, TICK_MS);
    _exit(0);
}

static bool carry_out(const struct pmix_order *order, struct buffer *answer, struct error *err)
{
    if (!tool_check_launcher(order->launcher, err))
        return false;
    if (*order->agent)
        return tool_spawn_agents(order, err);
    AUTO_JOB job = job_blank();
    bool read = tool_read_table(order, &job, err);
    message_put_jobs(answer, &job, 1);
    return read;
}

bool peer_is_own_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static bool has_hung_up(int client)
{
    return poll(&(struct pollfd){client, POLLRDHUP, 0}, 1, 0) > 0;
}

/* `failure` is why there is no connection, or NULL. */
static void serve(struct server *server, int client, const char *failure)
{
    AUTO_WIRE_STREAM stream = {.in = client, .out = client};
    struct wire_frame frame;
    struct pmix_order order = {0};
    if (wire_stream_receive(&stream, clock_ms() + ORDER_WAIT_MS, &frame) == WIRE_WHOLE &&
        message_get_pmix_order(&frame.payload, &order) && !has_hung_up(client)) {
        AUTO_BUFFER answer = {0};
        AUTO_BUFFER frames = {0};
        struct error reason;
        server->leave_at = clock_ms() + order.timeout_ms + ORDER_WAIT_MS;
        if (!failure && carry_out(&order, &answer, &reason))
            wire_put(&frames, MESSAGE_ANSWER, 0, &answer);
        else
            message_put_failure(&frames, 0, failure ? failure : reason.message);
        wire_stream_send(&stream, &frames);
        server->leave_at = clock_ms() + LINGER_MS;
    }
    pmix_order_free(&order);
    close(client);
}

void server_run(pid_t launcher, int listener, int first_client)
{
    static struct server server;
    server = (struct server){.launcher = launcher, .leave_at = INT64_MAX};
    pthread_t leaver;
    struct error reason = {.message = "cannot start a thread"};
    bool connected = pthread_create(&leaver, NULL, leaver_main, &server) == 0 &&
                     tool_check_launcher(launcher, &reason) && tool_connect(launcher, &reason);
    server.leave_at = clock_ms() + ORDER_WAIT_MS;
    serve(&server, first_client, connected ? NULL : reason.message);
    if (!connected)
        _exit(0);
    for (;;) {
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1);
        int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (client >= 0 && peer_is_own_user(client))
            serve(&server, client, NULL);
        else
            file_close(&client);
    }
}
