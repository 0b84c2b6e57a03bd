/*
 * The DWARF stack machine, for unwind tables and for variables. An operation that is not known, or
 * a register that the frame has lost, makes the value unavailable: nothing is guessed.
 */
#pragma once

#include "arch/registers.h"

#include <elfutils/libdw.h>

enum { LOCATION_BYTES_MAX = 128 };

/* Where a value is: in memory, or gathered from registers and constants. Zeroed, it is nowhere. */
struct location {
    bool in_memory;
    uint64_t address; /* or, when not in memory, the position in `bytes` */
    unsigned char bytes[LOCATION_BYTES_MAX];
    bool known[LOCATION_BYTES_MAX];
};

static inline struct location location_in_memory(uint64_t address)
{
    return (struct location){.in_memory = true, .address = address};
}

/* The part of `whole` that starts `distance` bytes on. */
static inline struct location location_moved(const struct location *whole, uint64_t distance)
{
    struct location part = *whole;
    part.address += distance;
    return part;
}

/* Stores what fits of `size` bytes at a position of a location that is not in memory. */
void location_store(struct location *location, uint64_t position, const void *bytes, size_t size);

enum resolution { UNRESOLVED, RESOLVED_NUMBER, RESOLVED_AS_STACK_VALUE };

struct expression_inputs {
    const struct registers *registers;
    const unsigned char (*vectors)[16]; /* NULL when they are not known */
    uint64_t cfa;                       /* 0 when it is not known */
    void *context;
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);

    /* Both are NULL for unwind tables. */
    Dwarf_Attribute *attribute; /* that the operations come from */
    /* What an operation pushes that refers to a file's address, a frame or a variable. */
    enum resolution (*resolve)(void *context, const Dwarf_Op *operation, uint64_t *number);

    bool lacked_register; /* becomes true when an operation fails for that reason */
};

/* Gives a zeroed location, or unknown bytes, for what cannot be evaluated. */
struct location expression_run(struct expression_inputs *inputs, const Dwarf_Op *operations,
                               size_t count);
