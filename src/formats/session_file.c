#include "formats/session_file.h"

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "formats/atomic_file.h"
#include "formats/read/reader.h"
#include "session/encoding.h"

#include <ctype.h>
#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>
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

static bool pack(const struct buffer *encoded, const char *path, struct buffer *out,
                 struct error *err)
{
    if (encoded->length > LIMIT_SESSION_BYTES)
        return error_set(err, ERROR_FAILED,
                         "cannot write %s: the session is past the limit of %d MiB; take fewer "
                         "samples or ranks",
                         path, (int)(LIMIT_SESSION_BYTES >> 20));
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
    return status == Z_STREAM_END ||
           error_set(err, ERROR_FAILED, "cannot write %s: out of memory; raise `ulimit -v`", path);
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
            return limit_refuse_depth(err);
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

/* A session that shares everything with `session` but its strings and sources, which it may add to.
 * The strings keep their ids. */
static struct session overlay_begin(const struct session *session)
{
    struct session overlay = *session;
    const struct intern *strings = &session->pools[POOL_STRING];
    overlay.pools[POOL_STRING] = (struct intern){0};
    for (string_id id = 1; id < intern_limit(strings); id++)
        intern_add(&overlay.pools[POOL_STRING], intern_bytes(strings, id),
                   intern_length(strings, id));
    memset(&overlay.sources, 0, sizeof overlay.sources);
    return overlay;
}

static bool has_values(const struct session *session)
{
    array_each (sample, &session->samples)
        if (sample->variables.count + sample->answers.count + sample->counters.count > 0)
            return true;
    return false;
}

static bool has_output(const struct session *session)
{
    AUTO_ARRAY log_list logs = logs_choose(session, NULL, NULL);
    array_each (log, &logs)
        if ((*log)->tail)
            return true;
    return false;
}

static void describe(struct buffer *said, const struct session *session, const char *path,
                     const struct save_options *options)
{
    const struct {
        bool is_in;
        const char *name, *option;
    } parts[] = {
        {session->sources.count > 0, "source lines", "--no-source"},
        {!options->without_values && has_values(session), "variables' values", "--no-values"},
        {!options->without_output && has_output(session), "the job's last lines of output",
         "--no-output"},
    };
    size_t count = 0, listed = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        count += parts[i].is_in;
    AUTO_BUFFER names = {0};
    AUTO_BUFFER flags = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i].is_in)
            continue;
        const char *joint = ++listed == 1 ? "" : listed == count ? " and " : ", ";
        buffer_printf(&names, "%s%s", joint, parts[i].name);
        buffer_printf(&flags, "%s%s", joint, parts[i].option);
    }
    buffer_printf(said, "saved %zu sample%s to %s, ", session->samples.count,
                  text_plural(session->samples.count), path);
    if (count)
        buffer_printf(said, "with %s (%s leave%s them out)", names.data, flags.data,
                      count == 1 ? "s" : "");
    else
        buffer_puts(said, "with stacks and MPI state only");
}

bool session_file_render(const struct session *session, const char *path,
                         const struct save_options *options, struct buffer *bytes,
                         struct buffer *said, struct error *err)
{
    static const struct save_options everything;
    if (!options)
        options = &everything;
    struct session overlay = overlay_begin(session);
    if (options->view)
        overlay.job.view = session_add_string(&overlay, options->view);
    /* The file names in anything but a live job are someone else's word: following them would let
     * a mailed session collect the reader's private files. */
    if (!options->without_source && session->origin == ORIGIN_LIVE)
        source_store(&overlay, options->source_path);
    else if (!options->without_source)
        array_each (source, &session->sources)
            array_push(&overlay.sources, *source);
    AUTO_BUFFER encoded = {0};
    const unsigned flags = (options->without_values ? ENCODE_WITHOUT_VARIABLES : 0) |
                           (options->without_output ? ENCODE_WITHOUT_LOGS : 0);
    session_encode(&overlay, flags, &encoded);
    const bool packed = pack(&encoded, path, bytes, err);
    if (packed && said)
        describe(said, &overlay, path, options);
    intern_free(&overlay.pools[POOL_STRING]);
    array_free(&overlay.sources);
    return packed;
}

bool session_file_save(const struct session *session, const char *path,
                       const struct save_options *options, struct buffer *said, struct error *err)
{
    AUTO_BUFFER bytes = {0};
    return session_file_render(session, path, options, &bytes, said, err) &&
           atomic_file_write(path, &bytes, err);
}

char *session_file_default_name(const struct session *session, bool is_asked)
{
    const char *job = text_basename(session_string(session, session->job.name));
    const char *id = session_string(session, session->job.id);
    char *name =
        is_asked ? xasprintf("%.20s%s%.16s.ranktree", *job ? job : "session", *id ? "-" : "", id)
                 : xasprintf("ranktree-%s.ranktree", *id ? id : "job");
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !(at > name && strchr(".-", *at)))
            *at = is_asked ? '_' : '-';
    return name;
}

/* An empty file beside each rescued session marks it as unannounced. */
static const char mark_suffix[] = ".new";

bool session_file_rescue(const struct session *session, const struct save_options *options,
                         struct error *err)
{
    AUTO_FREE char *folder = path_in_state("");
    if (!folder)
        return error_set(err, ERROR_FAILED, "no folder to save in; set HOME or XDG_STATE_HOME");
    char when[32];
    const time_t now = time(NULL);
    strftime(when, sizeof when, "%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){0}));
    AUTO_FREE char *path = xasprintf("%sunsaved-%s-%d.ranktree", folder, when, getpid());
    if (!file_make_folders(folder, err) || !session_file_save(session, path, options, NULL, err))
        return false;
    AUTO_FREE char *mark = xasprintf("%s%s", path, mark_suffix);
    AUTO_CLOSE int fd = open(mark, O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
    return fd >= 0 || error_errno(err, "cannot create %s", mark);
}

static int is_mark(const struct dirent *entry)
{
    return text_starts_with(entry->d_name, "unsaved-") &&
           text_ends_with(entry->d_name, mark_suffix);
}

/* Removing the mark is the claim, so that two ranktrees do not both announce one session. */
static void announce(struct buffer *notice, const char *folder, const char *mark)
{
    AUTO_FREE char *path = xasprintf("%s%s", folder, mark);
    if (unlink(path) != 0)
        return;
    path[strlen(path) - strlen(mark_suffix)] = '\0';
    if (access(path, F_OK) != 0)
        return;
    buffer_puts(notice, notice->length ? " and "
                                       : "an earlier run was cut off; its unsaved "
                                         "samples are in ");
    text_append_quoted(notice, path);
}

char *session_file_rescue_notice(void)
{
    AUTO_FREE char *folder = path_in_state("");
    struct dirent **marks = NULL;
    const int count = folder ? scandir(folder, &marks, is_mark, alphasort) : 0;
    struct buffer notice = {0};
    for (int i = 0; i < count; i++) {
        announce(&notice, folder, marks[i]->d_name);
        free(marks[i]);
    }
    free((void *)marks);
    return notice.data;
}
