#include "collectors/variables/python_frames.h"

#include "base/text.h"
#include "collectors/python/locals.h"
#include "collectors/variables/frames.h"
#include "runtimes/libraries.h"
#include "session/session.h"

struct python_frame {
    const struct raw_frame *raw;
    const char *function;
    bool is_installed;
    stack_id stack;
    uint64_t globals;
};

typedef ARRAY(struct python_frame) python_frame_list;

/* The session's Python frames are the thread's, in the same order. */
static stack_id next_python_stack(const struct session *session, stack_id *rest)
{
    while (*rest && !(session_stack_frame(session, *rest)->flags & FRAME_PYTHON))
        *rest = session_stack(session, *rest)->caller;
    const stack_id found = *rest;
    *rest = session_stack(session, found)->caller;
    return found;
}

static python_frame_list choose_frames(struct python_process *python,
                                       const struct python_thread *thread,
                                       const struct session *session, stack_id stack,
                                       enum python_choice choice)
{
    python_frame_list frames = {0};
    stack_id rest = stack;
    array_each (raw, &thread->frames) {
        const struct python_code *code = python_code_at(&python->codes, &python->memory, raw->code);
        if (!code || !code->function)
            continue;
        const struct python_frame frame = {
            raw, code->function,
            strstr(code->file, "/site-packages/") || strstr(code->file, "/dist-packages/"),
            next_python_stack(session, &rest), python_frame_globals(&python->memory, raw)};
        const bool is_left_out = frames.count >= INNERMOST_FRAMES &&
                                 array_last(&thread->frames) - raw >= OUTERMOST_FRAMES;
        if (!is_left_out && (frame.stack || !stack) &&
            !(choice == PYTHON_OWN && frame.is_installed) &&
            runtime_of_python_file(code->file)->role == ROLE_APPLICATION)
            array_push(&frames, frame);
    }
    return frames;
}

struct lister {
    const struct variable_visitor *visitor;
    const struct python_memory *memory;
    const char *scope;
    stack_id stack;
    bool hides_definitions;
};

static void offer(const struct lister *lister, const char *name, uint64_t address,
                  bool is_parameter)
{
    struct variable variable = {.name = name,
                                .scope = lister->scope,
                                .stack = lister->stack,
                                .is_parameter = is_parameter,
                                .is_per_thread = true,
                                .value.language = &python_language};
    struct python_object *object = &variable.value.python;
    if (!lister->visitor->wants(lister->visitor->context, lister->scope, name, false) ||
        !python_object_at(lister->memory, address, object))
        return;
    /* An inner function shares the variable, and an empty cell has not been assigned. */
    if (object->kind == PYTHON_CELL &&
        !python_object_at(lister->memory, python_word(lister->memory, object->body), object))
        return;
    if (!lister->hides_definitions ||
        (object->kind != PYTHON_MODULE && object->kind != PYTHON_ROUTINE))
        lister->visitor->take(lister->visitor->context, &variable);
}

static void offer_local(void *context, const char *name, uint64_t value, bool is_parameter)
{
    offer(context, name, value, is_parameter);
}

static bool offer_global(void *context, const char *name, uint64_t value)
{
    const struct lister *lister = context;
    if (!lister->hides_definitions || !text_starts_with(name, "__"))
        offer(lister, name, value, false);
    return true;
}

struct module_name {
    const struct python_memory *memory;
    struct buffer text;
};

static bool find_module_name(void *context, const char *name, uint64_t value)
{
    enum { LENGTH_MAX = 200 };
    struct module_name *found = context;
    struct python_object object;
    if (!text_equal(name, "__name__"))
        return true;
    if (python_object_at(found->memory, value, &object))
        python_object_text(&object, LENGTH_MAX, &found->text);
    return false;
}

static void offer_globals(struct lister lister, uint64_t globals)
{
    struct python_object dict;
    struct module_name name = {.memory = lister.memory};
    if (!python_object_at(lister.memory, globals, &dict))
        return;
    python_dict_each(&dict, find_module_name, &name);
    lister.scope = buffer_text(&name.text);
    python_dict_each(&dict, offer_global, &lister);
    buffer_free(&name.text);
}

void python_each_variable(const struct snapshot *snapshot, const struct session *session,
                          stack_id stack, enum python_choice choice,
                          const struct variable_visitor *visitor)
{
    struct python_process *python = python_process_of(snapshot->process);
    const struct python_thread *thread = python_thread_of(python, snapshot->tid);
    if (!thread)
        return;
    const struct python_memory *memory = &python->memory;
    AUTO_ARRAY python_frame_list frames = choose_frames(python, thread, session, stack, choice);
    array_each (frame, &frames)
        python_frame_each_local(
            memory, frame->raw, offer_local,
            &(struct lister){visitor, memory, frame->function, frame->stack, false});
    array_each (frame, &frames) {
        const struct python_frame *outer = frame + 1;
        while (outer <= array_last(&frames) && outer->globals != frame->globals)
            outer++;
        if (outer > array_last(&frames) && (choice == PYTHON_ALL || !frame->is_installed))
            offer_globals(
                (struct lister){visitor, memory, NULL, frame->stack, choice != PYTHON_ALL},
                frame->globals);
    }
}
