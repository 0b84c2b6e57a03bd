#include "collectors/mpi/loop.h"

#include "sampler/unwind/unwind.h"

enum { SEARCHED_FRAMES = 8, MAX_WATCHED = 256, MAX_STRETCHES = 32 };

/* A poller's counters and clocks are fewer words, and a message that arrives is written once. */
enum { LEAST_ARRAY_WORDS = 12, LEAST_REWRITES = 2 };

static const struct loop *loop_at(struct code_cache *code, const struct snapshot *snapshot,
                                  size_t index)
{
    const struct loop *loop =
        index < snapshot->frame_count ? code_loop_around(code, &snapshot->frames[index]) : NULL;
    return loop && loop->exists ? loop : NULL;
}

static bool calls_one_of(const word_array *called, const word_array *slots)
{
    array_each (slot, called)
        if (words_contain(slots, *slot))
            return true;
    return false;
}

static void add_polls(struct polling_loop *result, struct code_cache *code,
                      const struct mpi_library *library, const struct snapshot *snapshot,
                      size_t index, bool is_steady)
{
    const struct loop *loop = loop_at(code, snapshot, index);
    struct object *object = snapshot->frames[index].module->object;
    const struct code_file *file = code_file_of(code, object);
    array_each (call, &loop->calls) {
        if (!words_contain(&file->poll_slots, call->slot))
            continue;
        struct mpi_symbol function = code_import_at(code, object, call->slot);
        struct loop_poll *poll =
            array_push(&result->polls, (struct loop_poll){.call = function.call});
        if (call->is_in_inner_loop || (function.binding != BINDING_C && !is_steady))
            continue;
        struct passed_values passed =
            code_passed_in_loop(code, snapshot, index, call->return_offset, is_steady);
        call_arguments_of_setup(&poll->arguments, library, snapshot, &function, &passed);
    }
    array_each (slot, &loop->callee_slots)
        if (words_contain(&file->poll_slots, *slot))
            array_push(&result->polls,
                       (struct loop_poll){.call = code_import_at(code, object, *slot).call});
    result->may_communicate = calls_one_of(&loop->callee_slots, &file->communication_slots);
    result->always_polls = loop->poll_slot != 0;
}

struct polling_loop polling_loop_read(struct code_cache *code, const struct mpi_library *library,
                                      const struct snapshot *snapshot, size_t first, bool is_steady)
{
    struct polling_loop result = {0};
    for (size_t index = first; index < first + SEARCHED_FRAMES; index++) {
        if (loop_at(code, snapshot, index)) {
            add_polls(&result, code, library, snapshot, index, is_steady);
            break;
        }
    }
    return result;
}

void polling_loop_free(struct polling_loop *loop)
{
    array_each (poll, &loop->polls)
        call_arguments_free(&poll->arguments);
    array_free(&loop->polls);
}

void loop_state_watch(struct loop_state *state, struct process *process, uint64_t address)
{
    const uint64_t *known = map_find(&state->values, address);
    uint64_t value;
    if ((!known && state->values.count == MAX_WATCHED) ||
        !process_read(process, address, &value, sizeof value))
        return;
    state->has_changed |= known && *known != value;
    *map_slot(&state->values, address) = value;
}

void loop_state_free(struct loop_state *state)
{
    map_free(&state->values);
    array_free(&state->stretches);
}

/* Other ranks write shared memory, and MPI its own data and the stack below the loop. */
static bool may_be_array(const struct snapshot *snapshot, size_t index, uint64_t address)
{
    const struct mapping *mapping = process_mapping_at(snapshot->process, address);
    return mapping && mapping->writable && !mapping->shared &&
           !module_is_mpi(process_module_at(snapshot->process, address)) &&
           (address < snapshot->stack_start || address >= snapshot->frames[index].sp);
}

static void watch_stretch(struct loop_state *state, struct process *process, uint64_t address)
{
    struct stretch now = {.address = address};
    if (!process_read(process, address, now.words, sizeof now.words))
        return;
    array_each (known, &state->stretches) {
        if (known->address != address)
            continue;
        size_t changed = 0;
        for (size_t i = 0; i < STRETCH_WORDS; i++)
            changed += now.words[i] != known->words[i];
        now.rewrites = known->rewrites + (changed >= LEAST_ARRAY_WORDS);
        state->rewrites_array |= now.rewrites >= LEAST_REWRITES;
        *known = now;
        return;
    }
    if (state->stretches.count < MAX_STRETCHES)
        array_push(&state->stretches, now);
}

static void watch_variables(struct loop_state *state, const struct loop *loop,
                            const struct snapshot *snapshot, size_t index)
{
    struct registers registers;
    snapshot_frame_registers(snapshot, index, &registers);
    word_array addresses = {0};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (((uint64_t)REGISTERS_CALLEE_SAVED & registers.known) >> number & 1)
            array_push(&addresses, registers.value[number]);
    array_each (variable, &loop->variables) {
        if (variable->base == BASE_MODULE)
            array_push(&addresses,
                       snapshot->frames[index].module->bias + (uint64_t)variable->value);
        else if (registers_has(&registers, variable->base))
            array_push(&addresses, registers.value[variable->base] + (uint64_t)variable->value);
    }
    /* The stack is compared as a sign of life, and only at equal positions. */
    array_each (address, &addresses)
        if (*address < snapshot->stack_start || *address >= snapshot->stack_end)
            loop_state_watch(state, snapshot->process, *address);
    array_each (address, &addresses)
        if (may_be_array(snapshot, index, *address))
            watch_stretch(state, snapshot->process, *address);
    array_free(&addresses);
}

void loop_state_update(struct loop_state *state, struct code_cache *code,
                       const struct snapshot *snapshot, size_t first)
{
    bool is_innermost = true;
    for (size_t index = first; index < first + SEARCHED_FRAMES; index++) {
        const struct loop *loop = loop_at(code, snapshot, index);
        if (!loop)
            continue;
        const struct code_file *file = code_file_of(code, snapshot->frames[index].module->object);
        /* An outer loop that communicates is the program's own round, and no part of the wait. */
        if (!is_innermost && calls_one_of(&loop->callee_slots, &file->communication_slots))
            return;
        is_innermost = false;
        array_each (call, &loop->calls)
            state->looks_outside |= words_contain(&file->outside_slots, call->slot);
        state->looks_outside |= calls_one_of(&loop->callee_slots, &file->outside_slots);
        watch_variables(state, loop, snapshot, index);
    }
}
