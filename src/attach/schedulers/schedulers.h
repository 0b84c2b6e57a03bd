/* Asking the batch systems, through their own commands. */
#pragma once

#include "attach/schedulers/batch.h"

/* Ends in NULL. The first that knows a process or lists any job wins. */
extern const struct scheduler_type *const scheduler_types[];

/* NULL if there is none. */
const struct scheduler_type *scheduler_of_number(uint64_t wire_number);

/* "flux, squeue, qstat or bjobs". The caller frees. */
char *schedulers_commands(void);

bool schedulers_are_configured(void);

/* Asks the first batch system here that answers. Unless `thorough`, one that does not look set up
 * is skipped, since its commands can take seconds to fail. Fails only if one that is set up does.
 * `asked`, which may be NULL, gets the names of the commands that answered. */
bool schedulers_list_jobs(const struct batch_filter *filter, bool thorough, batch_list *jobs,
                          struct buffer *asked, struct error *err);

/* Adds the hosts of a batch job's allocation, and sets job->located. ERROR_NOT_FOUND means that the
 * batch system answered, and the job is not running. */
bool scheduler_add_hosts(struct job *job, struct wait_limit limit, struct error *err);

/* Fills an empty list with what is remembered of the job with filter->id, if anything. */
void schedulers_list_past_job(const struct batch_filter *filter, batch_list *jobs);
