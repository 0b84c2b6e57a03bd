/* Finds the files that a job prints to on this host, and reads their ends. The launcher has a part
 * in this, and may be on a host without ranks, so it is not one of the sampler's collectors. */
#pragma once

#include "attach/jobs.h"
#include "attach/scan/scan.h"
#include "base/map.h"

struct session;

/* What has been learnt about one job. Zero it to begin, and end with log_finder_free. */
struct log_finder {
    struct map runs_step; /* of a launcher's pid and start: whether it runs the job's step */
    struct scan scan;     /* from logs_prepare */
    int64_t scanned_ms;
};

/* Lists the host's processes while there is time to spare, for a logs_add that follows soon. */
void logs_prepare(struct log_finder *finder);

/* Adds rows to the last sample, which has at least one rank. It looks at the launcher if that is
 * here, and with `has_ranks` at the session's ranks too. Never fails, and takes at most about two
 * seconds. */
void logs_add(struct log_finder *finder, const struct job *job, bool has_ranks,
              struct session *session);

void log_finder_free(struct log_finder *finder);
