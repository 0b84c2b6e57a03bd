/* Finds the interpreter of a process, its threads and the holder of its GIL. */
#include "collectors/python/interpreter.h"

#include "base/text.h"
#include "symbols/object.h"

#include <stdio.h>
#include <sys/syscall.h>

/* Bounds on lists that a running process may be changing under us. */
enum { INTERPRETERS_MAX = 256, THREADS_MAX = 4096 };

static void forget_round(struct python_process *python)
{
    array_each (thread, &python->threads)
        array_free(&thread->frames);
    array_free(&python->threads);
    array_free(&python->codes);
    map_free(&python->code_by_address);
    intern_free(&python->texts);
}

static void destroy(void *python)
{
    forget_round(python);
    free(python);
}

/* The slot of a process that has been looked at and is not Python. */
static char not_python;

static void keep(void *slot)
{
    (void)slot;
}

struct python_process *python_process_of(struct process *process)
{
    void *slot = process_slot(process, SLOT_PYTHON);
    return slot == &not_python ? NULL : slot;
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

static bool is_interpreter(const struct loaded_module *module)
{
    return exports(module, "Py_GetVersion") && exports(module, "PyEval_EvalCode");
}

/* As in PY_VERSION_HEX, shifted down to two bytes; 0 before 3.9. */
static unsigned read_version(struct python_process *python, const struct loaded_module *module)
{
    uint64_t address = process_symbol_address(python->process, module, "Py_Version");
    if (address)
        return (unsigned)(python_word(python, address) >> 16 & 0xffff);
    /* Py_Version came with 3.11. Each of these is a function that the version added. */
    if (defines(module, "Py_NewRef"))
        return 3 << 8 | 10;
    return defines(module, "PyInterpreterState_Get") ? 3 << 8 | 9 : 0;
}

static struct python_process *adopt(struct process *process, const struct loaded_module *module)
{
    struct python_process *python = xcalloc(1, sizeof *python);
    python->process = process;
    python->object = module->object;
    python->embedded =
        !text_starts_with(module->name, "python") && !text_starts_with(module->name, "libpython");
    python->runtime = process_symbol_address(process, module, "_PyRuntime");
    python->code_type = process_symbol_address(process, module, "PyCode_Type");
    unsigned version = read_version(python, module);
    struct python_info *info = &python->info;
    if (version)
        (void)snprintf(info->version, sizeof info->version, "%u.%u", version >> 8, version & 0xff);
    else
        (void)snprintf(info->version, sizeof info->version, "before 3.9");
    /* A build that traces references starts every object with two more pointers. */
    bool moved = exports(module, "_Py_ForgetReference") && (version & 0xff) < 13;
    info->readable = version >> 8 == 3 && python->runtime && python->code_type && !moved &&
                     python_layout_find(process, python->runtime, version & 0xff, &python->layout);
    process_set_slot(process, SLOT_PYTHON, python, destroy);
    return python;
}

static void list_threads(struct python_process *python, uint64_t interpreter)
{
    const struct python_layout *layout = &python->layout;
    uint64_t gil = layout->interpreter.gil
                       ? python_word(python, interpreter + layout->interpreter.gil)
                       : python->runtime + layout->runtime.gil;
    for (uint64_t state = python_word(python, interpreter + layout->interpreter.threads);
         state && python->threads.count < THREADS_MAX;
         state = python_word(python, state + layout->thread.next)) {
        uint64_t ident = python_word(python, state + layout->thread.ident);
        array_push(&python->threads,
                   (struct python_thread){.state = state, .ident = ident, .gil = gil});
    }
}

static void begin_round(struct python_process *python)
{
    forget_round(python);
    if (!python->info.readable)
        return;
    const struct python_layout *layout = &python->layout;
    python->info.exiting = python_word(python, python->runtime + layout->runtime.finalizing) != 0;
    uint64_t interpreter = python_word(python, python->runtime + layout->runtime.interpreters);
    for (int i = 0; interpreter && i < INTERPRETERS_MAX; i++) {
        list_threads(python, interpreter);
        interpreter = python_word(python, interpreter + layout->interpreter.next);
    }
}

void python_prepare(struct process *process)
{
    if (!process_slot(process, SLOT_PYTHON)) {
        const struct loaded_module *module = process_executable(process);
        if (module && module->object && object_needs(module->object, "libpython"))
            module = process_module_named(process, "libpython");
        if (is_interpreter(module))
            adopt(process, module);
        else
            process_set_slot(process, SLOT_PYTHON, &not_python, keep);
    }
    struct python_process *python = python_process_of(process);
    if (python)
        begin_round(python);
}

/*
 * The pthread_t of a thread. Without its registers: the C library puts that structure at the top of
 * the thread's stack, and the main thread is the oldest that the interpreter knows.
 */
static uint64_t ident_of(const struct python_process *python, const struct snapshot *snapshot)
{
    if (snapshot->source == SNAPSHOT_STOPPED)
        return snapshot->thread_pointer;
    if (snapshot->is_main)
        return array_last(&python->threads)->ident;
    uint64_t sp = snapshot->registers.value[REGISTER_SP];
    const struct mapping *stack = process_mapping_at(python->process, sp);
    uint64_t nearest = 0;
    array_each (thread, &python->threads)
        if (stack && thread->ident > sp && thread->ident < stack->end &&
            (!nearest || thread->ident < nearest))
            nearest = thread->ident;
    return nearest;
}

static bool holds_gil(const struct python_process *python, const struct python_thread *thread)
{
    uint32_t locked = (uint32_t)python_word(python, thread->gil + python->layout.gil.locked);
    return locked == 1 &&
           python_word(python, thread->gil + python->layout.gil.holder) == thread->state;
}

void python_capture(const struct snapshot *snapshot)
{
    struct python_process *python = python_process_of(snapshot->process);
    if (!python || python->threads.count == 0 || !registers_has(&snapshot->registers, REGISTER_SP))
        return;
    uint64_t ident = ident_of(python, snapshot);
    array_each (thread, &python->threads) {
        if (!ident || thread->ident != ident ||
            python_word(python, thread->state + python->layout.thread.ident) != ident)
            continue;
        thread->tid = snapshot->tid;
        thread->holds_gil = holds_gil(python, thread);
        python_read_frames(python, thread);
    }
}

void python_discover(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->frame_count; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        if (!frame->symbol || !text_starts_with(frame->symbol, "_PyEval_EvalFrameDefault"))
            continue;
        begin_round(adopt(snapshot->process, frame->module));
        for (size_t t = 0; t < process_thread_count(snapshot->process); t++)
            python_capture(process_thread(snapshot->process, t));
        return;
    }
}

const struct python_thread *python_thread_of(const struct python_process *python, pid_t tid)
{
    /* A thread has a state for each interpreter that it has entered, and for one being started. */
    const struct python_thread *found = NULL;
    array_each (thread, &python->threads)
        if (thread->tid == tid && (!found || found->frames.count == 0))
            found = thread;
    return found;
}

/* A waiter wakes every few milliseconds, so it is not always found in its system call. */
static bool is_taking_gil(const struct python_process *python, const struct snapshot *snapshot)
{
    static const char *const takers[] = {"take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread",
                                         "_Py_HandlePending"};
    enum { TAKER_DEPTH_MAX = 8 };
    for (size_t i = 0; i < snapshot->frame_count && i < TAKER_DEPTH_MAX; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        if (!frame->symbol || frame->module->object != python->object)
            continue;
        for (size_t t = 0; t < COUNT_OF(takers); t++)
            if (text_starts_with(frame->symbol, takers[t]))
                return true;
        if (text_starts_with(frame->symbol, "_PyEval_EvalFrame"))
            break;
    }
    return false;
}

enum python_gil python_thread_gil(const struct snapshot *snapshot, pid_t *holder)
{
    *holder = 0;
    const struct python_process *python = python_process_of(snapshot->process);
    const struct python_thread *own = python ? python_thread_of(python, snapshot->tid) : NULL;
    if (!own)
        return PYTHON_GIL_UNUSED;
    array_each (thread, &python->threads)
        if (thread->holds_gil && thread->gil == own->gil)
            *holder = thread->tid;
    if (own->holds_gil)
        return PYTHON_GIL_HELD;
    bool on_gil = snapshot->syscall == SYS_futex &&
                  snapshot->syscall_arguments[0] - own->gil < python->layout.gil.size;
    return on_gil || (*holder && is_taking_gil(python, snapshot)) ? PYTHON_GIL_AWAITED
                                                                  : PYTHON_GIL_UNUSED;
}

const struct python_info *python_process_info(struct process *process)
{
    const struct python_process *python = python_process_of(process);
    return python ? &python->info : NULL;
}
