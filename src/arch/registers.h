/* The general registers of a thread, under their DWARF numbers. */
#pragma once

#include "cpu.h" /* of the folder that the build has chosen */

#include <stdbool.h>
#include <stdint.h>

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint64_t known; /* bit n: value[n] is right */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}
