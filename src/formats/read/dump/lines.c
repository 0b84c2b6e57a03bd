/* Reads text dumps: sorts their lines into frames, thread headings, what names a process, and the
 * rest. */
#include "base/hash.h"
#include "base/text.h"
#include "formats/read/dump/dump.h"
#include "formats/read/dump/padb_text.h"
#include "formats/read/dump/patterns.h"
#include "formats/read/reader.h"

/* 0 for numbers that cannot be ranks. */
static rankset_id ranks_in(struct dump *dump, const struct line_match *match, int group)
{
    static const char digits[] = "0123456789";
    AUTO_FREE char *text = match_text(match, group);
    AUTO_BUFFER list = {0};
    for (const char *at = text; *at; at += strcspn(at, digits)) {
        buffer_append(&list, at, strspn(at, digits));
        at += strspn(at, digits);
        if (*at)
            buffer_putc(&list, dump_match(PATTERN_RANGE_JOINT, at, NULL) ? '-' : ',');
    }
    AUTO_RANKSET ranks = {0};
    if (!rankset_parse(&ranks, buffer_text(&list), NULL) ||
        array_last(&ranks)->last >= SESSION_MAX_RANKS)
        return 0;
    return session_add_rankset(dump->import.session, &ranks);
}

static string_id string_in(struct dump *dump, const struct line_match *match, int group)
{
    AUTO_FREE char *text = match_text(match, group);
    return session_add_string(dump->import.session, text);
}

static void remember_pid(struct dump *dump, const struct dump_label *label)
{
    const struct rankset ranks = session_rankset(dump->import.session, label->ranks);
    if (!label->pid || rankset_size(&ranks) != 1)
        return;
    uint64_t *known = map_slot(&dump->rank_of_pid, label->pid);
    const uint64_t value = (uint64_t)rankset_first(&ranks) + 1;
    *known = *known && *known != value ? DUMP_CONFLICT : value;
}

static void add_mentions(struct dump *dump, const char *line, struct dump_label *label)
{
    struct line_match match;
    if (dump_match(PATTERN_MENTIONS_PID, line, &match))
        label->pid = (uint32_t)match_number(&match, 1, 10);
    if (dump_match(PATTERN_MENTIONS_HOST, line, &match))
        label->host = string_in(dump, &match, 1);
    remember_pid(dump, label);
}

static bool is_set_off(const char *line)
{
    return strspn(line, "#=*-") > 0 || text_ends_with(line, ":");
}

/* "Here is rank 3:" labels a stack, but does not start a process. "rank 3 waits" is only output. */
static bool label_from_prose(struct dump *dump, const char *line, struct dump_label *label)
{
    struct line_match match;
    if (!dump_match(PATTERN_MENTIONS_RANK, line, &match) ||
        dump_match(PATTERN_MENTIONS_RANK, match.end, NULL) ||
        dump_match(PATTERN_EXCLUDES_RANK, line, NULL))
        return false;
    const bool labels = is_set_off(line);
    if (!labels && !dump_match(PATTERN_MENTIONS_PID, line, NULL))
        return false;
    label->ranks = ranks_in(dump, &match, 1);
    add_mentions(dump, line, label);
    return labels;
}

/* What a line of free text says about the stack that follows it; false if nothing. A line that
 * names a rank and a pid is also remembered in the dump. */
static bool label_from_line(struct dump *dump, const char *line, struct dump_label *label)
{
    struct line_match match;
    *label = (struct dump_label){.is_heading = true, .is_certain = true};
    if (dump_match(PATTERN_OPEN_MPI_HEADING, line, &match)) {
        label->ranks = ranks_in(dump, &match, 1);
        label->host = string_in(dump, &match, 2);
        label->pid = (uint32_t)match_number(&match, 3, 10);
        label->overrides_prefix = true;
        return true;
    }
    if (dump_match(PATTERN_TOOL_START, line, &match)) {
        label->pid = (uint32_t)match_number(&match, 1, 10);
        if (dump_match(PATTERN_MENTIONS_RANK, match.end, &match))
            label->ranks = ranks_in(dump, &match, 1);
        return true;
    }
    label->is_certain = is_set_off(line);
    if (dump_match(PATTERN_RANK_HEADING, line, &match)) {
        label->ranks = ranks_in(dump, &match, 1);
    } else if (dump_match(PATTERN_PROCESS_HEADING, line, &match)) {
        label->pid = (uint32_t)match_number(&match, 1, 10);
        label->numbered = match.groups[2].start ? (uint32_t)match_number(&match, 2, 10) + 1 : 0;
        if (dump_match(PATTERN_MENTIONS_RANK, line, &match))
            label->ranks = ranks_in(dump, &match, 1);
    } else {
        *label = (struct dump_label){0};
        return label_from_prose(dump, line, label);
    }
    add_mentions(dump, line, label);
    return true;
}

static bool is_numbered_trace(const char *text)
{
    return dump_match(PATTERN_BACKTRACE_NUMBER, text, NULL) && trace_is_frame(text);
}

/* Returns what follows the prefix: `text` itself if it has none. */
static const char *read_host_prefix(struct dump *dump, const char *text, struct dump_label *label)
{
    struct line_match match;
    if (!dump_match(PATTERN_HOST_PREFIX, text, &match))
        return text;
    label->host = string_in(dump, &match, 1);
    label->pid = (uint32_t)match_number(&match, 2, 10);
    return match.end + strspn(match.end, " \t");
}

/* Reads the prefixes that a launcher or a parallel shell puts on every line, and returns what
 * follows them: `line` itself if there are none. */
static const char *label_from_prefix(struct dump *dump, const char *line, struct dump_label *label)
{
    struct line_match match;
    *label = (struct dump_label){0};
    const char *rest = read_host_prefix(dump, line, label);
    /* "node1: Rank 3:" is a heading among that host's lines. */
    if (dump_match(PATTERN_RANK_PREFIX, line, &match) ||
        (rest != line && !dump_match(PATTERN_RANK_HEADING, rest, NULL) &&
         !(label->pid && is_numbered_trace(rest)) &&
         dump_match(PATTERN_RANK_PREFIX, rest, &match))) {
        label->ranks = ranks_in(dump, &match, 1);
        if (match.groups[0].start == line)
            label->host = string_in(dump, &match, 2);
        label->is_group = memchr(line, '{', (size_t)(match.end - line)) != NULL;
        label->is_certain = true;
        rest = match.end + strspn(match.end, " \t");
        /* Open MPI's own prefix, inside the launcher's. */
        if (*rest == '[')
            rest = read_host_prefix(dump, rest, label);
    }
    return rest;
}

enum { LINE_MAX_BYTES = 1 << 16, USUAL_WIDTH = 80 };

struct line_reader {
    struct dump *dump;
    ARRAY(struct dump_stream) streams; /* the first is for lines with no prefix */
    struct map stream_of_prefix;
    size_t last_stream;     /* that had a frame: a wrapped line has lost its prefix */
    const char *unprefixed; /* of the line that is being read */
    size_t width, widest_frame;
    size_t wrap_width; /* of a line that a frame went on from, if no frame line is wider */
    bool quoted_printable;
    struct padb_text padb;
    struct error *err;
};

static bool read_line(struct line_reader *reader, struct input *in, struct buffer *line)
{
    if (!input_line(in, line))
        return false;
    if (reader->quoted_printable) {
        AUTO_BUFFER more = {0};
        while (text_ends_with(buffer_text(line), "=") && line->length < LINE_MAX_BYTES &&
               input_line(in, &more)) {
            buffer_truncate(line, line->length - 1);
            buffer_puts(line, buffer_text(&more));
        }
    }
    reader->quoted_printable |=
        strcasecmp(buffer_text(line), "Content-Transfer-Encoding: quoted-printable") == 0;
    return true;
}

static struct dump_stream *stream_for(struct line_reader *reader, const struct dump_label *prefix,
                                      bool create)
{
    const uint64_t key = hash_mix(map_key(prefix->ranks, prefix->host), prefix->pid);
    const uint64_t *index = map_find(&reader->stream_of_prefix, key);
    if (index)
        return &reader->streams.items[*index];
    if (!create)
        return NULL;
    *map_slot(&reader->stream_of_prefix, key) = reader->streams.count;
    struct dump_stream stream = {.dump = reader->dump, .prefix = *prefix};
    /* "Rank 3:" above lines that name only their process is about that process. */
    if (prefix->pid && !prefix->ranks) {
        stream.pending = reader->streams.items->pending;
        reader->streams.items->pending = (struct dump_label){0};
    }
    return array_push(&reader->streams, stream);
}

static bool read_thread(struct line_reader *reader, struct dump_stream *stream,
                        const struct line_match *match, bool has_heading)
{
    stream->in_gdb |= !has_heading;
    const struct dump_thread thread = {.number = (uint32_t)match_number(match, 1, 10),
                                       .tid = (uint32_t)match_number(match, 2, 10),
                                       .name = string_in(reader->dump, match, 3),
                                       .has_heading = has_heading};
    return dump_stream_thread(stream, thread, reader->err);
}

static void note_width(struct line_reader *reader, struct dump_stream *stream)
{
    if (reader->width > reader->widest_frame)
        reader->widest_frame = reader->width;
    stream->text.is_full = reader->width == reader->widest_frame &&
                           (reader->width == USUAL_WIDTH || reader->width == reader->wrap_width);
    stream->text.width = reader->width;
    reader->last_stream = (size_t)(stream - reader->streams.items);
}

static bool read_frame(struct line_reader *reader, struct dump_stream *stream, const char *text)
{
    /* A paste into a web form may have lost its line ends. */
    for (struct line_match next; dump_match(PATTERN_GLUED_FRAME, strchr(text, '#') + 1, &next);
         text = next.groups[1].start) {
        AUTO_FREE char *frame = xstrndup(text, (size_t)(next.groups[1].start - text));
        if (!dump_stream_frame_line(stream, text_trim(frame), reader->err))
            return false;
    }
    const bool read = dump_stream_frame_line(stream, text, reader->err);
    note_width(reader, stream);
    return read;
}

/* A file that `head` or `tail` has joined to others keeps its name, which may hold its rank. */
static bool begin_file(struct line_reader *reader, const struct line_match *match)
{
    array_each (stream, &reader->streams)
        if (!dump_stream_end(stream, reader->err))
            return false;
    array_push(&reader->dump->files, match_text(match, 1));
    return true;
}

static enum outcome read_gdb_message(struct line_reader *reader, struct dump_stream *stream,
                                     const char *text)
{
    struct line_match match;
    if (dump_match(PATTERN_GDB_END, text, &match))
        return taken(
            dump_stream_end_process(stream, (uint32_t)match_number(&match, 1, 10), reader->err));
    if (dump_match(PATTERN_GDB_START, text, NULL)) {
        const bool attached = stream->same_again && stream->pending.pid;
        const bool ended = dump_stream_end_process(stream, 0, reader->err);
        stream->in_gdb = true;
        stream->same_again = attached;
        return taken(ended);
    }
    const bool stopped =
        text_starts_with(text, "Backtrace stopped") || text_starts_with(text, "(More stack frames");
    const bool continued = text_equal(text, "Continuing.");
    if (!stopped && !continued && !text_starts_with(text, "(gdb)"))
        return LINE_OTHER;
    const bool ended = dump_stream_end_frame(stream, reader->err);
    stream->thread.cut_short |= stopped && !stream->thread.has_main;
    stream->in_gdb |= !stopped;
    stream->same_again |= continued;
    return taken(ended);
}

static enum outcome read_label(struct line_reader *reader, struct dump_stream *stream,
                               const char *text)
{
    struct line_match match;
    struct dump_label label = {0};
    if (dump_match(PATTERN_FAILURE, text, &match))
        label.failure = string_in(reader->dump, &match, 1);
    else if (!label_from_line(reader->dump, text, &label))
        return LINE_OTHER;
    if (label.is_heading && label.is_certain && label.pid) {
        if (!dump_stream_end_process(stream, 0, reader->err))
            return LINE_FAILED;
        stream->same_again = text_starts_with(text, "Attaching to");
    }
    return taken(dump_stream_label(stream, label, reader->err));
}

static enum outcome read_stack_line(struct line_reader *reader, struct dump_stream *stream,
                                    const char *text)
{
    struct line_match match;
    if (frame_text_is_start(text))
        return taken(read_frame(reader, stream, text));
    const enum outcome of_trace = trace_read_line(stream, text, reader->err);
    if (of_trace != LINE_OTHER)
        return of_trace;
    if (dump_match(PATTERN_THREAD, text, &match))
        return taken(read_thread(reader, stream, &match, true));
    if (dump_match(PATTERN_CURRENT_THREAD, text, &match))
        return taken(read_thread(reader, stream, &match, false));
    return read_gdb_message(reader, stream, text);
}

/* Program output such as "step 3: done" must not open a stream. */
static bool opens_stream(const char *text, const struct dump_label *prefix)
{
    return frame_text_is_start(text) || trace_opens_stream(text) ||
           dump_match(PATTERN_THREAD, text, NULL) || dump_match(PATTERN_TOOL_START, text, NULL) ||
           dump_match(PATTERN_GDB_START, text, NULL) ||
           dump_match(PATTERN_OPEN_MPI_HEADING, text, NULL) ||
           (prefix->ranks && dump_match(PATTERN_FAILURE, text, NULL)) ||
           (!prefix->ranks && dump_match(PATTERN_RANK_HEADING, text, NULL));
}

static bool read_in_stream(struct line_reader *reader, struct dump_stream *stream, const char *text)
{
    enum outcome outcome = read_stack_line(reader, stream, text);
    struct line_match glued;
    if (outcome == LINE_OTHER && dump_match(PATTERN_GLUED_FRAME, text, &glued))
        outcome = taken(read_frame(reader, stream, glued.groups[1].start));
    /* Arguments may say "rank=3", so a frame that is being wrapped has the first claim. */
    const bool may_be_arguments = stream->text.open && strchr(text, '=') && !strchr("=#-*", *text);
    if (outcome == LINE_OTHER && !may_be_arguments)
        outcome = read_label(reader, stream, text);
    if (outcome != LINE_OTHER)
        return outcome == LINE_TAKEN;
    struct dump_stream *wrapped =
        stream == reader->streams.items ? &reader->streams.items[reader->last_stream] : stream;
    if (!frame_text_continue(&wrapped->text, text)) {
        if (dump_match(PATTERN_LIKE_FRAME, reader->unprefixed, NULL) && !strstr(text, " = "))
            dump_count_unread(reader->dump, text);
        return !may_be_arguments || strstr(text, " = ") ||
               read_label(reader, stream, text) != LINE_FAILED;
    }
    if (wrapped->text.is_gdb && wrapped->text.width == reader->widest_frame)
        reader->wrap_width = reader->widest_frame;
    note_width(reader, wrapped);
    return true;
}

/* With its "[host:pid]" lost, Open MPI's "[ 3]" or "[12]" is still a frame's number. */
static bool goes_on_counting(const struct line_reader *reader, const char *text)
{
    const struct dump_stream *stream = reader->streams.items;
    return *text == '[' && is_numbered_trace(text) &&
           (text[1] == ' ' || (stream->thread.form == TRACE_BACKTRACE && stream->frames.count &&
                               strtoul(text + 1, NULL, 10) == stream->last_number + 1));
}

static bool read_text(struct line_reader *reader, const char *text)
{
    struct line_match match;
    if (dump_match(PATTERN_FILE_HEADING, text, &match))
        return begin_file(reader, &match);
    if (*text == '[' && dump_match(PATTERN_BACKTRACES_MIXED, text, NULL))
        return dump_refuse_mixed("two processes share a line", reader->err);
    struct dump_label prefix = {0};
    const char *rest =
        goes_on_counting(reader, text) ? text : label_from_prefix(reader->dump, text, &prefix);
    reader->unprefixed = rest;
    if (!padb_text_line(&reader->padb, text, rest, prefix.ranks, reader->err))
        return false;
    struct dump_stream *stream = reader->streams.items;
    if (rest == text)
        return read_in_stream(reader, stream, text);
    struct dump_stream *prefixed = stream_for(reader, &prefix, opens_stream(rest, &prefix));
    if (prefixed)
        return !*rest || read_in_stream(reader, prefixed, rest);
    stream = reader->streams.items;
    if (!*rest && prefix.ranks && !dump_match(PATTERN_RANK_HEADING, text, NULL))
        return dump_stream_label(stream, (struct dump_label){.ranks = prefix.ranks}, reader->err);
    return read_in_stream(reader, stream, text);
}

/* Adds the file and the processes in it to the dump. Errors start with the line's number. */
static bool read_lines(struct dump *dump, struct input *in, struct error *err)
{
    struct line_reader reader = {.dump = dump, .padb = {.import = &dump->import}, .err = err};
    array_push(&dump->files, xstrdup(in->name));
    array_push(&reader.streams, (struct dump_stream){.dump = dump});
    const size_t threads_before = dump->thread_count;
    AUTO_BUFFER line = {0};
    struct margin margin = margin_learn(in);
    bool read = true;
    size_t number = 0;
    while (read && read_line(&reader, in, &line)) {
        number++;
        reader.width = line.length;
        /* Only padb's lists of ranks are worth more than the start of a very long line. */
        if (!strchr("[B", buffer_text(&line)[strspn(buffer_text(&line), " :0123456789")]))
            buffer_truncate(&line, LINE_MAX_BYTES);
        read = line.length == 0 || read_text(&reader, margin_strip(&margin, line.data));
        read = read && import_has_room(&dump->import, reader.streams.count, err);
        const size_t empty_lines = strspn(input_at(in), "\n");
        input_skip(in, empty_lines);
        number += empty_lines;
    }
    array_each (stream, &reader.streams) {
        read = read && dump_stream_end(stream, err);
        dump_stream_free(stream);
    }
    if (!read)
        error_prefix(err, "near line %zu", number);
    if (read && dump->thread_count == threads_before && reader.padb.tree.nodes.count > 0) {
        dump->has_tree = true;
        session_add_note(dump->import.session,
                         reader.padb.names_no_rank
                             ? "the dump names no rank, so it is shown as rank 0"
                             : "ranks are taken from the dump");
        read = ranked_tree_import(&reader.padb.tree, &dump->import, err);
    }
    margin_free(&margin);
    padb_text_free(&reader.padb);
    array_free(&reader.streams);
    map_free(&reader.stream_of_prefix);
    return read;
}

/* Among a file for each rank, an empty one is a rank whose tool gave nothing. */
static bool add_file(void *state, struct input *in, struct error *err)
{
    struct dump *dump = state;
    if (!dump->import.session)
        dump->import = import_begin(ORIGIN_DUMP);
    const bool empty = input_want(in, 1) == 0;
    const size_t processes = dump->processes.count;
    const size_t rows = dump->import.rows_left;
    if (!read_lines(dump, in, err))
        return false;
    if (dump->processes.count > processes || dump->import.rows_left < rows)
        return true;
    if (!empty) {
        AUTO_BUFFER unread = {0};
        dump_describe_unread(&unread, dump);
        return error_set(err, ERROR_FORMAT,
                         "no stack was found in it%s%s; ranktree reads sessions, STAT .dot files, "
                         "cores, tracebacks, and what gdb, pstack, eu-stack, py-spy and padb print",
                         unread.length ? ": " : "", buffer_text(&unread));
    }
    const struct dump_label label = {
        .failure = session_add_string(dump->import.session, "its file is empty")};
    array_push(&dump->processes,
               (struct dump_process){.label = label, .file = (uint32_t)dump->files.count - 1});
    return true;
}

const struct reader dump_reader = {
    .name = "a text dump",
    .advice = "cut out and open only the stacks that you need",
    .is_text = true,
    .state_size = sizeof(struct dump),
    .add = add_file,
    .finish = dump_finish,
    .release = dump_free,
};
