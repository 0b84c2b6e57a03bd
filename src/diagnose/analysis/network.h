/* What the ranks' connections show: whether messages are being lost, or could be unseen. */
#pragma once

#include "diagnose/analysis/ranks.h"

struct network {
    /* The ranks on the hosts whose broken links stall the job; none if it is not stalled so. */
    struct rankset at_fault;
    /* A message between two ranks could not be lost, or still under way, without our seeing it. */
    bool is_seen;
};

/* Cannot fail. Free the result with network_free(). */
struct network network_read(const struct sampled_job *job, const struct ranks *ranks);
void network_free(struct network *network);
