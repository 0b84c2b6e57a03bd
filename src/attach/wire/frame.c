#include "attach/wire/frame.h"

#include "attach/child.h"
#include "base/deadline.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/text.h"

#include <poll.h>

static const unsigned char magic[4] = {0xf7, 'R', 'K', 'T'};
static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* With the longest host name, a line stays under WIRE_LINE_LIMIT. */
enum { BYTES_PER_LINE = 540 };

static uint32_t get_word(const unsigned char *at)
{
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static void put_word(struct buffer *out, uint32_t word)
{
    for (int shift = 0; shift < 32; shift += 8)
        buffer_putc(out, (char)(word >> shift));
}

static bool could_start_frame(const unsigned char *bytes, size_t length)
{
    return length == 0 || memcmp(bytes, magic, length < sizeof magic ? length : sizeof magic) == 0;
}

enum wire_status wire_parse(const void *bytes, size_t length, size_t limit,
                            struct wire_frame *frame)
{
    const unsigned char *at = bytes;
    if (!could_start_frame(at, length))
        return WIRE_BAD;
    if (length < WIRE_HEADER_SIZE)
        return WIRE_PARTIAL;
    size_t size = get_word(at + 12);
    if (size > limit)
        return WIRE_BAD;
    if (length - WIRE_HEADER_SIZE < size)
        return WIRE_PARTIAL;
    *frame =
        (struct wire_frame){get_word(at + 4), get_word(at + 8),
                            decoder_over(at + WIRE_HEADER_SIZE, size), WIRE_HEADER_SIZE + size};
    return WIRE_WHOLE;
}

size_t wire_noise_length(const void *bytes, size_t length)
{
    size_t noise = 0;
    while (noise < length &&
           !could_start_frame((const unsigned char *)bytes + noise, length - noise))
        noise++;
    return noise;
}

void wire_put(struct buffer *out, uint32_t type, uint32_t id, const struct buffer *payload)
{
    buffer_append(out, magic, sizeof magic);
    put_word(out, type);
    put_word(out, id);
    put_word(out, payload ? (uint32_t)payload->length : 0);
    if (payload && payload->length)
        buffer_append(out, payload->data, payload->length);
}

static void put_base64(struct buffer *out, const unsigned char *bytes, size_t length)
{
    char *text = buffer_reserve(out, length * 2);
    size_t written = 0;
    uint32_t bits = 0;
    int held = 0;
    for (size_t i = 0; i < length; i++) {
        bits = (bits & 0xff) << 8 | bytes[i];
        for (held += 8; held >= 6; held -= 6)
            text[written++] = digits[bits >> (held - 6) & 63];
    }
    if (held > 0)
        text[written++] = digits[bits << (6 - held) & 63];
    buffer_commit(out, written);
}

void wire_put_lines(struct buffer *out, const char *host, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length; done += BYTES_PER_LINE) {
        size_t left = length - done;
        buffer_printf(out, "@%s ", host);
        put_base64(out, (const unsigned char *)bytes + done,
                   left < BYTES_PER_LINE ? left : BYTES_PER_LINE);
        buffer_putc(out, '\n');
    }
}

static bool get_base64(const char *text, const char *end, struct wire_line *line)
{
    /* Each digit's value plus one. */
    static _Thread_local unsigned char values[256];
    for (unsigned char i = 0; !values['/']; i++)
        values[(unsigned char)digits[i]] = i + 1;
    uint32_t bits = 0;
    int held = 0;
    size_t length = 0;
    for (; text < end; text++) {
        uint32_t value = values[(unsigned char)*text];
        if (value == 0)
            return false;
        bits = (bits & 0xff) << 6 | (value - 1);
        held += 6;
        if (held >= 8) {
            held -= 8;
            line->bytes[length++] = (unsigned char)(bits >> held);
        }
    }
    line->length = length;
    return true;
}

bool wire_parse_line(const char *text, size_t length, struct wire_line *line)
{
    if (length < 3 || length > WIRE_LINE_LIMIT || text[0] != '@')
        return false;
    const char *end = text + length;
    const char *blank = memchr(text, ' ', length);
    if (!blank || (size_t)(blank - text) > sizeof line->host)
        return false;
    memcpy(line->host, text + 1, (size_t)(blank - text - 1));
    line->host[blank - text - 1] = '\0';
    line->length = 0;
    line->status = 0;
    line->ended = blank + 1 < end && blank[1] == '!';
    if (!line->ended)
        return get_base64(blank + 1, end, line);
    for (const char *at = blank + 2; at < end && at < blank + 5 && *at >= '0' && *at <= '9'; at++)
        line->status = line->status * 10 + *at - '0';
    return true;
}

bool wire_next_line(struct buffer *text, size_t *taken, struct wire_line *line)
{
    for (const char *end;
         (end = memchr(buffer_text(text) + *taken, '\n', text->length - *taken));) {
        const char *start = text->data + *taken;
        *taken += (size_t)(end - start) + 1;
        if (wire_parse_line(start, (size_t)(end - start), line))
            return true;
    }
    buffer_consume(text, text->length - *taken > WIRE_LINE_LIMIT ? text->length : *taken);
    *taken = 0;
    return false;
}

static void take_lines(struct wire_stream *stream)
{
    size_t taken = 0;
    for (struct wire_line line; wire_next_line(&stream->lines, &taken, &line);)
        if (text_equal(line.host, WIRE_EVERY_HOST) || host_same(line.host, stream->host))
            buffer_append(&stream->bytes, line.bytes, line.length);
}

enum wire_status wire_stream_receive(struct wire_stream *stream, int64_t deadline,
                                     struct wire_frame *frame)
{
    buffer_consume(&stream->bytes, stream->taken);
    stream->taken = 0;
    enum wire_status status;
    while ((status = wire_parse(stream->bytes.data, stream->bytes.length, WIRE_LIMIT, frame)) ==
           WIRE_PARTIAL) {
        if (!wait_for_descriptor(stream->in, POLLIN, deadline))
            return WIRE_PARTIAL;
        if (!read_available(stream->in, stream->host ? &stream->lines : &stream->bytes))
            return WIRE_BAD;
        if (stream->host)
            take_lines(stream);
    }
    if (status == WIRE_WHOLE)
        stream->taken = frame->length;
    return status;
}

bool wire_stream_send(const struct wire_stream *stream, const struct buffer *frames)
{
    if (!stream->host)
        return file_write_all(stream->out, frames->data, frames->length);
    AUTO_BUFFER lines = {0};
    wire_put_lines(&lines, stream->host, frames->data, frames->length);
    return file_write_all(stream->out, lines.data, lines.length);
}

void wire_stream_free(struct wire_stream *stream)
{
    buffer_free(&stream->lines);
    buffer_free(&stream->bytes);
}
