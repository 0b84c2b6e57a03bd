/* The signs of life that a process gives outside its threads: its files and its children. */
#pragma once

#include "sampler/process/state.h"
#include "session/session.h"

struct open_file {
    int descriptor;
    char *path;
    uint64_t position;
    bool readable;
    bool writable;
};

typedef ARRAY(struct open_file) file_list;

/* Ordinary files only. Touches /proc alone, never a file system that may hang. */
file_list files_list(const struct process *process);
void files_free(file_list *files);
/* Names in `row` the file that its bytes read or written went to, if that can be told. */
void files_describe(struct session *session, const struct process *process, const file_list *before,
                    struct activity_row *row);

struct descendant {
    pid_t pid;
    struct proc_stat stat;
    uint64_t io_bytes;
};

typedef ARRAY(struct descendant) descendant_list;

/* Every process of the host, read once for all ranks where the kernel does not list children. */
struct census {
    descendant_list processes;
    bool is_taken;
};

descendant_list descendants_list(const struct process *process, struct census *census);
/* The one that did most between the two lists, began or ended; NULL if none did anything. */
const struct descendant *descendants_most_active(const descendant_list *before,
                                                 const descendant_list *after);

/* It changes whenever a descendant runs at all, begins or ends. */
uint64_t descendants_fingerprint(const struct process *process);

bool process_is_frozen(const struct process *process);
