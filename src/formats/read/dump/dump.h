/* The processes found in a set of text dumps, before they are given ranks. */
#pragma once

#include "base/map.h"
#include "formats/read/dump/frame_text.h"

/* What the text around a stack says about its process. */
struct dump_label {
    rankset_id ranks;
    uint32_t pid;
    string_id host;
    string_id failure;
    uint32_t numbered;     /* N + 1 for "Process N:", which may be a pid or a rank */
    bool is_heading;       /* a line of its own that starts a process */
    bool is_certain;       /* printed by a tool, or set off as no program's output would be */
    bool is_list;          /* only the last of a run of such lines, so it labels nothing */
    bool is_group;         /* gdb4hpc's prefix, after which a frame may be only a name */
    bool overrides_prefix; /* mpirun's own heading: a prefix on it is not a rank */
};

/* Who printed a stack that traces.c has read. */
enum trace_form {
    TRACE_NONE,
    TRACE_PY_SPY,
    TRACE_FAULTHANDLER,
    TRACE_PYSTACK,   /* outermost frame first */
    TRACE_TRACEBACK, /* of a Python exception; likewise */
    TRACE_INTEL,
    TRACE_BACKTRACE, /* the C library's, as Open MPI, UCX and others print it on a signal */
};

struct dump_thread {
    enum trace_form form;
    stack_id stack;
    uint32_t number; /* gdb's; 0 if not known */
    uint32_t tid;
    string_id name;
    bool has_heading; /* of its own, and not only named as the current thread */
    bool has_main;
    bool cut_short;
};

struct dump_process {
    struct dump_label label;
    uint32_t file;     /* an index into dump.files */
    size_t split_from; /* index + 1 of the process before, if no heading came between them */
    ARRAY(struct dump_thread) threads;
};

struct dump {
    struct import import;
    string_list files;
    ARRAY(struct dump_process) processes;
    struct map rank_of_pid; /* from lines that name both: rank + 1, or DUMP_CONFLICT */
    size_t thread_count;
    size_t unread_count; /* of lines that look like frames */
    char *first_unread;
    bool has_tree; /* padb's, whose rows are in the session already */
};

#define DUMP_CONFLICT UINT64_MAX

/* A reader's `finish` and `release`, for a struct dump. The first gives each process its ranks,
 * notes where they came from, and hands over the session. */
struct session *dump_finish(void *state, const string_list *empty_files, struct error *err);
void dump_free(void *state);

/* Counts a line that looks like a frame and was not understood, for a note. */
void dump_count_unread(struct dump *dump, const char *line);
/* Appends what has been counted, or nothing. */
void dump_describe_unread(struct buffer *out, const struct dump *dump);

/* Gathers one writer's frames into threads and processes. A dump has a stream for each line prefix,
 * because the lines of many ranks may be interleaved. */
struct dump_stream {
    struct dump *dump;
    struct dump_label prefix;  /* true of every process in the stream */
    struct dump_label pending; /* said since the last frame, so of the next stack */
    struct frame_text text;

    struct dump_label thread_label;
    struct dump_thread thread;
    id_array frames; /* of that thread, as printed */
    uint32_t first_number, last_number;
    bool thread_open;
    bool repeated; /* a frame of this stack was printed again, as by gdb's "frame 3" */
    bool follows_frame, lists_variables; /* of a trace: what the line before was */

    size_t process;  /* an index + 1 into the dump's; 0 before the first */
    bool in_gdb;     /* a prompt or gdb's own messages were seen */
    bool same_again; /* gdb is still attached, so the next stacks are a later sample */
};

/* All fail when the frames are out of order or past the limits. Each but dump_stream_frame_line
 * first completes the frame that is being read. */
bool dump_stream_frame_line(struct dump_stream *stream, const char *line, struct error *err);
bool dump_stream_thread(struct dump_stream *stream, struct dump_thread thread, struct error *err);
bool dump_stream_label(struct dump_stream *stream, struct dump_label label, struct error *err);
bool dump_stream_end_frame(struct dump_stream *stream, struct error *err);

/* A whole frame of the open thread. Its number may be DUMP_UNNUMBERED. */
#define DUMP_UNNUMBERED UINT32_MAX
bool dump_stream_frame(struct dump_stream *stream, uint32_t number, frame_id frame,
                       struct error *err);

/* Sets the error for lines that several ranks wrote into each other, and returns false. */
bool dump_refuse_mixed(const char *sign, struct error *err);

/* The last that is complete, of the process that is being read; or NULL. */
const struct dump_thread *dump_stream_last_thread(const struct dump_stream *stream);

/* `pid` may be 0. */
bool dump_stream_end_process(struct dump_stream *stream, uint32_t pid, struct error *err);

/* The end of the file: also records a rank whose heading or failure no stack followed. */
bool dump_stream_end(struct dump_stream *stream, struct error *err);
void dump_stream_free(struct dump_stream *stream);

enum outcome { LINE_OTHER, LINE_TAKEN, LINE_FAILED };

static inline enum outcome taken(bool succeeded)
{
    return succeeded ? LINE_TAKEN : LINE_FAILED;
}

/* The forms of enum trace_form. Each takes a line without its prefix. */
enum outcome trace_read_line(struct dump_stream *stream, const char *text, struct error *err);
bool trace_is_frame(const char *text);
bool trace_opens_stream(const char *text);
