/* Building job descriptions. For src/attach and its programs only. */
#pragma once

#include "attach/child.h"
#include "attach/jobs.h"
#include "base/hosts.h"
#include "runtimes/launchers/launcher.h"
#include "session/mpi_rows.h"

int64_t attach_timeout(const struct attach_options *options);

/* One timeout from now. */
struct wait_limit attach_limit(const struct attach_options *options, int abort_fd);

/* The addresses of a job's own strings, in the order of the wire. */
#define JOB_TEXTS(job)                                                                             \
    {                                                                                              \
        &(job)->id, &(job)->name, &(job)->key, &(job)->launcher_host, &(job)->batch_id,            \
            &(job)->step, &(job)->group, &(job)->allocation                                        \
    }

/* Each frees a local variable when it leaves scope. */
#define AUTO_JOB __attribute__((cleanup(job_free))) struct job
#define AUTO_JOB_LIST __attribute__((cleanup(job_list_free))) struct job_list

/* A job of which nothing is known. */
struct job job_blank(void);

/* Replaces one of the job's strings with a copy of the text. */
void job_set(char **field, const char *text);

/* Sets the id to the pid, after its host unless that is this one. */
void job_set_pid_id(struct job *job, const char *host, pid_t pid);

/* Returns the host's index, adding it if it is new. Linear: for a list of distinct names, use
 * job_append_host. */
uint32_t job_add_host(struct job *job, const char *host);
uint32_t job_append_host(struct job *job, const char *host);

/* Drops the hosts and the ranks. */
void job_clear_hosts(struct job *job);

/* Replaces them with those of another job. */
void job_copy_hosts(struct job *job, const struct job *other);

/* Makes the job a copy of another. */
void job_replace(struct job *job, const struct job *other);

/* A copy that has no ranks, and this host alone or, with NULL, none. */
struct job job_on_host(const struct job *job, const char *host);

/* Adds what was seen of a world, unless the job would grow past JOB_SIZE_LIMIT. */
void job_add_spawned(struct job *job, struct spawned_world seen);

/* How the job's ranks are numbered; empty if it has no spawned world. The caller frees it. */
world_list job_worlds(const struct job *job);

/* Its PMIx namespace; "" if not known. */
const char *job_pmix_namespace(const struct job *job);

/* Whether only its hosts can tell which ranks are the job's, or where the rest of them are. */
bool job_needs_its_hosts(const struct job *job);

/* Whether `job` has a provisional key, and `ranks` may be those of its launcher. */
bool job_may_have_started(const struct job *job, const struct job *ranks);

/* Frees a job and closes the gap. */
void job_list_remove(struct job_list *jobs, size_t index);

/* Moves `part`, one host's view of a job, into the list: into the job with its key, if any. */
void job_list_merge(struct job_list *jobs, struct job *part);
