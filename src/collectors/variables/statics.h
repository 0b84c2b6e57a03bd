/* Where a process has the variables that belong to no frame. */
#pragma once

#include "collectors/variables/frames.h"
#include "symbols/globals.h"

/* Those in the files of these frames, and in the Fortran modules that they use. */
void statics_each_visible(const struct chosen_frames *chosen, int64_t deadline_ms,
                          const struct variable_visitor *visitor);

/* All that a module defines. False if some were not reached by the deadline. */
bool statics_each_in_module(const struct snapshot *snapshot, const struct loaded_module *module,
                            int64_t deadline_ms, const struct variable_visitor *visitor);
