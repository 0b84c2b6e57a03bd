/* Finds the interpreter of a process, its threads, their frames and the holder of its GIL. */
#include "collectors/python/interpreter.h"

#include "arch/abi.h"
#include "base/text.h"
#include "collectors/python/inspect.h"
#include "symbols/object.h"

#include <stdio.h>

/* Bounds on lists that a running process may be changing under us. */
enum { INTERPRETERS_MAX = 256, THREADS_MAX = 4096, FRAMES_MAX = 200000 };
/* This owner of a frame and those above: a marker that the evaluation loop keeps as a local. */
enum { OWNED_BY_C_STACK = 3 };

/* The slot of another program, once examined, holds a zeroed python_process. */
static const char slot_key;

static void forget_round(struct python_process *python)
{
    array_each (thread, &python->threads)
        array_free(&thread->frames);
    array_free(&python->threads);
    python_codes_clear(&python->codes);
}

static void destroy(void *python)
{
    forget_round(python);
    free(python);
}

struct python_process *python_process_of(struct process *process)
{
    struct python_process *python = process_slot(process, &slot_key);
    return python && python->object ? python : NULL;
}

static bool exports(const struct loaded_module *module, const char *name)
{
    struct object_symbol symbol;
    return module && module->object && object_symbol_exported(module->object, name, &symbol);
}

static bool defines(const struct loaded_module *module, const char *name)
{
    struct object_symbol symbol;
    return object_symbol_find(module->object, name, &symbol);
}

/* As in PY_VERSION_HEX, shifted down to two bytes; 0 before 3.9. */
static unsigned read_version(struct python_process *python, const struct loaded_module *module)
{
    uint64_t address = process_symbol_address(python->memory.process, module, "Py_Version");
    if (address)
        return (unsigned)(python_word(&python->memory, address) >> 16 & 0xffff);
    /* Py_Version came with 3.11. Each of these is a function that the version added. */
    if (defines(module, "Py_NewRef"))
        return 3 << 8 | 10;
    return defines(module, "PyInterpreterState_Get") ? 3 << 8 | 9 : 0;
}

static struct python_process *adopt(struct process *process, const struct loaded_module *module)
{
    struct python_process *python = xcalloc(1, sizeof *python);
    python->memory.process = process;
    python->object = module->object;
    python->embedded =
        !text_starts_with(module->name, "python") && !text_starts_with(module->name, "libpython");
    python->runtime = process_symbol_address(process, module, "_PyRuntime");
    python->memory.code_type = process_symbol_address(process, module, "PyCode_Type");
    unsigned version = read_version(python, module);
    if (version)
        (void)snprintf(python->version, sizeof python->version, "%u.%u", version >> 8,
                       version & 0xff);
    else
        (void)snprintf(python->version, sizeof python->version, "before 3.9");
    /* A build that traces references starts every object with two more pointers. */
    bool moved = exports(module, "_Py_ForgetReference") && (version & 0xff) < 13;
    python->readable =
        version >> 8 == 3 && python->runtime && python->memory.code_type && !moved &&
        python_layout_find(process, python->runtime, version & 0xff, &python->memory.layout);
    process_set_slot(process, &slot_key, python, destroy);
    return python;
}

static void list_threads(struct python_process *python, uint64_t interpreter)
{
    const struct python_memory *memory = &python->memory;
    const struct python_layout *layout = &memory->layout;
    uint64_t gil = layout->interpreter.gil
                       ? python_word(memory, interpreter + layout->interpreter.gil)
                       : python->runtime + layout->runtime.gil;
    for (uint64_t state = python_word(memory, interpreter + layout->interpreter.threads);
         state && python->threads.count < THREADS_MAX;
         state = python_word(memory, state + layout->thread.next)) {
        uint64_t ident = python_word(memory, state + layout->thread.ident);
        array_push(&python->threads,
                   (struct python_thread){.state = state, .ident = ident, .gil = gil});
    }
}

static void begin_round(struct python_process *python)
{
    forget_round(python);
    if (!python->readable)
        return;
    const struct python_memory *memory = &python->memory;
    const struct python_layout *layout = &memory->layout;
    python->exiting = python_word(memory, python->runtime + layout->runtime.finalizing) != 0;
    uint64_t interpreter = python_word(memory, python->runtime + layout->runtime.interpreters);
    for (int i = 0; interpreter && i < INTERPRETERS_MAX; i++) {
        list_threads(python, interpreter);
        interpreter = python_word(memory, interpreter + layout->interpreter.next);
    }
}

void python_prepare(struct process *process)
{
    if (!process_slot(process, &slot_key)) {
        const struct loaded_module *module = process_executable(process);
        if (module && module->object && object_needs(module->object, "libpython"))
            module = process_module_named(process, "libpython");
        if (exports(module, "Py_GetVersion") && exports(module, "PyEval_EvalCode"))
            adopt(process, module);
        else
            process_set_slot(process, &slot_key, xcalloc(1, sizeof(struct python_process)), free);
    }
    struct python_process *python = python_process_of(process);
    if (python)
        begin_round(python);
}

/* Frames lie side by side, so one read serves many. */
struct frame_reader {
    const struct python_memory *memory;
    uint64_t page_address;
    unsigned char page[SMALLEST_PAGE];
};

static bool read_field(struct frame_reader *reader, uint64_t address, void *value, size_t size)
{
    uint64_t page = address & ~(uint64_t)(SMALLEST_PAGE - 1);
    if (!page || address - page + size > SMALLEST_PAGE)
        return false;
    if (page != reader->page_address) {
        bool read = process_read(reader->memory->process, page, reader->page, SMALLEST_PAGE);
        reader->page_address = read ? page : 0;
        if (!read)
            return false;
    }
    memcpy(value, reader->page + (address - page), size);
    return true;
}

static uint64_t read_pointer(struct frame_reader *reader, uint64_t address)
{
    uint64_t value = 0;
    return read_field(reader, address, &value, sizeof value) ? value : 0;
}

static uint64_t bytecode_start(struct frame_reader *reader, uint64_t frame, uint64_t code)
{
    const struct python_layout *layout = &reader->memory->layout;
    uint32_t copy = 0;
    if (layout->frame.copy)
        read_field(reader, frame + layout->frame.copy, &copy, sizeof copy);
    if (copy == 0)
        return code + layout->code.bytecode;
    /* A count, then pointers. */
    uint64_t copies = python_word(reader->memory, code + layout->code.copies);
    return python_word(reader->memory, copies + sizeof(uint64_t) * (1 + (uint64_t)copy));
}

static struct raw_frame read_frame(struct frame_reader *reader, uint64_t frame)
{
    const struct python_layout *layout = &reader->memory->layout;
    struct raw_frame raw = {.address = frame,
                            .code =
                                python_untagged(read_pointer(reader, frame + layout->frame.code))};
    if (layout->minor >= 11) {
        uint64_t instruction = read_pointer(reader, frame + layout->frame.instruction);
        raw.offset = (int64_t)(instruction - bytecode_start(reader, frame, raw.code));
        return raw;
    }
    int32_t last = -1;
    read_field(reader, frame + layout->frame.instruction, &last, sizeof last);
    raw.offset = layout->minor == 10 ? 2 * (int64_t)last : last;
    return raw;
}

static void anchor_latest(struct python_thread *thread, uint64_t anchor)
{
    for (size_t i = thread->frames.count; i > 0 && !thread->frames.items[i - 1].anchor; i--)
        thread->frames.items[i - 1].anchor = anchor;
}

/* Replaces the thread's frames. The thread is held meanwhile, so this reads no text. */
static void read_frames(const struct python_memory *memory, struct python_thread *thread)
{
    const struct python_layout *layout = &memory->layout;
    struct frame_reader *reader = &(struct frame_reader){.memory = memory};
    thread->frames.count = 0;
    uint64_t frame = python_word(memory, thread->state + layout->thread.frame);
    uint64_t c_frame = layout->c_frame.previous ? frame : 0;
    if (c_frame)
        frame = python_word(memory, c_frame + layout->c_frame.frame);
    for (int steps = 0; frame; steps++) {
        if (steps == FRAMES_MAX) {
            thread->frames.count = 0;
            return;
        }
        uint8_t entry = 0;
        if (layout->frame.entry)
            read_field(reader, frame + layout->frame.entry, &entry, sizeof entry);
        if (layout->minor >= 12 && entry >= OWNED_BY_C_STACK)
            anchor_latest(thread, frame);
        else
            array_push(&thread->frames, read_frame(reader, frame));
        if (layout->minor == 11 && entry) {
            anchor_latest(thread, c_frame);
            c_frame = python_word(memory, c_frame + layout->c_frame.previous);
        }
        frame = read_pointer(reader, frame + layout->frame.previous);
    }
}

/*
 * The pthread_t of a thread. Without its registers: the C library puts that structure at the top of
 * the thread's stack, and the main thread is the oldest that the interpreter knows.
 */
static uint64_t ident_of(const struct python_process *python, const struct snapshot *snapshot)
{
    if (snapshot->source == SNAPSHOT_STOPPED)
        return abi_pthread_of(process_read, snapshot->process, snapshot->thread_pointer);
    if (snapshot->is_main)
        return array_last(&python->threads)->ident;
    uint64_t sp = snapshot->registers.value[REGISTER_SP];
    const struct mapping *stack = process_mapping_at(python->memory.process, sp);
    uint64_t nearest = 0;
    array_each (thread, &python->threads)
        if (stack && thread->ident > sp && thread->ident < stack->end &&
            (!nearest || thread->ident < nearest))
            nearest = thread->ident;
    return nearest;
}

static bool holds_gil(const struct python_memory *memory, const struct python_thread *thread)
{
    uint32_t locked = (uint32_t)python_word(memory, thread->gil + memory->layout.gil.locked);
    return locked == 1 &&
           python_word(memory, thread->gil + memory->layout.gil.holder) == thread->state;
}

void python_capture(const struct snapshot *snapshot)
{
    struct python_process *python = python_process_of(snapshot->process);
    if (!python || python->threads.count == 0 || !registers_has(&snapshot->registers, REGISTER_SP))
        return;
    const struct python_memory *memory = &python->memory;
    uint64_t ident = ident_of(python, snapshot);
    array_each (thread, &python->threads) {
        if (!ident || thread->ident != ident ||
            python_word(memory, thread->state + memory->layout.thread.ident) != ident)
            continue;
        thread->tid = snapshot->tid;
        thread->holds_gil = holds_gil(memory, thread);
        read_frames(memory, thread);
    }
}

struct python_process *python_discover(const struct snapshot *snapshot)
{
    struct python_process *python = python_process_of(snapshot->process);
    for (size_t i = 0; !python && i < snapshot->frame_count; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        if (!frame->symbol || !text_starts_with(frame->symbol, "_PyEval_EvalFrameDefault"))
            continue;
        python = adopt(snapshot->process, frame->module);
        begin_round(python);
        for (size_t t = 0; t < process_thread_count(snapshot->process); t++)
            python_capture(process_thread(snapshot->process, t));
    }
    return python;
}

uint64_t python_sys_value(const struct python_process *python, const char *name)
{
    const struct python_memory *memory = &python->memory;
    const uint64_t interpreter =
        python_word(memory, python->runtime + memory->layout.runtime.interpreters);
    struct python_object sys;
    return python_object_at(memory,
                            python_word(memory, interpreter + memory->layout.interpreter.sys), &sys)
               ? python_lookup(&sys, name)
               : 0;
}

const struct python_thread *python_thread_of(const struct python_process *python, pid_t tid)
{
    if (!python)
        return NULL;
    /* A thread has a state for each interpreter that it has entered, and for one being started. */
    const struct python_thread *found = NULL;
    array_each (thread, &python->threads)
        if (thread->tid == tid && (!found || found->frames.count == 0))
            found = thread;
    return found;
}
