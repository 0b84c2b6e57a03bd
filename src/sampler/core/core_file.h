/* One ELF core file, presented as a process. */
#pragma once

#include "sampler/cores.h"
#include "sampler/process/state.h"

struct core_range {
    uint64_t start, end;
    uint64_t position; /* in the core */
};

struct core_file {
    struct memory_image image; /* first, so that the image leads back here */
    const char *name;
    int fd;
    uint64_t size;
    ARRAY(struct core_range) ranges; /* what was dumped, in address order */
    struct process *process;
    int fatal_signal; /* 0 for a core of a live process, as gcore writes */
    bool is_truncated;
    bool lacks_rank; /* while other cores have theirs */
};

/* NULL and an error when it is not a core of this processor. Threads are not yet unwound. */
struct core_file *core_file_open(struct host_cache *host, const struct core_input *input,
                                 struct error *err);
void core_file_close(struct core_file *core);
