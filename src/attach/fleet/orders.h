/* The orders that are about whole jobs: listing them, and signalling one. */
#pragma once

#include "attach/fleet/fleet.h"

/* Asks every host for the jobs that it sees, and merges the answers by key. Fails if no host
 * answers. */
bool fleet_list_jobs(struct fleet *fleet, struct job_list *jobs, struct error *err);

/* The same for any hosts, through a fleet that lasts only for this order. */
bool hosts_list_jobs(const string_list *hosts, struct list_order order,
                     const struct attach_options *options, int wake_fd, struct job_list *jobs,
                     struct error *err);

/* The batch system knows a job's hosts; only they know which MPI job runs in it. Gives the fleet
 * those hosts, and sets the job's key, launcher, name and size. Fails if there is no such job, or
 * with ERROR_USAGE if there are several. */
bool fleet_identify_job(struct fleet *fleet, struct job *job, struct error *err);

/* As live_signal, for a job that the fleet has been given. */
bool fleet_signal_job(struct fleet *fleet, const struct job *job,
                      const struct attach_options *options, int signal, struct error *err);
