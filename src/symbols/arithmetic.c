#include "symbols/arithmetic.h"

#include <dwarf.h>
#include <string.h>

static void set_bits(struct number *value, uint64_t bits)
{
    value->bits = integer_extend(bits, 8 * (size_t)value->size, value->kind == NUMBER_SIGNED);
}

static double real_of(struct number value)
{
    float narrow = 0;
    double wide = 0;
    memcpy(&narrow, &value.bits, sizeof narrow);
    memcpy(&wide, &value.bits, sizeof wide);
    return value.size == sizeof narrow ? narrow : wide;
}

static void set_real(struct number *value, double wide)
{
    float narrow = (float)wide;
    value->bits = 0;
    if (value->size == sizeof narrow)
        memcpy(&value->bits, &narrow, sizeof narrow);
    else
        memcpy(&value->bits, &wide, sizeof wide);
}

bool operation_is_unary(unsigned operation)
{
    return operation == DW_OP_abs || operation == DW_OP_neg || operation == DW_OP_not;
}

static bool is_comparison(unsigned operation)
{
    return operation >= DW_OP_eq && operation <= DW_OP_ne;
}

bool operation_is_binary(unsigned operation)
{
    return is_comparison(operation) ||
           (operation >= DW_OP_and && operation <= DW_OP_xor && !operation_is_unary(operation) &&
            operation != DW_OP_plus_uconst);
}

bool number_unary(unsigned operation, struct number *value)
{
    if (value->kind == NUMBER_REAL) {
        uint64_t sign = (uint64_t)1 << (8 * value->size - 1);
        value->bits = operation == DW_OP_neg ? value->bits ^ sign : value->bits & ~sign;
        return operation != DW_OP_not;
    }
    bool negative = value->kind != NUMBER_UNSIGNED && (int64_t)value->bits < 0;
    if (operation == DW_OP_not)
        set_bits(value, ~value->bits);
    else if (operation == DW_OP_neg || negative)
        set_bits(value, -value->bits);
    return true;
}

static bool real_binary(unsigned operation, struct number *left, struct number right)
{
    double a = real_of(*left);
    double b = real_of(right);
    if (operation == DW_OP_plus || operation == DW_OP_minus)
        set_real(left, operation == DW_OP_plus ? a + b : a - b);
    else if (operation == DW_OP_mul)
        set_real(left, a * b);
    else if (operation == DW_OP_div && b != 0)
        set_real(left, a / b);
    else
        return false;
    return true;
}

static bool compare(unsigned operation, struct number left, struct number right)
{
    bool equal = left.bits == right.bits;
    bool less = left.kind == NUMBER_UNSIGNED ? left.bits < right.bits
                                             : (int64_t)left.bits < (int64_t)right.bits;
    switch (operation) {
    case DW_OP_eq:
        return equal;
    case DW_OP_ne:
        return !equal;
    case DW_OP_lt:
        return less;
    case DW_OP_le:
        return less || equal;
    case DW_OP_gt:
        return !less && !equal;
    default:
        return !less;
    }
}

/* Of generic numbers, division is signed and the remainder is not. */
static bool divide(unsigned operation, struct number *left, uint64_t divisor)
{
    bool quotient = operation == DW_OP_div;
    bool is_signed = left->kind == NUMBER_SIGNED || (left->kind == NUMBER_GENERIC && quotient);
    int64_t a = (int64_t)left->bits;
    int64_t b = (int64_t)divisor;
    if (divisor == 0 || (is_signed && a == INT64_MIN && b == -1))
        return false;
    if (is_signed)
        set_bits(left, (uint64_t)(quotient ? a / b : a % b));
    else
        set_bits(left, quotient ? left->bits / divisor : left->bits % divisor);
    return true;
}

static uint64_t combine(unsigned operation, struct number left, uint64_t right)
{
    uint64_t shifted = integer_extend(left.bits, 8 * (size_t)left.size, operation == DW_OP_shra);
    switch (operation) {
    case DW_OP_and:
        return left.bits & right;
    case DW_OP_or:
        return left.bits | right;
    case DW_OP_xor:
        return left.bits ^ right;
    case DW_OP_plus:
        return left.bits + right;
    case DW_OP_minus:
        return left.bits - right;
    case DW_OP_mul:
        return left.bits * right;
    case DW_OP_shl:
        return right < 64 ? shifted << right : 0;
    case DW_OP_shr:
        return right < 64 ? shifted >> right : 0;
    default:
        return (uint64_t)((int64_t)shifted >> (right < 64 ? right : 63));
    }
}

bool number_binary(unsigned operation, struct number *left, struct number right)
{
    if (left->kind == NUMBER_REAL || right.kind == NUMBER_REAL)
        return left->kind == right.kind && real_binary(operation, left, right);
    if (operation == DW_OP_div || operation == DW_OP_mod)
        return divide(operation, left, right.bits);
    if (is_comparison(operation))
        *left = (struct number){.bits = compare(operation, *left, right)};
    else
        set_bits(left, combine(operation, *left, right.bits));
    return true;
}

void number_reinterpret(struct number *value, struct number type)
{
    set_bits(&type, value->bits);
    *value = type;
}

bool number_convert(struct number *value, struct number type)
{
    const double exact = 0x1p53; /* up to here, a double holds every integer */
    struct number from = *value;
    if (from.kind != NUMBER_REAL && type.kind != NUMBER_REAL) {
        number_reinterpret(value, type);
        return true;
    }
    double real = real_of(from);
    if (from.kind != NUMBER_REAL)
        real = from.kind == NUMBER_SIGNED ? (double)(int64_t)from.bits : (double)from.bits;
    if (from.kind != type.kind && !(real > -exact && real < exact))
        return false;
    *value = type;
    if (type.kind == NUMBER_REAL)
        set_real(value, real);
    else
        set_bits(value, (uint64_t)(int64_t)real);
    return true;
}
