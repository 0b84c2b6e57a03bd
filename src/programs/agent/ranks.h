/* Which processes on this host are the job's ranks. */
#pragma once

#include "attach/jobs.h"
#include "sampler/sampler.h"

struct own_ranks {
    struct job job; /* as selected; its ranks are those found so far */
    uint32_t hidden;
    bool complete; /* another scan of /proc would find nothing new */
};

/* Takes over the job. Ranks that were settled under the same key stay. */
void own_ranks_select(struct own_ranks *own, struct job *job);

/* Looks for ranks that have started or left their wrappers, if there may be any, and gives the
 * sampler its targets if they have changed or `force` is set. */
void own_ranks_refresh(struct own_ranks *own, struct sampler *sampler, bool force);
