/* Puts a thread's Python frames among its native ones. */
#include "collectors/python/interpreter.h"

#include "base/text.h"

struct merge {
    struct python_process *python;
    const struct snapshot *snapshot;
    const struct python_thread *thread;
    python_frame_list *out;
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
        array_push(merge->out, (struct python_frame){NULL, code->function, code->file, line});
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
        array_push(merge->out, (struct python_frame){.native = frame});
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

bool python_stack(const struct snapshot *snapshot, python_frame_list *frames)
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
