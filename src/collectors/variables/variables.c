#include "collectors/variables/variables.h"

#include "collectors/variables/scope.h"
#include "collectors/variables/value.h"
#include "runtimes/libraries.h"
#include "sampler/unwind/unwind.h"

/* Of a deep recursion, the two ends are read. */
enum { INNERMOST_FRAMES = 48, OUTERMOST_FRAMES = 16 };

struct chosen_frame {
    struct debug_frame debug;
    struct scope *scope;
};

static bool is_application(const struct native_frame *frame)
{
    return frame->module && frame->module->object &&
           runtime_of_file(frame->module->path)->role == ROLE_APPLICATION;
}

static size_t choose_frames(const struct snapshot *snapshot, const stack_id *stacks,
                            struct chosen_frame *chosen)
{
    size_t count = 0;
    struct frame_cursor cursor = {0};
    for (size_t i = 0; i < snapshot->frame_count; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        if (!stacks[i] ||
            (count >= INNERMOST_FRAMES && snapshot->frame_count - i > OUTERMOST_FRAMES) ||
            !is_application(frame))
            continue;
        struct scope *scope = scope_at(snapshot->process, frame);
        if (!scope)
            continue;
        struct chosen_frame *next = &chosen[count++];
        *next = (struct chosen_frame){
            {.snapshot = snapshot, .native = frame, .scopes = &scope->scopes}, scope};
        frame_cursor_registers(&cursor, snapshot, i, &next->debug.registers);
        if (count > 1 && next[-1].debug.native == frame - 1)
            next[-1].debug.caller = &next->debug;
    }
    return count;
}

static void add_frame(struct session *session, const struct chosen_frame *frame, stack_id stack)
{
    const struct snapshot *snapshot = frame->debug.snapshot;
    array_each (variable, &frame->scope->variables) {
        struct value_writer writer = {.frame = &frame->debug, .fortran = frame->scope->fortran};
        value_write_variable(&writer, &variable->die, variable->is_parameter);
        struct variable_row row = {
            .rank = process_rank(snapshot->process),
            .tid = (uint32_t)snapshot->tid,
            .stack = stack,
            .name = session_add_string(session, variable->name),
            .type = session_add_string(session, variable->type_name),
            .value = session_add_string(session, buffer_text(&writer.text)),
            .number = writer.number,
            .kind = (uint8_t)writer.kind,
            .is_parameter = variable->is_parameter,
            .has_nan = writer.has_nan,
            .inlined_below = variable->inlined_below,
        };
        array_push(&session_last_sample(session)->variables, row);
        buffer_free(&writer.text);
    }
}

void variables_add(struct session *session, const struct snapshot *snapshot, const stack_id *stacks)
{
    struct chosen_frame chosen[INNERMOST_FRAMES + OUTERMOST_FRAMES];
    scope_cache_trim(snapshot->process);
    size_t count = choose_frames(snapshot, stacks, chosen);
    for (size_t i = 0; i < count; i++)
        add_frame(session, &chosen[i], stacks[chosen[i].debug.native - snapshot->frames]);
}
