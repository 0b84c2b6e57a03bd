#include "symbols/frame_rules.h"

#include "base/text.h"
#include "runtimes/libraries.h"
#include "runtimes/mpi_names.h"

static const char *module_path(const struct session *session, const struct frame *frame)
{
    const char *path = session_string(session, session_module(session, frame->module)->path);
    return path[0] ? path : NULL;
}

static uint32_t owner_flags(const struct session *session, const struct frame *frame)
{
    const char *path = module_path(session, frame);
    const struct runtime *owner =
        frame->flags & FRAME_PYTHON
            ? runtime_of_python_file(session_string(session, frame->file))
            : runtime_of_code(path, session_string(session, frame->function));
    if (runtime_is_mpi(owner) || owner->role == ROLE_MPI_MODULE)
        return FRAME_MPI;
    /* A device call that is linked into the application stays in sight, with its lines. */
    bool is_linked_in = runtime_is_opaque(owner) && owner != runtime_of_file(path);
    return owner->role == ROLE_APPLICATION || is_linked_in ? 0 : FRAME_SYSTEM;
}

/* Frames of a binding that are not named like the call: mpi4py's, and the old C++ one's. */
static bool is_binding(const struct session *session, const struct frame *frame)
{
    return runtime_of_file(module_path(session, frame))->role == ROLE_MPI_MODULE ||
           text_starts_with(session_string(session, frame->function), "MPI::");
}

/* The stack that ends in the same call, if only MPI's own frames have been entered since. */
static stack_id same_call_above(const struct session *session, stack_id stack, string_id call)
{
    enum { BINDING_DEPTH_MAX = 4 };
    for (int i = 0; i < BINDING_DEPTH_MAX; i++, stack = session_stack(session, stack)->caller) {
        const struct frame *frame = session_stack_frame(session, stack);
        if (frame->flags & FRAME_MPI_CALL)
            return frame->function == call ? stack : 0;
        if (!(frame->flags & FRAME_MPI))
            break;
    }
    return 0;
}

frame_id naming_classify(struct session *session, struct frame frame)
{
    const char *call = NULL;
    if (!(frame.flags & (FRAME_MARKER | FRAME_PYTHON)))
        call = mpi_canonical_name(session_string(session, frame.function),
                                  module_path(session, &frame));
    if (call) {
        frame.function = session_add_string(session, call);
        frame.flags = (frame.flags & ~(uint32_t)FRAME_SYSTEM) | FRAME_MPI | FRAME_MPI_CALL;
    } else if (frame_is_application(&frame)) {
        frame.flags |= owner_flags(session, &frame);
    }
    return session_add_frame(session, &frame);
}

stack_id naming_push_classified(struct session *session, stack_id caller, frame_id id)
{
    const struct frame *frame = session_frame(session, id);
    if (frame->flags & FRAME_MPI_CALL) {
        stack_id outer = same_call_above(session, caller, frame->function);
        if (outer)
            return outer;
        while (is_binding(session, session_stack_frame(session, caller)))
            caller = session_stack(session, caller)->caller;
    }
    return session_add_stack(session, caller, id);
}

stack_id naming_push(struct session *session, stack_id caller, struct frame frame)
{
    return naming_push_classified(session, caller, naming_classify(session, frame));
}
