/* How functions call each other on 64-bit Arm: the AAPCS64 convention. */
#pragma once

#include "arch/registers.h"

enum {
    GENERAL_REGISTERS = 32, /* their DWARF numbers start at 0 */
    REGISTER_ARGUMENTS = 8, /* further ones are words on the stack, from the CFA up */
    CALL_PUSHED_BYTES = 0,
    LINKAGE_STUB_BYTES = 24,
    CONSTANTS_COME_IN_PARTS = true, /* adrp and add, or movz and movk */
};

static inline unsigned argument_register(unsigned position)
{
    return DWARF_X0 + position;
}
