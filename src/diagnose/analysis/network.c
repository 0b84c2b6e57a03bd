#include "diagnose/analysis/network.h"

struct network network_read(const struct sampled_job *job, const struct ranks *ranks)
{
    return (struct network){.is_seen = !ranks->in_state[RANK_UNSEEN] &&
                                       session_format_hosts(NULL, job->session, NULL) <= 1};
}

void network_free(struct network *network)
{
    rankset_free(&network->at_fault);
}
