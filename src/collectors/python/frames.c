/* Follows a thread's chain of Python frames. It runs while the thread is held, so it reads no text.
 */
#include "collectors/python/interpreter.h"

#include <string.h>

enum {
    FRAMES_MAX = 200000,
    OWNED_BY_C_STACK = 3, /* this and above: a marker that the evaluation loop keeps as a local */
};

static bool read_field(struct python_process *python, uint64_t address, void *value, size_t size)
{
    uint64_t page = address & ~(uint64_t)(PYTHON_PAGE_SIZE - 1);
    if (!page || address - page + size > PYTHON_PAGE_SIZE)
        return false;
    if (page != python->page_address) {
        bool read = process_read(python->process, page, python->page, PYTHON_PAGE_SIZE);
        python->page_address = read ? page : 0;
        if (!read)
            return false;
    }
    memcpy(value, python->page + (address - page), size);
    return true;
}

static uint64_t read_pointer(struct python_process *python, uint64_t address)
{
    uint64_t value = 0;
    return read_field(python, address, &value, sizeof value) ? value : 0;
}

static uint64_t bytecode_start(struct python_process *python, uint64_t frame, uint64_t code)
{
    const struct python_layout *layout = &python->layout;
    uint32_t copy = 0;
    if (layout->frame.copy)
        read_field(python, frame + layout->frame.copy, &copy, sizeof copy);
    if (copy == 0)
        return code + layout->code.bytecode;
    uint64_t copies = python_word(python, code + layout->code.copies); /* a count, then pointers */
    return python_word(python, copies + sizeof(uint64_t) * (1 + (uint64_t)copy));
}

static struct raw_frame read_frame(struct python_process *python, uint64_t frame)
{
    const struct python_layout *layout = &python->layout;
    struct raw_frame raw = {.address = frame,
                            .code = read_pointer(python, frame + layout->frame.code) &
                                    ~(uint64_t)PYTHON_REFERENCE_TAG_BITS};
    if (layout->minor >= 11) {
        uint64_t instruction = read_pointer(python, frame + layout->frame.instruction);
        raw.position = (int64_t)(instruction - bytecode_start(python, frame, raw.code));
        return raw;
    }
    int32_t last = -1;
    read_field(python, frame + layout->frame.instruction, &last, sizeof last);
    raw.position = layout->minor == 10 ? 2 * (int64_t)last : last;
    return raw;
}

static void anchor_latest(struct python_thread *thread, uint64_t anchor)
{
    for (size_t i = thread->frames.count; i > 0 && !thread->frames.items[i - 1].anchor; i--)
        thread->frames.items[i - 1].anchor = anchor;
}

void python_read_frames(struct python_process *python, struct python_thread *thread)
{
    const struct python_layout *layout = &python->layout;
    python->page_address = 0;
    thread->frames.count = 0;
    uint64_t frame = python_word(python, thread->state + layout->thread.frame);
    uint64_t c_frame = layout->c_frame.previous ? frame : 0;
    if (c_frame)
        frame = python_word(python, c_frame + layout->c_frame.frame);
    for (int steps = 0; frame; steps++) {
        if (steps == FRAMES_MAX) {
            thread->frames.count = 0;
            return;
        }
        uint8_t entry = 0;
        if (layout->frame.entry)
            read_field(python, frame + layout->frame.entry, &entry, sizeof entry);
        if (layout->minor >= 12 && entry >= OWNED_BY_C_STACK)
            anchor_latest(thread, frame);
        else
            array_push(&thread->frames, read_frame(python, frame));
        if (layout->minor == 11 && entry) {
            anchor_latest(thread, c_frame);
            c_frame = python_word(python, c_frame + layout->c_frame.previous);
        }
        frame = read_pointer(python, frame + layout->frame.previous);
    }
}
