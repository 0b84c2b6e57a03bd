/* Finding the user's jobs. These calls block, each wait with a deadline, and only read. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct error;
struct launcher_type;  /* runtimes/launchers/launcher.h */
struct route_type;     /* runtimes/routes/route.h */
struct scheduler_type; /* attach/schedulers/batch.h */

/* Reads a route's name, or "auto", which is NULL. */
bool route_parse(const char *text, const struct route_type **route);

/* A zeroed struct means the defaults. The strings are borrowed. */
struct attach_options {
    const struct route_type *via; /* how agents are started; NULL is by any route */
    uint32_t timeout_ms;          /* how long a host may stay silent; 0 is 10 s */
    const char *remote_shell;     /* NULL is $RANKTREE_REMOTE_SHELL, else ssh */
    const char *agent_path;       /* NULL is $RANKTREE_AGENT, else beside this program */
    bool shows_script; /* while a batch job has no ranks, its other processes take their place */
};

enum job_target_kind {
    JOB_TARGET_ANY,       /* nothing was given */
    JOB_TARGET_ID,        /* a bare word: a batch job, or the pid of a launcher or rank */
    JOB_TARGET_BATCH,     /* --job ID */
    JOB_TARGET_PID,       /* --pid [HOST:]PID */
    JOB_TARGET_PROCESSES, /* --processes [HOST:]PID,... */
};

/* What the user asked for. The strings are borrowed. */
struct job_target {
    enum job_target_kind kind;
    const char *text;
    const char *user;  /* --user, or NULL */
    const char *hosts; /* --hosts, or NULL: where else to look for launchers and ranks */
    struct attach_options options;
};

/* A rank whose host is known before any agent has answered. */
struct job_rank {
    uint32_t rank;
    uint32_t host;        /* index into job.hosts */
    pid_t pid;            /* 0 if it has not started */
    uint64_t start_ticks; /* tells the process from a later one with its pid; 0 if not known */
    bool settled;         /* false if this may be a wrapper of the rank */
};

typedef ARRAY(struct job_rank) job_rank_list;

/* The ranks that one MPI_Comm_spawn has added to a job. */
struct spawned_world {
    uint64_t number; /* the same on every host, and never 0 */
    uint32_t size;
    uint32_t found; /* how many of them were seen */
};

/* Strings are never NULL: what is not known is "". They are not safe for a terminal. */
struct job {
    char *id;   /* what to type for this job: "81734", "81734.0", "4021" or "node1:4021" */
    char *name; /* the program, or the batch job's name */
    const struct launcher_type *launcher; /* never NULL */
    uint32_t size;                        /* without spawned ranks; 0 if not known yet */
    char **hosts;                         /* may be incomplete until attached */
    size_t host_count;
    int64_t age_seconds; /* -1 if not known */

    bool id_is_batch; /* the id is the batch system's, not a pid */
    bool located;     /* `hosts` is complete */
    char *key;        /* what this job's ranks have in common, and no other job's */
    char *launcher_host;
    pid_t launcher_pid; /* 0 if dead or not known */
    uint64_t launcher_start_ticks;
    const struct scheduler_type *scheduler; /* NULL outside a batch job */
    char *batch_id;
    char *step;
    char *group;         /* that the batch system runs it under, by name or number */
    char *allocation;    /* the batch job's hosts, as a list in the batch system's own order */
    job_rank_list ranks; /* without spawned ones */
    ARRAY(struct spawned_world) spawned; /* by number */
};

struct job_list {
    struct job *items;
    size_t count, capacity;
};

/* Such as "hydra", or "processes"; for a batch job whose hosts have not been asked, the name of the
 * batch system. */
const char *job_launcher_name(const struct job *job);

/* With the spawned ranks; 0 if not known. */
uint32_t job_rank_count(const struct job *job);

/* What a user types to start such a job: "srun" or "mpiexec". */
const char *job_launcher_command(const struct job *job);

/* Whether its launcher offers debuggers PMIx in place of the MPIR interface. */
bool job_lacks_mpir(const struct job *job);

/* The job's hosts, as "node[01-04]". The caller frees. */
char *job_hosts_text(const struct job *job);

/* The arguments that name exactly this job, as "--job 81734.0" or "--pid 4021". The caller frees.
 */
char *job_arguments(const struct job *job);

void job_copy(struct job *copy, const struct job *job);
void job_free(struct job *job);
void job_list_free(struct job_list *jobs);

/* Whether a bare argument has the form of a pid or of some batch system's job id. */
bool job_id_is_plausible(const char *text);

/* The user's running jobs: on this host and in the batch system or, with target->hosts, on those
 * hosts. An empty list is a success; `note` (the caller frees it) then says what was
 * looked for and what to try, and is otherwise NULL unless a source could not be asked. */
bool jobs_list(const struct job_target *target, struct job_list *jobs, char **note,
               struct error *err);

/* The jobs that the target can mean: at least one. With several, the user has to choose.
 * With none, fails with what was looked for and what to try. */
bool jobs_resolve(const struct job_target *target, struct job_list *candidates, struct error *err);

/* Ranks that a service starts do not descend from the command that asked for them, but inherit its
 * variables. Where that can happen, this sets RUN_MARK to name the calling process. */
#define RUN_MARK "RANKTREE_RUN"
void jobs_mark_command(void);

/* The job that process `ancestor` started, itself or through its descendants. Fails while there is
 * none yet, so call it again later. It never takes a job of another process. */
bool jobs_find_below(pid_t ancestor, const struct attach_options *options, struct job *job,
                     struct error *err);

/* The launchers among a process's descendants, without those that another launcher started. */
size_t launchers_count_below(pid_t ancestor);

/* For root: becomes target->user, or the owner of the job or launcher that the target names, for
 * good. HOME and XDG_* are left alone, so load configuration first. Does nothing for other users,
 * unless target->user names someone else, which is an error. Call it before starting threads. */
bool jobs_become_owner(const struct job_target *target, struct error *err);
