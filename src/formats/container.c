#include "formats/container.h"

#include "formats/read/reader.h"
#include "session/encoding.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

/* As in PNG: a transfer that strips the high bit or changes line ends damages the magic. */
static const char magic[12] = {'\x89', 'R', 'A', 'N', 'K', 'T', 'R', 'E', 'E', '\r', '\n', '\x1a'};
enum { CONTAINER_VERSION = 2, MAGIC_NAME_BYTES = 9, CHUNK = 1 << 16 };

/* Little-endian. The magic and the version keep their offsets in every future version. */
struct header {
    char magic[sizeof magic];
    uint32_t version;
    uint64_t length;
    uint32_t content_crc;
    uint32_t header_crc;
};
_Static_assert(sizeof(struct header) == 32, "the header has no padding");

static uint32_t checksum(const void *bytes, size_t length)
{
    return htole32((uint32_t)crc32_z(0, bytes, length));
}

/* Also true of a file that ends within the magic number, so that it is reported as cut short. */
static bool recognise(struct input *in)
{
    const size_t length = input_want(in, MAGIC_NAME_BYTES);
    return length > 0 &&
           memcmp(input_at(in), magic, length < MAGIC_NAME_BYTES ? length : MAGIC_NAME_BYTES) == 0;
}

/* False if zlib lacks memory. */
static bool compress_content(const struct buffer *encoded, struct buffer *out)
{
    struct header header = {.version = htole32(CONTAINER_VERSION),
                            .length = htole64(encoded->length),
                            .content_crc = checksum(encoded->data, encoded->length)};
    memcpy(header.magic, magic, sizeof magic);
    header.header_crc = checksum(&header, offsetof(struct header, header_crc));
    buffer_append(out, &header, sizeof header);
    z_stream stream = {.next_in = (Bytef *)encoded->data, .avail_in = (uInt)encoded->length};
    int status = deflateInit(&stream, Z_DEFAULT_COMPRESSION);
    while (status == Z_OK) {
        stream.next_out = (Bytef *)buffer_reserve(out, CHUNK);
        stream.avail_out = CHUNK;
        status = deflate(&stream, Z_FINISH);
        buffer_commit(out, CHUNK - stream.avail_out);
    }
    deflateEnd(&stream);
    return status == Z_STREAM_END;
}

bool container_pack(const struct buffer *encoded, const char *path, struct buffer *packed,
                    struct error *err)
{
    if (encoded->length > LIMIT_SESSION_BYTES)
        return error_set(err, ERROR_FAILED,
                         "cannot write %s: the session is past the limit of %d MiB; take fewer "
                         "samples or ranks",
                         path, (int)(LIMIT_SESSION_BYTES >> 20));
    if (!compress_content(encoded, packed))
        return error_set(err, ERROR_FAILED, "cannot write %s: out of memory; raise `ulimit -v`",
                         path);
    return true;
}

static bool cut_short(struct error *err)
{
    return error_set(err, ERROR_FORMAT, "the session is truncated; copy the whole file again");
}

static bool corrupt(struct error *err, const char *how)
{
    return error_set(err, ERROR_FORMAT, "the session is corrupt (%s); copy it again, as binary",
                     how);
}

static bool read_header(struct input *in, struct header *header, struct error *err)
{
    if (input_want(in, sizeof *header) < sizeof *header)
        return cut_short(err);
    memcpy(header, input_at(in), sizeof *header);
    input_skip(in, sizeof *header);
    if (memcmp(header->magic, magic, sizeof magic) != 0)
        return corrupt(err, "its first bytes were changed");
    if (le32toh(header->version) > CONTAINER_VERSION)
        return error_set(err, ERROR_FORMAT,
                         "the session has format version %u, newer than the %d that this ranktree "
                         "reads; open it with a newer ranktree",
                         le32toh(header->version), CONTAINER_VERSION);
    if (header->header_crc != checksum(header, offsetof(struct header, header_crc)))
        return corrupt(err, "its header fails its checksum");
    header->length = le64toh(header->length);
    const size_t limit = limit_to_memory(LIMIT_SESSION_BYTES);
    if (header->length > limit)
        return error_set(err, ERROR_FORMAT,
                         "the session expands to %llu MiB, past the limit of %zu MiB%s",
                         (unsigned long long)header->length >> 20, limit >> 20,
                         header->length <= LIMIT_SESSION_BYTES ? "; raise ulimit" : "");
    return true;
}

/* Fills the stream's output, and returns zlib's last status. */
static int inflate_input(struct input *in, z_stream *stream)
{
    int status = Z_OK;
    while (status == Z_OK && stream->avail_out > 0) {
        const size_t available = input_want(in, 1);
        if (available == 0)
            return Z_BUF_ERROR;
        const uInt offered = available < CHUNK ? (uInt)available : CHUNK;
        stream->next_in = (Bytef *)input_at(in);
        stream->avail_in = offered;
        status = inflate(stream, Z_NO_FLUSH);
        input_skip(in, offered - stream->avail_in);
    }
    return status;
}

/* `content` has room for one byte more than the header promises, to notice a longer stream. */
static bool read_content(struct input *in, const struct header *header, char *content,
                         struct error *err)
{
    z_stream stream = {.next_out = (Bytef *)content, .avail_out = (uInt)header->length + 1};
    const int status = inflateInit(&stream) == Z_OK ? inflate_input(in, &stream) : Z_MEM_ERROR;
    inflateEnd(&stream);
    if (status == Z_BUF_ERROR)
        return cut_short(err);
    if (status != Z_STREAM_END || stream.total_out != header->length ||
        header->content_crc != checksum(content, header->length))
        return corrupt(err, "it fails its checksum");
    return input_want(in, 1) == 0 || corrupt(err, "other bytes follow it");
}

static bool check_depth(const struct session *session, struct error *err)
{
    for (stack_id id = 1; id < session_pool_limit(session, POOL_STACK); id++)
        if (session_stack(session, id)->depth > LIMIT_DEPTH)
            return error_set(err, ERROR_FORMAT, "a stack is deeper than the limit of %d frames",
                             LIMIT_DEPTH);
    return true;
}

static struct session *read_session(struct input *in, struct error *err)
{
    struct header header = {0};
    if (!read_header(in, &header, err))
        return NULL;
    AUTO_FREE char *content = xmalloc(header.length + 1);
    if (!read_content(in, &header, content, err))
        return NULL;
    struct session *session =
        session_decode(content, header.length, limit_to_memory(LIMIT_ROW_BYTES), err);
    if (!session || !check_depth(session, err)) {
        session_destroy(session);
        error_prefix(err, "the session cannot be read");
        return NULL;
    }
    session->origin = ORIGIN_SAVED;
    return session;
}

const struct reader session_reader = {
    .name = "a session",
    .advice = "copy it again, or save a new one",
    .recognise = recognise,
    .read = read_session,
};
