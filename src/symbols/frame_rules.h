/* What turns a named frame into the frame that users see, wherever it came from. */
#pragma once

#include "session/session.h"

/*
 * The stack of `caller` with `frame` added. Its function is the programmer's name (symbols/name.h)
 * or an alias of an MPI function; its module may be 0. This sets FRAME_SYSTEM, FRAME_MPI and
 * FRAME_MPI_CALL, and makes one frame of an MPI call's bindings and aliases, so the stack may stay
 * as deep as it was or get shallower.
 */
stack_id naming_push(struct session *session, stack_id caller, struct frame frame);

/* The same in two steps, for a frame that many stacks have. */
frame_id naming_classify(struct session *session, struct frame frame);
stack_id naming_push_classified(struct session *session, stack_id caller, frame_id id);
