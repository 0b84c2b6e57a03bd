/* libunwind's guess at a caller, for code that has no unwind tables. It is loaded on first use. */
#pragma once

#include "arch/recover.h"

/* Replaces `registers` by the caller's stack pointer, frame pointer and pc. False, with nothing
 * changed, if the guess is no return address, or if this build or this host lacks libunwind. */
bool last_resort_step(const struct frame_recovery *frame, struct registers *registers);
