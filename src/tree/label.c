#include "tree/label.h"

#include "base/short_name.h"
#include "base/text.h"

#include <inttypes.h>

enum { GIL_RANKS_WIDTH = 24 };

uint64_t frame_offset_at(const struct frame *frame, enum detail detail)
{
    return frame->offset - (detail == DETAIL_FUNCTION ? frame->function_offset : 0);
}

static void append_address(struct buffer *out, const struct session *session,
                           const struct frame *frame, enum detail detail)
{
    const char *path = session_string(session, session_module(session, frame->module)->path);
    buffer_puts(out, text_basename(path));
    if (frame->offset)
        buffer_printf(out, "%s0x%" PRIx64, *path ? "+" : "", frame_offset_at(frame, detail));
    else if (!*path)
        buffer_puts(out, "??");
}

void frame_append_name(struct buffer *out, const struct session *session, const struct frame *frame,
                       enum detail detail, bool shorten)
{
    const char *function = session_string(session, frame->function);
    if (!*function) {
        append_address(out, session, frame, detail);
        return;
    }
    if (shorten)
        short_name_append(out, function);
    else
        buffer_puts(out, function);
    if (frame->flags & FRAME_REGION)
        buffer_puts(out, " (OpenMP region)");
    if (detail == DETAIL_PC && frame->function_offset && !(frame->flags & FRAME_INLINED)) {
        buffer_printf(out, "+0x%" PRIx32, frame->function_offset);
    } else if (detail >= DETAIL_PC && frame->offset && !(frame->flags & FRAME_PYTHON)) {
        buffer_puts(out, " at ");
        append_address(out, session, frame, detail);
    }
}

void frame_append_source_location(struct buffer *out, const struct session *session,
                                  const struct frame *frame)
{
    if (frame->file && frame->line)
        buffer_printf(out, "%s:%" PRIu32, text_basename(session_string(session, frame->file)),
                      frame->line);
}

void step_append_name(struct buffer *out, const struct tree *tree, const struct step *step,
                      bool shorten)
{
    if (step->sentence)
        buffer_puts(out, tree_sentence(tree, step));
    else
        frame_append_name(out, tree->session, session_frame(tree->session, step->frame),
                          tree->options.detail, shorten);
}

void step_append_label(struct buffer *out, const struct tree *tree, const struct step *step)
{
    const struct frame *frame = session_frame(tree->session, step->frame);
    step_append_name(out, tree, step, true);
    if (frame->file && frame->line && !step->lines_differ) {
        buffer_puts(out, "  ");
        frame_append_source_location(out, tree->session, frame);
    }
    if (step->most_calls > step->least_calls)
        buffer_printf(out, "  [%" PRIu32 " to %" PRIu32 " calls folded]", step->least_calls,
                      step->most_calls);
    else if (step->most_calls > 1)
        buffer_printf(out, "  [%" PRIu32 " calls folded]", step->most_calls);
    if (step->frames_cut)
        buffer_printf(out, "  [%" PRIu32 " frame%s cut]", step->frames_cut,
                      text_plural(step->frames_cut));
}

struct rankset gil_ranks_at(const struct tree *tree, uint32_t node, enum thread_flags flag)
{
    struct rankset found = {0};
    const struct tree_class *class = tree_class_at(tree, node);
    if (!class || !(class->thread_flags & flag))
        return found;
    const struct rankset ranks = tree_ranks(tree, class->ranks);
    rankset_each (rank, &ranks)
        rows_each (thread, &tree_last_sample(tree)->threads, rank)
            if ((thread->flags & flag) && tree_node_of_thread(tree, thread) == node)
                rankset_add(&found, rank);
    return found;
}

static void append_gil_mark(struct buffer *out, const struct tree *tree, uint32_t node,
                            enum thread_flags flag, const char *words)
{
    AUTO_RANKSET ranks = gil_ranks_at(tree, node, flag);
    if (rankset_is_empty(&ranks))
        return;
    buffer_printf(out, "  [%s", words);
    if (rankset_size(&ranks) < tree->nodes.items[node].count) {
        buffer_puts(out, ": ");
        rankset_format(out, &ranks, GIL_RANKS_WIDTH);
    }
    buffer_putc(out, ']');
}

void gil_append_label(struct buffer *out, const struct tree *tree, uint32_t node)
{
    append_gil_mark(out, tree, node, THREAD_HOLDS_GIL, "holds the GIL");
    append_gil_mark(out, tree, node, THREAD_AWAITS_GIL, "waits for the GIL");
}
