/* What to call a job. */
#pragma once

#include <stdbool.h>

/* Whether somebody chose this name of a batch job, and not the batch system for want of one. */
bool job_name_is_chosen(const char *name);

/* What a Python command line runs: "train.py", or the module after -m. NULL if it is not Python's
 * or names neither. The caller frees it. */
char *job_name_of_script(const char *command);
