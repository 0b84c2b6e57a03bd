/* What we know of each launcher. Each has a file here and a row in launcher.c.
 *
 * All but `pass_preload` is data, or a function of text: src/attach reads the processes and acts on
 * it. A list ends at its first NULL, and whatever a launcher does not have is left zero. The caller
 * frees every string that is not const. */
#pragma once

#include "base/argv.h"
#include "base/text.h"

#include <sys/types.h>

struct preload;

enum { JOB_SIZE_LIMIT = 1 << 24, LAUNCHER_LIST_SIZE = 4 };

/* A key is what one job's ranks have in common on every host, and no other job's. */
#define KEY_PMIX "pmix:"
/* Starts what a launcher shows in place of its ranks' key, which only their hosts can then tell. */
#define KEY_PROVISIONAL "provisional:"

/* What there is to go by, for a process that may be a rank. Strings that are not known are "". */
struct rank_clues {
    const struct buffer *environment;
    const char *batch_id, *step;
    const char *daemon_key; /* with `keyed_by_daemon`, that of the daemon above the process */
};

/* The world of a spawned rank, if nothing says which of the spawned worlds that is. */
#define WORLD_UNNUMBERED UINT64_MAX

/* How a launcher lists the hosts and pids of its ranks. */
enum rank_table { RANK_TABLE_NONE, RANK_TABLE_MPIR, RANK_TABLE_PMIX };

struct launcher_type {
    const char *name;
    unsigned wire_number; /* what agents call it; 0, 7 and 10 are the stand-ins below */

    /* Its processes, by the file names of their executables. */
    const char *programs[LAUNCHER_LIST_SIZE];
    const char *daemons[LAUNCHER_LIST_SIZE]; /* its proxy on a host */
    const char *system_daemon;               /* the parent of its ranks, if that is root's */
    /* If only this daemon starts ranks. What the others start has merely inherited an identity. */
    const char *daemon_of_ranks;
    /* Programs that only ask a service to start the job, and so are not above its ranks. */
    const char *clients[LAUNCHER_LIST_SIZE];
    /* From a client's command line: the id under which the batch system lists its job; or NULL. */
    const char *(*job_of_client)(const string_list *words);
    /* Whether an "mpirun" or "mpiexec" that has mapped this file is this launcher. */
    bool (*is_runtime_file)(const char *path);

    /* Its ranks' variables. */
    const char *rank_variables[LAUNCHER_LIST_SIZE];
    const char *marker_variable; /* where the others have common names: they count only with it */
    const char *size_variable, *local_size_variable;
    const char *loose_size_variable; /* also set outside a job, so believed only of a known rank */
    /* Only of a launcher that is a script (attach/scan/scripted.c): how many copies of it run. */
    const char *copies_variable;
    const char *variable_prefixes[LAUNCHER_LIST_SIZE]; /* which nothing that we start may inherit */

    /* For a process that has a rank variable. NULL if it is not this launcher's after all, and ""
     * if nothing says which job it belongs to. */
    char *(*key_of_rank)(const struct rank_clues *clues);
    /* From the command line of a daemon, or of the ssh or srun that starts it; or NULL. */
    char *(*key_of_daemon)(const string_list *words);
    /* If that is provisional: whether ranks with this key are of a launcher with this pid. */
    bool (*key_has_pid)(const char *key, pid_t launcher);
    /* The launcher's host, if this is one of its keys and names it; or NULL. */
    char *(*host_of_key)(const char *key);
    bool keyed_by_daemon;
    /* 0 for a rank that the launcher itself started. The ranks that MPI_Comm_spawn adds have the
     * same key, and here the launcher's number for their world, or WORLD_UNNUMBERED. */
    uint64_t (*world_of_rank)(const struct buffer *environment);
    /* A word of its command line if its parent is a rank: one that was started with no launcher,
     * and needed one to spawn. */
    const char *singleton_option;

    /* If it can be told to keep variables from its ranks: amends any command so that it hands on
     * LD_PRELOAD. See preload.h. */
    void (*pass_preload)(struct preload *preload);

    enum rank_table table;
    bool (*is_table_file)(const char *path); /* where an MPIR table is, if not in the runtime */
    const char *pmix_danger;                 /* why it must never be contacted over PMIx */
    /* Whether it may have left other hosts to its daemons, by the command line of one of its remote
     * shells and by how many it holds. */
    bool (*starts_tree)(const string_list *words, size_t shells);
    /* Whether it also runs other jobs than this one, so that a signal to it would hit those. */
    bool (*is_shared)(const char *key);
    bool forks_in_rank_order;
    /* Its daemons keep from their children which batch job they themselves run in. */
    bool hides_batch_job;
    /* Its ranks are the tasks of a step of the batch system, which starts and signals them. */
    bool runs_steps;
};

/* Ends in NULL. One launcher may run inside another, whose variables its ranks then inherit, so
 * the innermost comes first and the first that fits wins. */
extern const struct launcher_type *const launcher_types[];

extern const struct launcher_type launcher_none;   /* any processes, as of --processes */
extern const struct launcher_type launcher_unseen; /* of a batch job, until its hosts are asked */
extern const struct launcher_type launcher_script; /* the processes of a batch job without ranks */
extern const struct launcher_type openmpi4_launcher, openmpi5_launcher, srun_launcher;

/* NULL if there is none. */
const struct launcher_type *launcher_of_number(uint64_t wire_number);
const struct launcher_type *launcher_of_program(const char *file_name);
const struct launcher_type *launcher_of_daemon(const char *file_name);
const struct launcher_type *launcher_of_client(const char *file_name);
bool launcher_is_system_daemon(const char *file_name);
bool launcher_is_singleton_option(const char *word);

/* The variables that may hold a process's rank, or the size of its job, in the order in which to
 * believe them. NULL past the last. */
const char *launcher_rank_variable(size_t index);
const char *launcher_size_variable(size_t index);

/* The variable without which one of those means nothing; for most, it is that one itself. */
const char *launcher_marker_of(const char *variable);

/* Whether an environment's entry starts with one of some launcher's prefixes. */
bool launcher_owns_variable(const char *entry);

/* For a `host_of_key`: the HOST of a key that is `prefix`, HOST, ':' and a number; else NULL. */
static inline char *key_host_after(const char *key, const char *prefix)
{
    const char *start = text_starts_with(key, prefix) ? key + strlen(prefix) : "";
    const char *end = strrchr(start, ':');
    return end ? xstrndup(start, (size_t)(end - start)) : NULL;
}

/* By whichever launcher knows the form; NULL if none does. The host's name is a valid one. */
char *launcher_key_of_daemon(const string_list *words);
char *launcher_host_of_key(const char *key);
