/* The arithmetic of DWARF expressions. Each function gives false for what it cannot do exactly. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum operand_kind { OPERAND_GENERIC, OPERAND_SIGNED, OPERAND_UNSIGNED, OPERAND_REAL };

struct operand {
    uint64_t bits; /* an integer is extended to 64 bits */
    enum operand_kind kind;
    unsigned size; /* in bytes, at most 8; 0 for OPERAND_GENERIC, which has 8 */
};

bool operation_is_unary(unsigned operation);
bool operation_is_binary(unsigned operation);
bool operand_unary(unsigned operation, struct operand *value);
/* Leaves the result in `left`. */
bool operand_binary(unsigned operation, struct operand *left, struct operand right);
/* Gives `value` the kind and size of `type`: the same number, or the same bits. */
bool operand_convert(struct operand *value, struct operand type);
void operand_reinterpret(struct operand *value, struct operand type);
