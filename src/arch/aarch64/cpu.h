/* The constants of 64-bit Arm. Other folders get them through arch/registers.h. */
#pragma once

#define CPU_ELF_MACHINE EM_AARCH64
#define RELOCATION_THREAD_MODULE R_AARCH64_TLS_DTPMOD
#define RELOCATION_THREAD_DISTANCE R_AARCH64_TLS_TPREL
#define RELOCATION_THREAD_DESCRIPTOR R_AARCH64_TLSDESC

/* The DWARF_ names are for this folder alone. x0 to x30 have the numbers 0 to 30. */
enum dwarf_register {
    DWARF_X0 = 0,
    DWARF_X8 = 8,
    DWARF_X16 = 16,
    DWARF_X17 = 17,
    DWARF_X19 = 19,
    DWARF_X29 = 29,
    DWARF_X30 = 30, /* the link register */
    DWARF_SP = 31,
    DWARF_PC = 32,
    REGISTER_COUNT,
    REGISTER_SP = DWARF_SP,
    REGISTER_FP = DWARF_X29,
    REGISTER_PC = DWARF_PC,
};

enum {
    VECTOR_REGISTER_COUNT = 32,
    /* A signature may stand above them. Linux maps nothing higher unless the program asks. */
    CODE_ADDRESS_BITS = 48,
    /* A leaf function may keep its data this far below the stack pointer. */
    STACK_RED_ZONE = 0,
    /* From the pthread_t: an int that glibc changes around each call that can be cancelled. */
    THREAD_CANCEL_STATE_OFFSET = 0x108,
    REGISTERS_CALLEE_SAVED = (1 << DWARF_X30) - (1 << DWARF_X19),
};

enum {
    CPU_HAS_LINK_REGISTER = 1,
    /* Whether machine_hide_interruption works on every kernel. */
    CPU_HIDES_INTERRUPTIONS = 0,
    /* Whether compilers say in DWARF where a thread-local variable is. */
    CPU_LOCATES_THREAD_LOCALS = 0,
};

/* System calls that are newer than the oldest headers that we build with. */
enum { SYSCALL_STATX = 291, SYSCALL_IO_PGETEVENTS = 292 };
