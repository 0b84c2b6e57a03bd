/* A forward must-analysis: a fact survives a join only if every incoming path has it. */
#include "arch/code.h"

enum { MAX_SLOTS = 40 };

enum fact_kind { FACT_NONE, FACT_ARGUMENT, FACT_STACK_ADDRESS };

struct fact {
    uint8_t kind;
    uint8_t size;
    int32_t number; /* the argument's position, or a distance from the CFA */
};

struct slot {
    int32_t where;
    struct fact fact;
};

struct state {
    struct fact registers[GENERAL_REGISTERS];
    struct slot slots[MAX_SLOTS];
    size_t slot_count;
};

struct analysis {
    const struct routine *routine;
    struct state **joined; /* by instruction index */
    id_array queue;
    struct map escaped; /* slots whose address was taken: any call may change them */
    uint64_t pc;
    const struct instruction *interrupted; /* the one at `pc`, unless that is a return address */
    bool in_call;
    struct state result; /* at `pc`. Facts only shrink, so the last visit gives the answer */
};

static struct fact stack_address(int64_t where)
{
    if (where != (int32_t)where)
        return (struct fact){0};
    return (struct fact){FACT_STACK_ADDRESS, 8, (int32_t)where};
}

static struct fact fact_moved(struct fact address, int64_t by)
{
    return address.kind == FACT_STACK_ADDRESS ? stack_address(address.number + by)
                                              : (struct fact){0};
}

static struct fact fact_narrowed(struct fact fact, unsigned size)
{
    if (size >= fact.size)
        return fact;
    fact.size = 4;
    return fact.kind == FACT_ARGUMENT && size == 4 ? fact : (struct fact){0};
}

static struct fact address_of(const struct state *state, const struct operand *memory)
{
    if (memory->base >= GENERAL_REGISTERS || memory->index != BASE_NONE)
        return (struct fact){0};
    return fact_moved(state->registers[memory->base], memory->value);
}

static struct fact slot_read(const struct state *state, struct fact address)
{
    for (size_t i = 0; address.kind == FACT_STACK_ADDRESS && i < state->slot_count; i++)
        if (state->slots[i].where == address.number)
            return state->slots[i].fact;
    return (struct fact){0};
}

static void slot_write(struct state *state, struct fact address, int size, struct fact fact)
{
    if (address.kind != FACT_STACK_ADDRESS)
        return;
    for (size_t i = state->slot_count; i-- > 0;) {
        int64_t distance = (int64_t)state->slots[i].where - address.number;
        if (distance < size && -distance < state->slots[i].fact.size)
            state->slots[i] = state->slots[--state->slot_count];
    }
    if (fact.kind != FACT_NONE && state->slot_count < MAX_SLOTS)
        state->slots[state->slot_count++] = (struct slot){address.number, fact};
}

static struct fact operand_read(const struct state *state, const struct operand *operand)
{
    if (operand->kind == OPERAND_REGISTER)
        return fact_narrowed(state->registers[operand->base], operand->size);
    if (operand->kind == OPERAND_MEMORY)
        return fact_narrowed(slot_read(state, address_of(state, operand)), operand->size);
    return (struct fact){0};
}

static struct fact result_of(const struct state *state, const struct instruction *instruction)
{
    const struct operand *source = &instruction->source;
    switch (instruction->opcode) {
    case OP_MOVE:
    case OP_SIGN_EXTEND:
    case OP_PUSH:
        return operand_read(state, source);
    case OP_POP:
        return slot_read(state, state->registers[REGISTER_SP]);
    case OP_LOAD_ADDRESS:
        return fact_narrowed(address_of(state, source), instruction->target.size);
    case OP_ADD:
    case OP_SUBTRACT:
        if (source->kind != OPERAND_CONSTANT)
            return (struct fact){0};
        return fact_moved(operand_read(state, &instruction->target),
                          instruction->opcode == OP_ADD ? source->value : -source->value);
    default:
        return (struct fact){0};
    }
}

static void forget_across_call(const struct analysis *analysis, struct state *state)
{
    struct fact top = state->registers[REGISTER_SP];
    for (size_t i = state->slot_count; i-- > 0;) {
        int32_t where = state->slots[i].where;
        if (map_find(&analysis->escaped, (uint32_t)where) ||
            (top.kind == FACT_STACK_ADDRESS && where < top.number))
            state->slots[i] = state->slots[--state->slot_count];
    }
}

static void execute(struct analysis *analysis, struct state *state,
                    const struct instruction *instruction)
{
    const struct operand *target = &instruction->target;
    struct fact result = result_of(state, instruction), top = state->registers[REGISTER_SP];
    if (target->kind == OPERAND_MEMORY)
        slot_write(state, address_of(state, target), target->size, result);
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (instruction->written >> number & 1)
            state->registers[number] = (struct fact){0};
    if (target->kind == OPERAND_REGISTER)
        state->registers[target->base] = result;
    bool into_sp = target->kind == OPERAND_REGISTER && target->base == REGISTER_SP;
    if (result.kind == FACT_STACK_ADDRESS && !into_sp)
        map_slot(&analysis->escaped, (uint32_t)result.number);
    if (instruction->opcode == OP_PUSH) {
        state->registers[REGISTER_SP] = fact_moved(top, -8);
        slot_write(state, state->registers[REGISTER_SP], 8, result);
    } else if (instruction->opcode == OP_POP && !into_sp) {
        state->registers[REGISTER_SP] = fact_moved(top, 8);
    } else if (instruction->opcode == OP_CALL) {
        forget_across_call(analysis, state);
    }
}

/* Whether `fact` changed. */
static bool fact_meet(struct fact *fact, struct fact other)
{
    struct fact before = *fact;
    if (fact->kind != other.kind || fact->number != other.number)
        *fact = (struct fact){0};
    else
        *fact = fact_narrowed(*fact, other.size);
    return fact->kind != before.kind || fact->size != before.size;
}

static bool state_meet(struct state *state, const struct state *other)
{
    bool changed = false;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        changed |= fact_meet(&state->registers[number], other->registers[number]);
    for (size_t i = state->slot_count; i-- > 0;) {
        struct slot *slot = &state->slots[i];
        changed |= fact_meet(&slot->fact, slot_read(other, stack_address(slot->where)));
        if (slot->fact.kind == FACT_NONE)
            *slot = state->slots[--state->slot_count];
    }
    return changed;
}

static void flow_into(struct analysis *analysis, const struct instruction *instruction,
                      const struct state *state)
{
    if (!instruction)
        return;
    size_t index = (size_t)(instruction - analysis->routine->instructions.items);
    if (!analysis->joined[index])
        analysis->joined[index] = xmemdup(state, sizeof *state);
    else if (!state_meet(analysis->joined[index], state))
        return;
    array_push(&analysis->queue, (uint32_t)index);
}

static void follow_jump(struct analysis *analysis, const struct operand *destination,
                        const struct state *state)
{
    if (destination->kind == OPERAND_CONSTANT) {
        flow_into(analysis, routine_at(analysis->routine, (uint64_t)destination->value), state);
        return;
    }
    array_each (instruction, &analysis->routine->instructions)
        if (instruction->is_case)
            flow_into(analysis, instruction, state);
}

static void run_block(struct analysis *analysis, size_t index)
{
    const struct routine *routine = analysis->routine;
    struct state state = *analysis->joined[index];
    for (const struct instruction *at = &routine->instructions.items[index];; at++) {
        uint64_t next = at->offset + at->length;
        if (at == analysis->interrupted)
            analysis->result = state;
        execute(analysis, &state, at);
        if (analysis->in_call && at->opcode == OP_CALL && next == analysis->pc)
            analysis->result = state;
        if (at->opcode == OP_JUMP || at->opcode == OP_BRANCH)
            follow_jump(analysis, &at->source, &state);
        if (at->opcode == OP_JUMP || at->opcode == OP_STOP ||
            at == array_last(&routine->instructions) || at[1].offset != next)
            return;
        if (at[1].is_joined) {
            flow_into(analysis, at + 1, &state);
            return;
        }
    }
}

static void run_from(struct analysis *analysis, uint64_t entry)
{
    struct state state = {0};
    state.registers[REGISTER_SP] = stack_address(-CALL_PUSHED_BYTES);
    for (int32_t i = 0; i < MAX_FOLLOWED_ARGUMENTS; i++) {
        struct fact argument = {FACT_ARGUMENT, 8, i};
        if (i < REGISTER_ARGUMENTS)
            state.registers[argument_register((unsigned)i)] = argument;
        else
            state.slots[state.slot_count++] = (struct slot){(i - REGISTER_ARGUMENTS) * 8, argument};
    }
    size_t count = analysis->routine->instructions.count;
    analysis->joined = xcalloc(count, sizeof(struct state *));
    flow_into(analysis, routine_at(analysis->routine, entry), &state);
    while (analysis->queue.count)
        run_block(analysis, analysis->queue.items[--analysis->queue.count]);
    for (size_t i = 0; i < count; i++)
        free(analysis->joined[i]);
    free(analysis->joined);
}

static void add_location(struct argument_locations *locations, struct fact fact, bool on_stack,
                         int32_t where)
{
    if (fact.kind == FACT_ARGUMENT && locations->count < MAX_ARGUMENT_LOCATIONS)
        locations->items[locations->count++] =
            (struct argument_location){(uint8_t)fact.number, fact.size, on_stack, where};
}

void callee_find_arguments(const struct routine *routine, uint64_t entry, uint64_t pc, bool in_call,
                           struct argument_locations *locations)
{
    struct analysis analysis = {.routine = routine,
                                .pc = pc,
                                .interrupted = in_call ? NULL : routine_at(routine, pc),
                                .in_call = in_call};
    run_from(&analysis, entry); /* the first run only learns which slots escape */
    run_from(&analysis, entry);
    locations->count = 0;
    for (int32_t number = 0; number < GENERAL_REGISTERS; number++)
        add_location(locations, analysis.result.registers[number], false, number);
    /* In an epilogue, a signal may have overwritten what the frame has given up. */
    const struct fact top = analysis.result.registers[REGISTER_SP];
    for (size_t i = 0; i < analysis.result.slot_count; i++) {
        const struct slot *slot = &analysis.result.slots[i];
        if (top.kind != FACT_STACK_ADDRESS || slot->where >= top.number - STACK_RED_ZONE)
            add_location(locations, slot->fact, true, slot->where);
    }
    array_free(&analysis.queue);
    map_free(&analysis.escaped);
}
