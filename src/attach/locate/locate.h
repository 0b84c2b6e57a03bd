/* Asking a launcher on this host, or the batch system, where a job's ranks are. */
#pragma once

#include "attach/job.h"

/* Completes the job's hosts, and its ranks where a table lists them. Sets job->located once there
 * is no more to learn. On failure the job keeps what was known. */
bool job_locate(struct job *job, const struct attach_options *options, struct wait_limit limit,
                struct error *err);
