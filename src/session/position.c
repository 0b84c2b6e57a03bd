#include "session/position.h"

#include "base/text.h"

struct frame_facts {
    const struct runtime *owner;
    const struct mpi_call *call;
    enum familiarity familiarity;
    bool enters_handler, exits;
};

static const char *module_path(const struct session *session, const struct frame *frame)
{
    return session_string(session, session_module(session, frame->module)->path);
}

/* A frame's flags say only whether it is MPI's or the system's. Its names tell which runtime's. */
static const struct runtime *frame_owner(const struct session *session, const struct frame *frame)
{
    if (frame->flags & FRAME_MPI)
        return runtime_with_role(ROLE_MPI);
    const struct runtime *owner = runtime_of_file(module_path(session, frame));
    if (runtime_is_opaque(owner) || owner->role == ROLE_OPENMP)
        return owner;
    owner = runtime_of_function(session_string(session, frame->function));
    if (runtime_is_opaque(owner))
        return owner;
    return runtime_with_role(frame_is_application(frame) ? ROLE_APPLICATION : ROLE_SYSTEM);
}

static bool is_header(const char *file)
{
    return text_starts_with(file, "/usr/include/") || strstr(file, "/include/c++/") ||
           (strstr(file, "/include/") && path_is_installed(file));
}

/* Of a frame that no runtime owns. */
static enum familiarity application_familiarity(const struct session *session,
                                                const struct frame *frame)
{
    const char *file = session_string(session, frame->file);
    if (!frame->function)
        return FRAME_NAMELESS;
    if (!*file)
        return FRAME_NAMED;
    if (is_header(file))
        return FRAME_IN_HEADER;
    const bool installed = frame->flags & FRAME_PYTHON
                               ? python_file_is_installed(file)
                               : path_is_installed(module_path(session, frame));
    return installed ? FRAME_IN_PACKAGE : FRAME_WITH_SOURCE;
}

static struct frame_facts frame_examine(const struct session *session, const struct frame *frame)
{
    const char *function = session_string(session, frame->function);
    struct frame_facts facts = {
        .owner = frame_owner(session, frame),
        .call = frame->flags & FRAME_MPI_CALL ? mpi_call_find(function) : NULL,
        .enters_handler =
            frame->flags & FRAME_MARKER && text_equal(function, SIGNAL_HANDLER_MARKER),
    };
    facts.exits = facts.owner->role == ROLE_SYSTEM && text_equal(function, "exit");
    if (facts.owner->role == ROLE_APPLICATION)
        facts.familiarity = application_familiarity(session, frame);
    return facts;
}

enum familiarity frame_familiarity(const struct session *session, const struct frame *frame)
{
    return frame_examine(session, frame).familiarity;
}

/* A dump may not say which file a frame is of; that counts as the program. */
static bool is_in_program(const struct session *session, const struct frame *frame)
{
    const char *path = module_path(session, frame);
    const char *name = text_basename(path);
    return !(frame->flags & FRAME_PYTHON) && !text_ends_with(name, ".so") &&
           !strstr(name, ".so.") && runtime_of_file(path)->role == ROLE_APPLICATION;
}

bool frame_is_own(const struct session *session, const struct frame *frame)
{
    const enum familiarity familiarity = frame_familiarity(session, frame);
    return familiarity == FRAME_WITH_SOURCE ||
           ((familiarity == FRAME_NAMED || familiarity == FRAME_IN_PACKAGE) &&
            is_in_program(session, frame));
}

bool frame_needs_debug_option(const struct session *session, const struct frame *frame)
{
    return !frame->line && frame->module && frame_is_application(frame) &&
           is_in_program(session, frame) && !path_is_installed(module_path(session, frame));
}

static void follow_routine(struct stack_position *position, const struct session *session,
                           stack_id stack)
{
    const struct frame *frame = session_stack_frame(session, stack);
    const struct frame *last = session_stack_frame(session, position->routine);
    const bool last_is_own = position->routine && frame_is_application(last);
    if (frame->flags & FRAME_MPI) {
        position->routine_in_mpi = true;
        if (!position->routine_call && frame->flags & FRAME_MPI_CALL)
            position->routine_call = stack;
        if (!last_is_own)
            position->routine = 0;
    } else if (frame_is_application(frame) && frame->function) {
        position->routine = stack;
        position->routine_call = 0;
        position->routine_in_mpi = false;
    } else if (!position->routine_in_mpi && !(frame->flags & FRAME_MARKER) &&
               (!last_is_own || (frame_is_application(frame) && !last->function))) {
        position->routine = stack;
    }
}

/* `of_site` is the familiarity of the site so far. */
static void descend(struct stack_position *position, const struct session *session, stack_id stack,
                    const struct frame_facts *frame, enum familiarity of_site)
{
    follow_routine(position, session, stack);
    position->in_handler |= frame->enters_handler;
    position->is_exiting |= frame->exits;
    if (position->at.is_final)
        return;
    if (position_enter(&position->at, frame->owner)) {
        if (position->call)
            position->enclosing = position->call;
        position->call = NULL;
        if (frame->familiarity >= of_site)
            position->site = stack;
    } else if (position->at.opaque) {
        position->opaque_call = stack;
    } else if (!position->call) {
        position->call = frame->call;
    }
}

struct stack_position *positions_create(const struct session *session)
{
    uint32_t frame_count = session_pool_limit(session, POOL_FRAME);
    AUTO_FREE struct frame_facts *frames = xcalloc(frame_count, sizeof *frames);
    for (frame_id id = 1; id < frame_count; id++)
        frames[id] = frame_examine(session, session_frame(session, id));

    uint32_t stack_count = session_pool_limit(session, POOL_STACK);
    struct stack_position *positions = xcalloc(stack_count, sizeof *positions);
    for (stack_id id = 1; id < stack_count; id++) {
        const struct stack *stack = session_stack(session, id);
        positions[id] = positions[stack->caller]; /* a caller's id is always lower */
        frame_id site = session_stack(session, positions[id].site)->frame;
        descend(&positions[id], session, id, &frames[stack->frame], frames[site].familiarity);
    }
    return positions;
}

stack_id sample_rank_stack(const struct sample *sample, uint32_t rank)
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
