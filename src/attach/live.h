/* The connection to a running job.
 *
 * A worker thread, with all signals blocked, starts the agents, renews their leases, gathers and
 * joins their replies and names the frames. Only live_sample blocks. Call everything from one
 * thread. Closing and opening again is detaching and reattaching. */
#pragma once

#include "attach/jobs.h"

struct live;
struct sample_request;
struct session;

enum live_phase {
    LIVE_IDLE,
    LIVE_LOCATING, /* asking the launcher where the ranks are */
    LIVE_STARTING, /* starting agents */
    LIVE_SAMPLING,
    LIVE_NAMING,
    LIVE_READY, /* live_collect has a result */
};

struct live_progress {
    enum live_phase phase;
    uint32_t hosts_answered;
    uint32_t hosts_asked;
    uint32_t hosts_slow;     /* late, with their agents still at work */
    bool paused;             /* a pause was asked for, and some agent holds it */
    char pause_problem[256]; /* why some ranks could not be paused, or "" */
    bool ended;              /* every rank has gone */
};

/* Starts attaching, and copies its arguments. Fails only when out of descriptors or threads: any
 * trouble with the job comes from live_collect. */
struct live *live_open(const struct job *job, const struct attach_options *options,
                       struct error *err);

/* Releases a paused job and ends the agents, promptly. NULL is allowed. */
void live_close(struct live *live);

/* Readable when the progress has changed. live_poll clears it. */
int live_descriptor(const struct live *live);
struct live_progress live_poll(struct live *live);

/* "starting agents", "sampling"... */
const char *live_phase_name(enum live_phase phase);

/* Asks for one sample, and copies the request. Replaces an earlier request and its result. */
void live_submit(struct live *live, const struct sample_request *request);

/* Drops the request and its result. */
void live_cancel(struct live *live);

/* Call in phase LIVE_READY. Returns a standalone session with one sample, which the caller
 * destroys: ranks that could not be sampled are rows with an error. Returns NULL if no rank of the
 * job is known, or the job had ended before. The connection stays usable, and a later request
 * tries the silent hosts again. */
struct session *live_collect(struct live *live, struct error *err);

/* Stops or releases every rank, before any later request. Agents release the ranks by themselves
 * if this process dies or is cut off. */
void live_set_paused(struct live *live, bool paused);

/* Called on each change, and at least every 100 ms. Returning false cancels. */
typedef bool live_progress_callback(const struct live_progress *progress, void *context);

/* live_submit, wait, live_collect. The callback may be NULL. */
struct session *live_sample(struct live *live, const struct sample_request *request,
                            live_progress_callback *callback, void *context, struct error *err);

/* Signals the job as its owner would, and blocks until that is done or the timeout is over. The
 * launcher gets the signal, or a Slurm step does; with SIGKILL, or with no launcher, every rank
 * does too. An allocation is never signalled. It drops any request, and fails if nothing was
 * signalled. Processes are known by their start times, so a reused pid is safe. */
bool live_signal(struct live *live, int signal, struct error *err);

/* The arguments that run `command` (NULL-terminated) with a terminal on one of the job's hosts:
 * as it is on this host, else by the route that reached that host, or the remote shell.
 * The result is NULL-terminated; free it with live_command_free. */
char **live_host_command(struct live *live, const char *host, const char *const *command);
void live_command_free(char **arguments);
