/* Turns a snapshot's registers and copied stack into frames. What fails only cuts a stack short. */
#pragma once

#include "sampler/snapshot.h"
#include "symbols/pc_info.h"

/* What a better capture could mend. */
struct unwind_result {
    bool lacked_register;   /* a stop would give a longer or a surer stack */
    size_t reads_past_copy; /* of the stack, which may have changed since */
};

/*
 * Sets the snapshot's frames and is_complete. Gives up after more than `most_reads_past_copy`, so
 * that the caller can copy more of the stack.
 */
struct unwind_result unwind_snapshot(struct snapshot *snapshot, size_t most_reads_past_copy);

/*
 * The registers as they were in frame `index`: sp, pc and the callee-saved ones that are known,
 * and every known register in frame 0. It costs one step for each frame below that one.
 * A request for MPI state or variables stops sleepers too where that is harmless, so that all
 * callee-saved registers are known.
 */
void snapshot_frame_registers(const struct snapshot *snapshot, size_t index,
                              struct registers *registers);

/* The same for many frames, from a zeroed cursor and in rising order of `index`. */
struct frame_cursor {
    size_t index;
    struct registers registers;
};
void frame_cursor_registers(struct frame_cursor *cursor, const struct snapshot *snapshot,
                            size_t index, struct registers *registers);

/* NULL for a frame outside any module. */
struct pc_info *frame_pc_info(const struct native_frame *frame);

/* Where a thread stands in relation to the application's own code. */
struct thread_position {
    size_t first_own; /* the innermost frame of the application; frame_count if there is none */
    bool in_mpi;
    bool in_runtime;       /* MPI, OpenMP or a device library: their spinning means nothing */
    bool is_helper;        /* a thread that MPI or a device library started for itself */
    bool in_communication; /* in NCCL, torch.distributed or the like */
};

struct thread_position thread_position(const struct snapshot *snapshot);
