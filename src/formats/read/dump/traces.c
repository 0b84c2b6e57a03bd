/* Stacks that a program prints of itself, and py-spy's: a frame is one line, and most have no
 * number. */
#include "base/text.h"
#include "formats/read/dump/dump.h"
#include "formats/read/dump/patterns.h"

/* Higher addresses are in libraries, which lie elsewhere in each rank. */
static const uint64_t fixed_addresses_end = 1ULL << 32;

static struct session *session_of(const struct dump_stream *stream)
{
    return stream->dump->import.session;
}

struct parts {
    char *function, *file, *module;
    uint32_t line;
};

static void parts_free(struct parts *parts)
{
    free(parts->function);
    free(parts->file);
    free(parts->module);
}

static struct printed_frame python_frame(struct parts *parts)
{
    /* py-spy and pystack can put native frames among them. */
    const bool is_python = parts->file && (text_ends_with(parts->file, ".py") ||
                                           *parts->file == '<' || !strchr(parts->file, '.'));
    if (parts->function && text_starts_with(parts->function, "0x"))
        *parts->function = '\0';
    return (struct printed_frame){.is_python = is_python && !parts->module};
}

/* Its names are the linker's, and "Unknown" fills every gap. */
static struct printed_frame intel_frame(struct parts *parts, const struct line_match *match)
{
    const size_t length = strlen(parts->function);
    const uint64_t address = match_number(match, 5, 16);
    if (text_equal(parts->function, "Unknown"))
        *parts->function = '\0';
    else if (length > 1 && parts->function[length - 1] == '_' &&
             parts->function[length - 2] != '_' && !strstr(parts->function, "_mp_") &&
             !strstr(parts->function, "IP_") && !strcasestr(parts->function, "mpi_"))
        parts->function[length - 1] = '\0';
    return (struct printed_frame){.offset = address < fixed_addresses_end ? address : 0};
}

/* "lib(+0x3c050)[0x7f..]" has an offset in the file, and "lib(f+0x4e)[0x7f..]" one in f. */
static struct printed_frame backtrace_frame(const struct parts *parts,
                                            const struct line_match *match)
{
    const uint64_t offset = match_number(match, 5, 16), address = match_number(match, 6, 16);
    if (parts->function && *parts->function)
        return (struct printed_frame){.function_offset = (uint32_t)offset};
    return (struct printed_frame){.offset = offset                          ? offset
                                            : address < fixed_addresses_end ? address
                                                                            : 0};
}

static frame_id frame_of(struct session *session, enum trace_form form,
                         const struct line_match *match)
{
    __attribute__((cleanup(parts_free))) struct parts parts = {
        match_text(match, 1), match_text(match, 2), match_text(match, 4),
        (uint32_t)match_number(match, 3, 10)};
    struct printed_frame frame = form == TRACE_INTEL       ? intel_frame(&parts, match)
                                 : form == TRACE_BACKTRACE ? backtrace_frame(&parts, match)
                                                           : python_frame(&parts);
    const bool is_named = parts.function && *parts.function;
    frame.function = is_named ? parts.function : frame.offset && parts.module ? NULL : "??";
    frame.file = parts.file;
    frame.line = parts.line;
    frame.module = parts.module;
    return import_frame(session, &frame);
}

static bool begin_stack(struct dump_stream *stream, struct dump_thread thread, struct error *err)
{
    thread.has_heading = true;
    const bool shares_process = thread.form == TRACE_PY_SPY || thread.form == TRACE_FAULTHANDLER ||
                                thread.form == TRACE_PYSTACK;
    if (!dump_stream_thread(stream, thread, err))
        return false;
    /* py-spy names each process. The other two end one with its main thread. */
    const struct dump_thread *last = dump_stream_last_thread(stream);
    if (!shares_process || (last && last->form != thread.form) ||
        (last && last->has_main && thread.form != TRACE_PY_SPY))
        stream->process = 0;
    return true;
}

static enum outcome read_heading(struct dump_stream *stream, const char *text, struct error *err)
{
    static const struct {
        enum dump_pattern pattern;
        enum trace_form form;
    } headings[] = {
        {PATTERN_PY_SPY_THREAD, TRACE_PY_SPY},   {PATTERN_FAULTHANDLER_THREAD, TRACE_FAULTHANDLER},
        {PATTERN_PYSTACK_THREAD, TRACE_PYSTACK}, {PATTERN_TRACEBACK_START, TRACE_TRACEBACK},
        {PATTERN_INTEL_START, TRACE_INTEL},      {PATTERN_BACKTRACE_START, TRACE_BACKTRACE},
    };
    struct line_match match;
    if (dump_match(PATTERN_PY_SPY_PROCESS, text, &match)) {
        const struct dump_label label = {
            .pid = (uint32_t)match_number(&match, 1, 10), .is_heading = true, .is_certain = true};
        return taken(dump_stream_end_process(stream, 0, err) &&
                     dump_stream_label(stream, label, err));
    }
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        if (!dump_match(headings[i].pattern, text, &match))
            continue;
        AUTO_FREE char *name = match_text(&match, 2);
        const struct dump_thread thread = {.form = headings[i].form,
                                           .tid = (uint32_t)match_number(&match, 1, 10),
                                           .name = session_add_string(session_of(stream), name)};
        return taken(begin_stack(stream, thread, err));
    }
    return LINE_OTHER;
}

/* TRACE_NONE if the line is no frame. py-spy's look like much else, so they need their heading. */
static enum trace_form match_frame(const char *text, enum trace_form open, struct line_match *match)
{
    if (open == TRACE_PY_SPY && dump_match(PATTERN_PY_SPY_FRAME, text, match))
        return TRACE_PY_SPY;
    if (strstr(text, "File \"") && dump_match(PATTERN_PYTHON_FRAME, text, match)) {
        if (open == TRACE_PYSTACK)
            return open;
        return match->groups[5].length ? TRACE_TRACEBACK : TRACE_FAULTHANDLER;
    }
    if (dump_match(PATTERN_INTEL_FRAME, text, match))
        return TRACE_INTEL;
    if (strstr(text, "0x") && (dump_match(PATTERN_BACKTRACE_FRAME, text, match) ||
                               dump_match(PATTERN_UCX_FRAME, text, match)))
        return TRACE_BACKTRACE;
    return TRACE_NONE;
}

static const char *after_number(const char *text, uint32_t *number)
{
    struct line_match match;
    const bool is_numbered = dump_match(PATTERN_BACKTRACE_NUMBER, text, &match);
    *number = is_numbered ? (uint32_t)match_number(&match, 1, 10) : DUMP_UNNUMBERED;
    return is_numbered ? match.end : text;
}

bool trace_is_frame(const char *text)
{
    uint32_t number;
    struct line_match match;
    return match_frame(after_number(text, &number), TRACE_NONE, &match) != TRACE_NONE;
}

bool trace_opens_stream(const char *text)
{
    static const enum dump_pattern starts[] = {PATTERN_PY_SPY_PROCESS, PATTERN_PY_SPY_THREAD,
                                               PATTERN_PYSTACK_THREAD, PATTERN_BACKTRACE_START,
                                               PATTERN_FAULTHANDLER_THREAD};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (dump_match(starts[i], text, NULL))
            return true;
    return trace_is_frame(text);
}

/* Where the heading was not pasted, a stack starts with a new form, after a label, or after the
 * outermost frame. */
static bool needs_new_stack(const struct dump_stream *stream, enum trace_form form)
{
    if (!stream->thread_open || stream->thread.form != form || stream->text.open)
        return true;
    if (stream->frames.count == 0)
        return false;
    const struct frame *last = session_frame(session_of(stream), *array_last(&stream->frames));
    return stream->pending.is_heading ||
           text_equal(session_string(session_of(stream), last->function), "_start");
}

/* A mailer breaks Intel's rows before the last column. */
static bool take_wrapped_source(struct dump_stream *stream, const char *text)
{
    struct session *session = session_of(stream);
    struct frame frame = *session_frame(session, *array_last(&stream->frames));
    if (frame.file || !frame.line || strpbrk(text, " \t") || !strchr(text, '.'))
        return false;
    frame.file = session_add_string(session, text);
    *array_last(&stream->frames) = session_add_frame(session, &frame);
    return true;
}

/* A variable, or a line of source, may say "rank = 3" and must not be taken for a label. */
static bool belongs_to_frame(struct dump_stream *stream, enum trace_form open, const char *text,
                             bool follows_frame)
{
    if (stream->frames.count == 0)
        return false;
    if (open == TRACE_TRACEBACK && dump_match(PATTERN_TRACEBACK_CHAIN, text, NULL)) {
        stream->frames.count = 0; /* the exception that follows is where the rank ended */
        stream->thread_open = true;
        return true;
    }
    if (open == TRACE_INTEL)
        return follows_frame && take_wrapped_source(stream, text);
    stream->lists_variables |= text_equal(text, "Arguments:") || text_equal(text, "Locals:");
    return (stream->lists_variables && dump_match(PATTERN_VARIABLE, text, NULL)) ||
           (follows_frame && (open == TRACE_TRACEBACK || open == TRACE_PYSTACK) &&
            !strchr("=#-*", *text) && !text_ends_with(text, ":") &&
            !dump_match(PATTERN_LIKE_FRAME, text, NULL));
}

enum outcome trace_read_line(struct dump_stream *stream, const char *text, struct error *err)
{
    const enum trace_form open = stream->thread_open ? stream->thread.form : TRACE_NONE;
    const bool followed_frame = stream->follows_frame;
    stream->follows_frame = false;
    const enum outcome outcome = read_heading(stream, text, err);
    if (outcome != LINE_OTHER) {
        stream->lists_variables = false;
        return outcome;
    }
    uint32_t number;
    struct line_match match;
    const bool is_variable = stream->lists_variables && dump_match(PATTERN_VARIABLE, text, NULL);
    const enum trace_form form =
        is_variable ? TRACE_NONE : match_frame(after_number(text, &number), open, &match);
    if (form == TRACE_NONE)
        return open && belongs_to_frame(stream, open, text, followed_frame) ? LINE_TAKEN
                                                                            : LINE_OTHER;
    stream->follows_frame = true;
    stream->lists_variables = false;
    const frame_id frame = frame_of(session_of(stream), form, &match);
    if ((needs_new_stack(stream, form) || (number == 0 && stream->frames.count)) &&
        !begin_stack(stream, (struct dump_thread){.form = form}, err))
        return LINE_FAILED;
    return taken(dump_stream_frame(stream, number, frame, err));
}
