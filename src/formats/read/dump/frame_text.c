#include "formats/read/dump/frame_text.h"

#include "base/text.h"
#include "formats/read/dump/patterns.h"

/* No mailer wraps a line that is shorter; an eu-stack frame has 23 columns before its name. */
enum { WRAP_LEAST_NAME = 37, CALL_MAX_BYTES = 1 << 16 };

static const char signal_frame[] = "<signal handler called>";

static bool is_one_word(const char *text)
{
    return *text && !strpbrk(text, " \t");
}

static bool has_bare_source(const char *call)
{
    struct line_match match;
    return dump_match(PATTERN_BARE_CALL, call, &match) && match.groups[2].start;
}

bool frame_text_is_start(const char *line)
{
    struct line_match match;
    if (!strchr(line, '#') || !dump_match(PATTERN_FRAME, line, &match))
        return false;
    const char *call = match.end;
    return match.groups[2].start || call[0] == '<' || !*call || is_one_word(call) ||
           strstr(call, "::") || dump_match(PATTERN_GDB_CALL, call, NULL) ||
           has_bare_source(call) || dump_match(PATTERN_TRAILING_ADDRESS, call, NULL);
}

/* Some debuggers put the address last: "f () at a.c:3 (at 0x401a24)". */
static void take_trailing_address(struct frame_text *text)
{
    struct line_match match;
    const char *call = buffer_text(&text->call);
    if (!strstr(call, "(at") || !dump_match(PATTERN_TRAILING_ADDRESS, call, &match))
        return;
    if (match.groups[1].start)
        text->address = match_number(&match, 1, 16);
    buffer_truncate(&text->call, (size_t)(match.groups[0].start - call));
}

void frame_text_start(struct frame_text *text, const char *line)
{
    struct line_match match;
    text->open = dump_match(PATTERN_FRAME, line, &match);
    if (!text->open)
        return;
    text->number = (uint32_t)match_number(&match, 1, 10);
    text->address = match_number(&match, 2, 16);
    text->module_address = 0;
    text->is_gdb = match.groups[3].start || !match.groups[2].start;
    buffer_truncate(&text->source, 0);
    buffer_truncate(&text->call, 0);
    buffer_puts(&text->call, match.end);
    take_trailing_address(text);
    text->first_length = text->call.length;
}

/* A mailer breaks a line at a blank and drops it; a terminal breaks it anywhere. */
static bool needs_blank(const char *before, const char *after)
{
    static const char *const endings[] = {",",    ") at",     ") from",     " const", "unsigned",
                                          "void", "operator", "(anonymous", " -"};
    static const char *const starts[] = {"(", "at ", "from ", "const", "- "};
    if (!*before || (text_ends_with(before, ")") && strchr("af", *after)))
        return *before;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(before, endings[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(after, starts[i]))
            return true;
    return false;
}

static bool join(struct frame_text *text, const char *line)
{
    if (needs_blank(buffer_text(&text->call), line))
        buffer_putc(&text->call, ' ');
    buffer_puts(&text->call, line);
    take_trailing_address(text);
    return true;
}

static bool is_path(const char *line)
{
    return is_one_word(line) && strpbrk(line, "/.");
}

/* After the arguments, only "at FILE:LINE" or "from MODULE" can follow. */
static bool continues_source(const struct frame_text *text, const char *line)
{
    const char *call = buffer_text(&text->call);
    if (text_ends_with(call, ") at") || text_ends_with(call, ") from"))
        return is_path(line);
    if (text_starts_with(line, "at "))
        return is_path(line + strlen("at "));
    if (text_starts_with(line, "from "))
        return is_path(line + strlen("from "));
    return text_equal(line, "at") || text_equal(line, "from") ||
           (text->is_full && strchr("af", *line) && strlen(line) < strlen("from"));
}

static bool continue_gdb(struct frame_text *text, const char *line)
{
    const char *call = buffer_text(&text->call);
    struct line_match source;
    if (text_equal(call, signal_frame))
        return false;
    if (dump_match(PATTERN_GDB_SOURCE, call, &source)) {
        const bool cut =
            source.groups[2].start || strstr(source.groups[3].start, ".so")
                ? !line[strspn(line, source.groups[2].start ? "0123456789" : "0123456789.")]
                : is_one_word(line);
        return text->is_full && cut && join(text, line);
    }
    const bool closed =
        text_ends_with(call, ")") || text_ends_with(call, ") at") || text_ends_with(call, ") from");
    if (!closed || !dump_match(PATTERN_GDB_CALL, call, NULL))
        return !has_bare_source(call) && join(text, line);
    /* The bracket may have been in a string among the arguments. */
    return (continues_source(text, line) || (strchr(line, ')') && strstr(line, "at "))) &&
           join(text, line);
}

static bool continue_eu_stack(struct frame_text *text, const char *line)
{
    struct line_match detail;
    if (text->call.length == 0 && text_starts_with(line, "in ")) {
        text->is_gdb = true;
        return join(text, line + strlen("in "));
    }
    if (dump_match(PATTERN_EU_DETAIL, line, &detail)) {
        if (detail.groups[1].start)
            text->module_address = match_number(&detail, 1, 16);
        else if (text->source.length == 0)
            buffer_puts(&text->source, line);
        return true;
    }
    const char *call = buffer_text(&text->call);
    const bool too_long = text->call.length + strcspn(line, " ") > WRAP_LEAST_NAME;
    const bool is_name = is_one_word(line) || strstr(line, "::");
    const bool unfinished = text_ends_with(call, " -") || text_ends_with(call, ",") ||
                            text_equal(call, "-") || text_starts_with(line, "- /");
    const bool nameless = !*call || text_equal(call, "- 1");
    if (nameless && too_long && is_name)
        buffer_truncate(&text->call, 0);
    return (unfinished || (nameless && too_long && is_name) ||
            (text->is_full && strstr(call, "::"))) &&
           join(text, line);
}

bool frame_text_continue(struct frame_text *text, const char *line)
{
    if (!text->open || !*line || text->call.length > CALL_MAX_BYTES)
        return false;
    return text->is_gdb ? continue_gdb(text, line) : continue_eu_stack(text, line);
}

/* An address in a library differs from rank to rank, and a frame's offset is in its module. */
static frame_id add(struct session *session, const struct frame_text *text, const char *function,
                    const char *module, const struct line_match *source, int file_group)
{
    AUTO_FREE char *file = match_text(source, file_group);
    struct printed_frame frame = {.function = function,
                                  .file = file,
                                  .line = (uint32_t)match_number(source, file_group + 1, 10),
                                  .module = module};
    if (!module || text->module_address)
        frame.offset = text->address - (module ? text->module_address : 0);
    if (!function || !function[strspn(function, "?")])
        frame.function = module && text->module_address ? NULL : "??";
    return import_frame(session, &frame);
}

static frame_id finish_gdb(struct frame_text *text, struct session *session)
{
    const char *call = buffer_text(&text->call);
    struct line_match name;
    struct line_match source = {0};
    if (text_equal(call, signal_frame))
        return import_frame(
            session, &(struct printed_frame){.function = SIGNAL_HANDLER_MARKER, .is_marker = true});
    if (dump_match(PATTERN_GDB_CALL, call, &name)) {
        /* gdb leaves out the address only where it knows the line. */
        if (!dump_match(PATTERN_GDB_SOURCE, call, &source) && !text->address &&
            !text_ends_with(call, "()"))
            return 0;
        AUTO_FREE char *function = match_text(&name, 1);
        AUTO_FREE char *module = match_text(&source, 3);
        return add(session, text, function, module, &source, 1);
    }
    if (!has_bare_source(call)) {
        if (!text->address && !(text->may_be_bare && text->first_length > 0))
            return 0;
        buffer_truncate(&text->call, text->first_length);
    }
    dump_match(PATTERN_BARE_CALL, call, &source);
    AUTO_FREE char *function = match_text(&source, 1);
    return add(session, text, function, NULL, &source, 2);
}

frame_id frame_text_finish(struct frame_text *text, struct session *session)
{
    text->open = false;
    if (text->is_gdb)
        return finish_gdb(text, session);
    struct line_match call = {0};
    struct line_match source = {0};
    dump_match(PATTERN_EU_CALL, buffer_text(&text->call), &call);
    dump_match(PATTERN_EU_DETAIL, buffer_text(&text->source), &source);
    AUTO_FREE char *function = match_text(&call, 1);
    AUTO_FREE char *module = match_text(&call, 2);
    return add(session, text, function, module, &source, 2);
}

void frame_text_free(struct frame_text *text)
{
    buffer_free(&text->call);
    buffer_free(&text->source);
}
