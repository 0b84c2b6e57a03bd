/* Which of a frame's variables may still hold what was on the stack before. */
#pragma once

#include "collectors/variables/frames.h"

/* Sets may_be_unassigned in the frame's scope, once: from the function's machine code, or without
 * Capstone from the order of source lines. */
void frame_find_unassigned(const struct chosen_frame *frame);
