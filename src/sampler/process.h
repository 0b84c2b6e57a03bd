/*
 * One process, live or in a core file, as the sampler and its collectors read it. Nothing here
 * changes the process. Mappings and modules stay valid until the next sample begins.
 */
#pragma once

#include "sampler/process/procfs.h"
#include "session/mpi_rows.h"

struct object;
struct process;
struct snapshot;

struct address_range {
    uint64_t start, end;
};

typedef ARRAY(struct address_range) range_list;

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_position;
    uint64_t device;
    uint64_t inode;   /* 0 for anonymous memory */
    const char *path; /* "" for anonymous memory; without " (deleted)" */
    bool readable;
    bool writable;
    bool executable;
    bool shared;
    bool is_device; /* a GPU, a network card...: reading it could have effects, so it is refused */
};

/* An ELF file as loaded in one process. */
struct loaded_module {
    struct object *object; /* shared by all processes that map the file; NULL if unreadable */
    const char *path;
    const char *name; /* the last part of the path */
    uint64_t bias;    /* run-time address minus the file's own */
    bool is_executable;
    const struct runtime *runtime; /* whose code the file is */
    struct pc_cache *pc_cache;

    /* The rest is the sampler's own. */
    struct loaded_module *file;    /* the host's copy, which has no bias and is_executable */
    const struct mapping *mapping; /* the first through which the process met it */
    uint32_t session_id;           /* of the host's copy, in this sample; 0 until it is needed */
};

pid_t process_pid(const struct process *process);
uint32_t process_rank(const struct process *process);
/* The worlds of its job, which has none unless it has spawned. */
const world_list *process_worlds(const struct process *process);
/* The job's number for rank 0 of its own MPI_COMM_WORLD. */
uint32_t process_world_start(const struct process *process);
/* The id to read /proc under: a thread that still has the address space, unlike a dead leader. */
pid_t process_reader(const struct process *process);
/* As last read; zeroed for a core file. */
const struct proc_stat *process_stat(const struct process *process);
/* False for a core file. */
bool process_is_live(const struct process *process);

/* The threads of the latest snapshot, the main one first. */
size_t process_thread_count(const struct process *process);
struct snapshot *process_thread(const struct process *process, size_t index);
/* NULL when it has no such thread. */
struct snapshot *process_find_thread(const struct process *process, pid_t tid);

/* All `size` bytes or false. Never reads a device mapping. */
bool process_read(struct process *process, uint64_t address, void *buffer, size_t size);
/* As many of the first `size` bytes as can be read. */
size_t process_read_some(struct process *process, uint64_t address, void *buffer, size_t size);
/* A C string, cut to `size` - 1 bytes and always terminated. False when nothing can be read. */
bool process_read_string(struct process *process, uint64_t address, char *buffer, size_t size);

/* NULL when nothing is mapped there. */
const struct mapping *process_mapping_at(struct process *process, uint64_t address);
/* Every mapping in address order; none if that fails. A sample's first call costs some 0.3 ms. */
const struct mapping *const *process_mappings(struct process *process, size_t *count);

/* The module whose file is mapped at `address` (so not its .bss), or NULL. */
const struct loaded_module *process_module_at(struct process *process, uint64_t address);
const struct loaded_module *process_executable(struct process *process);
/* Every module, the executable first. Opens each file once per host: keep it off plain samples. */
const struct loaded_module *const *process_modules(struct process *process, size_t *count);
/* The first module whose file name starts with `prefix`, such as "libmpi.so". Opens only that. */
const struct loaded_module *process_module_named(struct process *process, const char *prefix);

/*
 * The run-time address of a function or variable, or 0. The executable's exports come first,
 * because a copy relocation moves a library's variable there. Then comes `module`, with its full
 * symbol table, or the exports of every module when `module` is NULL.
 */
uint64_t process_symbol_address(struct process *process, const struct loaded_module *module,
                                const char *name);

struct descriptor {
    int number;
    uint64_t socket; /* its inode; 0 for anything else */
    char *target;    /* a path, or the kernel's words such as "pipe:[7]"; NULL for a socket */
};

typedef ARRAY(struct descriptor) descriptor_list;

/* What it has open, read once after each snapshot and valid until the next. False, with an empty
 * list, if that cannot be read. */
bool process_descriptors(struct process *process, const descriptor_list **list);

/* A variable of the environment that the process started with, or NULL. */
const char *process_environment(struct process *process, const char *name);

/*
 * Where a collector keeps what it has learnt, under any address of its own as the key. A slot
 * starts NULL, and `destroy` is called on its value when it is replaced or dropped. A process slot
 * is dropped when the process execs or is no longer a target; a host slot is shared by all
 * processes and lasts as long as the sampler.
 */
struct slot {
    const void *key;
    void *value;
    void (*destroy)(void *);
};
typedef ARRAY(struct slot) slot_list;

void *slot_get(const slot_list *slots, const void *key);
void slot_set(slot_list *slots, const void *key, void *value, void (*destroy)(void *));
void *process_slot(const struct process *process, const void *key);
void process_set_slot(struct process *process, const void *key, void *value,
                      void (*destroy)(void *));
void *process_host_slot(const struct process *process, const void *key);
void process_set_host_slot(struct process *process, const void *key, void *value,
                           void (*destroy)(void *));
