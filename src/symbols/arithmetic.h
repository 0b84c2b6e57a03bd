/* The arithmetic of DWARF expressions. Each function gives false for what it cannot do exactly. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum number_kind { NUMBER_GENERIC, NUMBER_SIGNED, NUMBER_UNSIGNED, NUMBER_REAL };

struct number {
    uint64_t bits; /* an integer is extended to 64 bits */
    enum number_kind kind;
    unsigned size; /* in bytes, at most 8; 0 for NUMBER_GENERIC, which has 8 */
};

bool operation_is_unary(unsigned operation);
bool operation_is_binary(unsigned operation);
bool number_unary(unsigned operation, struct number *value);
/* Leaves the result in `left`. */
bool number_binary(unsigned operation, struct number *left, struct number right);
/* Gives `value` the kind and size of `type`: the same number, or the same bits. */
bool number_convert(struct number *value, struct number type);
void number_reinterpret(struct number *value, struct number type);

static inline uint64_t integer_extend(uint64_t value, size_t bits, bool is_signed)
{
    if (bits == 0 || bits >= 64)
        return value;
    uint64_t mask = ((uint64_t)1 << bits) - 1;
    return is_signed && (value >> (bits - 1) & 1) ? value | ~mask : value & mask;
}
