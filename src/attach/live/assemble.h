/* What a sample needs beside the hosts' reports: checks, the job's description, and a row for each
 * rank that nobody has reported. */
#pragma once

#include "attach/fleet/fleet.h"

struct sample_request;
struct session;

/* Where a rank was last seen or said to be. */
struct known_rank {
    uint32_t host; /* the fleet's index plus one; 0 if not known */
    pid_t pid;
};

struct known_job {
    struct job job;
    ARRAY(struct known_rank) ranks; /* by rank */
    int64_t opened_ms;
    struct error locate_trouble; /* why the hosts may be incomplete */
};

/* Fails if a host's reply speaks of what is not its own. `size` is the job's by its word, or 0. */
bool assemble_check_reply(const struct known_job *known, uint32_t host, uint32_t size,
                          const struct session *reply, struct error *err);

/* Gives a row with the reason to each wanted rank that no agent has reported. `hidden` counts the
 * processes that agents could not identify. True if some rank's process is not known at all. */
bool assemble_absent_ranks(const struct known_job *known, const struct fleet *fleet,
                           const struct sample_request *request, uint32_t hidden,
                           struct session *session);

void assemble_description(const struct job *job, const struct fleet *fleet,
                          struct session *session);
