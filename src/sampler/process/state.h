/* What the sampler keeps about its host, each process and each thread. Not for collectors. */
#pragma once

#include "arch/machine.h"
#include "base/array.h"
#include "base/intern.h"
#include "base/map.h"
#include "runtimes/libraries.h"
#include "sampler/capture/guard.h"
#include "sampler/process/procfs.h"
#include "sampler/snapshot.h"

struct rule_cache;
struct thread_life;

struct slot {
    const void *key;
    void *value;
    void (*destroy)(void *);
};

typedef ARRAY(struct slot) slot_list;

/* One file, however many processes map it. */
struct module_file {
    struct object *object; /* NULL when it could be read neither from disk nor from memory */
    const char *path;
    enum library_role role;
    bool is_system; /* the C library, the run-time of a compiled language */
    bool is_openmp;
    struct rule_cache *rules;
    uint32_t session_id; /* in the reply that is being built; 0 until it is needed */
};

/* What the processes of one sampler share. A zeroed one is ready for use. */
struct host_cache {
    ARRAY(struct module_file *) files;
    struct map file_by_identity;
    struct intern paths;
    slot_list slots;
    bool lacks_map_query;
    const struct collector *const *collectors;
};

/* Why a thread has no stack. */
enum thread_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_RUNNING,   /* and may not be stopped */
    OBSTACLE_IN_KERNEL, /* or may be, in a call that a stop would cut short */
    OBSTACLE_TRACED,
    OBSTACLE_REFUSED,
    OBSTACLE_LATE,
    OBSTACLE_UNREAD,
    OBSTACLE_ENDED,
};

struct thread {
    struct snapshot snapshot; /* first, so that a snapshot leads back to its thread */
    int stat_fd;
    int syscall_fd;
    struct proc_stat stat;
    enum thread_obstacle obstacle;
    pid_t tracer;
    bool is_paused;
    struct stop_guard guard;
    bool needs_stop; /* a perf sample of it lacks something that this sample needs */

    size_t copy_limit;
    size_t stack_capacity;
    uint64_t stack_end;

    size_t frame_capacity;
    bool lacked_register;   /* a stop would give a longer or a surer stack */
    size_t reads_past_copy; /* while unwinding */
    size_t cursor_index;    /* of snapshot_frame_registers */
    struct registers cursor;

    struct thread_life *life; /* during an observation */
};

typedef ARRAY(struct thread *) thread_list;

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
    uint64_t virtual_bytes;        /* of the process at that time */
    int query_fd;
};

struct known_module {
    struct loaded_module module;
    const struct mapping *mapping; /* the first through which it was met */
};

/* How a process that is not live gives its memory. */
struct memory_image {
    size_t (*read)(const struct memory_image *image, uint64_t address, void *buffer, size_t size);
    const char *folder; /* where else to look for its files; may be NULL */
};

struct process {
    struct host_cache *host;
    pid_t pid;
    uint32_t rank;
    uint64_t start_ticks;
    const struct memory_image *image; /* NULL when live */

    enum process_condition condition;
    pid_t reader; /* a thread that still has the address space, which the leader may not */
    int stat_fd;
    struct proc_stat stat;
    thread_list threads;

    struct mapping_cache mappings;
    ARRAY(struct known_module *) modules;
    ARRAY(const struct loaded_module *) module_list;

    /* These are dropped after an exec, but only between samples: collectors point into them. */
    bool program_changed;
    uint64_t entry_point;
    char *environment;
    size_t environment_size;
    char *command;
    slot_list slots;

    /* For the CPU share. */
    int64_t cpu_read_at_ns;
    int64_t cpu_ns;
    uint32_t cpu_permille;
};

static inline struct thread *snapshot_thread(const struct snapshot *snapshot)
{
    return (struct thread *)snapshot;
}

void host_cache_free(struct host_cache *host);
void slots_clear(slot_list *slots);

struct process *process_create(struct host_cache *host, uint32_t rank, pid_t pid);
void process_destroy(struct process *process);
/* Drops all that an exec makes wrong. */
void process_forget_program(struct process *process);
/* The command line with blanks between its words; "" when it cannot be read. */
const char *process_command(struct process *process);
/* The value of an entry of an auxiliary vector, or 0. */
uint64_t auxv_value(const void *vector, size_t size, uint64_t type);

/* Reads the process's figures and condition. True while it has a thread. */
bool process_check(struct process *process);
/* The same, and brings the list of threads up to date. */
bool process_refresh(struct process *process);
/* Drops the threads that have ended since. */
void process_prune_threads(struct process *process);
struct thread *process_add_thread(struct process *process, pid_t tid);
struct thread *process_find_thread(const struct process *process, pid_t tid);
/* Sets the registers, and the arguments that they would give a system call. */
void snapshot_set_registers(struct snapshot *snapshot, const struct registers *registers);
/* Sets all that a stop or a core gives. */
void snapshot_set_state(struct snapshot *snapshot, const struct machine_state *state);
void thread_destroy(struct thread *thread);

/* Keeps what is still right of the mappings and modules of the last sample. */
void mappings_revalidate(struct process *process);
/* Has every address looked up anew, but frees nothing. */
void mappings_distrust(struct process *process);
void mappings_clear(struct process *process);
/* Copies `mapping` and its path, in place of whatever it overlaps. */
const struct mapping *mappings_add(struct process *process, const struct mapping *mapping);
/* One line of /proc/PID/maps, without its newline. The path points into the line. */
bool mapping_parse(const char *line, struct mapping *mapping);

/* Whether MPI or a device library is loaded, or linked in. */
bool process_has_runtime(struct process *process);
void modules_clear(struct process *process);
/* The very file that is mapped there, or failing that its image in memory; NULL if neither. */
struct object *mapping_open_object(struct process *process, const struct mapping *mapping);
