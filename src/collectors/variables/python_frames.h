/* The locals of a thread's Python frames, and the globals of their modules. */
#pragma once

#include "collectors/variables/value.h"

/* Each leaves out more than the one before. None takes the standard library's frames. */
enum python_choice {
    PYTHON_ALL,
    PYTHON_LISTED, /* no globals that are imports, functions or classes, or of installed packages */
    PYTHON_OWN,    /* and no frames of installed packages */
};

/* Locals come first, from the innermost frame. A module's globals count as variables of its
 * outermost frame. `stack` is the thread's, or 0 if the variables need none. */
void python_each_variable(const struct snapshot *snapshot, const struct session *session,
                          stack_id stack, enum python_choice choice,
                          const struct variable_visitor *visitor);
