/* Asking a launcher on this host, or the batch system, where a job's ranks are. */
#pragma once

#include "attach/job.h"

/* Completes the job's hosts, and its ranks where a table lists them. Sets job->located once there
 * is no more to learn. On failure the job keeps what was known. */
bool job_locate(struct job *job, const struct attach_options *options, struct wait_limit limit,
                struct error *err);

struct scan;

/* Adds the hosts to which the daemon above the job's ranks here holds a remote shell. */
void job_add_hosts_below(const struct scan *scan, struct job *job);

/* Adds every host on which a process here has started a daemon of the job, with ranks or not. */
void job_add_daemon_hosts(const struct scan *scan, struct job *job);

/* Each replaces the job's hosts and ranks with its launcher's table, or fails and leaves them. */
bool mpir_read_table(struct job *job, struct error *err);
bool pmix_read_table(struct job *job, struct wait_limit limit, struct error *err);

/* The folder of mpirun's PMIx contact file, below its own temporary folder, which need not be
 * ours. The caller frees it. NULL if there is none that is the user's own. */
char *pmix_session_folder(pid_t launcher);

/* True while mpirun takes connections but has not yet made its application's job. */
bool pmix_job_is_starting(pid_t launcher);
