/* The loop that a call stands in, and what that loop does while it does not communicate. */
#include "arch/code.h"

enum { MAX_CALLEES = 32, MAX_VARIABLES = 64 };

static void add_index(const struct routine *routine, const struct instruction *at,
                      id_array *indices)
{
    if (at)
        array_push(indices, (uint32_t)(at - routine->instructions.items));
}

static void add_successors(const struct routine *routine, const struct instruction *at,
                           id_array *pending)
{
    bool jumps = at->opcode == OP_JUMP || at->opcode == OP_BRANCH;
    if (at->opcode != OP_JUMP && at->opcode != OP_STOP)
        add_index(routine, routine_next(routine, at), pending);
    if (jumps && at->source.kind == OPERAND_CONSTANT) {
        add_index(routine, routine_at(routine, (uint64_t)at->source.value), pending);
    } else if (jumps) {
        array_each (landing, &routine->instructions)
            if (landing->is_case)
                add_index(routine, landing, pending);
    }
}

static bool returns_to(const struct instruction *at, uint64_t offset)
{
    return at->opcode == OP_CALL && at->offset + at->length == offset;
}

/* The paths that begin where a call returns. */
struct search {
    uint64_t from;            /* that return address */
    const word_array *barred; /* paths end at a call through one of these slots, */
    uint64_t barred_call;     /* and at the call that returns here */
    uint64_t first_met;       /* the first barred slot that stood in the way */
};

/* Sets `reached`, by instruction index. Returns the call itself if a path leads back to it. */
static const struct instruction *follow(const struct routine *routine, struct search *search,
                                        bool *reached)
{
    const struct instruction *call = NULL;
    AUTO_ARRAY id_array pending = {0};
    add_index(routine, routine_at(routine, search->from), &pending);
    while (pending.count) {
        const struct instruction *at = &routine->instructions.items[pending.items[--pending.count]];
        if (reached[at - routine->instructions.items])
            continue;
        uint64_t slot = routine_slot_called(routine, at);
        if (returns_to(at, search->from)) {
            call = at;
        } else if (search->barred && words_contain(search->barred, slot)) {
            search->first_met = search->first_met ? search->first_met : slot;
            continue;
        } else if (returns_to(at, search->barred_call)) {
            continue;
        }
        reached[at - routine->instructions.items] = true;
        add_successors(routine, at, &pending);
    }
    return call;
}

static bool comes_round(const struct routine *routine, struct search *search)
{
    AUTO_FREE bool *reached = xcalloc(routine->instructions.count, sizeof *reached);
    return follow(routine, search, reached) != NULL;
}

/* Marks the instructions that were `reached` and that lead to one that is marked. */
static void mark_ways_back(const struct routine *routine, const bool *reached, bool *marked)
{
    AUTO_ARRAY id_array next = {0};
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = routine->instructions.count; i-- > 0;) {
            if (!reached[i] || marked[i])
                continue;
            next.count = 0;
            add_successors(routine, &routine->instructions.items[i], &next);
            array_each (index, &next)
                marked[i] |= marked[*index];
            has_grown |= marked[i];
        }
    }
}

static void add_once(word_array *words, uint64_t word)
{
    if (!words_contain(words, word))
        array_push(words, word);
}

static void note_call(const struct routine *routine, const struct instruction *at,
                      word_array *slots, word_array *callees)
{
    uint64_t slot = routine_slot_called(routine, at);
    if (slot)
        add_once(slots, slot);
    else if (at->opcode == OP_CALL && at->source.kind == OPERAND_CONSTANT &&
             callees->count < MAX_CALLEES)
        add_once(callees, (uint64_t)at->source.value);
}

/* A variable that is written, or whose address is taken. The frame's own are not listed. */
static void note_variable(struct loop *loop, const struct instruction *at, bool is_own)
{
    const struct operand *memory = at->opcode == OP_LOAD_ADDRESS ? &at->source : &at->target;
    bool is_kept = is_own && memory->base < GENERAL_REGISTERS &&
                   (uint64_t)REGISTERS_CALLEE_SAVED >> memory->base & 1;
    if (memory->kind == OPERAND_MEMORY && memory->index == BASE_NONE && !at->is_partial &&
        (memory->base == BASE_MODULE || is_kept) && loop->variables.count < MAX_VARIABLES)
        array_push(&loop->variables, *memory);
}

/* `callees` grows as they are read. */
static void add_callees(struct loop *loop, struct decoder *decoder, const struct code_file *file,
                        word_array *callees)
{
    for (size_t i = 0; i < callees->count; i++) {
        struct routine callee;
        if (routine_decode(&callee, decoder, file, callees->items[i])) {
            array_each (at, &callee.instructions) {
                note_call(&callee, at, &loop->callee_slots, callees);
                note_variable(loop, at, false);
            }
        }
        routine_free(&callee);
    }
}

static void add_instruction(struct loop *loop, const struct routine *routine,
                            const struct instruction *at, uint64_t return_offset,
                            word_array *callees)
{
    loop->written |= at->written;
    note_variable(loop, at, true);
    struct loop_call call = {routine_slot_called(routine, at), at->offset + at->length, false};
    if (!call.slot) {
        note_call(routine, at, NULL, callees);
        return;
    }
    struct search inner = {.from = call.return_offset, .barred_call = return_offset};
    call.is_in_inner_loop = call.return_offset != return_offset &&
                            words_contain(&routine->file->poll_slots, call.slot) &&
                            comes_round(routine, &inner);
    array_push(&loop->calls, call);
}

struct loop loop_around(const struct routine *routine, struct decoder *decoder,
                        uint64_t return_offset)
{
    const struct code_file *file = routine->file;
    struct search round = {.from = return_offset};
    struct loop loop = {.exists = comes_round(routine, &round)};
    size_t count = routine->instructions.count;
    AUTO_FREE bool *reached = xcalloc(count, sizeof *reached);
    struct search quiet = {.from = return_offset, .barred = &file->communication_slots};
    const struct instruction *call = follow(routine, &quiet, reached);
    if (!call)
        return loop;

    struct search polls = {.from = return_offset, .barred = &file->poll_slots};
    if (!comes_round(routine, &polls))
        loop.poll_slot = polls.first_met;
    AUTO_FREE bool *is_in_body = xcalloc(count, sizeof *is_in_body);
    is_in_body[call - routine->instructions.items] = true;
    mark_ways_back(routine, reached, is_in_body);
    AUTO_ARRAY word_array callees = {0};
    for (size_t i = 0; i < count; i++)
        if (is_in_body[i])
            add_instruction(&loop, routine, &routine->instructions.items[i], return_offset,
                            &callees);
    add_callees(&loop, decoder, file, &callees);
    return loop;
}

void loop_free(struct loop *loop)
{
    array_free(&loop->calls);
    array_free(&loop->callee_slots);
    array_free(&loop->variables);
}
