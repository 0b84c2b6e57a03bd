/* Builds a session from what another tool printed, with the names and flags of a live one. */
#pragma once

#include "session/session.h"

/* Any text may be NULL. */
struct printed_frame {
    const char *function; /* a symbol, or C++ with its parameters */
    const char *file;
    const char *module;
    uint32_t line;
    uint64_t offset; /* as in struct frame */
    uint32_t function_offset;
    bool is_marker, is_python;
};

/* A frame that only import_push may use. */
frame_id import_frame(struct session *session, const struct printed_frame *printed);

/* The stack of `caller` with the frame added, or 0 with an error if that is past the limit. */
stack_id import_push(struct session *session, stack_id caller, frame_id frame, struct error *err);

struct import {
    struct session *session;
    size_t rows_left; /* within the memory limit */
};

struct import import_begin(enum session_origin origin);

/* Fails once the frames and stacks so far, and as many items again as the reader holds itself, are
 * past the limit on memory. */
bool import_has_room(const struct import *import, size_t other_items, struct error *err);

/* These add a copy of `row` for each rank, and fail past the limits on ranks and memory.
 * Samples count from 0, and are created as needed. */
bool import_threads(struct import *import, size_t sample, const struct rankset *ranks,
                    struct thread_row row, struct error *err);
bool import_problem(struct import *import, const struct rankset *ranks, const char *text,
                    struct error *err);

/* Sorts the rows, and gives each rank the rank and process rows that it lacks. A rank that has a
 * stack has no problem. */
void import_finish(struct import *import);
