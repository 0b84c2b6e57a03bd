/* A forward must-analysis of the registers that hold a number, a place in the module, or a place
 * in the frame. It lets the other analyses see an address whole where the code builds it in parts.
 */
#include "arch/code.h"

struct value {
    uint8_t base; /* BASE_NONE, BASE_MODULE, REGISTER_SP or REGISTER_FP */
    uint64_t number;
};

struct state {
    uint32_t known; /* a bit for each register */
    struct value registers[GENERAL_REGISTERS];
};

struct analysis {
    const struct routine *routine;
    struct instruction *folded; /* facts only shrink, so the last visit gives the answer */
    bool *is_reached;
    struct state **joined; /* these three by instruction index */
    id_array queue;
};

static bool is_frame_register(unsigned number)
{
    return number == REGISTER_SP || number == REGISTER_FP;
}

static const struct value *value_in(const struct state *state, unsigned number)
{
    return number < GENERAL_REGISTERS && state->known >> number & 1 ? &state->registers[number]
                                                                    : NULL;
}

static void fold_operand(const struct state *state, struct operand *operand)
{
    const struct value *base = value_in(state, operand->base);
    if (operand->kind == OPERAND_REGISTER && base && base->base == BASE_NONE) {
        *operand = (struct operand){.kind = OPERAND_CONSTANT,
                                    .size = operand->size,
                                    .base = BASE_NONE,
                                    .index = BASE_NONE,
                                    .value = (int64_t)base->number};
    } else if (operand->kind == OPERAND_MEMORY) {
        uint64_t distance = (uint64_t)operand->value;
        if (base) {
            distance += base->number;
            operand->base = base->base;
        }
        /* A large frame is reached by an index. A switch's must stay, for its table to be known. */
        const struct value *index = value_in(state, operand->index);
        if (index && index->base == BASE_NONE && operand->index_form == INDEX_WHOLE &&
            is_frame_register(operand->base)) {
            distance += index->number * (uint64_t)(int64_t)operand->scale;
            operand->index = BASE_NONE;
        }
        operand->value = (int64_t)distance;
    }
}

static void fold(const struct state *state, struct instruction *at)
{
    /* A constant destination would be taken for an offset in the module. */
    if (at->opcode < OP_CALL)
        fold_operand(state, &at->source);
    if (at->target.kind == OPERAND_MEMORY)
        fold_operand(state, &at->target);
    const struct value *own = value_in(state, at->target.base);
    if ((at->opcode == OP_ADD || at->opcode == OP_SUBTRACT) && at->target.size == 8 &&
        at->target.kind == OPERAND_REGISTER && at->source.kind == OPERAND_CONSTANT && own &&
        own->base != BASE_NONE) {
        uint64_t by = (uint64_t)at->source.value;
        at->source = (struct operand){
            .kind = OPERAND_MEMORY,
            .size = 8,
            .base = own->base,
            .index = BASE_NONE,
            .value = (int64_t)(at->opcode == OP_ADD ? own->number + by : own->number - by)};
        at->opcode = OP_LOAD_ADDRESS;
    }
}

/* What a folded instruction leaves in its target register. */
static bool result_of(const struct state *state, const struct instruction *at, struct value *result)
{
    const struct operand *source = &at->source;
    const struct value *own = value_in(state, at->target.base),
                       *other = value_in(state, source->base);
    uint64_t constant = (uint64_t)source->value;
    bool on_numbers = source->kind == OPERAND_CONSTANT && own && own->base == BASE_NONE;
    if (at->opcode == OP_LOAD_ADDRESS && source->index == BASE_NONE &&
        (source->base == BASE_NONE || source->base == BASE_MODULE ||
         is_frame_register(source->base)))
        *result = (struct value){source->base, constant};
    else if (at->opcode == OP_MOVE && source->kind == OPERAND_CONSTANT)
        *result = (struct value){BASE_NONE, constant};
    else if (at->opcode == OP_MOVE && source->kind == OPERAND_REGISTER && other)
        *result = *other;
    else if (at->opcode == OP_AND && on_numbers)
        *result = (struct value){BASE_NONE, own->number & constant};
    else if (at->opcode == OP_XOR && on_numbers)
        *result = (struct value){BASE_NONE, own->number ^ constant};
    else
        return false;
    if (at->target.size == 4)
        result->number = (uint32_t)result->number;
    return at->target.size == 8 || result->base == BASE_NONE;
}

static void forget_places_in_frame(struct state *state, uint32_t written)
{
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
        unsigned base = state->registers[number].base;
        if (is_frame_register(base) && written >> base & 1)
            state->known &= ~(1U << number);
    }
}

static void execute(struct state *state, const struct instruction *at)
{
    struct value result;
    bool is_known = at->target.kind == OPERAND_REGISTER && result_of(state, at, &result);
    state->known &= ~at->written;
    if (at->written & (1U << REGISTER_SP | 1U << REGISTER_FP))
        forget_places_in_frame(state, at->written);
    /* The frame's places stay relative to the register by which the code reaches them. */
    if (is_known && !(is_frame_register(at->target.base) && is_frame_register(result.base))) {
        state->registers[at->target.base] = result;
        state->known |= 1U << at->target.base;
    }
}

static void flow_into(struct analysis *analysis, const struct instruction *at,
                      const struct state *state)
{
    if (!at)
        return;
    size_t index = (size_t)(at - analysis->routine->instructions.items);
    struct state *joined = analysis->joined[index];
    if (joined) {
        uint32_t agreed = joined->known & state->known;
        for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
            if (joined->registers[number].base != state->registers[number].base ||
                joined->registers[number].number != state->registers[number].number)
                agreed &= ~(1U << number);
        if (agreed == joined->known)
            return;
        joined->known = agreed;
    } else {
        analysis->joined[index] = xmemdup(state, sizeof *state);
    }
    array_push(&analysis->queue, (uint32_t)index);
}

static void run_block(struct analysis *analysis, size_t index)
{
    const struct routine *routine = analysis->routine;
    struct state state = *analysis->joined[index];
    for (const struct instruction *at = &routine->instructions.items[index];;) {
        index = (size_t)(at - routine->instructions.items);
        analysis->is_reached[index] = true;
        analysis->folded[index] = *at;
        fold(&state, &analysis->folded[index]);
        execute(&state, &analysis->folded[index]);
        bool jumps = at->opcode == OP_JUMP || at->opcode == OP_BRANCH;
        if (jumps && at->source.kind == OPERAND_CONSTANT)
            flow_into(analysis, routine_at(routine, (uint64_t)at->source.value), &state);
        else if (jumps)
            array_each (landing, &routine->instructions)
                if (landing->is_case)
                    flow_into(analysis, landing, &state);
        if (at->opcode == OP_JUMP || at->opcode == OP_STOP)
            return;
        at = routine_next(routine, at);
        if (!at || at->is_joined || analysis->joined[at - routine->instructions.items]) {
            flow_into(analysis, at, &state);
            return;
        }
    }
}

static bool is_padding(const struct instruction *at)
{
    return at->opcode == OP_OTHER && !at->written && !at->target.kind;
}

struct instruction *routine_fold_constants(const struct routine *routine, bool is_complete)
{
    const size_t count = routine->instructions.count;
    const struct instruction *all = routine->instructions.items;
    struct analysis analysis = {.routine = routine,
                                .folded = xmemdup(all, count * sizeof *all),
                                .is_reached = xcalloc(count, sizeof(bool)),
                                .joined = xcalloc(count, sizeof(struct state *))};
    /* What no jump leads to is entered in another way, as an exception's handler is. */
    for (size_t i = 0; i < count && (is_complete || i == 0); i++) {
        if (analysis.is_reached[i] || (i > 0 && is_padding(&all[i])))
            continue;
        flow_into(&analysis, &all[i], &(struct state){0});
        while (analysis.queue.count)
            run_block(&analysis, analysis.queue.items[--analysis.queue.count]);
    }
    for (size_t i = 0; i < count; i++)
        free(analysis.joined[i]);
    free(analysis.joined);
    free(analysis.is_reached);
    array_free(&analysis.queue);
    return analysis.folded;
}
