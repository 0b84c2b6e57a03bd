#include "formats/read/input.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK = 1 << 17, UTF16_MAX_BYTES = 128 << 20, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

static const char gzip_magic[] = {'\x1f', '\x8b'};

size_t limit_to_memory(uint64_t limit)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    /* A sanitized program cannot run under ulimit, and a million valid ranks only slow a fuzzer. */
    limit = 1 << 20;
#endif
    static const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit allowed;
        if (getrlimit(resources[i], &allowed) == 0 && allowed.rlim_cur / 2 < limit)
            limit = allowed.rlim_cur / 2;
    }
    return limit;
}

bool limit_refuse_depth(struct error *err)
{
    return error_set(err, ERROR_FORMAT, "a stack is deeper than the limit of %d frames",
                     LIMIT_DEPTH);
}

/* zlib's gzread cannot say how much of a pipe it has used, which the limit on expansion needs. */
struct gunzip {
    z_stream stream;
    uint64_t used; /* of the raw file */
    bool between_members;
    char raw[CHUNK];
};

/* Short only at the end, or after an error. */
static size_t read_raw(struct input *in, char *bytes, size_t count)
{
    size_t got = 0;
    while (got < count) {
        const ssize_t more = read(in->fd, bytes + got, count - got);
        if (more < 0 && errno == EINTR)
            continue;
        if (more < 0)
            error_errno(&in->failure, "cannot read it");
        if (more <= 0)
            break;
        got += (size_t)more;
    }
    return got;
}

static bool begin_reading(struct input *in, struct error *err)
{
    char head[sizeof gzip_magic];
    const size_t got = read_raw(in, head, sizeof head);
    in->ended = got < sizeof head;
    if (in->ended || memcmp(head, gzip_magic, sizeof head) != 0) {
        buffer_append(&in->window, head, got);
        in->total = got;
        return true;
    }
    struct gunzip *gunzip = in->gunzip = xcalloc(1, sizeof *gunzip);
    gunzip->stream.next_in = memcpy(gunzip->raw, head, sizeof head);
    gunzip->stream.avail_in = sizeof head;
    return inflateInit2(&gunzip->stream, GZIP_WINDOW_BITS) == Z_OK ||
           error_set(err, ERROR_FAILED, "there is no memory to unzip it; raise `ulimit -v`");
}

bool input_open(struct input *in, const char *path, struct error *err)
{
    const bool is_stdin = text_equal(path, "-");
    *in = (struct input){.name = is_stdin ? "standard input" : path};
    in->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (in->fd < 0 || fstat(in->fd, &status) != 0)
        return error_set(err, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_FAILED,
                         "%s; check the name and its permissions", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return error_set(err, ERROR_FORMAT, "it is a folder; name the files in it, as %s/*", path);
    in->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    return begin_reading(in, err);
}

void input_close(struct input *in)
{
    if (in->gunzip)
        inflateEnd(&in->gunzip->stream);
    free(in->gunzip);
    file_close(&in->fd);
    buffer_free(&in->window);
}

/* As gunzip does, this joins the members of a file, and ignores padding after the last. */
static size_t read_gzipped(struct input *in, char *bytes, size_t count)
{
    struct gunzip *gunzip = in->gunzip;
    z_stream *stream = &gunzip->stream;
    stream->next_out = (Bytef *)bytes;
    stream->avail_out = (uInt)count;
    int status = Z_OK;
    while (status == Z_OK && stream->avail_out > 0) {
        if (stream->avail_in == 0) {
            stream->next_in = (Bytef *)gunzip->raw;
            stream->avail_in = (uInt)read_raw(in, gunzip->raw, sizeof gunzip->raw);
        }
        const uInt offered = stream->avail_in;
        if (gunzip->between_members && (offered == 0 || *stream->next_in == 0))
            break;
        status = inflate(stream, Z_NO_FLUSH);
        gunzip->used += offered - stream->avail_in;
        gunzip->between_members = status == Z_STREAM_END;
        if (gunzip->between_members)
            status = inflateReset(stream);
    }
    if (status != Z_OK && in->failure.code == ERROR_NONE)
        error_set(&in->failure, ERROR_FORMAT, "the gzip file is %s; copy the whole file again",
                  status == Z_BUF_ERROR ? "truncated" : "corrupt");
    return count - stream->avail_out;
}

static bool check_text_size(struct input *in)
{
    if (in->total > LIMIT_TEXT_BYTES || in->size > LIMIT_TEXT_BYTES)
        return error_set(&in->failure, ERROR_FORMAT,
                         "it is past the limit of %d GiB of text; cut out the part with the stacks",
                         (int)(LIMIT_TEXT_BYTES >> 30));
    if (in->gunzip && in->total > LIMIT_EXPANSION_FROM &&
        in->total > in->gunzip->used * LIMIT_EXPANSION)
        return error_set(&in->failure, ERROR_FORMAT,
                         "it expands past the limit of %d times; if that is right, gunzip it first",
                         LIMIT_EXPANSION);
    return true;
}

size_t input_want(struct input *in, size_t count)
{
    while (in->window.length - in->position < count && !in->ended) {
        buffer_consume(&in->window, in->position);
        in->position = 0;
        char *room = buffer_reserve(&in->window, CHUNK);
        const size_t got = in->gunzip ? read_gzipped(in, room, CHUNK) : read_raw(in, room, CHUNK);
        buffer_commit(&in->window, got);
        in->total += got;
        in->ended = got < CHUNK || (in->is_text && !check_text_size(in));
    }
    return in->window.length - in->position;
}

static void convert_from_utf16(struct input *in)
{
    size_t left = input_want(in, UTF16_MAX_BYTES);
    size_t room = left * 2;
    struct buffer converted = {0};
    char *from = in->window.data + in->position;
    char *to = buffer_reserve(&converted, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    const bool opened = (intptr_t)converter != -1;
    if (!opened || iconv(converter, &from, &left, &to, &room) == (size_t)-1 || !in->ended)
        error_set(&in->failure, ERROR_FORMAT, "its UTF-16 cannot be converted; save it as UTF-8");
    if (opened)
        iconv_close(converter);
    buffer_commit(&converted, (size_t)(to - converted.data));
    buffer_free(&in->window);
    in->window = converted;
    in->position = 0;
    in->ended = true;
}

void input_begin_text(struct input *in)
{
    in->is_text = true;
    input_want(in, 3);
    if (text_starts_with(input_at(in), "\xff\xfe") || text_starts_with(input_at(in), "\xfe\xff"))
        convert_from_utf16(in);
    else if (text_starts_with(input_at(in), "\xef\xbb\xbf"))
        input_skip(in, 3);
}

bool input_line(struct input *in, struct buffer *line)
{
    buffer_truncate(line, 0);
    if (input_want(in, 1) == 0)
        return false;
    for (size_t ahead; (ahead = input_want(in, 1)) > 0;) {
        const size_t length = strcspn(input_at(in), "\r\n");
        buffer_append(line, input_at(in), line->length < INPUT_MAX_LINE ? length : 0);
        input_skip(in, length);
        if (length == ahead)
            continue;
        input_want(in, 2);
        const char stop = *input_at(in);
        input_skip(in, text_starts_with(input_at(in), "\r\n") ? 2 : 1);
        if (stop != '\0')
            break;
    }
    return true;
}

/* Cores are mostly zeros, so the copy is sparse. */
static bool copy_to(struct input *in, int fd)
{
    for (size_t ahead; (ahead = input_want(in, 1)) > 0; input_skip(in, ahead)) {
        const char *bytes = input_at(in);
        const bool zeros = bytes[0] == 0 && memcmp(bytes, bytes + 1, ahead - 1) == 0;
        if (zeros ? lseek(fd, (off_t)ahead, SEEK_CUR) < 0 : !file_write_all(fd, bytes, ahead))
            return false;
    }
    return ftruncate(fd, (off_t)in->total) == 0;
}

int input_to_file(struct input *in, struct error *err)
{
    const bool usable = !in->gunzip && in->size > 0;
    const char *folder = getenv("TMPDIR");
    AUTO_FREE char *name = xasprintf("%s/ranktree-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = usable ? fcntl(in->fd, F_DUPFD_CLOEXEC, 0) : mkostemp(name, O_CLOEXEC);
    if (fd >= 0 && !usable && (unlink(name) != 0 || !copy_to(in, fd)))
        file_close(&fd);
    if (fd < 0)
        error_set(err, ERROR_FAILED, "%s; %s", strerror(errno),
                  usable ? "raise `ulimit -n`, or name fewer files"
                         : "unpack it first, or set TMPDIR to a folder with room for it");
    return fd;
}
