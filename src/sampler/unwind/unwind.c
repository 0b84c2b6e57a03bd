#include "sampler/unwind/unwind.h"

#include "sampler/unwind/recover.h"

#include <string.h>

enum step { STEP_MADE, STEP_OUTERMOST, STEP_FAILED };

struct frame_rule *frame_rule_of(const struct native_frame *frame)
{
    const struct loaded_module *module = frame->module;
    return module ? rule_find(module->file, frame->lookup_pc - module->bias) : NULL;
}

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
    struct thread *thread = context;
    const struct snapshot *snapshot = &thread->snapshot;
    uint64_t position = address - snapshot->stack_start;
    if (position < snapshot->stack_size && snapshot->stack_size - position >= sizeof *word) {
        memcpy(word, snapshot->stack + position, sizeof *word);
        return true;
    }
    if (address >= snapshot->stack_start && address < thread->stack_end &&
        ++thread->reads_past_copy > READS_PAST_COPY_LIMIT && thread->copy_limit == 0)
        return false;
    return snapshot_read(snapshot, address, word, sizeof *word);
}

static bool find_cfa(struct thread *thread, const struct native_frame *frame,
                     const struct frame_rule *rule, struct registers *registers,
                     struct rule_inputs *inputs)
{
    if (rule_apply(&rule->cfa, inputs, &inputs->cfa))
        return true;
    thread->lacked_register |= inputs->lacked_register;
    uint64_t frame_pointer;
    if (!inputs->lacked_register ||
        !recover_frame_pointer(&thread->snapshot, frame, rule, &frame_pointer))
        return false;
    registers_set(registers, REGISTER_FP, frame_pointer);
    return rule_apply(&rule->cfa, inputs, &inputs->cfa);
}

/* A perf sample has nothing below the stack pointer. The tables point there only in an epilogue,
 * for a register that has been popped and so holds the caller's value again. */
static bool is_unchanged(const struct snapshot *snapshot, const struct rule *saved, uint64_t cfa)
{
    uint64_t address = cfa + (uint64_t)(int64_t)saved->offset;
    return saved->kind == RULE_SAME ||
           (saved->kind == RULE_AT_CFA && snapshot->source == SNAPSHOT_PROFILED &&
            snapshot->stack_start - address - 1 < STACK_RED_ZONE);
}

/* Replaces `registers` by those of the frame's caller. */
static enum step unwind_step(struct thread *thread, const struct native_frame *frame,
                             const struct frame_rule *rule, struct registers *registers)
{
    if (!rule || !rule->has_cfi) {
        thread->lacked_register |= !registers_has(registers, REGISTER_FP);
        return recover_caller(&thread->snapshot, frame, registers) ? STEP_MADE : STEP_FAILED;
    }
    if (rule->registers[REGISTER_PC].kind == RULE_UNKNOWN)
        return STEP_OUTERMOST;
    struct rule_inputs inputs = {.registers = registers, .read = read_word, .context = thread};
    if (!find_cfa(thread, frame, rule, registers, &inputs))
        return STEP_FAILED;
    struct registers caller = {.known = 0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        const struct rule *saved = &rule->registers[number];
        uint64_t value = registers->value[number];
        if (is_unchanged(&thread->snapshot, saved, inputs.cfa)
                ? registers_has(registers, number)
                : saved->kind && rule_apply(saved, &inputs, &value))
            registers_set(&caller, number, value);
    }
    registers_set(&caller, REGISTER_SP, inputs.cfa);
    if (!registers_has(&caller, REGISTER_PC)) {
        thread->lacked_register |= inputs.lacked_register;
        return STEP_FAILED;
    }
    *registers = caller;
    return STEP_MADE;
}

/* False when the address is no code: the tables were wrong, or the stack is corrupt. */
static bool frame_locate(struct process *process, struct native_frame *frame,
                         const struct frame_rule **rule)
{
    const struct mapping *mapping = process_mapping_at(process, frame->lookup_pc);
    *rule = NULL;
    if (!mapping || !mapping->executable)
        return false;
    frame->module = process_module_at(process, frame->lookup_pc);
    *rule = frame_rule_of(frame);
    if (*rule && (*rule)->is_signal_return && frame->lookup_pc != frame->pc) {
        /* No call leads to the signal trampoline: the handler returns to its first byte. */
        frame->lookup_pc = frame->pc;
        *rule = frame_rule_of(frame);
    }
    if (*rule && (*rule)->symbol.name) {
        frame->symbol = (*rule)->symbol.name;
        frame->symbol_start = frame->module->bias + (*rule)->symbol.start;
        frame->symbol_size = (*rule)->symbol.size;
    }
    return true;
}

static struct native_frame *frame_append(struct thread *thread, const struct native_frame *frame)
{
    struct snapshot *snapshot = &thread->snapshot;
    snapshot->frames = array_grow(snapshot->frames, &thread->frame_capacity,
                                  snapshot->frame_count + 1, sizeof *frame);
    snapshot->frames[snapshot->frame_count] = *frame;
    return &snapshot->frames[snapshot->frame_count++];
}

/* A thread's first function may lack the mark that the tables should give it. */
static bool is_entry_point(const struct native_frame *frame)
{
    static const char *const names[] = {"_start", "_dl_start_user", "__start_context"};
    for (size_t i = 0; frame->symbol && i < COUNT_OF(names); i++)
        if (strcmp(frame->symbol, names[i]) == 0)
            return true;
    return false;
}

void unwind_thread(struct thread *thread)
{
    struct snapshot *snapshot = &thread->snapshot;
    snapshot->frame_count = thread->reads_past_copy = thread->cursor_index = 0;
    snapshot->is_complete = thread->lacked_register = false;
    if (snapshot->source == SNAPSHOT_NONE)
        return;
    struct registers registers = thread->cursor = snapshot->registers;
    bool was_interrupted = true;
    while (snapshot->frame_count < FRAME_LIMIT) {
        uint64_t pc = registers.value[REGISTER_PC];
        struct native_frame found = {
            .pc = pc, .lookup_pc = pc - !was_interrupted, .sp = registers.value[REGISTER_SP]};
        const struct frame_rule *rule;
        if (!frame_locate(snapshot->process, &found, &rule) && !was_interrupted)
            return;
        struct native_frame *frame = frame_append(thread, &found);
        enum step step =
            is_entry_point(frame) ? STEP_OUTERMOST : unwind_step(thread, frame, rule, &registers);
        snapshot->is_complete = step == STEP_OUTERMOST;
        if (step != STEP_MADE) {
            frame->cfa = snapshot->is_complete ? frame->sp : 0;
            return;
        }
        /* Only a signal moves to another stack, and only vfork has a frame of no size. */
        bool is_signal = rule && rule->is_signal_return;
        if (!is_signal && registers.value[REGISTER_SP] < frame->sp + !was_interrupted)
            return;
        frame->cfa = registers.value[REGISTER_SP];
        was_interrupted = is_signal;
    }
}

void snapshot_frame_registers(const struct snapshot *snapshot, size_t index,
                              struct registers *registers)
{
    struct thread *thread = snapshot_thread(snapshot);
    if (index < thread->cursor_index) {
        thread->cursor_index = 0;
        thread->cursor = snapshot->registers;
    }
    for (; thread->cursor_index < index; thread->cursor_index++) {
        const struct native_frame *frame = &snapshot->frames[thread->cursor_index];
        struct registers *cursor = &thread->cursor;
        /* Memory outside the copy may have changed since the frames were found. */
        if (unwind_step(thread, frame, frame_rule_of(frame), cursor) != STEP_MADE ||
            cursor->value[REGISTER_SP] != frame[1].sp || cursor->value[REGISTER_PC] != frame[1].pc)
            cursor->known = 0;
        registers_set(cursor, REGISTER_SP, frame[1].sp);
        registers_set(cursor, REGISTER_PC, frame[1].pc);
    }
    *registers = thread->cursor;
    const struct native_frame *frame = &snapshot->frames[index];
    const struct frame_rule *rule = frame_rule_of(frame);
    if (frame->cfa && rule && rule->cfa.kind == RULE_REGISTER &&
        rule->registers[REGISTER_PC].kind != RULE_UNKNOWN)
        registers_set(registers, rule->cfa.number,
                      frame->cfa - (uint64_t)(int64_t)rule->cfa.offset);
}
