/* What the worker thread does with a job. Every call blocks, and ends early when woken. */
#pragma once

#include "attach/fleet/fleet.h"
#include "attach/live.h"

/* Where a rank was last seen or said to be. */
struct known_rank {
    uint32_t host; /* the fleet's index plus one; 0 if not known */
    pid_t pid;
};

typedef void connection_listener(void *context, enum live_phase phase, uint32_t answered,
                                 uint32_t asked);

struct connection {
    struct job job;
    const struct attach_options *options;
    int wake_fd;
    struct fleet *fleet;
    struct namer *namer;
    ARRAY(struct known_rank) ranks; /* by rank */
    int64_t opened_ms;
    bool prepared;
    bool lacks_hosts; /* the last sample had ranks that are on no known host */
    bool ended;
    struct error locate_trouble; /* why the hosts may be incomplete */
    connection_listener *listener;
    void *context;
};

/* Finds out which job a batch job runs and where its ranks are, if that is not known. */
bool connection_prepare(struct connection *connection, struct error *err);

/* Whether the job is over, judged without an agent. Can take as long as the batch system does. */
bool connection_job_is_over(const struct connection *connection);

/* NULL with ERROR_CANCELLED if woken. */
struct session *connection_sample(struct connection *connection,
                                  const struct sample_request *request, struct error *err);

/* As live_signal. */
bool connection_signal(struct connection *connection, int signal, struct error *err);

struct known_rank *connection_rank(struct connection *connection, uint32_t rank);

/* Gives a row with the reason to each wanted rank that no agent has reported. `hidden` counts the
 * processes that agents could not identify. */
void connection_explain_absent(struct connection *connection, const struct sample_request *request,
                               uint32_t hidden, struct session *session);
