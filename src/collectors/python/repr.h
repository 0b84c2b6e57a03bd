/* A Python object as text. The work is bounded whatever the object. */
#pragma once

#include "collectors/python/inspect.h"

/*
 * Appends what repr() gives for numbers, text, None, truth values and short containers of them;
 * "<numpy.ndarray float64 (3, 4)>" for an array, and "<Solver>" for anything else. Returns whether
 * it shows a NaN.
 */
bool python_repr(const struct python_object *object, struct buffer *out);
