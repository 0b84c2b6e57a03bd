/* The fields of A64 instructions, and the few forms that several files look for. The Arm
 * Architecture Reference Manual has them under "A64 instruction set encoding". */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { INSTRUCTION_BYTES = 4 };

/* Linkers use x16 and x17 in their stubs. Number 31 is sp in some fields, and zero in others. */
enum { X16 = 16, X17 = 17, X30 = 30, SP_OR_ZERO = 31 };

static inline uint32_t word_at(const unsigned char *code, size_t index)
{
    uint32_t word;
    memcpy(&word, code + index * INSTRUCTION_BYTES, sizeof word);
    return word;
}

static inline unsigned field(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((2U << (high - low)) - 1);
}

static inline bool flag(uint32_t word, unsigned position)
{
    return word >> position & 1;
}

static inline int64_t signed_field(uint32_t word, unsigned high, unsigned low)
{
    return (int64_t)field(word, high, low) - ((int64_t)flag(word, high) << (high - low + 1));
}

/* The registers: the destination or the one transferred, and the first and second operands. */
static inline unsigned rd(uint32_t word)
{
    return field(word, 4, 0);
}

static inline unsigned rn(uint32_t word)
{
    return field(word, 9, 5);
}

static inline unsigned rm(uint32_t word)
{
    return field(word, 20, 16);
}

static inline bool is_adr(uint32_t word)
{
    return (word & 0x9f000000) == 0x10000000;
}

static inline bool is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

/* What either of these loads, if it stands at `address`. */
static inline uint64_t relative_address(uint32_t word, uint64_t address)
{
    uint64_t distance = (uint64_t)(signed_field(word, 23, 5) * 4 + field(word, 30, 29));
    return is_adrp(word) ? (address & ~UINT64_C(0xfff)) + (distance << 12) : address + distance;
}

static inline bool is_b(uint32_t word)
{
    return (word & 0xfc000000) == 0x14000000;
}

static inline bool is_bl(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000;
}

/* Where either of these leads. */
static inline uint64_t branch_destination(uint32_t word, uint64_t address)
{
    return address + (uint64_t)(signed_field(word, 25, 0) * INSTRUCTION_BYTES);
}

/* blr, and its forms that authenticate */
static inline bool is_blr(uint32_t word)
{
    return (word & 0xfeff0000) == 0xd63f0000;
}

/* paciasp, autiasp and their like, which sign x30 or remove its signature */
static inline bool is_signing_of_x30(uint32_t word)
{
    return (word & 0xffffff1f) == 0xd503231f || word == 0xd50320ff;
}
