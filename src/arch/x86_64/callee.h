/* Where a function still keeps its arguments at some point of its code. */
#pragma once

#include "arch/x86_64/routine.h"
#include "runtimes/mpi_calls.h"

enum { MAX_HOMES = 32 };

struct argument_home {
    uint8_t argument; /* its position */
    uint8_t size;     /* 4 if only the lower half is kept */
    bool on_stack;
    int32_t where; /* a DWARF register, or a distance from the frame's CFA */
};

struct argument_homes {
    size_t count;
    struct argument_home homes[MAX_HOMES];
};

/* The places that hold an argument on every path from `entry` to `pc`: a return address if
 * `in_call`, else the next instruction to run. None if no path was found. */
void callee_find_homes(const struct routine *routine, uint64_t entry, uint64_t pc, bool in_call,
                       struct argument_homes *homes);
