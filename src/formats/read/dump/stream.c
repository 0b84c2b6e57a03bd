/* Gathers frames into threads, and threads into processes. */
#include "base/text.h"
#include "formats/read/dump/dump.h"
#include "formats/read/dump/patterns.h"

static struct dump_process *current_process(const struct dump_stream *stream)
{
    return stream->process ? &stream->dump->processes.items[stream->process - 1] : NULL;
}

const struct dump_thread *dump_stream_last_thread(const struct dump_stream *stream)
{
    return stream->process ? array_last(&current_process(stream)->threads) : NULL;
}

static void fill_label(struct dump_label *label, const struct dump_label *from)
{
    label->pid = label->pid ? label->pid : from->pid;
    label->numbered = label->numbered ? label->numbered : from->numbered;
    label->ranks = label->ranks ? label->ranks : from->ranks;
    label->host = label->host ? label->host : from->host;
    label->failure = label->failure ? label->failure : from->failure;
    label->is_heading |= from->is_heading;
    label->is_certain |= from->is_certain;
    label->is_list |= from->is_list;
    label->overrides_prefix |= from->overrides_prefix;
}

static void add_process(struct dump_stream *stream, struct dump_label label)
{
    struct dump *dump = stream->dump;
    if (label.is_list)
        label = (struct dump_label){0};
    if (stream->prefix.ranks && !label.overrides_prefix)
        label.ranks = 0;
    fill_label(&label, &stream->prefix);
    array_push(&dump->processes,
               (struct dump_process){.label = label, .file = (uint32_t)dump->files.count - 1});
}

/* `bt` beside `thread apply all bt` prints one thread twice. */
static bool absorb_repeat(const struct dump_stream *stream, struct dump_process *process)
{
    const struct dump_thread *thread = &stream->thread;
    if (!stream->in_gdb && !process->label.ranks)
        return false;
    array_each (other, &process->threads) {
        if (other->stack == thread->stack && other->has_heading != thread->has_heading) {
            *other = thread->has_heading ? *thread : *other;
            return true;
        }
    }
    return false;
}

/* gdb prints a process's threads from the highest number down to 1. */
static bool threads_start_anew(const struct dump_stream *stream, const struct dump_process *process)
{
    const struct dump_thread *thread = &stream->thread;
    const struct dump_thread *last = array_last(&process->threads);
    if (!thread->number && !thread->tid)
        return true;
    if (!last->number && !last->tid && !stream->in_gdb && !process->label.ranks)
        return true;
    if (thread->has_heading && last->has_heading && last->number == 1)
        return true;
    if (thread->has_main && process->threads.items[0].number < last->number && process->split_from)
        return true;
    if (!thread->has_main && thread->number && thread->number < last->number)
        return false;
    array_each (other, &process->threads)
        if ((thread->has_main && other->has_main) || (thread->tid && thread->tid == other->tid) ||
            (thread->number && thread->number == other->number))
            return true;
    return false;
}

static void add_to_process(struct dump_stream *stream)
{
    struct dump_process *process = current_process(stream);
    struct dump_label label = stream->thread_label;
    const uint32_t number = stream->thread.number;
    const bool counts_down = process && number && number < array_last(&process->threads)->number;
    const bool announced = label.is_heading && (label.is_certain || !counts_down);
    const bool is_trace = stream->thread.form != TRACE_NONE; /* which ends its own processes */
    if (process && !announced && !is_trace && absorb_repeat(stream, process))
        return;
    if (!process || announced || (!is_trace && threads_start_anew(stream, process))) {
        const size_t split_from = announced || is_trace ? 0 : stream->process;
        if (split_from && stream->same_again)
            label = process->label;
        add_process(stream, label);
        array_last(&stream->dump->processes)->split_from = split_from;
        stream->process = stream->dump->processes.count;
    }
    array_push(&current_process(stream)->threads, stream->thread);
}

static bool is_program_start(const struct session *session, frame_id id, bool is_outermost)
{
    const struct frame *frame = session_frame(session, id);
    const char *name = session_string(session, frame->function);
    if (frame->flags & FRAME_PYTHON)
        return is_outermost &&
               (text_equal(name, "<module>") || text_equal(name, "_run_module_as_main"));
    return text_equal(name, "main") || text_equal(name, "_start") || text_equal(name, "MAIN__");
}

static bool descends(const struct dump_stream *stream)
{
    return stream->last_number < stream->first_number;
}

static frame_id missing_frames(struct dump_stream *stream)
{
    struct session *session = stream->dump->import.session;
    session_add_note(session, "the frame numbers of a stack have a gap, so lines were lost");
    return import_frame(session,
                        &(struct printed_frame){.function = "<frames missing>", .is_marker = true});
}

static bool build_stack(struct dump_stream *stream, struct error *err)
{
    struct session *session = stream->dump->import.session;
    const id_array *frames = &stream->frames;
    struct dump_thread *thread = &stream->thread;
    const bool goes_inward =
        descends(stream) || thread->form == TRACE_TRACEBACK || thread->form == TRACE_PYSTACK;
    for (size_t i = 0; i < frames->count; i++) {
        const frame_id frame = frames->items[goes_inward ? i : frames->count - 1 - i];
        thread->has_main |= is_program_start(session, frame, i == 0);
        if (!(thread->stack = import_push(session, thread->stack, frame, err)))
            return false;
    }
    if (stream->first_number > 0 && stream->last_number > 0)
        thread->stack = import_push(session, thread->stack, missing_frames(stream), err);
    return thread->stack != 0;
}

static bool end_thread(struct dump_stream *stream, struct error *err)
{
    if (stream->frames.count > 0) {
        if (++stream->dump->thread_count > stream->dump->import.rows_left / 4)
            return error_set(err, ERROR_FORMAT, "it has more stacks than the memory limit allows");
        if (!build_stack(stream, err))
            return false;
        add_to_process(stream);
    } else if (stream->thread_open) {
        fill_label(&stream->pending, &stream->thread_label);
    }
    stream->frames.count = 0;
    stream->thread_open = stream->repeated = false;
    return true;
}

static bool begin_thread(struct dump_stream *stream, struct dump_thread thread, struct error *err)
{
    if (!end_thread(stream, err))
        return false;
    stream->thread = thread;
    stream->thread_label = stream->pending;
    stream->pending = (struct dump_label){0};
    stream->thread_open = true;
    return true;
}

/* gdb prints where a core stopped, or where a thread is, as a frame ahead of any backtrace. */
static bool holds_only_current_frame(const struct dump_stream *stream)
{
    return stream->frames.count == 1 && !stream->thread.has_heading && !stream->pending.is_heading;
}

bool dump_refuse_mixed(const char *sign, struct error *err)
{
    return error_set(err, ERROR_FORMAT,
                     "%s, as when ranks write at once; write a file for each rank, or label the "
                     "lines (srun -l, mpirun --tag-output)",
                     sign);
}

static bool interleaved(uint32_t number, struct error *err)
{
    AUTO_FREE char *sign = xasprintf("frame #%u is out of order", number);
    return dump_refuse_mixed(sign, err);
}

static bool starts_stack(const struct dump_stream *stream, uint32_t number)
{
    if (stream->frames.count == 0)
        return !stream->thread_open;
    if (descends(stream))
        return stream->last_number == 0;
    if (stream->frames.count == 1 && number + 1 == stream->last_number)
        return false;
    return number == 0 || (stream->pending.is_certain && number != stream->last_number + 1);
}

static bool add_frame(struct dump_stream *stream, uint32_t number, frame_id frame,
                      struct error *err)
{
    id_array *frames = &stream->frames;
    if (number == 0 && holds_only_current_frame(stream) && stream->first_number != 1 &&
        (frames->items[0] == frame ? stream->in_gdb : stream->first_number > 0))
        frames->count = 0;
    if (starts_stack(stream, number) && !begin_thread(stream, (struct dump_thread){0}, err))
        return false;
    const uint32_t last = stream->last_number;
    if (frames->count == 0) {
        stream->first_number = number;
    } else if (number + 1 == last && (frames->count == 1 || descends(stream))) {
        /* gdb4hpc prints the outermost frame first. */
    } else if (number <= last && !descends(stream)) {
        stream->repeated = true;
        return stream->in_gdb || interleaved(number, err);
    } else if (stream->repeated || descends(stream)) {
        return interleaved(number, err);
    } else if (number > last + 1) {
        array_push(frames, missing_frames(stream));
    }
    if (frames->count >= LIMIT_DEPTH)
        return limit_refuse_depth(err);
    array_push(frames, frame);
    stream->last_number = number;
    stream->pending = (struct dump_label){0};
    return true;
}

/* Without numbers, only a program that starts twice shows that two stacks are mixed. */
static bool starts_again(const struct dump_stream *stream, frame_id id)
{
    enum { COMPARED_FRAMES = 256 };
    const struct session *session = stream->dump->import.session;
    const struct frame *frame = session_frame(session, id);
    const bool is_start = is_program_start(session, id, true) ||
                          text_equal(session_string(session, frame->function), "__libc_start_main");
    for (size_t i = 0; is_start && i < stream->frames.count && i < COMPARED_FRAMES; i++) {
        const struct frame *other = session_frame(session, stream->frames.items[i]);
        if (other->function == frame->function && other->file == frame->file &&
            *session_string(session, frame->file) != '<')
            return true;
    }
    return false;
}

bool dump_stream_frame(struct dump_stream *stream, uint32_t number, frame_id frame,
                       struct error *err)
{
    if (number != DUMP_UNNUMBERED)
        return add_frame(stream, number, frame, err);
    if (starts_again(stream, frame))
        return dump_refuse_mixed("a stack reaches the program's start twice", err);
    return add_frame(stream, stream->frames.count ? stream->last_number + 1 : 0, frame, err);
}

bool dump_stream_end_frame(struct dump_stream *stream, struct error *err)
{
    if (!stream->text.open)
        return true;
    const frame_id frame = frame_text_finish(&stream->text, stream->dump->import.session);
    if (!frame) {
        AUTO_FREE char *line =
            xasprintf("#%u %s", stream->text.number, buffer_text(&stream->text.call));
        if (dump_match(PATTERN_LIKE_FRAME, line, NULL))
            dump_count_unread(stream->dump, line);
    }
    return !frame || add_frame(stream, stream->text.number, frame, err);
}

bool dump_stream_frame_line(struct dump_stream *stream, const char *line, struct error *err)
{
    if (!dump_stream_end_frame(stream, err))
        return false;
    frame_text_start(&stream->text, line);
    stream->text.may_be_bare = stream->prefix.is_group;
    return true;
}

bool dump_stream_thread(struct dump_stream *stream, struct dump_thread thread, struct error *err)
{
    if (!dump_stream_end_frame(stream, err))
        return false;
    if (holds_only_current_frame(stream) && stream->in_gdb)
        stream->frames.count = 0;
    return begin_thread(stream, thread, err);
}

static void record_stackless(struct dump_stream *stream)
{
    const struct dump_label *label = &stream->pending;
    if (label->failure || (label->ranks && label->is_certain && label->is_heading))
        add_process(stream, *label);
}

bool dump_stream_label(struct dump_stream *stream, struct dump_label label, struct error *err)
{
    if (!dump_stream_end_frame(stream, err))
        return false;
    struct dump_label *pending = &stream->pending;
    const bool is_weaker =
        (label.ranks && !label.is_heading && pending->is_heading) ||
        (!label.failure && !label.is_certain && pending->is_certain && !pending->failure);
    if (pending->ranks && is_weaker)
        return true;
    /* A run of plain lines that name ranks is the program introducing itself. */
    const bool is_list = label.ranks && pending->ranks && !label.is_certain &&
                         !pending->is_certain && pending->is_heading == label.is_heading;
    if ((label.ranks && pending->ranks) ||
        (label.pid && pending->pid && label.pid != pending->pid) ||
        (label.numbered && pending->numbered) || (label.is_heading && pending->failure)) {
        record_stackless(stream);
        *pending = (struct dump_label){.is_heading = pending->is_heading,
                                       .is_list = is_list && !pending->failure};
    }
    fill_label(pending, &label);
    return true;
}

bool dump_stream_end_process(struct dump_stream *stream, uint32_t pid, struct error *err)
{
    if (!dump_stream_end_frame(stream, err) || !end_thread(stream, err))
        return false;
    struct dump_process *process = current_process(stream);
    if (process && pid && !process->label.pid)
        process->label.pid = pid;
    stream->process = 0;
    stream->same_again = false;
    return true;
}

bool dump_stream_end(struct dump_stream *stream, struct error *err)
{
    if (!dump_stream_end_process(stream, 0, err))
        return false;
    record_stackless(stream);
    stream->pending = (struct dump_label){0};
    return true;
}

void dump_stream_free(struct dump_stream *stream)
{
    frame_text_free(&stream->text);
    array_free(&stream->frames);
}
