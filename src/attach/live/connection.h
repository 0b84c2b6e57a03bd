/* What the worker thread does with a job. Its calls block, and end early when `wake_fd` is
 * readable. */
#pragma once

#include "attach/fleet/fleet.h"
#include "attach/job.h"
#include "attach/live.h"
#include "attach/logs/logs.h"

/* Where a rank was last seen or said to be. */
struct known_rank {
    uint32_t host; /* the fleet's index plus one; 0 if not known */
    pid_t pid;
};

struct connection {
    /* Set these four before opening it. */
    const struct attach_options *options;
    int wake_fd;
    void (*listener)(void *context, enum live_phase phase, struct fleet_progress hosts);
    void *context;

    struct fleet *fleet;
    struct namer *namer;
    struct log_finder log_finder;
    struct job job, chosen; /* with what has been learnt, and as it was given */
    char *silence;          /* with a script: the hosts that could not be searched, or NULL */
    ARRAY(struct known_rank) ranks;    /* by rank */
    const struct launcher_type *inner; /* as in struct host_report */
    int64_t opened_ms;
    struct error locate_trouble; /* why the hosts may be incomplete */
    bool may_have_spawned;       /* so its worlds are listed before each sample */
    bool has_listed_worlds;
    bool has_mixed_worlds; /* which cannot be told apart, and are left out */
    bool lacks_hosts;      /* the last sample had ranks that are on no known host */
    bool prepared, ended;
};

/* Copies the job. Fails, with nothing to close, when out of descriptors. */
bool connection_open(struct connection *connection, const struct job *job, struct error *err);
void connection_close(struct connection *connection);

bool connection_is_woken(const struct connection *connection);
void connection_note_rank(struct connection *connection, uint32_t rank, int64_t host, pid_t pid);

/* Finds out which job a batch job runs and where its ranks are, if that is not known. */
bool connection_prepare(struct connection *connection, struct error *err);

/* Judged without an agent. Can take as long as the batch system does. */
bool connection_job_is_over(const struct connection *connection);

/* Notes that the job has ended, and fails with that. */
bool connection_end(struct connection *connection, struct error *err);

/* As live_collect. NULL with ERROR_CANCELLED if woken. */
struct session *connection_sample(struct connection *connection,
                                  const struct sample_request *request, struct error *err);

/* False if it was woken first. `holds` is whether any agent holds a pause; the error is set if some
 * ranks could not be paused. */
bool connection_pause(struct connection *connection, bool pause, bool *holds, struct error *err);

/* For when an agent has been lost, or says that its ranks have gone. Finds out whether the job has
 * ended, and returns whether it still runs with some agent connected. */
bool connection_take_news(struct connection *connection);

/* Brings the spawned worlds of a prepared job up to date, with the hosts that they can be on. True
 * if its ranks are now numbered otherwise. */
bool connection_list_worlds(struct connection *connection);
