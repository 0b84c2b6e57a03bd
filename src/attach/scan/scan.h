/* One pass over /proc: the user's processes on this host, and what each is to a job. */
#pragma once

#include "attach/job.h"
#include "base/intern.h"

enum process_kind {
    KIND_OTHER,
    KIND_LAUNCHER, /* mpirun, mpiexec, srun */
    KIND_DAEMON,   /* a launcher's proxy on a host */
    KIND_RANK,     /* carries a rank's identity: the rank, its wrapper or its child */
    KIND_HIDDEN,   /* its environment cannot be read: not dumpable, or a zombie */
    KIND_OURS,
};

/* Strings belong to the scan and are never NULL. */
struct scanned {
    pid_t pid, parent;
    char state;
    bool forked; /* has not called exec since its fork */
    uint64_t start_ticks;
    const char *program; /* the executable's file name */
    enum process_kind kind;
    const struct launcher_type *launcher; /* &launcher_none for none */

    const char *key;                 /* equal for the ranks of one job on every host */
    const char *alias;               /* the key as its launcher would give it, where that differs */
    uint32_t rank, size, local_size; /* sizes are 0 if not known */
    uint64_t world;                  /* 0, or the number of a struct spawned_world */
    /* Under a launcher that is a script: see scripted.c. */
    uint32_t copies;                   /* of that script, in the whole job */
    const struct launcher_type *inner; /* the script, if `launcher` started it; it numbers ranks */
    bool is_superseded;                /* a task that runs the script, and so is no rank */

    const struct scheduler_type *scheduler;
    const char *batch_id, *step;
    const char *run_mark; /* its value of RUN_MARK */
};

struct scan {
    ARRAY(struct scanned) processes; /* by pid */
    struct intern strings;
};

/* Frees a local scan when it leaves scope: `AUTO_SCAN scan = scan_take();` */
#define AUTO_SCAN __attribute__((cleanup(scan_free))) struct scan

struct scan scan_take(void);
void scan_free(struct scan *scan);

/* The last step of scan_take: finds the launchers that only their ranks give away. */
void scan_find_scripts(struct scan *scan);

/* NULL for a process that is gone or another user's. */
struct scanned *scan_find(const struct scan *scan, pid_t pid);

/* The nearest ancestor of that kind, or NULL. */
struct scanned *scan_ancestor(const struct scan *scan, const struct scanned *process,
                              enum process_kind kind);
bool scan_descends_from(const struct scan *scan, const struct scanned *process, pid_t ancestor);

/* The last step of a scan: numbers the spawned worlds that have no number, and makes a rank of each
 * process that has spawned with no launcher of its own. */
void scan_settle_worlds(struct scan *scan);

/* The launcher whose runtime a process has loaded, or NULL. This is what tells the mpirun of Open
 * MPI 5 from that of 4, which crashes if it is contacted over PMIx. */
const struct launcher_type *launcher_of_runtime(pid_t pid);

/* From a scan to jobs and their ranks, as far as this host alone can tell. */

/* Fills an empty list with each job that has a rank or a launcher here. Its ranks are those on this
 * host, which is its only host if it has any. srun is left out: only Slurm knows which step is its.
 * Unless `pid` is 0, only the jobs of which that process is the launcher, a daemon, a rank, or a
 * wrapper around the launcher. */
void local_jobs_list(const struct scan *scan, pid_t pid, struct job_list *jobs);

/* Fills a blank job with the ranks here whose key or alias is `key`. */
void local_job_of_key(const struct scan *scan, const char *key, struct job *job);

/* Fills an empty list with the spawned ranks here of the job with that key, numbered as in
 * `worlds`. True if there are any, even of other worlds. */
bool local_spawned_ranks(const struct scan *scan, const char *key, const world_list *worlds,
                         job_rank_list *ranks);

/* Fills a blank job with the processes here that run in that batch job, oldest first and not yet
 * numbered. */
void local_script_of(const struct scan *scan, const struct job *batch, struct job *part);

/* Children of launchers and daemons that carry no identity. Some may be ranks in hiding. */
bool local_is_stray(const struct scan *scan, const struct scanned *process);
