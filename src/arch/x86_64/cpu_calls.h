/* How functions call each other on x86-64: the System V convention. */
#pragma once

#include "arch/registers.h"

enum {
    GENERAL_REGISTERS = 16, /* their DWARF numbers start at 0 */
    REGISTER_ARGUMENTS = 6, /* further ones are words on the stack, from the CFA up */
    CALL_PUSHED_BYTES = 8,
    LINKAGE_STUB_BYTES = 11,
    CONSTANTS_COME_IN_PARTS = false, /* one instruction holds a whole address or number */
};

static inline unsigned argument_register(unsigned position)
{
    static const uint8_t numbers[REGISTER_ARGUMENTS] = {DWARF_RDI, DWARF_RSI, DWARF_RDX,
                                                        DWARF_RCX, DWARF_R8,  DWARF_R9};
    return numbers[position];
}
