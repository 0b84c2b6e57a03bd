#include "sampler/rows/rows.h"

#include "runtimes/functions.h"
#include "sampler/process/jit_objects.h"
#include "sampler/process/perf_map.h"
#include "sampler/process/state.h"
#include "sampler/unwind/unwind.h"

#include <limits.h>

static module_id add_module(struct session *session, const struct loaded_module *loaded)
{
    struct loaded_module *file = loaded->file;
    if (file->session_id)
        return file->session_id;
    struct module module = {
        .path = session_add_string(session, loaded->path),
        .flags = loaded->is_executable ? MODULE_EXECUTABLE : 0,
    };
    if (loaded->object) {
        module.build_id = session_add_string(session, object_build_id(loaded->object));
        module.size = object_size(loaded->object);
        module.modified = object_mtime(loaded->object);
    }
    return file->session_id = session_add_module(session, &module);
}

static frame_id add_marker(struct session *session, const char *text)
{
    struct frame frame = {.function = session_add_string(session, text), .flags = FRAME_MARKER};
    return session_add_frame(session, &frame);
}

static frame_id add_native(struct session *session, const struct native_frame *native)
{
    struct pc_info *info = frame_pc_info(native);
    bool is_exact = native->pc == native->lookup_pc;
    if (native->is_signal_return)
        return add_marker(session, SIGNAL_HANDLER_MARKER);
    bool is_plain = info && !is_exact && !native->is_guessed && native->symbol == info->symbol.name;
    if (is_plain && info->session_id)
        return info->session_id;
    struct frame frame = {.offset = native->pc,
                          .flags = (is_exact ? FRAME_EXACT : 0) |
                                   (native->is_guessed ? FRAME_GUESSED : 0)};
    if (native->module) {
        frame.offset -= native->module->bias;
        frame.module = add_module(session, native->module);
    }
    if (native->symbol) {
        frame.function = session_add_string(session, native->symbol);
        if (native->pc >= native->symbol_start)
            frame.function_offset = (uint32_t)(native->pc - native->symbol_start);
    } else if (info && info->unnamed_start) {
        frame.function_offset = (uint32_t)(frame.offset - info->unnamed_start);
    }
    /* The pc of a call through NULL would otherwise give the empty frame. */
    frame_id id = native->pc ? session_add_frame(session, &frame)
                             : add_marker(session, "<call through a null pointer>");
    if (is_plain)
        info->session_id = id;
    return id;
}

/* Its address differs from rank to rank, so it gets a name in any case. 0 if it only repeats one of
 * the script's frames. */
static frame_id add_generated(struct session *session, struct process *process,
                              struct native_frame native, bool has_script)
{
    const struct mapping *mapping = process_mapping_at(process, native.lookup_pc);
    if (!mapping || !mapping->executable)
        return add_native(session, &native);
    native.symbol_start = native.pc;
    const char *name = perf_map_find(process, native.lookup_pc, &native.symbol_start);
    if (!name)
        name = jit_objects_find(process, native.lookup_pc, &native.symbol_start);
    if (!name || !*name)
        name = "<generated code>";
    if (has_script && generated_name_is_python_frame(name))
        return 0;
    AUTO_FREE char *shown = xstrndup(name, generated_name_length(name));
    native.symbol = shown;
    return add_native(session, &native);
}

stack_id rows_add_frame(struct session *session, const struct native_frame *frame)
{
    return session_add_stack(session, 0, add_native(session, frame));
}

static frame_id add_interpreted(struct session *session, const struct mixed_frame *mixed)
{
    struct frame frame = {
        .function = session_add_string(session, mixed->function),
        .file = session_add_string(session, mixed->file),
        .line = mixed->line,
        .flags = mixed->flags,
    };
    return session_add_frame(session, &frame);
}

/* ends[i] becomes the stack that ends in frame i, if that frame is shown. */
static stack_id add_stack(struct session *session, const struct snapshot *snapshot, stack_id *ends)
{
    stack_id stack = 0;
    AUTO_ARRAY mixed_frame_list mixed = {0};
    bool is_mixed = false;
    collectors_each (collector, snapshot->process->host->collectors, mix_frames)
        is_mixed = is_mixed || (*collector)->mix_frames(snapshot, &mixed);
    struct map generated = {0}; /* looking a name up is slow, and a recursion repeats it */
    for (size_t i = is_mixed ? mixed.count : snapshot->frame_count; i-- > 0;) {
        const struct native_frame *native = is_mixed ? mixed.items[i].native : &snapshot->frames[i];
        frame_id frame;
        if (!native) {
            frame = add_interpreted(session, &mixed.items[i]);
        } else if (native->module) {
            frame = add_native(session, native);
        } else {
            uint64_t *known = map_slot(&generated, native->lookup_pc << 1 | native->is_guessed);
            if (!*known)
                *known = add_generated(session, snapshot->process, *native, is_mixed);
            frame = (frame_id)*known;
        }
        if (frame)
            stack = session_add_stack(session, stack, frame);
        if (ends && native)
            ends[native - snapshot->frames] = stack;
    }
    map_free(&generated);
    return stack;
}

stack_id rows_add_stack(struct session *session, const struct snapshot *snapshot)
{
    return snapshot->frame_count ? add_stack(session, snapshot, NULL) : 0;
}

static void add_thread(struct reply *reply, const struct snapshot *snapshot, bool has_problem)
{
    struct session *session = reply->common.session;
    struct thread_row row = {
        .rank = snapshot->process->rank,
        .tid = (uint32_t)snapshot->tid,
        .state = (uint8_t)snapshot->state,
        .name = session_add_string(session, snapshot->stat.name),
        .flags = snapshot->is_main ? THREAD_MAIN : 0,
    };
    AUTO_FREE stack_id *ends = xcalloc(snapshot->frame_count + 1, sizeof *ends);
    if (snapshot->frame_count) {
        struct thread_position position = thread_position(snapshot);
        row.stack = add_stack(session, snapshot, ends);
        row.flags |= (snapshot->is_complete ? 0 : THREAD_CUT_SHORT) |
                     (position.is_helper ? THREAD_MPI_HELPER : 0) |
                     (position.in_mpi && !position.is_helper ? THREAD_IN_MPI : 0);
    } else if (!has_problem) {
        row.stack =
            session_add_stack(session, 0, add_marker(session, obstacle_marker(snapshot->obstacle)));
    }
    reply_each (active, reply, describe_thread)
        active->hooks->describe_thread(&active->collection, snapshot, ends, &row);
    array_push(&reply->common.sample->threads, row);
}

/* When the first thread has called pthread_exit, an application thread stands in for it. */
static void choose_main_thread(struct process *process)
{
    if (process->image || !process->threads.count || process->threads.items[0]->tid == process->pid)
        return;
    for (size_t i = 0; i < process->threads.count; i++) {
        if (!thread_position(process->threads.items[i]).is_helper) {
            process_make_main(process, i);
            return;
        }
    }
}

static void set_figures(const struct process *process, struct process_row *row)
{
    const struct proc_stat *stat = &process->stat;
    if (process->condition == PROCESS_GONE || !stat->state)
        return;
    row->state = (uint8_t)stat->state;
    row->flags |= PROCESS_HAS_FIGURES;
    row->cpu_permille = process->cpu_permille;
    row->core = (uint32_t)stat->processor;
    row->resident_kb = (uint32_t)(stat->resident_bytes / 1024);
    row->virtual_kb = stat->virtual_bytes / 1024;
}

struct process_row *reply_add_process(struct reply *reply, size_t index, const char *host)
{
    struct session *session = reply->common.session;
    struct process *process = reply->common.processes[index];
    char folder[PATH_MAX];
    if (process->image || !proc_read_link(process->pid, 0, "cwd", folder, sizeof folder))
        *folder = '\0';
    array_push(&session->ranks,
               (struct rank_row){process->rank, session_add_string(session, host),
                                 (uint32_t)process->pid,
                                 session_add_string(session, process_command(process)),
                                 session_add_string(session, folder)});
    choose_main_thread(process);
    struct process_row row = {.rank = process->rank,
                              .thread_count = (uint32_t)process->threads.count};
    set_figures(process, &row);
    problem_describe(session, process, &row);
    reply_each (active, reply, describe_process)
        active->hooks->describe_process(&active->collection, index, &row);
    array_each (item, &process->threads) {
        struct snapshot *thread = *item;
        add_thread(reply, thread, row.problem != PROBLEM_NONE);
        if (thread->is_main)
            row.state = (uint8_t)thread->state;
        if (thread->is_paused)
            row.flags |= PROCESS_PAUSED;
        else if (thread->tracer)
            row.tracer = (uint32_t)thread->tracer;
    }
    return array_push(&reply->common.sample->processes, row);
}

struct reply reply_create(struct host_cache *host, const struct sample_request *request,
                          struct process *const *processes, size_t count)
{
    array_each (file, &host->files) {
        (*file)->session_id = 0;
        pc_cache_begin_sample((*file)->pc_cache);
    }
    struct session *session = session_create();
    struct reply reply = {
        .common = {request, processes, count, session, session_add_sample(session), NULL}};
    reply.common.sample->contents = request->contents;
    for (const struct collector *const *item = host->collectors; *item; item++)
        if ((!(*item)->contents || (*item)->contents & request->contents) &&
            (!(*item)->needs_observation || request->observe_ms))
            array_push(&reply.collectors, (struct active_collector){*item, reply.common});
    return reply;
}

void reply_begin(struct reply *reply)
{
    reply_each (active, reply, begin)
        active->hooks->begin(&active->collection);
}

struct session *reply_finish(struct reply *reply)
{
    reply_each (active, reply, finish)
        active->hooks->finish(&active->collection);
    array_free(&reply->collectors);
    session_sort(reply->common.session);
    return reply->common.session;
}
