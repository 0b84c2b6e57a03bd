/* From a scan to jobs and their ranks, as far as this host alone can tell. */
#pragma once

#include "attach/scan/scan.h"

/* Fills an empty list with each job that has a rank or a launcher here. Its ranks are those on this
 * host, which is its only host if it has any. srun is left out: only Slurm knows which step is its.
 * Unless `pid` is 0, only the jobs of which that process is the launcher, a daemon, a rank, or a
 * wrapper around the launcher. */
void local_jobs_list(const struct scan *scan, pid_t pid, struct job_list *jobs);

/* Fills a blank job with the ranks here whose key or alias is `key`. */
void local_job_of_key(const struct scan *scan, const char *key, struct job *job);

/* Children of launchers and daemons that carry no identity. Some may be ranks in hiding. */
bool local_is_stray(const struct scan *scan, const struct scanned *process);
