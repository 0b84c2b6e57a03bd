/* The registers of an x86-64 thread, under their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum dwarf_register {
    DWARF_RAX,
    DWARF_RDX,
    DWARF_RCX,
    DWARF_RBX,
    DWARF_RSI,
    DWARF_RDI,
    DWARF_RBP,
    DWARF_RSP,
    DWARF_R8,
    DWARF_R9,
    DWARF_R10,
    DWARF_R11,
    DWARF_R12,
    DWARF_R13,
    DWARF_R14,
    DWARF_R15,
    DWARF_RIP,
    REGISTER_COUNT,
    REGISTER_SP = DWARF_RSP,
    REGISTER_FP = DWARF_RBP,
    REGISTER_PC = DWARF_RIP,
};

enum {
    VECTOR_REGISTER_COUNT = 16,
    SYSCALL_ARGUMENT_COUNT = 6,
    /* A leaf function may keep its data this far below the stack pointer. */
    STACK_RED_ZONE = 128,
    /* From the thread pointer: an int that glibc changes around each call that can be cancelled. */
    THREAD_CANCEL_STATE_OFFSET = 0x308,
    REGISTERS_CALLEE_SAVED = 1 << DWARF_RBX | 1 << DWARF_RBP | 1 << DWARF_R12 | 1 << DWARF_R13 |
                             1 << DWARF_R14 | 1 << DWARF_R15,
};

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* bit n: value[n] is right */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= 1U << number;
}
