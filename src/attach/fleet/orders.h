/* The orders that are about whole jobs: listing them, and signalling one. */
#pragma once

#include "attach/fleet/fleet.h"

/* Asks each host, through a fleet that lasts only for this order, for the jobs that it sees and
 * where their ranks are, and merges the answers by key. `pid` is as in struct list_order. Fails
 * if no host answers. */
bool hosts_list_jobs(const string_list *hosts, pid_t pid, const struct attach_options *options,
                     int wake_fd, struct job_list *jobs, struct error *err);

/* The batch system knows a job's hosts; only they know which MPI job runs in it. Sets the job's
 * key, launcher, name and size. Fails if there is no such job, or with ERROR_USAGE if there are
 * several. The fleet is given those hosts. */
bool fleet_identify_job(struct fleet *fleet, struct job *job, struct error *err);

/* For when that has found no ranks: gives the job its other processes as ranks, and
 * launcher_script. False, with the job as it was, if it has none. */
bool fleet_list_script(struct fleet *fleet, struct job *job);

/* Which hosts a search for ranks has just failed to reach, and why; or NULL. The caller frees. */
char *fleet_describe_silence(const struct fleet *fleet);

/* Asks one of the job's hosts for its launcher, name and size. What it cannot learn stays. */
void job_ask_one_host(struct job *job, const struct attach_options *options);

/* As live_signal, for a job that the fleet has been given. */
bool fleet_signal_job(struct fleet *fleet, const struct job *job,
                      const struct attach_options *options, int signal, struct error *err);

/* If job_needs_its_hosts: asks them for the ranks' key, and for the hosts that their daemons have
 * started in turn, until no more turn up. Sets job->located only if every rank was seen. Fails only
 * if the ranks of several jobs fit. */
bool fleet_complete_job(struct fleet *fleet, struct job *job, struct error *err);

/* Asks the job's hosts, and in turn those on which they have started its daemons, for its spawned
 * worlds. A world that nobody has is dropped, unless a host was silent. False, and the job has no
 * worlds, if their ranks cannot be told apart. */
bool fleet_list_worlds(struct fleet *fleet, struct job *job);
