#include "timeline/doing.h"

#include "base/text.h"
#include "tree/label.h"

stack_id doing_stack(const struct sample *sample, uint32_t rank)
{
    const struct thread_row *first = sample_main_thread(sample, rank);
    if (!first)
        first = rows_find(&sample->threads, rank);
    if (!first)
        return 0;
    if (first->wait_kind == THREAD_WAIT_JOIN)
        rows_each (thread, &sample->threads, rank)
            if (thread->tid == first->waits_for_tid && thread->stack)
                return thread->stack;
    return first->stack;
}

struct doing doing_of_stack(const struct session *session, stack_id stack)
{
    struct doing doing = {0};
    const struct frame *stripped = NULL, *system = NULL;
    for (; stack && !doing.routine; stack = session_stack(session, stack)->caller) {
        const struct frame *frame = session_stack_frame(session, stack);
        if (frame->flags & FRAME_MPI) {
            doing.kind = DOING_MPI;
            doing.call = frame->flags & FRAME_MPI_CALL ? frame : doing.call;
            stripped = NULL;
        } else if (!frame_is_application(frame)) {
            system = system || frame->flags & FRAME_MARKER ? system : frame;
        } else if (frame->function) {
            doing.routine = frame;
        } else if (!stripped) {
            stripped = frame;
        }
    }
    if (!doing.routine)
        doing.routine = stripped || doing.kind == DOING_MPI ? stripped : system;
    if (doing.routine && doing.kind != DOING_MPI)
        doing.kind = DOING_ROUTINE;
    return doing;
}

void doing_append_routine(struct buffer *out, const struct session *session,
                          const struct doing *doing)
{
    const struct frame *frame = doing->routine;
    if (!frame)
        return;
    /* With its offset, every instruction of stripped code would be a routine of its own. */
    const char *path = session_string(session, session_module(session, frame->module)->path);
    if (frame->function || !*path)
        frame_append_name(out, session, frame, DETAIL_FUNCTION, true);
    else
        buffer_printf(out, "%s (no symbols)", text_basename(path));
}

void doing_append_name(struct buffer *out, const struct session *session, const struct doing *doing)
{
    if (doing->kind == DOING_ROUTINE)
        doing_append_routine(out, session, doing);
    else if (doing->call)
        buffer_puts(out, session_string(session, doing->call->function));
    else
        buffer_puts(out, doing->kind == DOING_MPI ? "MPI (call not known)" : "(not sampled)");
}
