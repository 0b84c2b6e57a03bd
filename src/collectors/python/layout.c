/*
 * Up to 3.12 the figures are offsetof() on each version's own headers. Later versions publish their
 * offsets in _Py_DebugOffsets, at the start of _PyRuntime; the figures there are its word numbers.
 */
#include "collectors/python/objects.h"

#include "base/memory.h"

#include <string.h>

#define SHARED_LAYOUT .gil = {.holder = 8, .locked = 16}, .bytes = {.size = 16, .data = 32}
#define OLD_STRING_LAYOUT                                                                          \
    .length = 16, .state = 32, .ascii_data = 48, .wide_data = 72, .kind_bit = 2

static const struct python_layout fixed_layouts[] = {
    {
        .minor = 9,
        .runtime = {.finalizing = 16, .interpreters = 32, .gil = 352},
        .interpreter = {.next = 0, .threads = 8, .sys = 872},
        SHARED_LAYOUT,
        .thread = {.next = 8, .ident = 176, .handled = 144, .frame = 24},
        .frame = {.previous = 24, .code = 32, .instruction = 104, .globals = 48, .locals = 360},
        .code = {.type = 8, .file = 104, .name = 112, .first_line = 40, .lines = 120},
        .string = {OLD_STRING_LAYOUT},
    },
    {
        .minor = 10,
        .runtime = {.finalizing = 16, .interpreters = 32, .gil = 352},
        .interpreter = {.next = 0, .threads = 8, .sys = 872},
        SHARED_LAYOUT,
        .thread = {.next = 8, .ident = 176, .handled = 144, .frame = 24},
        .frame = {.previous = 24, .code = 32, .instruction = 96, .globals = 48, .locals = 352},
        .code = {.type = 8, .file = 104, .name = 112, .first_line = 40, .lines = 120},
        .string = {OLD_STRING_LAYOUT},
    },
    {
        .minor = 11,
        .runtime = {.finalizing = 24, .interpreters = 40, .gil = 360},
        .interpreter = {.next = 0, .threads = 16, .sys = 904},
        SHARED_LAYOUT,
        .thread = {.next = 8, .ident = 152, .handled = 120, .frame = 56},
        .c_frame = {.frame = 8, .previous = 16},
        .frame = {.previous = 48,
                  .code = 32,
                  .instruction = 56,
                  .entry = 68,
                  .globals = 8,
                  .locals = 72},
        .code =
            {.type = 8, .file = 112, .name = 120, .first_line = 72, .lines = 136, .bytecode = 184},
        .string = {OLD_STRING_LAYOUT},
    },
    {
        .minor = 12,
        .runtime = {.finalizing = 24, .interpreters = 40},
        .interpreter = {.next = 0, .threads = 72, .gil = 384, .sys = 352},
        SHARED_LAYOUT,
        .thread = {.next = 8, .ident = 136, .handled = 104, .frame = 56},
        .c_frame = {.frame = 0, .previous = 8},
        .frame =
            {.previous = 8, .code = 0, .instruction = 56, .entry = 70, .globals = 24, .locals = 72},
        .code =
            {.type = 8, .file = 112, .name = 120, .first_line = 68, .lines = 136, .bytecode = 192},
        .string = {.length = 16, .state = 32, .ascii_data = 40, .wide_data = 56, .kind_bit = 2},
    },
};

/* The word at which each part of _Py_DebugOffsets starts, and those of two fields that move. */
static const struct published_parts {
    unsigned minor;
    unsigned interpreter_gil, thread, thread_id, frame, code, object, bytes, string;
    unsigned handled; /* not published: the offset of exc_info in a thread, in bytes */
} published[] = {
    {13, .interpreter_gil = 14, .thread = 19, .thread_id = 24, .frame = 28, .code = 34,
     .object = 44, .bytes = 64, .string = 67, .handled = 120},
    {14, .interpreter_gil = 15, .thread = 22, .thread_id = 27, .frame = 31, .code = 39,
     .object = 50, .bytes = 74, .string = 77, .handled = 120},
    {15, .interpreter_gil = 15, .thread = 22, .thread_id = 30, .frame = 39, .code = 47,
     .object = 58, .bytes = 86, .string = 89, .handled = 144},
};

enum { PUBLISHED_WORDS = 93, WORD_FREE_THREADED = 2 };
enum { WIDE_STRING_EXTRA = 16, UNPUBLISHED_GLOBALS = 24 }; /* in bytes */

static bool read_published(struct process *process, uint64_t runtime,
                           const struct published_parts *parts, struct python_layout *layout)
{
    uint64_t word[PUBLISHED_WORDS];
    if (!process_read(process, runtime, word, sizeof word) || memcmp(word, "xdebugpy", 8) != 0)
        return false;
    const uint64_t *thread = word + parts->thread;
    const uint64_t *frame = word + parts->frame;
    const uint64_t *code = word + parts->code;
    const uint64_t *string = word + parts->string;
    bool copies = word[WORD_FREE_THREADED] && parts->minor >= 14;
    *layout = (struct python_layout){
        .minor = parts->minor,
        .is_free_threaded = word[WORD_FREE_THREADED],
        .runtime = {.finalizing = word[4], .interpreters = word[5]},
        .interpreter = {.next = word[8],
                        .threads = word[9],
                        .gil = word[parts->interpreter_gil],
                        .sys = word[parts->interpreter_gil - 2]},
        .gil = {.holder = word[WORD_FREE_THREADED] ? 16 : 8,
                .locked = word[WORD_FREE_THREADED] ? 24 : 16},
        .thread = {.next = thread[2],
                   .ident = word[parts->thread_id],
                   .handled = parts->handled,
                   .frame = thread[4]},
        .frame = {.previous = frame[1],
                  .code = frame[2],
                  .instruction = frame[3],
                  .entry = frame[5],
                  .globals = UNPUBLISHED_GLOBALS,
                  .locals = frame[4],
                  .copy = copies ? frame[7] : 0},
        .code = {.type = word[parts->object + 1],
                 .file = code[1],
                 .name = code[2],
                 .lines = code[4],
                 .first_line = code[5],
                 .bytecode = code[9],
                 .copies = copies ? code[10] : 0},
        .bytes = {.size = word[parts->bytes + 1], .data = word[parts->bytes + 2]},
        .string = {.state = string[1],
                   .length = string[2],
                   .ascii_data = string[3],
                   .wide_data = string[3] + WIDE_STRING_EXTRA,
                   .kind_bit = copies ? 8 : 2},
    };
    return true;
}

bool python_layout_find(struct process *process, uint64_t runtime, unsigned minor,
                        struct python_layout *layout)
{
    for (size_t i = 0; i < COUNT_OF(fixed_layouts); i++) {
        if (fixed_layouts[i].minor == minor) {
            *layout = fixed_layouts[i];
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(published); i++)
        if (published[i].minor == minor)
            return read_published(process, runtime, &published[i], layout);
    return false;
}
