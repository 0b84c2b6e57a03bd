/* Frames, and their form as lines of text. docs/internals/protocol.md has the layout. The bytes may
 * come from anywhere. */
#pragma once

#include "base/codec.h"

enum { WIRE_HEADER_SIZE = 16, WIRE_LIMIT = 256 << 20, WIRE_GREETING_LIMIT = 2048 };

struct wire_frame {
    uint32_t type;
    uint32_t id;            /* an answer repeats its order's */
    struct decoder payload; /* points into the input */
    size_t length;          /* with the header */
};

enum wire_status { WIRE_WHOLE, WIRE_PARTIAL, WIRE_BAD };

/* Reads the frame at the start of the bytes. A payload above `limit` is bad. */
enum wire_status wire_parse(const void *bytes, size_t length, size_t limit,
                            struct wire_frame *frame);

/* How many bytes come before anything that could start a frame: what a login script printed. */
size_t wire_noise_length(const void *bytes, size_t length);

/* Appends a frame. `payload` may be NULL. */
void wire_put(struct buffer *out, uint32_t type, uint32_t id, const struct buffer *payload);

/* srun mixes the output of its tasks at line ends, and gives its input to all of them. So there,
 * bytes travel as lines "@HOST BASE64", and "@HOST !STATUS" says that an agent has ended. */
#define WIRE_EVERY_HOST "*"
enum { WIRE_LINE_LIMIT = 1000 };

void wire_put_lines(struct buffer *out, const char *host, const void *bytes, size_t length);

struct wire_line {
    char host[256];
    bool ended;
    int status;
    unsigned char bytes[WIRE_LINE_LIMIT];
    size_t length;
};

/* Takes one line, without its newline. False if it is not one of ours. */
bool wire_parse_line(const char *text, size_t length, struct wire_line *line);

/* Takes the next such line after the first `*taken` bytes of the text. When there is none, it drops
 * what has been taken from the text, and returns false. */
bool wire_next_line(struct buffer *text, size_t *taken, struct wire_line *line);

/* Frames over blocking descriptors, for the helper programs. */
struct wire_stream {
    int in, out;
    const char *host; /* if set, frames travel as lines, and this is our name in them */
    struct buffer lines, bytes;
    size_t taken; /* the length of the frame last returned */
};

/* WIRE_PARTIAL at the deadline; WIRE_BAD at end of file or on garbage. The frame lasts until the
 * next call. */
enum wire_status wire_stream_receive(struct wire_stream *stream, int64_t deadline,
                                     struct wire_frame *frame);

/* Writes whole frames. Ignore SIGPIPE first. */
bool wire_stream_send(const struct wire_stream *stream, const struct buffer *frames);

/* Leaves the descriptors open. */
void wire_stream_free(struct wire_stream *stream);
#define AUTO_WIRE_STREAM __attribute__((cleanup(wire_stream_free))) struct wire_stream
