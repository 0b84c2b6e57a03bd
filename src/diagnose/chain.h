/* Who waits for whom, among the groups of ranks that a diagnosis has a row for. */
#pragma once

#include "diagnose/diagnose.h"

/* Some rank of a link waits for some rank of the nearest link before it that is less deep. */
struct chain_link {
    const struct finding *finding;
    uint32_t depth;
    bool is_last;      /* of the links that wait for the same one */
    bool waits_within; /* its ranks wait for each other, too */
    bool closes_cycle; /* it is listed already, above the link that it waits for */
};

typedef ARRAY(struct chain_link) wait_chain;

/* Starts from the suspects, and puts each group as near to them as its waits allow. Empty if no
 * rank is known to wait for another. It points into the diagnosis; free it with array_free(). */
wait_chain wait_chain_make(const struct diagnosis *diagnosis);
