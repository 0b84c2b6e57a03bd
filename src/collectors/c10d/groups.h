/* PyTorch's process groups, from the tables that its module distributed_c10d keeps of them. */
#pragma once

#include "collectors/python/interpreter.h"
#include "session/session.h"

struct process_group {
    uint64_t object;
    comm_id comm;     /* 0 if its members cannot be given as the session's ranks */
    id_array members; /* their ranks in the job, by their ranks in the group */
};

/* The default group comes first. */
typedef ARRAY(struct process_group) process_group_list;

/* Those that the process belongs to; none if they cannot be read. */
process_group_list process_groups_read(const struct python_process *python,
                                       struct session *session);
void process_groups_free(process_group_list *groups);

/* Whether the launcher's variables show that the session numbers the process as PyTorch does. */
bool process_is_numbered_as_launched(struct process *process);
