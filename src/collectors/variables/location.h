/* Finds and reads the values that debug information describes, in one frame of a snapshot.
 * False, or a zeroed location, says that something cannot be known there. */
#pragma once

#include "sampler/snapshot.h"
#include "symbols/debug_info.h"
#include "symbols/expression.h"

/* A native frame that has debug information. */
struct debug_frame {
    const struct snapshot *snapshot;
    const struct native_frame *native;
    struct registers registers;
    struct debug_scopes *scopes;      /* NULL for a global, whose frame has only a module */
    const struct debug_frame *caller; /* NULL unless it is the very next frame */
};

enum access { ACCESS_OK, ACCESS_OPTIMISED_OUT, ACCESS_UNREADABLE };

static inline const char *access_text(enum access access)
{
    return access == ACCESS_UNREADABLE ? "unreadable" : "optimised out";
}

enum access location_read(const struct debug_frame *frame, const struct location *location,
                          void *bytes, size_t size);
/* An integer of at most 8 bytes, extended to 64 bits. */
enum access location_read_integer(const struct debug_frame *frame, const struct location *location,
                                  size_t size, bool is_signed, uint64_t *value);

/* Where a variable or parameter is at the frame's instruction, by location or constant value. */
struct location location_of_variable(const struct debug_frame *frame, Dwarf_Die *variable);
/* The same for a position among the thread-local variables of the frame's module. */
struct location location_in_thread(const struct debug_frame *frame, uint64_t position);

/* An array's bound and the like: a constant, an expression, or the value of another variable.
 * `object` is the value that it belongs to. */
bool attribute_number(const struct debug_frame *frame, Dwarf_Attribute *attribute,
                      const struct location *object, uint64_t *number);

/* How many characters `string`, of a Fortran string type, has. */
bool string_length(const struct debug_frame *frame, Dwarf_Die *type, const struct location *string,
                   uint64_t *length);

/* Where the data of `object` is: behind its descriptor if its type has one, else in itself. */
bool location_of_data(const struct debug_frame *frame, Dwarf_Die *type,
                      const struct location *object, struct location *data);
