/* The signs of life that a process gives through its descendants. */
#pragma once

#include "sampler/process.h"

struct descendant {
    pid_t pid;
    struct proc_stat stat;
    uint64_t io_bytes;
};

typedef ARRAY(struct descendant) descendant_list;

/* The caller frees both lists. Where the kernel does not list children, `listed`, which starts
 * empty, gets every process of the host, so that they are read once for all ranks. */
descendant_list descendants_list(const struct process *process, descendant_list *listed);
/* The one that did most between the two lists, began or ended; NULL if none did anything. */
const struct descendant *descendants_most_active(const descendant_list *before,
                                                 const descendant_list *after);
/* Whether, in so much time, they did no more than a heartbeat does. */
bool descendants_only_tick(const descendant_list *before, const descendant_list *after,
                           uint32_t window_ms);

/* It changes whenever a descendant runs at all, begins or ends. */
uint64_t descendants_fingerprint(const struct process *process);
