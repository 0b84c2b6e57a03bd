/* The registers before each instruction are unknowns. Each instruction ties those before it to
 * those after it, and values spread along these ties, both ways, from the state at the call. */
#include "arch/code.h"

struct replay {
    const struct call_setup *setup;
    const struct caller_frame *frame;
    struct partial_value before[MAX_CALL_SETUP][GENERAL_REGISTERS];
    bool use_memory;
    bool changed;
};

static const struct partial_value unknown;

void caller_find_setup(const struct routine *routine, uint64_t return_offset,
                       struct call_setup *setup)
{
    setup->count = 0;
    const struct instruction *call = NULL;
    array_each (instruction, &routine->instructions)
        if (instruction->opcode == OP_CALL &&
            instruction->offset + instruction->length == return_offset)
            call = instruction;
    if (!call)
        return;
    const struct instruction *first = call;
    while (!first->is_joined && call - first + 1 < MAX_CALL_SETUP &&
           (first[-1].opcode < OP_CALL || first[-1].opcode == OP_BRANCH))
        first--;
    setup->count = (size_t)(call - first) + 1;
    memcpy(setup->instructions, first, setup->count * sizeof *first);
}

static struct partial_value sized(uint64_t value, unsigned known, unsigned wanted)
{
    unsigned size = known < wanted ? known : wanted;
    if (size < 4)
        return unknown;
    return (struct partial_value){size == 4 ? (uint32_t)value : value, (uint8_t)size};
}

static void learn(struct replay *replay, struct partial_value *known, struct partial_value value)
{
    if (value.size > known->size) {
        *known = value;
        replay->changed = true;
    }
}

static struct partial_value address_at(const struct replay *replay, size_t step,
                                       const struct operand *memory)
{
    struct partial_value base = {memory->base == BASE_MODULE ? replay->frame->bias : 0, 8},
                         index = {0, 8};
    if (memory->base == BASE_OPAQUE)
        return unknown;
    if (memory->base < GENERAL_REGISTERS)
        base = replay->before[step][memory->base];
    if (memory->index < GENERAL_REGISTERS)
        index = replay->before[step][memory->index];
    if (memory->index_form == INDEX_UNSIGNED && index.size)
        index = (struct partial_value){(uint32_t)index.value, 8};
    if (memory->index_form == INDEX_SIGNED && index.size)
        index = (struct partial_value){(uint64_t)(int32_t)index.value, 8};
    return sized(base.value + index.value * (uint64_t)(int64_t)memory->scale +
                     (uint64_t)memory->value,
                 base.size, index.size);
}

static struct operand store_of(const struct instruction *instruction)
{
    return instruction->opcode == OP_PUSH
               ? (struct operand){OPERAND_MEMORY, 8, REGISTER_SP, BASE_NONE, INDEX_WHOLE, 1, -8}
               : instruction->target;
}

static bool may_overwrite(const struct replay *replay, size_t step, uint64_t address, unsigned size)
{
    struct operand store = store_of(&replay->setup->instructions[step]);
    if (store.kind != OPERAND_MEMORY)
        return false;
    struct partial_value start = address_at(replay, step, &store);
    return start.size < 8 || (start.value < address + size && address < start.value + store.size);
}

/* The contents of a memory operand of `step`, if no store from `first_store` on can reach it. */
static struct partial_value memory_at(const struct replay *replay, size_t step,
                                      const struct operand *memory, size_t first_store)
{
    struct partial_value address = address_at(replay, step, memory);
    if (!replay->use_memory || address.size < 8 || (memory->size != 4 && memory->size != 8))
        return unknown;
    for (size_t later = first_store; later < replay->setup->count; later++)
        if (may_overwrite(replay, later, address.value, memory->size))
            return unknown;
    uint64_t value = 0;
    if (!replay->frame->read(replay->frame->context, address.value, &value, memory->size))
        return unknown;
    return (struct partial_value){value, memory->size};
}

static struct partial_value operand_at(const struct replay *replay, size_t step,
                                       const struct operand *operand)
{
    if (operand->kind == OPERAND_CONSTANT)
        return (struct partial_value){(uint64_t)operand->value, 8};
    if (operand->kind == OPERAND_MEMORY)
        return memory_at(replay, step, operand, step);
    if (operand->kind != OPERAND_REGISTER)
        return unknown;
    struct partial_value whole = replay->before[step][operand->base];
    return sized(whole.value, whole.size, operand->size);
}

static struct partial_value result_at(const struct replay *replay, size_t step)
{
    const struct instruction *instruction = &replay->setup->instructions[step];
    const struct operand *target = &instruction->target, *source = &instruction->source;
    if (instruction->opcode == OP_LOAD_ADDRESS)
        return address_at(replay, step, source);
    if (instruction->opcode == OP_XOR && source->kind == OPERAND_REGISTER &&
        source->base == target->base)
        return (struct partial_value){0, 8};
    struct partial_value a = operand_at(replay, step, target), b = operand_at(replay, step, source);
    switch (instruction->opcode) {
    case OP_MOVE:
        return b;
    case OP_SIGN_EXTEND:
        return b.size ? (struct partial_value){(uint64_t)(int32_t)b.value, 8} : unknown;
    case OP_ADD:
        return sized(a.value + b.value, a.size, b.size);
    case OP_SUBTRACT:
        return sized(a.value - b.value, a.size, b.size);
    case OP_AND:
        return sized(a.value & b.value, a.size, b.size);
    case OP_XOR:
        return sized(a.value ^ b.value, a.size, b.size);
    default:
        return unknown;
    }
}

static void spread_forward(struct replay *replay, size_t step)
{
    const struct operand *target = &replay->setup->instructions[step].target;
    if (target->kind != OPERAND_REGISTER || replay->before[step + 1][target->base].size == 8)
        return;
    struct partial_value result = result_at(replay, step);
    if (target->size == 4 && result.size) /* a 32-bit result clears the upper half */
        result = (struct partial_value){(uint32_t)result.value, 8};
    learn(replay, &replay->before[step + 1][target->base], result);
}

static void spread_backward(struct replay *replay, size_t step)
{
    const struct instruction *instruction = &replay->setup->instructions[step];
    const struct operand *target = &instruction->target, *source = &instruction->source;
    struct partial_value *before = replay->before[step], result = unknown;
    if (target->kind == OPERAND_REGISTER)
        result = operand_at(replay, step + 1, target);
    else if (target->kind == OPERAND_MEMORY && instruction->opcode == OP_MOVE &&
             (target->base == REGISTER_SP || target->base == REGISTER_FP))
        result = memory_at(replay, step, target, step + 1);

    enum opcode opcode = instruction->opcode;
    uint64_t constant = (uint64_t)source->value;
    if ((opcode == OP_MOVE || opcode == OP_SIGN_EXTEND) && source->kind == OPERAND_REGISTER)
        learn(replay, &before[source->base], sized(result.value, result.size, source->size));
    if (opcode == OP_LOAD_ADDRESS && source->base < GENERAL_REGISTERS && source->index == BASE_NONE)
        learn(replay, &before[source->base], sized(result.value - constant, result.size, 8));
    if ((opcode == OP_ADD || opcode == OP_SUBTRACT) && source->kind == OPERAND_CONSTANT &&
        target->kind == OPERAND_REGISTER) {
        uint64_t undone = opcode == OP_ADD ? result.value - constant : result.value + constant;
        learn(replay, &before[target->base], sized(undone, result.size, 8));
    }
    if (opcode == OP_PUSH || opcode == OP_POP) {
        struct partial_value top = replay->before[step + 1][REGISTER_SP];
        uint64_t undone = opcode == OP_PUSH ? top.value + 8 : top.value - 8;
        learn(replay, &before[REGISTER_SP], sized(undone, top.size, 8));
    }
}

static void spread(struct replay *replay)
{
    do {
        replay->changed = false;
        for (size_t step = 0; step + 1 < replay->setup->count; step++) {
            struct partial_value *before = replay->before[step], *after = replay->before[step + 1];
            for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
                if (replay->setup->instructions[step].written >> number & 1)
                    continue;
                learn(replay, &before[number], after[number]);
                learn(replay, &after[number], before[number]);
            }
            spread_forward(replay, step);
            spread_backward(replay, step);
        }
    } while (replay->changed);
}

static uint64_t past_linkage_stub(const struct caller_frame *frame, uint64_t address)
{
    unsigned char code[LINKAGE_STUB_BYTES];
    uint64_t slot = frame->read(frame->context, address, code, sizeof code)
                        ? linkage_stub_slot(code, address)
                        : 0;
    if (slot && !frame->read(frame->context, slot, &address, sizeof address))
        return 0;
    return address;
}

/* What the set-up has pushed or stored at `address`. The callee may since have changed that word.
 */
static struct partial_value stack_argument(const struct replay *replay, uint64_t address)
{
    for (size_t step = replay->setup->count - 1; step-- > 0;) {
        const struct instruction *instruction = &replay->setup->instructions[step];
        struct operand store = store_of(instruction);
        if (store.kind != OPERAND_MEMORY || store.base != REGISTER_SP ||
            !may_overwrite(replay, step, address, 8))
            continue;
        struct partial_value start = address_at(replay, step, &store);
        if (start.size < 8 || start.value != address ||
            (instruction->opcode != OP_PUSH && instruction->opcode != OP_MOVE))
            return unknown;
        struct partial_value stored = operand_at(replay, step, &instruction->source);
        return sized(stored.value, stored.size, store.size);
    }
    return unknown;
}

struct passed_values caller_replay(const struct call_setup *setup, const struct caller_frame *frame)
{
    struct replay replay = {.setup = setup, .frame = frame};
    size_t last = setup->count - 1;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (registers_has(&frame->registers, number) &&
            !(setup->instructions[last].written >> number & 1))
            replay.before[last][number] = (struct partial_value){frame->registers.value[number], 8};
    spread(&replay); /* registers first: unlike memory, they cannot have changed */
    replay.use_memory = true;
    spread(&replay);
    struct passed_values passed = {0};
    for (unsigned i = 0; i < REGISTER_ARGUMENTS; i++)
        passed.arguments[i] = replay.before[last][argument_register(i)];
    struct partial_value top = replay.before[last][REGISTER_SP];
    for (size_t i = REGISTER_ARGUMENTS; top.size == 8 && i < MAX_FOLLOWED_ARGUMENTS; i++)
        passed.arguments[i] = stack_argument(&replay, top.value + (i - REGISTER_ARGUMENTS) * 8);

    const struct operand *called = &setup->instructions[last].source;
    struct partial_value destination = operand_at(&replay, last, called);
    if (called->kind == OPERAND_CONSTANT)
        destination.value += frame->bias;
    if (destination.size == 8)
        passed.destination = past_linkage_stub(frame, destination.value);
    return passed;
}
