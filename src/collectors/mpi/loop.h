/* The loop that a thread stands in, read from the program's code. It shows the polls that snapshots
 * miss, and whether a poller might give up. */
#pragma once

#include "collectors/mpi/arguments.h"

struct loop_poll {
    const struct mpi_call *call;
    struct call_arguments arguments; /* only those that are the same each time round */
};

struct polling_loop {
    ARRAY(struct loop_poll) polls; /* all that it may make, reads of a window too */
    bool always_polls;             /* each time round, and it can go round with nothing else */
    bool may_communicate;          /* in a function that it calls */
};

/* The innermost loop from frame `first` outwards; empty if there is none that polls. `is_steady`:
 * the thread's variables do not change, so arguments may be read from them. */
struct polling_loop polling_loop_read(struct code_cache *code, const struct mpi_library *library,
                                      const struct snapshot *snapshot, size_t first,
                                      bool is_steady);
void polling_loop_free(struct polling_loop *loop);

enum { STRETCH_WORDS = 64 };

/* The memory at an address that a loop holds, which may be that of an array. */
struct stretch {
    uint64_t address, words[STRETCH_WORDS];
    unsigned rewrites; /* how often many of the words had changed */
};

/* The variables of a loop, from one snapshot to the next. Starts zeroed. */
struct loop_state {
    struct map values; /* by address; not those on its stack */
    ARRAY(struct stretch) stretches;
    bool has_changed, looks_outside;
    bool rewrites_array; /* again and again, which is more than counting turns or timing them */
};

void loop_state_free(struct loop_state *state);

/* Takes in the loops from frame `first` outwards. */
void loop_state_update(struct loop_state *state, struct code_cache *code,
                       const struct snapshot *snapshot, size_t first);
/* Takes in one more variable. */
void loop_state_watch(struct loop_state *state, struct process *process, uint64_t address);
