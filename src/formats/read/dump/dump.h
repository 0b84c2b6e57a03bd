/* The processes found in a set of text dumps, before they are given ranks. */
#pragma once

#include "base/map.h"
#include "formats/read/import.h"

/* What the text around a stack says about its process. */
struct dump_label {
    rankset_id ranks;
    uint32_t pid;
    string_id host;
    string_id failure;
    uint32_t numbered;     /* N + 1 for "Process N:", which may be a pid or a rank */
    bool is_heading;       /* a line of its own that starts a process */
    bool is_certain;       /* printed by a tool, or set off as no program's output would be */
    bool is_list;          /* only the last of a run of such lines, so it labels nothing */
    bool is_group;         /* gdb4hpc's prefix, after which a frame may be only a name */
    bool overrides_prefix; /* mpirun's own heading: a prefix on it is not a rank */
};

struct dump_thread {
    stack_id stack;
    uint32_t number; /* gdb's; 0 if not known */
    uint32_t tid;
    string_id name;
    bool has_heading; /* of its own, and not only named as the current thread */
    bool has_main;
    bool cut_short;
};

struct dump_process {
    struct dump_label label;
    uint32_t file;     /* an index into dump.files */
    size_t split_from; /* index + 1 of the process before, if no heading came between them */
    ARRAY(struct dump_thread) threads;
};

struct dump {
    struct import import;
    string_list files;
    ARRAY(struct dump_process) processes;
    struct map rank_of_pid; /* from lines that name both: rank + 1, or DUMP_CONFLICT */
    size_t thread_count;
    bool has_tree; /* padb's, whose rows are in the session already */
};

#define DUMP_CONFLICT UINT64_MAX

/* A reader's `finish` and `release`, for a struct dump. The first gives each process its ranks,
 * notes where they came from, and hands over the session. */
struct session *dump_finish(void *state, const string_list *empty_files, struct error *err);
void dump_free(void *state);
