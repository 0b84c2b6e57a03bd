/*
 * A kind of evidence besides native stacks. The sampler is given a list of collectors, and calls
 * their hooks in its order. Every hook is optional, and none fails: what cannot be read is unknown
 * in the rows. A collector never writes to a process.
 *
 * One sample runs like this; the indented part only in an observation, and never for cores:
 *
 *     snapshots, begin
 *         round, make_room, snapshots, observe, round, make_room, snapshots, observe...
 *     for each process: describe_process, then describe_thread for each of its threads
 *     finish
 */
#pragma once

#include "sampler/snapshot.h"
#include "session/request.h"
#include "session/session.h"

/* The rounds of an observation, unless a process is still unsettled after them. */
enum { OBSERVATION_ROUNDS = 8 };

/* One collector's part in one sample. */
struct collection {
    const struct sample_request *request;
    struct process *const *processes;
    size_t count;
    struct session *session;
    struct sample *sample;
    void *state; /* the collector's own; starts NULL, and `finish` frees it */
};

/* Each takes more stops than the one before. */
enum register_need {
    NEEDS_ANY_REGISTERS,
    NEEDS_SAVED_REGISTERS, /* the callee-saved ones of the application's sleepers */
    NEEDS_ALL_REGISTERS,
};

/* A frame of a stack that has an interpreter's frames among its native ones. */
struct mixed_frame {
    const struct native_frame *native; /* one of the snapshot's; if NULL, the rest is set */
    const char *function;              /* the strings last until the next `prepare` */
    const char *file;
    uint32_t line;
    uint32_t flags; /* such as FRAME_PYTHON */
};

typedef ARRAY(struct mixed_frame) mixed_frame_list;

struct collector {
    /* It takes part only in samples that ask for one of these contents; 0 stands for all. */
    uint32_t contents;
    bool needs_observation;
    enum register_need registers;

    void (*begin)(struct collection *collection);
    /* Opens round `number`, from 1. Work done here fills the wait for the round's snapshots. */
    void (*round)(struct collection *collection, unsigned number);
    /* Adds rows, unless the two hooks below have. */
    void (*finish)(struct collection *collection);

    /* These complete a row before it is added. */
    void (*describe_process)(struct collection *collection, size_t index, struct process_row *row);
    /* `stacks[i]` is the stack that ends in frame i, or 0 for a frame that is not shown. */
    void (*describe_thread)(struct collection *collection, const struct snapshot *snapshot,
                            const stack_id *stacks, struct thread_row *row);

    /* A process that is unsettled gets extra snapshots, and may prolong the observation. */
    bool (*is_unsettled)(const struct process *process);
    /* Processes[index] is about to have snapshots, which may want a debug register. */
    void (*make_room)(struct collection *collection, size_t index);
    /* Processes[index] has new snapshots: a round's, or extra ones. */
    void (*observe)(struct collection *collection, size_t index);

    /* The rest is for an interpreter, and is called in every sample. */

    /* Before the process's snapshots, while no thread is held: the time for slow work. */
    void (*prepare)(struct process *process);
    /* Whether a running thread should be held for `capture`, and not read through perf. */
    bool (*needs_stop)(struct process *process);
    /* As soon as a thread's registers are read, while it may still be held. Keep it short, and
     * to its own process: others may be in this hook at the same time. */
    void (*capture)(const struct snapshot *snapshot);
    /* Appends the whole stack, innermost first; or nothing, and false, to leave it native. */
    bool (*mix_frames)(const struct snapshot *snapshot, mixed_frame_list *frames);
};

/* Over a list that ends with NULL: each collector that has this hook, as `*item`. */
#define collectors_each(item, list, hook)                                                          \
    for (const struct collector *const *item = (list); item && *item; item++)                      \
        if ((*item)->hook)
