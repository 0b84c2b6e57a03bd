/* Gathers one writer's frames into threads and processes. A dump has a stream for each line prefix,
 * because the lines of many ranks may be interleaved. */
#pragma once

#include "formats/read/dump/dump.h"
#include "formats/read/dump/frame_text.h"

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

    size_t process;  /* an index + 1 into the dump's; 0 before the first */
    bool in_gdb;     /* a prompt or gdb's own messages were seen */
    bool same_again; /* gdb is still attached, so the next stacks are a later sample of the process
                      */
};

/* All fail when the frames are out of order or past the limits. Each but dump_stream_frame_line
 * first completes the frame that is being read. */
bool dump_stream_frame_line(struct dump_stream *stream, const char *line, struct error *err);
bool dump_stream_thread(struct dump_stream *stream, struct dump_thread thread, struct error *err);
bool dump_stream_label(struct dump_stream *stream, struct dump_label label, struct error *err);
bool dump_stream_end_frame(struct dump_stream *stream, struct error *err);

/* `pid` may be 0. */
bool dump_stream_end_process(struct dump_stream *stream, uint32_t pid, struct error *err);

/* The end of the file: also records a rank whose heading or failure no stack followed. */
bool dump_stream_end(struct dump_stream *stream, struct error *err);
void dump_stream_free(struct dump_stream *stream);
