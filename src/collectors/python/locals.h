/* The variables of one Python frame. They are read as they are now, after the thread was let go. */
#pragma once

#include "collectors/python/interpreter.h"

typedef void python_local_visitor(void *context, const char *name, uint64_t value,
                                  bool is_parameter);

/* Those that have a value, parameters first. None if the frame has returned meanwhile. */
void python_frame_each_local(const struct python_memory *memory, const struct raw_frame *frame,
                             python_local_visitor *visit, void *context);

/* The address of its module's dict. */
uint64_t python_frame_globals(const struct python_memory *memory, const struct raw_frame *frame);
