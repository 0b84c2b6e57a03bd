#include "symbols/expression.h"

#include "arch/abi.h"
#include "symbols/arithmetic.h"
#include "symbols/die.h"

#include <dwarf.h>
#include <string.h>

enum { STACK_MAX = 64, STEPS_MAX = 4096 };

struct machine {
    struct expression_inputs *inputs;
    struct number stack[STACK_MAX];
    size_t height;
    /* What the operations since the last piece stand for, when that is not an address. */
    const void *literal;
    size_t literal_size;
    bool lost; /* that piece is not available */
};

void location_store(struct location *location, uint64_t position, const void *bytes, size_t size)
{
    for (size_t i = 0;
         i < size && position < LOCATION_BYTES_MAX && position + i < LOCATION_BYTES_MAX; i++) {
        location->bytes[position + i] = ((const unsigned char *)bytes)[i];
        location->known[position + i] = true;
    }
}

static bool push(struct machine *machine, struct number value)
{
    if (machine->height == STACK_MAX)
        return false;
    machine->stack[machine->height++] = value;
    return true;
}

static bool push_bits(struct machine *machine, uint64_t bits)
{
    return push(machine, (struct number){.bits = bits});
}

static struct number *top(struct machine *machine)
{
    return machine->height > 0 ? &machine->stack[machine->height - 1] : NULL;
}

static const void *register_bytes(struct expression_inputs *inputs, uint64_t number, size_t *size)
{
    size_t vector;
    if (number < REGISTER_COUNT && registers_has(inputs->registers, (unsigned)number)) {
        *size = sizeof inputs->registers->value[number];
        return &inputs->registers->value[number];
    }
    if (inputs->vectors && abi_vector_register(number, &vector)) {
        *size = sizeof inputs->vectors[vector];
        return inputs->vectors[vector];
    }
    inputs->lacked_register = true;
    return NULL;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t addend)
{
    size_t size = 0;
    const void *bytes = register_bytes(machine->inputs, number, &size);
    uint64_t value = 0;
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return bytes && push_bits(machine, value + addend);
}

static bool operation_type(struct machine *machine, const Dwarf_Op *operation, struct number *type)
{
    Dwarf_Die die;
    if (dwarf_getlocation_die(machine->inputs->attribute, operation, &die) != 0)
        return false;
    uint64_t encoding = 0;
    die_number(&die, DW_AT_encoding, &encoding);
    *type = (struct number){.size = (unsigned)dwarf_bytesize(&die),
                            .kind = type_is_signed(&die) ? NUMBER_SIGNED : NUMBER_UNSIGNED};
    if (encoding != DW_ATE_float)
        return type->size >= 1 && type->size <= sizeof type->bits;
    type->kind = NUMBER_REAL;
    return type->size == sizeof(float) || type->size == sizeof(double);
}

/* Gives the top of the stack the type that an operation names. */
static bool retype(struct machine *machine, const Dwarf_Op *operation)
{
    bool converts = operation->atom == DW_OP_convert || operation->atom == DW_OP_GNU_convert;
    bool casts = converts || operation->atom == DW_OP_reinterpret ||
                 operation->atom == DW_OP_GNU_reinterpret;
    struct number type = {0};
    if (!top(machine) ||
        (!(casts && operation->number == 0) && !operation_type(machine, operation, &type)))
        return false;
    if (converts)
        return number_convert(top(machine), type);
    number_reinterpret(top(machine), type);
    return true;
}

static bool dereference(struct machine *machine, uint64_t size)
{
    struct number *value = top(machine);
    if (!value || size == 0 || size > sizeof value->bits)
        return false;
    uint64_t address = value->bits;
    *value = (struct number){0};
    return machine->inputs->read(machine->inputs->context, address, &value->bits, size);
}

static bool push_typed_constant(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute constant;
    Dwarf_Block block;
    uint64_t bits = 0;
    if (dwarf_getlocation_attr(machine->inputs->attribute, operation, &constant) != 0 ||
        dwarf_formblock(&constant, &block) != 0 || block.length > sizeof bits)
        return false;
    memcpy(&bits, block.data, block.length);
    return push_bits(machine, bits) && retype(machine, operation);
}

static bool pick(struct machine *machine, uint64_t depth)
{
    return depth < machine->height && push(machine, machine->stack[machine->height - 1 - depth]);
}

/* Moves the top of the stack below the next `depth` entries. */
static bool sink(struct machine *machine, size_t depth)
{
    if (depth >= machine->height)
        return false;
    struct number *first = &machine->stack[machine->height - 1 - depth];
    struct number moved = first[depth];
    memmove(first + 1, first, depth * sizeof *first);
    *first = moved;
    return true;
}

static bool drop(struct machine *machine)
{
    return machine->height > 0 && machine->height--;
}

static bool name_register(struct machine *machine, uint64_t number)
{
    machine->literal = register_bytes(machine->inputs, number, &machine->literal_size);
    return machine->literal != NULL;
}

static bool name_implicit_value(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Block block;
    if (dwarf_getlocation_implicit_value(machine->inputs->attribute, operation, &block) != 0)
        return false;
    machine->literal = block.data;
    machine->literal_size = block.length;
    return true;
}

static bool name_stack_value(struct machine *machine)
{
    machine->literal = top(machine) ? &top(machine)->bits : NULL;
    machine->literal_size = sizeof(uint64_t);
    return machine->literal != NULL;
}

static bool push_resolved(struct machine *machine, const Dwarf_Op *operation)
{
    const struct expression_inputs *inputs = machine->inputs;
    uint64_t number = 0;
    enum resolution resolution =
        inputs->resolve ? inputs->resolve(inputs->context, operation, &number) : UNRESOLVED;
    return resolution != UNRESOLVED && push_bits(machine, number) &&
           (resolution == RESOLVED_NUMBER || name_stack_value(machine));
}

/* The operations that are not one of a family. */
static bool step_single(struct machine *machine, const Dwarf_Op *operation)
{
    switch (operation->atom) {
    case DW_OP_nop:
        return true;
    case DW_OP_dup:
        return pick(machine, 0);
    case DW_OP_over:
        return pick(machine, 1);
    case DW_OP_pick:
        return pick(machine, operation->number);
    case DW_OP_drop:
        return drop(machine);
    case DW_OP_swap:
        return sink(machine, 1);
    case DW_OP_rot:
        return sink(machine, 2);
    case DW_OP_plus_uconst:
        return top(machine) &&
               number_binary(DW_OP_plus, top(machine), (struct number){.bits = operation->number});
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
        return push_typed_constant(machine, operation);
    case DW_OP_convert:
    case DW_OP_GNU_convert:
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        return retype(machine, operation);
    case DW_OP_implicit_value:
        return name_implicit_value(machine, operation);
    case DW_OP_stack_value:
        return name_stack_value(machine);
    case DW_OP_call_frame_cfa:
        return machine->inputs->cfa && push_bits(machine, machine->inputs->cfa);
    case DW_OP_regx:
        return name_register(machine, operation->number);
    case DW_OP_bregx:
        return push_register(machine, operation->number, operation->number2);
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        return push_register(machine, operation->number, 0) && retype(machine, operation);
    case DW_OP_deref:
        return dereference(machine, sizeof(uint64_t));
    case DW_OP_deref_size:
        return dereference(machine, operation->number);
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        return dereference(machine, operation->number) && retype(machine, operation);
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address: /* resolved as the start of the thread's block */
        return top(machine) && push_resolved(machine, operation) && drop(machine) &&
               number_binary(DW_OP_plus, top(machine), machine->stack[machine->height]);
    default:
        return push_resolved(machine, operation);
    }
}

static bool step(struct machine *machine, const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push_bits(machine, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push_bits(machine, operation->number);
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        return name_register(machine, atom - DW_OP_reg0);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(machine, atom - DW_OP_breg0, operation->number);
    if (operation_is_unary(atom))
        return top(machine) && number_unary(atom, top(machine));
    if (!operation_is_binary(atom))
        return step_single(machine, operation);
    if (machine->height < 2)
        return false;
    struct number right = machine->stack[--machine->height];
    return number_binary(atom, top(machine), right);
}

static void store_piece(struct machine *machine, struct location *location, uint64_t position,
                        uint64_t size)
{
    unsigned char bytes[LOCATION_BYTES_MAX];
    size_t kept = size < sizeof bytes ? size : sizeof bytes;
    if (!machine->lost && machine->literal)
        location_store(location, position, machine->literal,
                       kept < machine->literal_size ? kept : machine->literal_size);
    else if (!machine->lost && top(machine) &&
             machine->inputs->read(machine->inputs->context, top(machine)->bits, bytes, kept))
        location_store(location, position, bytes, kept);
    machine->height = 0;
    machine->literal = NULL;
    machine->lost = false;
}

/* The index of the operation that follows the branch at `at`. */
static size_t follow_branch(struct machine *machine, const Dwarf_Op *operations, size_t count,
                            size_t at)
{
    enum { BRANCH_SIZE = 3 };
    /* In unwind tables libdw adds operations that have no offset, and assembly may branch out of
     * the expression. */
    bool is_conditional = operations[at].atom == DW_OP_bra;
    machine->lost = !machine->inputs->attribute || (is_conditional && !drop(machine));
    if (machine->lost || (is_conditional && machine->stack[machine->height].bits == 0))
        return at + 1;
    uint64_t target =
        operations[at].offset + BRANCH_SIZE + (uint64_t)(int16_t)operations[at].number;
    size_t next = 0;
    while (next < count && operations[next].offset < target)
        next++;
    return next;
}

struct location expression_run(struct expression_inputs *inputs, const Dwarf_Op *operations,
                               size_t count)
{
    struct machine *machine = &(struct machine){.inputs = inputs};
    struct location location = {0};
    uint64_t position = 0;
    size_t steps = 0;
    for (size_t at = 0; at < count; steps++) {
        const Dwarf_Op *operation = &operations[at];
        if (steps == STEPS_MAX || operation->atom == DW_OP_bit_piece)
            return location;
        if (operation->atom == DW_OP_piece) {
            store_piece(machine, &location, position, operation->number);
            position += operation->number;
        } else if (!machine->lost &&
                   (operation->atom == DW_OP_bra || operation->atom == DW_OP_skip)) {
            at = follow_branch(machine, operations, count, at);
            continue;
        } else if (!machine->lost) {
            machine->lost = !step(machine, operation);
        }
        at++;
    }
    if (position == 0 && !machine->lost && !machine->literal && top(machine))
        return location_in_memory(top(machine)->bits);
    if (position == 0 && machine->literal)
        store_piece(machine, &location, 0, machine->literal_size);
    return location;
}
