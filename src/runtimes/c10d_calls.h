/* What the functions of torch.distributed do, by their names. Any other is a collective. */
#pragma once

#include "base/text.h"

/* Names for the waits that no function of that module is above. They do not say whom they need. */
#define C10D_WORK_WAIT "Work.wait"
#define C10D_STORE_WAIT "Store.wait"

static inline bool c10d_call_sends(const char *name)
{
    return text_starts_with(name, "send") || text_equal(name, "isend");
}

static inline bool c10d_call_is_message(const char *name)
{
    return c10d_call_sends(name) || text_starts_with(name, "recv") || text_equal(name, "irecv");
}

static inline bool c10d_call_makes_group(const char *name)
{
    return text_equal(name, "init_process_group") || text_equal(name, "new_group") ||
           text_starts_with(name, "new_subgroups");
}

/* Whether members can get through it before all have come. */
static inline bool c10d_call_lets_leave_early(const char *name)
{
    return c10d_call_makes_group(name) || text_starts_with(name, "broadcast") ||
           text_starts_with(name, "gather") || text_starts_with(name, "scatter") ||
           text_equal(name, "reduce") || text_starts_with(name, "DistributedDataParallel");
}
