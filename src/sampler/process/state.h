/* What the sampler keeps about its host and each process. Not for collectors. */
#pragma once

#include "arch/machine.h"
#include "base/buffer.h"
#include "base/intern.h"
#include "base/map.h"
#include "sampler/process/shortcuts.h"
#include "sampler/snapshot.h"

#include <stdatomic.h>

/* What the processes of one sampler share. A zeroed one is ready for use. Several processes may be
 * read at once, so whoever does that changes it only between host_cache_lock and _unlock. */
struct host_cache {
    world_list worlds;
    ARRAY(struct loaded_module *) files; /* one for each, however many processes map it */
    struct map file_by_identity;
    struct intern paths;
    slot_list slots;
    atomic_bool lacks_map_query;
    struct known_code *known_code; /* only then; what is counted never changes, and needs no lock */
    atomic_size_t known_code_count;
    const struct collector *const *collectors;
};

enum process_condition {
    PROCESS_READABLE,
    PROCESS_DENIED,
    PROCESS_UNREAD, /* we ran out of descriptors or memory */
    PROCESS_ZOMBIE,
    PROCESS_GONE,
};

struct mapping_cache {
    ARRAY(const struct mapping *) sorted;
    ARRAY(struct mapping *) owned; /* also those since replaced, which callers may still hold */
    bool is_whole;                 /* `sorted` had every mapping when it was read */
    bool is_fresh;                 /* and that was during this snapshot */
    uint64_t virtual_bytes;        /* of the process when the sample began or they were read */
    int query_fd;
    /* For the shortcuts. */
    int pagemap_fd;
    range_list anonymous;
    uint64_t loader, mounts; /* as in struct known_code; 0 until needed */
};

/* How a process that is not live gives its memory. */
struct memory_image {
    size_t (*read)(const struct memory_image *image, uint64_t address, void *buffer, size_t size);
    char *folder; /* where else to look for its files; may be NULL */
};

struct process {
    struct host_cache *host;
    pid_t pid;
    uint32_t rank;
    uint64_t start_ticks;
    const struct memory_image *image; /* NULL when live */

    enum process_condition condition;
    pid_t reader;
    int stat_fd;
    struct proc_stat stat;
    ARRAY(struct snapshot *) threads;

    struct mapping_cache mappings;
    ARRAY(struct loaded_module *) modules;
    ARRAY(const struct loaded_module *) module_list;
    descriptor_list descriptors;
    bool has_descriptors;

    /* These are dropped after an exec, but only between samples: collectors point into them. */
    bool program_changed;
    uint64_t entry_point;
    struct buffer environment;
    char *command;
    slot_list slots;

    /* For the CPU share. */
    int64_t cpu_read_at_ns;
    int64_t cpu_ns;
    uint32_t cpu_permille;
};

void host_cache_free(struct host_cache *host);
/* The lock may be taken again by its holder. */
void host_cache_lock(void);
void host_cache_unlock(void);

struct process *process_create(struct host_cache *host, uint32_t rank, pid_t pid);
void process_destroy(struct process *process);
/* The sampler's own slow work before snapshots. At the start of a sample, it first drops what an
 * exec or an unloaded library has made wrong, which collectors may point into. */
void process_prepare(struct process *process, bool begins_sample);
/* The command line with blanks between its words; "" when it cannot be read. */
const char *process_command(struct process *process);
/* The value of an entry of an auxiliary vector, or 0. */
uint64_t auxv_value(const void *vector, size_t size, uint64_t type);
/* The same of a live process's own. */
uint64_t process_auxv_value(const struct process *process, uint64_t type);

/* Reads the process's figures and condition. True while it has a thread. */
bool process_check(struct process *process);
/* The same, and brings the list of threads up to date. */
bool process_refresh(struct process *process);
/* Drops the threads that have ended since. */
void process_prune_threads(struct process *process);
struct snapshot *process_add_thread(struct process *process, pid_t tid);
/* Has this thread swap with the main one. */
void process_make_main(struct process *process, size_t index);

void descriptors_forget(struct process *process);

/* How much of a stack is copied unless it proves to need more. */
enum { STACK_COPY_USUAL = 256 << 10 };

/* Sets all that a stop or a core gives. */
void snapshot_set_state(struct snapshot *snapshot, const struct machine_state *state);
/* Copies up to `limit` bytes above the stack pointer, and lets the collectors capture theirs. */
void snapshot_copy_stack(struct snapshot *snapshot, size_t limit);
/* Does both from a perf sample, whose stack begins at the stack pointer. */
void snapshot_set_profiled(struct snapshot *snapshot, const struct registers *registers,
                           const void *stack, size_t size);
/* After a stop, a sleep goes on as restart_syscall; this puts the original call back. */
void snapshot_resolve_restart(struct snapshot *snapshot);
/* Frees the buffers of an unusually deep stack, which are not worth keeping between samples. */
void snapshot_trim(struct snapshot *snapshot);

/* Keeps what is still right of the mappings and modules of the last sample. */
void mappings_revalidate(struct process *process);
/* Has every address looked up anew, but frees nothing. */
void mappings_distrust(struct process *process);
/* Its descriptors belong to one program and one thread. */
void mappings_close(struct process *process);
/* Also frees the modules. */
void mappings_clear(struct process *process);
/* Copies `mapping` and its path, in place of whatever it overlaps. */
const struct mapping *mappings_add(struct process *process, const struct mapping *mapping);
/* Whether the kernel has a file of that path, and not a deleted one, at exactly that range. */
bool mapping_is_in_place(const struct process *process, const struct mapping *mapping);
/* The mapping of the start of the same file, or NULL. Reads all mappings. */
const struct mapping *mapping_head(struct process *process, const struct mapping *mapping);
/* One line of /proc/PID/maps, without its newline. The path points into the line. */
bool mapping_parse(const char *line, struct mapping *mapping);

/* Whether MPI or a device library is loaded, or linked in. */
bool process_has_runtime(struct process *process);
/* Whether the object's first page, with its program headers and build id, is at that address. */
bool process_has_head_of(struct process *process, uint64_t address, struct object *object);
/* The very file that is mapped there, or failing that its image in memory; NULL if neither. */
struct object *mapping_open_object(struct process *process, const struct mapping *mapping);
