#include "tree/label.h"

#include "base/short_name.h"
#include "base/text.h"
#include "session/position.h"

#include <inttypes.h>

enum { GIL_RANKS_WIDTH = 24, NAMED_LIBRARIES = 3, SHORTEST_END = 16 };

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

void step_append_lines(struct buffer *out, const struct tree *tree, const struct step *step)
{
    struct frame lowest = *session_frame(tree->session, step->frame);
    lowest.line = step->lines_differ ? step->lines[0] : lowest.line;
    frame_append_source_location(out, tree->session, &lowest);
    for (size_t i = 1; lowest.file && i < STEP_LINES && step->lines[i]; i++) {
        if (i + 1 < STEP_LINES)
            buffer_printf(out, ",%" PRIu32, step->lines[i]);
        else
            buffer_puts(out, ",...");
    }
}

void step_append_notes(struct buffer *out, const struct tree *tree, const struct step *step)
{
    if (session_frame(tree->session, step->frame)->flags & FRAME_GUESSED)
        buffer_puts(out, "  [less certain]");
    if (step->most_calls > step->least_calls)
        buffer_printf(out, "  [%" PRIu32 " to %" PRIu32 " calls folded]", step->least_calls,
                      step->most_calls);
    else if (step->most_calls > 1)
        buffer_printf(out, "  [%" PRIu32 " calls folded]", step->most_calls);
    if (step->frames_cut)
        buffer_printf(out, "  [%" PRIu32 " frame%s cut]", step->frames_cut,
                      text_plural(step->frames_cut));
}

void step_append_label(struct buffer *out, const struct tree *tree, const struct step *step)
{
    const struct frame *frame = session_frame(tree->session, step->frame);
    step_append_name(out, tree, step, true);
    if (frame->file && frame->line && !step->lines_differ) {
        buffer_puts(out, "  ");
        frame_append_source_location(out, tree->session, frame);
    }
    step_append_notes(out, tree, step);
}

void node_append_calling_line(struct buffer *out, const struct tree *tree, uint32_t node)
{
    const frame_id caller = tree->nodes.items[node].called_from;
    if (!caller)
        return;
    buffer_puts(out, "  from ");
    frame_append_source_location(out, tree->session, session_frame(tree->session, caller));
}

/* A Python package, or a file's name without ".so" and its version. The caller frees it. */
static char *library_name(const struct session *session, const struct frame *frame)
{
    static const char packages[] = "-packages/";
    const bool is_script = frame->flags & FRAME_PYTHON;
    const char *path = session_string(
        session, is_script ? frame->file : session_module(session, frame->module)->path);
    const char *package = strstr(path, packages);
    if (package)
        return xstrndup(package + strlen(packages), strcspn(package + strlen(packages), "/."));
    if (is_script || strstr(path, "/lib-dynload/"))
        return xstrdup("Python");
    if (frame_familiarity(session, frame) == FRAME_IN_HEADER)
        return xstrdup("headers");
    const char *name = *path ? text_basename(path) : "libraries";
    const char *suffix = strstr(name, ".so");
    return xstrndup(name, suffix ? (size_t)(suffix - name) : strlen(name));
}

void run_append_libraries(struct buffer *out, const struct tree *tree, uint32_t first,
                          uint32_t last)
{
    struct intern names = {0};
    buffer_printf(out, "%" PRIu32 " frames in", last - first + 1);
    for (uint32_t node = first, known = 0; node <= last && known <= NAMED_LIBRARIES; node++) {
        const struct frame *frame =
            session_frame(tree->session, tree->nodes.items[node].step.frame);
        AUTO_FREE char *name = library_name(tree->session, frame);
        if (intern_add(&names, name, strlen(name)) <= known)
            continue;
        buffer_printf(out, "%s %s", known ? "," : "", known < NAMED_LIBRARIES ? name : "...");
        known++;
    }
    intern_free(&names);
}

static bool has_name(const struct tree *tree, uint32_t node)
{
    return session_frame(tree->session, tree->nodes.items[node].step.frame)->function;
}

void run_append_ends(struct buffer *out, const struct tree *tree, uint32_t first, uint32_t last,
                     size_t room)
{
    while (first < last && !has_name(tree, first))
        first++;
    while (last > first && !has_name(tree, last))
        last--;
    const size_t start = out->length;
    const uint32_t ends[] = {first, last};
    for (size_t i = 0; i < 1U + (last > first) && has_name(tree, first); i++) {
        const size_t before = out->length;
        buffer_puts(out, i ? " ... " : ": ");
        step_append_name(out, tree, &tree->nodes.items[ends[i]].step, true);
        if (out->length - start <= room)
            continue;
        /* The first name is what tells one branch from another, so a part of it is kept. */
        const bool keeps_part = i == 0 && room >= SHORTEST_END;
        buffer_truncate(out, keeps_part ? start + room - strlen("...") : before);
        buffer_puts(out, keeps_part ? "..." : "");
        return;
    }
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

static bool gil_is_awaited(const struct sample *sample, uint32_t rank)
{
    rows_each (thread, &sample->threads, rank)
        if (thread->flags & THREAD_AWAITS_GIL)
            return true;
    return false;
}

static void append_gil_mark(struct buffer *out, const struct tree *tree, uint32_t node,
                            enum thread_flags flag, const char *words)
{
    AUTO_RANKSET flagged = gil_ranks_at(tree, node, flag);
    AUTO_RANKSET ranks = {0};
    rankset_each (rank, &flagged)
        if (gil_is_awaited(tree_last_sample(tree), rank))
            rankset_add(&ranks, rank);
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
