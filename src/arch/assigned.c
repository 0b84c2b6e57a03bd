/* Which of a frame's stack variables the code has reached on every way to an instruction. */
#include "arch/code.h"

struct analysis {
    const struct routine *routine;
    const struct registers *registers;
    const struct stack_variable *variables;
    size_t count;
    /* The instructions that set up the call in progress, and the call. */
    const struct instruction *setup, *goal;
    const struct instruction *body; /* before it, sp is not yet what it is at the goal */
    uint64_t *before;               /* for each instruction, a bit for each variable */
    bool *is_reached;
    id_array queue;
};

static uint64_t variables_at(const struct analysis *analysis, const struct operand *operand)
{
    if (operand->kind != OPERAND_MEMORY ||
        (operand->base != REGISTER_SP && operand->base != REGISTER_FP) ||
        !registers_has(analysis->registers, operand->base))
        return 0;
    const uint64_t first = analysis->registers->value[operand->base] + (uint64_t)operand->value;
    uint64_t found = 0;
    for (size_t i = 0; i < analysis->count; i++) {
        const struct stack_variable *variable = &analysis->variables[i];
        if (first < variable->address + variable->size && variable->address < first + operand->size)
            found |= (uint64_t)1 << i;
    }
    return found;
}

/* A compiler may put an address aside long before its use, in a register that calls preserve. */
static bool is_put_aside(const struct routine *routine, const struct instruction *at)
{
    const uint8_t number = at->target.base;
    if (at->target.kind != OPERAND_REGISTER || !(REGISTERS_CALLEE_SAVED >> number & 1))
        return false;
    while (++at <= array_last(&routine->instructions) && at->opcode != OP_CALL)
        if ((at->source.kind == OPERAND_REGISTER && at->source.base == number) ||
            (at->target.kind == OPERAND_MEMORY && at->target.base == number))
            return false;
    return true;
}

static bool lowers_stack(const struct instruction *at)
{
    return at->target.kind == OPERAND_REGISTER && at->target.base == REGISTER_SP &&
           (at->opcode == OP_SUBTRACT || (at->opcode == OP_LOAD_ADDRESS && at->source.value < 0));
}

/* A prologue may save registers first, and make room for the variables afterwards. */
static const struct instruction *past_prologue(const struct routine *routine)
{
    const struct instruction *body = routine->instructions.items;
    array_each (at, &routine->instructions) {
        const bool stores = at->target.kind == OPERAND_MEMORY;
        if (at->opcode >= OP_PUSH ||
            (stores && (at->target.base != REGISTER_SP || at->source.kind == OPERAND_CONSTANT)))
            break;
        if (lowers_stack(at) && at < array_last(&routine->instructions) && at[1].opcode != OP_PUSH)
            body = at + 1;
    }
    return body;
}

/* Whoever is given a variable's address is taken to assign it, once that call has returned. */
static uint64_t variables_reached(const struct analysis *analysis, const struct instruction *at)
{
    if (at < analysis->body)
        return 0;
    if (at->opcode != OP_LOAD_ADDRESS)
        return variables_at(analysis, &at->target) | variables_at(analysis, &at->source);
    struct operand start = at->source;
    start.size = 1;
    const bool is_pending = at >= analysis->setup && at < analysis->goal;
    return is_pending || at->is_partial || is_put_aside(analysis->routine, at)
               ? 0
               : variables_at(analysis, &start);
}

static void flow_into(struct analysis *analysis, const struct instruction *to, uint64_t assigned)
{
    if (!to)
        return;
    const size_t index = (size_t)(to - analysis->routine->instructions.items);
    if (analysis->is_reached[index] && !(analysis->before[index] & ~assigned))
        return;
    analysis->before[index] =
        analysis->is_reached[index] ? analysis->before[index] & assigned : assigned;
    analysis->is_reached[index] = true;
    array_push(&analysis->queue, (uint32_t)index);
}

static void follow(struct analysis *analysis, size_t index)
{
    const struct routine *routine = analysis->routine;
    const struct instruction *at = &routine->instructions.items[index];
    const uint64_t assigned = analysis->before[index] | variables_reached(analysis, at);
    const bool jumps = at->opcode == OP_JUMP || at->opcode == OP_BRANCH;
    if (jumps && at->source.kind == OPERAND_CONSTANT)
        flow_into(analysis, routine_at(routine, (uint64_t)at->source.value), assigned);
    else if (jumps)
        array_each (other, &routine->instructions)
            if (other->is_case)
                flow_into(analysis, other, assigned);
    if (at->opcode != OP_JUMP && at->opcode != OP_STOP)
        flow_into(analysis, routine_next(routine, at), assigned);
}

bool routine_find_assigned(const struct routine *routine, uint64_t offset,
                           const struct registers *registers, struct stack_variable *variables,
                           size_t count)
{
    enum { BATCH = 64 };
    const struct instruction *first = routine->instructions.items;
    const struct instruction *goal = NULL;
    array_each (at, &routine->instructions)
        if (offset - at->offset < at->length)
            goal = routine_at(routine, at->offset);
    if (!goal)
        return false;
    const struct instruction *setup = goal;
    while (goal->opcode == OP_CALL && setup > first && setup[-1].opcode != OP_CALL)
        setup--;
    for (size_t done = 0; done < count; done += BATCH) {
        AUTO_FREE uint64_t *before = xcalloc(routine->instructions.count, sizeof *before);
        AUTO_FREE bool *is_reached = xcalloc(routine->instructions.count, sizeof *is_reached);
        struct analysis analysis = {.routine = routine,
                                    .registers = registers,
                                    .variables = variables + done,
                                    .count = count - done < BATCH ? count - done : BATCH,
                                    .setup = setup,
                                    .goal = goal,
                                    .body = past_prologue(routine),
                                    .before = before,
                                    .is_reached = is_reached};
        flow_into(&analysis, first, 0);
        while (analysis.queue.count)
            follow(&analysis, analysis.queue.items[--analysis.queue.count]);
        array_free(&analysis.queue);
        if (!is_reached[goal - first])
            return false;
        for (size_t i = 0; i < analysis.count; i++)
            variables[done + i].is_assigned = before[goal - first] >> i & 1;
    }
    return true;
}
