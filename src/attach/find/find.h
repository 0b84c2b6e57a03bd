/* Where jobs are to be found, shared by listing and resolving. For src/attach only. */
#pragma once

#include "attach/schedulers/schedulers.h"

/* Blanks too, for --processes "$(pgrep solver)". */
#define PROCESS_SEPARATORS ", \t\r\n"

/* The name of the effective user, or the number if there is none. The caller frees. */
char *find_user_name(void);

/* Adds the user's running batch jobs to those found on this host, each job once. */
void find_add_batch_jobs(const batch_list *batches, const char *user, const char *id,
                         struct job_list *jobs);

/* Every job of the user's, as cheaply as possible. `note` is as for jobs_list. */
bool find_all(const struct job_target *target, struct job_list *jobs, char **note,
              struct error *err);

/* Appends the steps that a launcher such as srun runs. `batch_id` may be "" if it is not known. */
void find_steps_of_launcher(const char *host, pid_t launcher, const char *batch_id,
                            const struct attach_options *options, struct job_list *jobs);

/* Fills an empty list with the jobs of a process on this host: as launcher, rank, or ancestor of a
 * launcher. */
void find_jobs_of_process(pid_t pid, const struct attach_options *options, struct job_list *jobs);

/* Fills in the names, sizes and hosts that people want to see in a list. */
void find_details(struct job_list *jobs, const struct attach_options *options);

/* Reads [HOST:]PID, in place. `host` points into the text, or is this host. */
bool find_parse_process(char *text, const char **host, pid_t *pid, struct error *err);
