/* The sends and receives that a library makes inside a collective call. */
#pragma once

#include "diagnose/analysis/waits.h"

/* Adds the peers of the steps that a rank awaits. False if it has none, or not all are known. */
bool steps_add_peers(const struct sampled_job *job, uint32_t rank, id_array *peers);

/* What they show of a collective that all members are in. */
enum steps_finding {
    STEPS_UNREAD,
    STEPS_MATCH,      /* a send has its receive, and yet does not end */
    STEPS_FORM_CYCLE, /* each rank waits for a step that another has not made */
};

/* With STEPS_FORM_CYCLE, it adds the ranks on the cycle to an empty `on_cycle`. */
enum steps_finding steps_examine(const struct sampled_job *job, const struct rankset *members,
                                 struct rankset *on_cycle);
