/* Puts a thread's Python frames among its native ones, and says who holds and awaits the GIL. */
#include "collectors/python/python.h"

#include "base/text.h"
#include "collectors/collectors.h"
#include "collectors/python/exception.h"
#include "sampler/collector.h"

#include <sys/syscall.h>

struct merge {
    struct python_process *python;
    const struct snapshot *snapshot;
    const struct python_thread *thread;
    mixed_frame_list *out;
    size_t next;        /* the first Python frame not yet added */
    size_t spare_loops; /* before 3.11: innermost evaluation loops that have no frame just now */
    uint64_t loop_size; /* the stack that one evaluation loop takes, where symbols are missing */
};

static bool in_interpreter_file(const struct merge *merge, const struct native_frame *frame)
{
    return frame->module && frame->module->object == merge->python->object;
}

static bool is_interpreter_frame(const struct merge *merge, const struct native_frame *frame)
{
    if (!in_interpreter_file(merge, frame))
        return false;
    return !merge->python->embedded || (frame->symbol && (text_starts_with(frame->symbol, "Py") ||
                                                          text_starts_with(frame->symbol, "_Py")));
}

static bool is_loop(const struct merge *merge, const struct native_frame *frame)
{
    if (!in_interpreter_file(merge, frame))
        return false;
    if (frame->symbol)
        return text_starts_with(frame->symbol, "_PyEval_EvalFrameDefault");
    return merge->loop_size && frame->cfa - frame->sp == merge->loop_size;
}

static size_t count_loops(const struct merge *merge, const struct native_frame **last)
{
    size_t count = 0;
    for (size_t i = 0; i < merge->snapshot->frame_count; i++) {
        if (is_loop(merge, &merge->snapshot->frames[i])) {
            *last = &merge->snapshot->frames[i];
            count++;
        }
    }
    return count;
}

/* Before 3.11 each Python frame has an evaluation loop of its own, and they pair off in order. */
static bool pair_loops(struct merge *merge)
{
    size_t wanted = merge->thread->frames.count;
    const struct native_frame *loop = NULL;
    size_t count = count_loops(merge, &loop);
    if (count < wanted && loop && loop->cfa) {
        /* In a stripped file the loop's rarely run half has no symbol, but the same frame size. */
        merge->loop_size = loop->cfa - loop->sp;
        count = count_loops(merge, &loop);
    }
    if (!merge->snapshot->is_complete)
        return count <= wanted;
    merge->spare_loops = count - wanted;
    return count == wanted || count == wanted + 1;
}

static bool add_next(struct merge *merge)
{
    const struct python_memory *memory = &merge->python->memory;
    const struct raw_frame *raw = &merge->thread->frames.items[merge->next++];
    const struct python_code *code = python_code_at(&merge->python->codes, memory, raw->code);
    if (code && code->function) {
        uint32_t line = python_code_line(code, memory->layout.minor, raw->offset);
        array_push(merge->out,
                   (struct mixed_frame){NULL, code->function, code->file, line, FRAME_PYTHON});
    }
    /* A frame that is being entered or left may be half built; any other spoils the stack. */
    return code || merge->next == 1;
}

static bool runs_next(const struct merge *merge, const struct native_frame *frame)
{
    if (merge->next == merge->thread->frames.count)
        return false;
    uint64_t anchor = merge->thread->frames.items[merge->next].anchor;
    return anchor >= frame->sp && anchor < frame->cfa && in_interpreter_file(merge, frame);
}

static bool add_frames_of(struct merge *merge, const struct native_frame *frame)
{
    size_t first = merge->next;
    bool sound = true;
    if (merge->python->memory.layout.minor >= 11) {
        while (sound && runs_next(merge, frame))
            sound = add_next(merge);
    } else if (is_loop(merge, frame)) {
        if (merge->spare_loops > 0)
            merge->spare_loops--;
        else
            sound = add_next(merge);
    }
    if (merge->next == first && !is_interpreter_frame(merge, frame))
        array_push(merge->out, (struct mixed_frame){.native = frame});
    return sound;
}

static bool merge_frames(struct merge *merge)
{
    if (merge->python->memory.layout.minor < 11 && !pair_loops(merge))
        return false;
    for (size_t i = 0; i < merge->snapshot->frame_count; i++)
        if (!add_frames_of(merge, &merge->snapshot->frames[i]))
            return false;
    /* Where the native stack was cut short, Python still knows the callers. */
    while (merge->next < merge->thread->frames.count)
        if (merge->snapshot->is_complete || !add_next(merge))
            return false;
    return true;
}

static bool mix_frames(const struct snapshot *snapshot, mixed_frame_list *frames)
{
    struct python_process *python = python_discover(snapshot);
    const struct python_thread *thread = python_thread_of(python, snapshot->tid);
    if (!thread || thread->frames.count == 0)
        return false;
    size_t start = frames->count;
    struct merge merge = {.python = python, .snapshot = snapshot, .thread = thread, .out = frames};
    if (merge_frames(&merge))
        return true;
    frames->count = start;
    return false;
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
    const struct python_thread *own = python_thread_of(python, snapshot->tid);
    if (!own)
        return PYTHON_GIL_UNUSED;
    array_each (thread, &python->threads)
        if (thread->holds_gil && thread->gil == own->gil)
            *holder = thread->tid;
    if (own->holds_gil)
        return PYTHON_GIL_HELD;
    bool on_gil = snapshot->syscall == SYS_futex &&
                  snapshot->syscall_arguments[0] - own->gil < PYTHON_GIL_SIZE;
    return on_gil || (*holder && is_taking_gil(python, snapshot)) ? PYTHON_GIL_AWAITED
                                                                  : PYTHON_GIL_UNUSED;
}

bool python_is_loaded(struct process *process)
{
    return python_process_of(process) != NULL;
}

static void describe_process(struct collection *collection, size_t index, struct process_row *row)
{
    struct python_process *python =
        row->problem ? NULL : python_process_of(collection->processes[index]);
    if (!python)
        return;
    /* Looking in sys takes too long for a quick sample. */
    const bool is_thorough = collection->request->contents & SAMPLE_CALLS;
    python->fatal_exception = is_thorough ? python_fatal_exception(python) : 0;
    row->flags |=
        PROCESS_PYTHON | (python->exiting || python->fatal_exception ? PROCESS_PYTHON_EXITING : 0);
    if (!python->readable)
        session_add_note(collection->session,
                         "This build of Python %s is not one that ranktree knows, so its native "
                         "frames are shown.",
                         python->version);
}

static void describe_thread(struct collection *collection, const struct snapshot *snapshot,
                            const stack_id *stacks, struct thread_row *row)
{
    (void)stacks;
    python_describe_exception(python_process_of(snapshot->process), snapshot, collection->session,
                              row);
    pid_t holder;
    enum python_gil gil =
        snapshot->frame_count ? python_thread_gil(snapshot, &holder) : PYTHON_GIL_UNUSED;
    row->flags |= (gil == PYTHON_GIL_HELD ? THREAD_HOLDS_GIL : 0) |
                  (gil == PYTHON_GIL_AWAITED ? THREAD_AWAITS_GIL : 0);
}

const struct collector python_collector = {
    .describe_process = describe_process,
    .describe_thread = describe_thread,
    .prepare = python_prepare,
    .needs_stop = python_is_loaded,
    .capture = python_capture,
    .mix_frames = mix_frames,
};
