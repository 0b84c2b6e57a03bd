#include "collectors/variables/expression.h"

#include "base/memory.h"
#include "collectors/variables/call_site.h"
#include "collectors/variables/operand.h"
#include "collectors/variables/type.h"
#include "symbols/die.h"

#include <dwarf.h>
#include <string.h>

enum { STACK_MAX = 64, STEPS_MAX = 4096, NESTING_MAX = 8, FIRST_VECTOR_REGISTER = 17 };

struct machine {
    const struct frame_view *frame;
    Dwarf_Attribute *attribute;
    const struct place *object;
    unsigned nesting;
    struct operand stack[STACK_MAX];
    size_t height;
    /* What the operations since the last piece stand for, when that is not an address. */
    const void *literal;
    size_t literal_size;
    bool lost; /* that piece is not available */
};

static struct place run(struct machine *machine);
static struct place place_of_variable(const struct frame_view *frame, Dwarf_Die *variable,
                                      unsigned nesting);

static bool push(struct machine *machine, struct operand value)
{
    if (machine->height == STACK_MAX)
        return false;
    machine->stack[machine->height++] = value;
    return true;
}

static bool push_bits(struct machine *machine, uint64_t bits)
{
    return push(machine, (struct operand){.bits = bits});
}

static struct operand *top(struct machine *machine)
{
    return machine->height > 0 ? &machine->stack[machine->height - 1] : NULL;
}

static const void *register_bytes(const struct frame_view *frame, uint64_t number, size_t *size)
{
    *size = sizeof(uint64_t);
    if (number < REGISTER_COUNT)
        return registers_has(&frame->registers, (unsigned)number) ? &frame->registers.value[number]
                                                                  : NULL;
    /* No vector register survives a call. */
    uint64_t vector = number - FIRST_VECTOR_REGISTER;
    if (frame->index != 0 || frame->snapshot->source != SNAPSHOT_STOPPED ||
        vector >= VECTOR_REGISTER_COUNT)
        return NULL;
    *size = sizeof frame->snapshot->vectors[vector];
    return frame->snapshot->vectors[vector];
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t addend)
{
    size_t size = 0;
    const void *bytes = register_bytes(machine->frame, number, &size);
    uint64_t value = 0;
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return bytes && push_bits(machine, value + addend);
}

/* The number that an expression leaves: an address, a register's contents or a value. */
static bool run_for_number(const struct frame_view *frame, Dwarf_Attribute *attribute,
                           const struct place *object, unsigned nesting, uint64_t *number)
{
    struct machine machine = {
        .frame = frame, .attribute = attribute, .object = object, .nesting = nesting};
    struct place place = run(&machine);
    *number = place.address;
    return place.in_memory ||
           place_read_integer(frame, &place, sizeof *number, false, number) == ACCESS_OK;
}

static bool push_frame_base(struct machine *machine, uint64_t addend)
{
    Dwarf_Attribute attribute;
    uint64_t base = 0;
    return dwarf_attr_integrate(&machine->frame->scopes->scopes[0], DW_AT_frame_base, &attribute) &&
           run_for_number(machine->frame, &attribute, NULL, machine->nesting + 1, &base) &&
           push_bits(machine, base + addend);
}

static bool operation_type(struct machine *machine, const Dwarf_Op *operation, struct operand *type)
{
    Dwarf_Die die;
    if (dwarf_getlocation_die(machine->attribute, operation, &die) != 0)
        return false;
    uint64_t encoding = 0;
    die_number(&die, DW_AT_encoding, &encoding);
    *type = (struct operand){.size = (unsigned)dwarf_bytesize(&die),
                             .kind = type_is_signed(&die) ? OPERAND_SIGNED : OPERAND_UNSIGNED};
    if (encoding != DW_ATE_float)
        return type->size >= 1 && type->size <= sizeof type->bits;
    type->kind = OPERAND_REAL;
    return type->size == sizeof(float) || type->size == sizeof(double);
}

/* Gives the top of the stack the type that an operation names. */
static bool retype(struct machine *machine, const Dwarf_Op *operation)
{
    bool converts = operation->atom == DW_OP_convert || operation->atom == DW_OP_GNU_convert;
    bool casts = converts || operation->atom == DW_OP_reinterpret ||
                 operation->atom == DW_OP_GNU_reinterpret;
    struct operand type = {0};
    if (!top(machine) ||
        (!(casts && operation->number == 0) && !operation_type(machine, operation, &type)))
        return false;
    if (converts)
        return operand_convert(top(machine), type);
    operand_reinterpret(top(machine), type);
    return true;
}

static bool dereference(struct machine *machine, uint64_t size)
{
    struct operand *value = top(machine);
    if (!value)
        return false;
    struct place place = place_in_memory(value->bits);
    *value = (struct operand){0};
    return place_read_integer(machine->frame, &place, size, false, &value->bits) == ACCESS_OK;
}

static bool push_typed_constant(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute constant;
    Dwarf_Block block;
    uint64_t bits = 0;
    if (dwarf_getlocation_attr(machine->attribute, operation, &constant) != 0 ||
        dwarf_formblock(&constant, &block) != 0 || block.length > sizeof bits)
        return false;
    memcpy(&bits, block.data, block.length);
    return push_bits(machine, bits) && retype(machine, operation);
}

static bool push_indexed_address(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute entry;
    Dwarf_Addr address = 0;
    return dwarf_getlocation_attr(machine->attribute, operation, &entry) == 0 &&
           dwarf_formaddr(&entry, &address) == 0 && address != 0 &&
           push_bits(machine, address + frame_view_native(machine->frame)->module->bias);
}

static bool push_argument(struct machine *machine, const struct argument_key *key)
{
    Dwarf_Attribute passed;
    uint64_t value = 0;
    return call_site_argument(machine->frame, key, &passed) &&
           run_for_number(machine->frame->caller, &passed, NULL, machine->nesting + 1, &value) &&
           push_bits(machine, value);
}

/* What a register held on entry to the function, as the caller describes the call. */
static bool push_entry_value(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute inner;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_getlocation_attr(machine->attribute, operation, &inner) != 0 ||
        dwarf_getlocation(&inner, &operations, &count) != 0 || count != 1 ||
        operations->atom < DW_OP_reg0 || operations->atom > DW_OP_reg31)
        return false;
    return push_argument(machine, &(struct argument_key){.register_operation = operations->atom});
}

/* A parameter that the compiler stopped passing. */
static bool push_dropped_parameter(struct machine *machine, const Dwarf_Op *operation)
{
    struct argument_key key = {0};
    return dwarf_getlocation_die(machine->attribute, operation, &key.parameter) == 0 &&
           push_argument(machine, &key);
}

/* A contained procedure's types may refer to its host's variables, which are in another frame. */
static bool is_own_variable(const struct frame_view *frame, Dwarf_Die *variable)
{
    Dwarf_Die *function = &frame->scopes->scopes[0];
    Dwarf_Die next;
    return variable->cu == function->cu && dwarf_dieoffset(variable) > dwarf_dieoffset(function) &&
           (dwarf_siblingof(function, &next) != 0 ||
            dwarf_dieoffset(variable) < dwarf_dieoffset(&next));
}

static bool variable_number(const struct frame_view *frame, Dwarf_Die *variable, unsigned nesting,
                            uint64_t *number)
{
    Dwarf_Die type;
    if ((!is_own_variable(frame, variable) && !dwarf_hasattr(variable, DW_AT_const_value)) ||
        !type_of(variable, &type))
        return false;
    struct place place = place_of_variable(frame, variable, nesting);
    return place_read_integer(frame, &place, type_size(&type), type_is_signed(&type), number) ==
           ACCESS_OK;
}

static bool push_variable_value(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Die variable;
    uint64_t value = 0;
    return dwarf_getlocation_die(machine->attribute, operation, &variable) == 0 &&
           variable_number(machine->frame, &variable, machine->nesting + 1, &value) &&
           push_bits(machine, value);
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
    struct operand *first = &machine->stack[machine->height - 1 - depth];
    struct operand moved = first[depth];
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
    machine->literal = register_bytes(machine->frame, number, &machine->literal_size);
    return machine->literal != NULL;
}

static bool name_implicit_value(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Block block;
    if (dwarf_getlocation_implicit_value(machine->attribute, operation, &block) != 0)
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

/* Stands for another variable's location: gfortran's DWARF 4 gives a string's length so. */
static bool call_variable(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Die variable;
    if (dwarf_getlocation_die(machine->attribute, operation, &variable) != 0 ||
        !is_own_variable(machine->frame, &variable))
        return false;
    struct place place = place_of_variable(machine->frame, &variable, machine->nesting + 1);
    if (place.in_memory)
        return push_bits(machine, place.address);
    return push_variable_value(machine, operation) && name_stack_value(machine);
}

static bool step_with_variable(struct machine *machine, const Dwarf_Op *operation)
{
    switch (operation->atom) {
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return push_entry_value(machine, operation);
    case DW_OP_GNU_parameter_ref:
        return push_dropped_parameter(machine, operation);
    case DW_OP_GNU_variable_value:
        return push_variable_value(machine, operation);
    case DW_OP_call2:
    case DW_OP_call4:
        return call_variable(machine, operation);
    default:
        return false;
    }
}

static bool step_with_context(struct machine *machine, const Dwarf_Op *operation)
{
    const struct native_frame *native = frame_view_native(machine->frame);
    switch (operation->atom) {
    case DW_OP_addr: /* 0 is a variable that the linker discarded */
        return operation->number && push_bits(machine, operation->number + native->module->bias);
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return push_indexed_address(machine, operation);
    case DW_OP_fbreg:
        return push_frame_base(machine, operation->number);
    case DW_OP_call_frame_cfa:
        return native->cfa && push_bits(machine, native->cfa);
    case DW_OP_push_object_address:
        return machine->object && machine->object->in_memory &&
               push_bits(machine, machine->object->address);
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
    default:
        return step_with_variable(machine, operation);
    }
}

static bool step_on_stack(struct machine *machine, const Dwarf_Op *operation)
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
        return top(machine) && operand_binary(DW_OP_plus, top(machine),
                                              (struct operand){.bits = operation->number});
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
    default:
        return step_with_context(machine, operation);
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
        return top(machine) && operand_unary(atom, top(machine));
    if (!operation_is_binary(atom))
        return step_on_stack(machine, operation);
    if (machine->height < 2)
        return false;
    struct operand right = machine->stack[--machine->height];
    return operand_binary(atom, top(machine), right);
}

static void store_piece(struct machine *machine, struct place *place, uint64_t position,
                        uint64_t size)
{
    unsigned char bytes[PLACE_BYTES_MAX];
    size_t kept = size < sizeof bytes ? size : sizeof bytes;
    if (!machine->lost && machine->literal)
        place_store(place, position, machine->literal,
                    kept < machine->literal_size ? kept : machine->literal_size);
    else if (!machine->lost && top(machine) &&
             snapshot_read(machine->frame->snapshot, top(machine)->bits, bytes, kept))
        place_store(place, position, bytes, kept);
    machine->height = 0;
    machine->literal = NULL;
    machine->lost = false;
}

/* The index of the operation that follows the branch at `at`. */
static size_t follow_branch(struct machine *machine, const Dwarf_Op *operations, size_t count,
                            size_t at)
{
    enum { BRANCH_SIZE = 3 };
    if (operations[at].atom == DW_OP_bra) {
        machine->lost = !drop(machine);
        if (machine->lost || machine->stack[machine->height].bits == 0)
            return at + 1;
    }
    uint64_t target =
        operations[at].offset + BRANCH_SIZE + (uint64_t)(int16_t)operations[at].number;
    size_t next = 0;
    while (next < count && operations[next].offset < target)
        next++;
    return next;
}

static struct place run(struct machine *machine)
{
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    struct place place = {0};
    if (machine->nesting > NESTING_MAX ||
        dwarf_getlocation_addr(machine->attribute, frame_view_offset(machine->frame), &operations,
                               &count, 1) != 1)
        return place;
    uint64_t position = 0;
    size_t steps = 0;
    for (size_t at = 0; at < count; steps++) {
        const Dwarf_Op *operation = &operations[at];
        if (steps == STEPS_MAX || operation->atom == DW_OP_bit_piece)
            return place;
        if (operation->atom == DW_OP_piece) {
            store_piece(machine, &place, position, operation->number);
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
        return place_in_memory(top(machine)->bits);
    if (position == 0 && machine->literal)
        store_piece(machine, &place, 0, machine->literal_size);
    return place;
}

static bool constant_number(Dwarf_Attribute *attribute, uint64_t *number)
{
    unsigned form = dwarf_whatform(attribute);
    if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
        return dwarf_formsdata(attribute, (Dwarf_Sword *)number) == 0;
    return form != DW_FORM_sec_offset && form != DW_FORM_loclistx &&
           dwarf_formudata(attribute, number) == 0;
}

static struct place constant_place(Dwarf_Attribute *constant)
{
    struct place place = {0};
    Dwarf_Block block;
    uint64_t number = 0;
    const char *text = dwarf_formstring(constant);
    if (text)
        place_store(&place, 0, text, strlen(text) + 1);
    else if (dwarf_formblock(constant, &block) == 0)
        place_store(&place, 0, block.data, block.length);
    else if (constant_number(constant, &number))
        place_store(&place, 0, &number, sizeof number);
    return place;
}

static struct place place_of_variable(const struct frame_view *frame, Dwarf_Die *variable,
                                      unsigned nesting)
{
    Dwarf_Attribute attribute;
    if (!dwarf_hasattr(variable, DW_AT_const_value) &&
        dwarf_attr_integrate(variable, DW_AT_location, &attribute))
        return run(&(struct machine){.frame = frame, .attribute = &attribute, .nesting = nesting});
    if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute))
        return constant_place(&attribute);
    return (struct place){0};
}

struct place variable_place(const struct frame_view *frame, Dwarf_Die *variable)
{
    return place_of_variable(frame, variable, 0);
}

struct place location_place(const struct frame_view *frame, Dwarf_Attribute *location,
                            const struct place *object)
{
    return run(&(struct machine){.frame = frame, .attribute = location, .object = object});
}

bool attribute_number(const struct frame_view *frame, Dwarf_Attribute *attribute,
                      const struct place *object, uint64_t *number)
{
    Dwarf_Die variable;
    if (dwarf_formref_die(attribute, &variable))
        return variable_number(frame, &variable, 0, number);
    return constant_number(attribute, number) ||
           run_for_number(frame, attribute, object, 0, number);
}

bool data_place(const struct frame_view *frame, Dwarf_Die *type, const struct place *object,
                struct place *data)
{
    Dwarf_Attribute attribute;
    *data = *object;
    if (!dwarf_attr(type, DW_AT_data_location, &attribute))
        return true;
    *data = place_in_memory(0);
    return attribute_number(frame, &attribute, object, &data->address);
}
