#include "collectors/python/python.h"
#include "sampler/rows/rows.h"
#include "sampler/unwind/unwind.h"

void rows_begin(struct host_cache *host)
{
    array_each (file, &host->files) {
        (*file)->session_id = 0;
        rule_cache_begin_sample((*file)->rules);
    }
}

static module_id add_module(struct session *session, const struct loaded_module *loaded)
{
    struct module_file *file = loaded->file;
    if (file->session_id)
        return file->session_id;
    struct module module = {
        .path = session_add_string(session, file->path),
        .flags = loaded->is_executable ? MODULE_EXECUTABLE : 0,
    };
    if (file->object) {
        module.build_id = session_add_string(session, object_build_id(file->object));
        module.size = object_size(file->object);
        module.modified = object_mtime(file->object);
    }
    return file->session_id = session_add_module(session, &module);
}

static frame_id add_marker(struct session *session, const char *text)
{
    struct frame frame = {.function = session_add_string(session, text), .flags = FRAME_MARKER};
    return session_add_frame(session, &frame);
}

stack_id rows_add_marker(struct session *session, const char *text)
{
    return session_add_stack(session, 0, add_marker(session, text));
}

static frame_id add_native(struct session *session, const struct native_frame *native)
{
    struct frame_rule *rule = frame_rule_of(native);
    bool is_exact = native->pc == native->lookup_pc;
    if (rule && rule->is_signal_return)
        return add_marker(session, "<signal handler>");
    if (rule && rule->session_id && !is_exact)
        return rule->session_id;
    struct frame frame = {.offset = native->pc, .flags = is_exact ? FRAME_EXACT : 0};
    if (native->module) {
        frame.offset -= native->module->bias;
        frame.module = add_module(session, native->module);
    }
    if (native->symbol) {
        frame.function = session_add_string(session, native->symbol);
        frame.function_offset = (uint32_t)(native->pc - native->symbol_start);
    }
    /* The pc of a call through NULL would otherwise give the empty frame. */
    frame_id id = native->pc ? session_add_frame(session, &frame)
                             : add_marker(session, "<call through a null pointer>");
    if (rule && !is_exact)
        rule->session_id = id;
    return id;
}

static frame_id add_python(struct session *session, const struct python_frame *mixed)
{
    struct frame frame = {
        .function = session_add_string(session, mixed->function),
        .file = session_add_string(session, mixed->file),
        .line = mixed->line,
        .flags = FRAME_PYTHON,
    };
    return session_add_frame(session, &frame);
}

stack_id rows_add_stack(struct session *session, const struct snapshot *snapshot, stack_id *ends)
{
    stack_id stack = 0;
    python_frame_list mixed = {0};
    bool is_mixed = python_stack(snapshot, &mixed);
    for (size_t i = is_mixed ? mixed.count : snapshot->frame_count; i-- > 0;) {
        const struct native_frame *native = is_mixed ? mixed.items[i].native : &snapshot->frames[i];
        frame_id frame =
            native ? add_native(session, native) : add_python(session, &mixed.items[i]);
        stack = session_add_stack(session, stack, frame);
        if (ends && native)
            ends[native - snapshot->frames] = stack;
    }
    array_free(&mixed);
    return stack;
}
