/* The constants of x86-64. Other folders get them through arch/registers.h. */
#pragma once

#define CPU_ELF_MACHINE EM_X86_64
#define RELOCATION_THREAD_MODULE R_X86_64_DTPMOD64
#define RELOCATION_THREAD_DISTANCE R_X86_64_TPOFF64
#define RELOCATION_THREAD_DESCRIPTOR R_X86_64_TLSDESC

/* The DWARF_ names are for this folder alone. */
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
    CODE_ADDRESS_BITS = 64,
    /* A leaf function may keep its data this far below the stack pointer. */
    STACK_RED_ZONE = 128,
    /* From the pthread_t: an int that glibc changes around each call that can be cancelled. */
    THREAD_CANCEL_STATE_OFFSET = 0x308,
    REGISTERS_CALLEE_SAVED = 1 << DWARF_RBX | 1 << DWARF_RBP | 1 << DWARF_R12 | 1 << DWARF_R13 |
                             1 << DWARF_R14 | 1 << DWARF_R15,
};

enum {
    CPU_HAS_LINK_REGISTER = 0,
    /* Whether machine_hide_interruption works on every kernel. */
    CPU_HIDES_INTERRUPTIONS = 1,
    /* Whether compilers say in DWARF where a thread-local variable is. */
    CPU_LOCATES_THREAD_LOCALS = 1,
};

/* System calls that are newer than the oldest headers that we build with. */
enum { SYSCALL_STATX = 332, SYSCALL_IO_PGETEVENTS = 333 };
