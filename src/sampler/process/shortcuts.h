/*
 * What a kernel before 6.11 tells of single addresses, so that a stack can be taken without reading
 * all of /proc/PID/maps. Each answer is the kernel's own; where there is none, read the maps.
 */
#pragma once

#include "sampler/process.h"

/* A library's or program's code as one process has it mapped. Its siblings have it elsewhere. */
struct known_code {
    const struct loaded_module *file;
    struct mapping code;
    struct mapping head; /* of the file's first page */
    uint64_t seen_at;    /* an address in `code` that a stack led to */
    uint64_t loader;     /* where that process has the dynamic linker */
    uint64_t mounts;     /* its namespace: in another, the same path may be another file */
};

/* Notes that a process whose maps were read has `module` at `address`. */
void shortcuts_learn(struct process *process, const struct loaded_module *module, uint64_t address);
/* The mapping at `address` if it is code that a sibling has too, added to the process's; or NULL.
 * After NULL, the process's mappings must be read anew. */
const struct mapping *shortcuts_find_code(struct process *process, uint64_t address);
/* Whether all these bytes are resident private memory, which no device or file stands behind. */
bool shortcuts_is_anonymous(struct process *process, uint64_t address, size_t size);
