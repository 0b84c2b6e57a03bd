/* Puts a thread's Python frames among its native ones. */
#include "collectors/python/interpreter.h"

#include "base/text.h"
#include "collectors/python/lines.h"

struct weave {
    struct python_process *python;
    const struct snapshot *snapshot;
    const struct python_thread *thread;
    python_frame_list *out;
    size_t next;        /* the first Python frame not yet placed */
    size_t spare_loops; /* before 3.11: innermost evaluation loops that have no frame just now */
    uint64_t loop_size; /* the stack that one evaluation loop takes, where symbols are missing */
};

static bool in_interpreter_file(const struct weave *weave, const struct native_frame *frame)
{
    return frame->module && frame->module->object == weave->python->object;
}

static bool is_interpreter_frame(const struct weave *weave, const struct native_frame *frame)
{
    if (!in_interpreter_file(weave, frame))
        return false;
    return !weave->python->embedded || (frame->symbol && (text_starts_with(frame->symbol, "Py") ||
                                                          text_starts_with(frame->symbol, "_Py")));
}

static bool is_loop(const struct weave *weave, const struct native_frame *frame)
{
    if (!in_interpreter_file(weave, frame))
        return false;
    if (frame->symbol)
        return text_starts_with(frame->symbol, "_PyEval_EvalFrameDefault");
    return weave->loop_size && frame->cfa - frame->sp == weave->loop_size;
}

static size_t count_loops(const struct weave *weave, const struct native_frame **last)
{
    size_t count = 0;
    for (size_t i = 0; i < weave->snapshot->frame_count; i++) {
        if (is_loop(weave, &weave->snapshot->frames[i])) {
            *last = &weave->snapshot->frames[i];
            count++;
        }
    }
    return count;
}

/* Before 3.11 each Python frame has an evaluation loop of its own, and they pair off in order. */
static bool pair_loops(struct weave *weave)
{
    size_t wanted = weave->thread->frames.count;
    const struct native_frame *loop = NULL;
    size_t count = count_loops(weave, &loop);
    if (count < wanted && loop && loop->cfa) {
        /* In a stripped file the loop's rarely run half has no symbol, but the same frame size. */
        weave->loop_size = loop->cfa - loop->sp;
        count = count_loops(weave, &loop);
    }
    if (!weave->snapshot->is_complete)
        return count <= wanted;
    weave->spare_loops = count - wanted;
    return count == wanted || count == wanted + 1;
}

static bool place_next(struct weave *weave)
{
    const struct raw_frame *raw = &weave->thread->frames.items[weave->next++];
    const struct python_code *code = python_code_at(weave->python, raw->code);
    if (code && code->function) {
        struct python_lines lines = {weave->python->layout.minor, code->first_line, code->lines,
                                     code->lines_size};
        array_push(weave->out, (struct python_frame){NULL, code->function, code->file,
                                                     python_line_at(&lines, raw->position)});
    }
    /* A frame that is being entered or left may be half built; any other spoils the stack. */
    return code || weave->next == 1;
}

static bool runs_next(const struct weave *weave, const struct native_frame *frame)
{
    if (weave->next == weave->thread->frames.count)
        return false;
    uint64_t anchor = weave->thread->frames.items[weave->next].anchor;
    return anchor >= frame->sp && anchor < frame->cfa && in_interpreter_file(weave, frame);
}

static bool place_frames_of(struct weave *weave, const struct native_frame *frame)
{
    size_t first = weave->next;
    bool sound = true;
    if (weave->python->layout.minor >= 11) {
        while (sound && runs_next(weave, frame))
            sound = place_next(weave);
    } else if (is_loop(weave, frame)) {
        if (weave->spare_loops > 0)
            weave->spare_loops--;
        else
            sound = place_next(weave);
    }
    if (weave->next == first && !is_interpreter_frame(weave, frame))
        array_push(weave->out, (struct python_frame){.native = frame});
    return sound;
}

static bool weave_frames(struct weave *weave)
{
    if (weave->python->layout.minor < 11 && !pair_loops(weave))
        return false;
    for (size_t i = 0; i < weave->snapshot->frame_count; i++)
        if (!place_frames_of(weave, &weave->snapshot->frames[i]))
            return false;
    /* Where the native stack was cut short, Python still knows the callers. */
    while (weave->next < weave->thread->frames.count)
        if (weave->snapshot->is_complete || !place_next(weave))
            return false;
    return true;
}

bool python_stack(const struct snapshot *snapshot, python_frame_list *frames)
{
    if (!python_process_of(snapshot->process))
        python_discover(snapshot);
    struct python_process *python = python_process_of(snapshot->process);
    const struct python_thread *thread = python ? python_thread_of(python, snapshot->tid) : NULL;
    if (!thread || thread->frames.count == 0)
        return false;
    size_t start = frames->count;
    struct weave weave = {.python = python, .snapshot = snapshot, .thread = thread, .out = frames};
    if (weave_frames(&weave))
        return true;
    frames->count = start;
    return false;
}
