/* The exception that a Python thread is handling, or that has ended its script. */
#pragma once

#include "collectors/python/interpreter.h"
#include "session/session.h"

/* The exception that ended the script, for as long as the interpreter keeps it; else 0. */
uint64_t python_fatal_exception(struct python_process *python);

/* Sets the row's `exception` and `raised_at`, if the thread has one that met the user's code. */
void python_describe_exception(struct python_process *python, const struct snapshot *snapshot,
                               struct session *session, struct thread_row *row);
