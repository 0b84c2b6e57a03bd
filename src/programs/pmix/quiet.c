#include "programs/pmix/quiet.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/process/procfs.h"

#include <fcntl.h>
#include <sys/file.h>

enum { QUIET_MS = 1300 };

struct listing {
    pid_t pid;
    id_array sockets;
};

static bool launcher_is_stopped(pid_t launcher)
{
    struct proc_stat facts;
    return proc_stat_read(launcher, 0, &facts) && (facts.state == 'T' || facts.state == 't');
}

static bool note_socket(int fd, void *context)
{
    static const char prefix[] = "socket:[";
    struct listing *listing = context;
    char name[32];
    char target[64];
    snprintf(name, sizeof name, "fd/%d", fd);
    if (proc_read_link(listing->pid, 0, name, target, sizeof target) &&
        text_starts_with(target, prefix))
        array_push(&listing->sockets, (uint32_t)strtoul(target + strlen(prefix), NULL, 10));
    return true;
}

static bool any_socket_has_closed(struct quiet *quiet)
{
    struct listing now = {.pid = quiet->launcher};
    proc_list(quiet->launcher, 0, "fd", note_socket, &now);
    array_sort(&now.sockets, id_compare);
    bool closed = false;
    array_each (socket, &quiet->sockets)
        closed |= now.sockets.count == 0 || !bsearch(socket, now.sockets.items, now.sockets.count,
                                                     sizeof *socket, id_compare);
    array_free(&quiet->sockets);
    quiet->sockets = now.sockets;
    return closed;
}

struct quiet quiet_begin(pid_t launcher)
{
    /* The lock is an existing file that only the user can open, so nothing is left to clean up. */
    struct quiet quiet = {launcher, proc_open(launcher, 0, "environ", O_RDONLY), {0}, clock_ms()};
    any_socket_has_closed(&quiet);
    return quiet;
}

bool quiet_check(struct quiet *quiet)
{
    bool locked = quiet->lock < 0 || flock(quiet->lock, LOCK_EX | LOCK_NB) == 0;
    /* A stopped launcher sees what has closed only when it goes on. */
    if (any_socket_has_closed(quiet) || !locked || launcher_is_stopped(quiet->launcher))
        quiet->since = clock_ms();
    return clock_ms() - quiet->since >= QUIET_MS;
}
