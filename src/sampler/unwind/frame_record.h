/* The last resort where calls leave their return address in a register. A function then saves it
 * beside the frame pointer, as a record that may lie anywhere in its frame. libunwind follows such
 * records only from version 1.7, and cannot know where the caller's frame begins. */
#pragma once

#include "arch/recover.h"
#include "sampler/snapshot.h"

/* Replaces `registers` by the stack pointer, frame pointer and pc of the frame that the record at
 * `address` leads to. False, with nothing changed, if that is no record. */
bool frame_record_step(const struct snapshot *snapshot, const struct frame_recovery *frame,
                       uint64_t address, struct registers *registers);

/* The same for a leaf function whose link register is not known. GCC keeps the caller's record at
 * the very bottom of its frame, which is `cfa`. The caller itself is skipped unless the code names
 * it. */
bool frame_record_step_from_leaf(const struct snapshot *snapshot, const struct frame_recovery *leaf,
                                 uint64_t cfa, struct registers *registers);
