/*
 * A call leaves its return address in x30, and a function saves that wherever it likes. So its code
 * is simulated: from its entry to the pc, or else from the pc on to a return.
 */
#include "arch/recover.h"

#include "arch/abi.h"
#include "arch/decode.h"
#include "base/array.h"
#include "base/map.h"
#include "encoding.h"

enum { WORD = 8, LARGEST_FUNCTION = 1 << 20, MOST_INSTRUCTIONS = 8192, MAX_SAVES = 16 };

static const uint32_t KEPT_FOR_CALLER = (uint32_t)REGISTERS_CALLEE_SAVED | 1U << X30;

static bool read_all(const struct frame_recovery *frame, uint64_t address, void *buffer,
                     size_t size)
{
    return frame->read(frame->context, address, buffer, size) == size;
}

static bool is_code(const struct frame_recovery *frame, uint64_t address)
{
    return address >= SMALLEST_PAGE && frame->is_executable(frame->context, address);
}

/* Where a veneer or a PLT entry leads; any other address is returned as it is. */
static uint64_t through_stubs(const struct frame_recovery *frame, uint64_t address)
{
    unsigned char code[LINKAGE_STUB_BYTES];
    if (read_all(frame, address, code, sizeof code) && veneer_destination(code, address))
        address = veneer_destination(code, address);
    uint64_t slot =
        read_all(frame, address, code, sizeof code) ? linkage_stub_slot(code, address) : 0;
    uint64_t target;
    return slot && read_all(frame, slot, &target, WORD) ? target : address;
}

/* Whether a call ends at `address`. `*target` is 0 when it went through a register. */
static bool follows_call(const struct frame_recovery *frame, uint64_t address, uint64_t *target)
{
    uint32_t word;
    uint64_t call = address - INSTRUCTION_BYTES;
    if (address % INSTRUCTION_BYTES || !is_code(frame, call) ||
        !read_all(frame, call, &word, sizeof word))
        return false;
    *target = is_bl(word) ? through_stubs(frame, branch_destination(word, call)) : 0;
    return is_bl(word) || is_blr(word);
}

bool recover_is_return_address(const struct frame_recovery *frame, uint64_t address)
{
    uint64_t target;
    return follows_call(frame, address, &target);
}

uint64_t recover_link(const struct frame_recovery *leaf, uint64_t outer,
                      uint64_t (*size_of)(const void *context, uint64_t function))
{
    uint32_t code[MOST_INSTRUCTIONS];
    uint64_t start, link = 0;
    if (!leaf->function_start || !follows_call(leaf, outer, &start) || !start)
        return 0;
    const uint64_t size = size_of(leaf->context, start);
    if (size > sizeof code || !read_all(leaf, start, code, size))
        return 0;
    for (size_t i = 0; i < size / INSTRUCTION_BYTES; i++) {
        const uint64_t at = start + i * INSTRUCTION_BYTES;
        if (!is_bl(code[i]) ||
            through_stubs(leaf, branch_destination(code[i], at)) != leaf->function_start)
            continue;
        if (link)
            return 0;
        link = at + INSTRUCTION_BYTES;
    }
    return link;
}

/* ---- simulating code ---- */

struct value {
    bool is_known;
    uint64_t number;
};

/* A store of a register that the caller relies on. */
struct save {
    uint64_t address;
    struct value value;
};

struct path {
    uint64_t pc;
    struct value registers[GENERAL_REGISTERS];
    struct save saves[MAX_SAVES]; /* the first ones, until they are loaded back */
    size_t save_count;
};

struct run {
    const struct frame_recovery *frame;
    struct decoder *decoder;
    uint64_t goal; /* 0 for a way out of the function. Only then is the real stack read */
    struct map visited;
    ARRAY(struct path) pending;
};

static const struct value unknown;

/* What a register is taken to hold on entry: no code computes such a number. */
static uint64_t mark_of(unsigned number)
{
    return UINT64_C(0x5eed000000000000) | (uint64_t)number << 40;
}

static bool is_mark(struct value value, unsigned number)
{
    return value.is_known && value.number == mark_of(number);
}

static struct value saved_at(const struct frame_recovery *frame, uint64_t address)
{
    struct value value = unknown;
    value.is_known = address >= frame->sp && read_all(frame, address, &value.number, WORD);
    return value;
}

static struct value address_of(const struct path *path, const struct operand *memory)
{
    if (memory->base >= GENERAL_REGISTERS || memory->index_form != INDEX_WHOLE)
        return unknown;
    struct value base = path->registers[memory->base];
    struct value index =
        memory->index == BASE_NONE ? (struct value){true, 0} : path->registers[memory->index];
    return (struct value){base.is_known && index.is_known,
                          base.number + index.number * (uint64_t)(int64_t)memory->scale +
                              (uint64_t)memory->value};
}

static struct value load(const struct run *run, struct path *path, const struct instruction *step)
{
    struct value address = address_of(path, &step->source);
    if (!address.is_known || !(KEPT_FOR_CALLER >> step->target.base & 1))
        return unknown;
    for (size_t i = path->save_count; i-- > 0;) {
        struct save save = path->saves[i];
        if (save.address != address.number)
            continue;
        if (is_mark(save.value, step->target.base))
            path->saves[i] = path->saves[--path->save_count];
        return save.value;
    }
    return run->goal ? unknown : saved_at(run->frame, address.number);
}

static struct value result_of(const struct run *run, struct path *path,
                              const struct instruction *step)
{
    const struct operand *source = &step->source;
    if (step->opcode == OP_LOAD_ADDRESS)
        return address_of(path, source);
    if (source->kind == OPERAND_MEMORY)
        return step->opcode == OP_MOVE ? load(run, path, step) : unknown;
    struct value own = path->registers[step->target.base];
    struct value other = source->kind == OPERAND_REGISTER
                             ? path->registers[source->base]
                             : (struct value){true, (uint64_t)source->value};
    bool are_known = own.is_known && other.is_known;
    switch (step->opcode) {
    case OP_MOVE:
        return other;
    case OP_ADD:
        return (struct value){are_known, own.number + other.number};
    case OP_SUBTRACT:
        return (struct value){are_known, own.number - other.number};
    case OP_AND: /* as part of movk; to align sp takes its real value */
        return (struct value){are_known && own.number <= UINT32_MAX, own.number & other.number};
    case OP_XOR:
        return (struct value){are_known, own.number ^ other.number};
    default:
        return unknown;
    }
}

static void execute(const struct run *run, struct path *path, const struct instruction *step)
{
    if (is_signing_of_x30(step->word))
        return;
    const struct operand *target = &step->target, *source = &step->source;
    if (target->kind == OPERAND_MEMORY && target->size == WORD &&
        source->kind == OPERAND_REGISTER && KEPT_FOR_CALLER >> source->base & 1 &&
        path->save_count < MAX_SAVES && address_of(path, target).is_known)
        path->saves[path->save_count++] =
            (struct save){address_of(path, target).number, path->registers[source->base]};
    bool is_followed = target->kind == OPERAND_REGISTER && target->size == WORD;
    struct value result = is_followed ? result_of(run, path, step) : unknown;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (step->written >> number & 1)
            path->registers[number] = is_followed ? result : unknown;
}

/* A return, or the jump of a stub or a tail call, which leaves x30 for another to return by. */
static bool leaves(const struct instruction *step)
{
    bool is_ret =
        (step->word & 0xfffff3e0) == 0xd65f03c0 || (step->word & 0xfffffbff) == 0xd65f0bff;
    return is_ret || (step->opcode == OP_JUMP && step->source.kind == OPERAND_REGISTER &&
                      (step->source.base == X16 || step->source.base == X17));
}

/* Whether `path` gets to the goal. The other way at each branch is left for later. */
static bool follow(struct run *run, struct path *path)
{
    while (path->pc != run->goal) {
        unsigned char bytes[INSTRUCTION_BYTES];
        struct instruction steps[MAX_STEPS];
        if (run->visited.count == MOST_INSTRUCTIONS || (*map_slot(&run->visited, path->pc))++ ||
            !is_code(run->frame, path->pc) || !read_all(run->frame, path->pc, bytes, sizeof bytes))
            return false;
        size_t count = decoder_read(run->decoder, bytes, sizeof bytes, path->pc, steps);
        if (count && !run->goal && leaves(steps))
            return path->registers[X30].is_known && path->registers[REGISTER_SP].is_known;
        if (!count || steps->opcode == OP_STOP ||
            (steps->opcode == OP_JUMP && steps->source.kind != OPERAND_CONSTANT))
            return false;
        for (size_t i = 0; i < count; i++)
            execute(run, path, &steps[i]);
        if (steps->opcode == OP_BRANCH)
            array_push(&run->pending, *path)->pc = (uint64_t)steps->source.value;
        path->pc =
            steps->opcode == OP_JUMP ? (uint64_t)steps->source.value : path->pc + INSTRUCTION_BYTES;
    }
    return true;
}

/* Moves `path` to the goal. A frame has one layout at each instruction, so any way will do. */
static bool find_path(const struct frame_recovery *frame, uint64_t goal, struct path *path)
{
    struct run run = {.frame = frame, .decoder = decoder_open(), .goal = goal};
    array_push(&run.pending, *path);
    bool is_found = false;
    for (size_t i = 0; i < run.pending.count && !is_found; i++) {
        *path = run.pending.items[i];
        is_found = follow(&run, path);
    }
    decoder_close(run.decoder);
    map_free(&run.visited);
    array_free(&run.pending);
    return is_found;
}

/* ---- the caller's registers ---- */

static bool is_interrupted(const struct frame_recovery *frame)
{
    return frame->pc == frame->lookup_pc;
}

/* For a frame that is in a call, that call. */
static uint64_t current_instruction(const struct frame_recovery *frame)
{
    return is_interrupted(frame) ? frame->pc : frame->pc - INSTRUCTION_BYTES;
}

static struct path path_at_pc(const struct frame_recovery *frame, const struct registers *own)
{
    struct path path = {.pc = current_instruction(frame)};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        path.registers[number] = (struct value){registers_has(own, number), own->value[number]};
    path.registers[X30].is_known &= is_interrupted(frame);
    return path;
}

/* From the registers as they are at the return, if x30 then follows a call. */
static bool return_with(const struct frame_recovery *frame, const struct value *values,
                        struct registers *caller)
{
    const struct value sp = values[REGISTER_SP];
    if (!values[X30].is_known || !sp.is_known || sp.number < frame->sp)
        return false;
    *caller = (struct registers){0};
    for (unsigned number = 0; number < X30; number++)
        if (KEPT_FOR_CALLER >> number & 1 && values[number].is_known)
            registers_set(caller, number, values[number].number);
    registers_set(caller, REGISTER_SP, sp.number);
    registers_set(caller, REGISTER_PC, abi_code_address(values[X30].number));
    return recover_is_return_address(frame, caller->value[REGISTER_PC]);
}

static bool caller_by_epilogue(const struct frame_recovery *frame, struct path path,
                               struct registers *caller)
{
    return find_path(frame, 0, &path) && return_with(frame, path.registers, caller);
}

static bool is_in_frame(uint64_t marked_address)
{
    return mark_of(REGISTER_SP) - marked_address <= UINT32_MAX;
}

static bool caller_by_prologue(const struct frame_recovery *frame, uint64_t start, struct path now,
                               struct registers *caller)
{
    struct path path = {.pc = start};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        path.registers[number] = (struct value){true, mark_of(number)};
    if (!start || frame->lookup_pc - start >= LARGEST_FUNCTION || !find_path(frame, now.pc, &path))
        return false;
    /* Where there is a frame pointer, sp may differ from one way to another. */
    const struct value fp = path.registers[REGISTER_FP];
    bool has_record = false;
    for (size_t i = 0; i < path.save_count; i++)
        has_record |= fp.is_known && path.saves[i].address == fp.number &&
                      is_mark(path.saves[i].value, REGISTER_FP);
    const unsigned anchor =
        has_record && now.registers[REGISTER_FP].is_known ? REGISTER_FP : REGISTER_SP;
    if (!path.registers[anchor].is_known || !is_in_frame(path.registers[anchor].number))
        return false;
    const uint64_t to_real = now.registers[anchor].number - path.registers[anchor].number;
    for (unsigned number = 0; number < REGISTER_SP; number++) {
        /* One way may leave alone what another has changed, so a saved copy comes first. */
        now.registers[number].is_known &= is_mark(path.registers[number], number);
        for (size_t i = 0; i < path.save_count; i++)
            if (is_mark(path.saves[i].value, number) && is_in_frame(path.saves[i].address))
                now.registers[number] = saved_at(frame, path.saves[i].address + to_real);
    }
    now.registers[REGISTER_SP].number = mark_of(REGISTER_SP) + to_real;
    return return_with(frame, now.registers, caller);
}

/* In stripped code the function is whatever was called, if its code leads back to that call. */
static bool caller_by_guess(const struct frame_recovery *frame, struct value link,
                            const struct path *now, struct registers *caller)
{
    uint64_t start, return_address = abi_code_address(link.number);
    return link.is_known && follows_call(frame, return_address, &start) &&
           caller_by_prologue(frame, start, *now, caller) &&
           caller->value[REGISTER_PC] == return_address;
}

bool recover_caller(const struct frame_recovery *frame, struct registers *registers)
{
    const struct path now = path_at_pc(frame, registers);
    const struct value fp = now.registers[REGISTER_FP];
    struct registers caller;
    bool is_found;
    if (!is_code(frame, frame->lookup_pc)) /* a wild call, which has changed nothing else */
        is_found = return_with(frame, now.registers, &caller);
    else
        is_found = caller_by_prologue(frame, frame->function_start, now, &caller) ||
                   caller_by_epilogue(frame, now, &caller) ||
                   caller_by_guess(frame, now.registers[X30], &now, &caller) ||
                   (fp.is_known &&
                    caller_by_guess(frame, saved_at(frame, fp.number + WORD), &now, &caller));
    if (is_found)
        *registers = caller;
    return is_found;
}

bool recover_cfa(const struct frame_recovery *frame, uint64_t saved_bytes, uint64_t *cfa)
{
    struct registers registers = {0};
    registers_set(&registers, REGISTER_SP, frame->sp);
    if (!recover_caller(frame, &registers))
        return false;
    *cfa = registers.value[REGISTER_SP];
    return *cfa - frame->sp >= saved_bytes;
}
