#include "formats/open.h"

#include "base/text.h"
#include "formats/read/reader.h"

#include <sys/stat.h>

/* The first that recognises a file reads it. Binary formats come before text, and any text that is
 * nothing else is taken for a dump. */
static const struct reader *const readers[] = {&session_reader, &core_reader, &stat_reader,
                                               &dump_reader};

enum { READER_COUNT = COUNT_OF(readers) };

struct opener {
    size_t count;
    const struct reader *reader; /* of the first file that is not empty */
    const char *first_name;
    struct session *session;
    void *states[READER_COUNT]; /* NULL until that reader is given a file */
    string_list empty_names;
};

/* Fails, with what it is instead, if the input is not text. */
static bool begin_text(struct input *in, struct error *err)
{
    static const struct {
        size_t offset;
        const char *magic, *advice;
    } others[] = {
        {0, "\177ELF", "a program or a library, not a core file; name the job or its cores"},
        {0, "\3757zXZ", "compressed with xz; unpack it first, or pipe it in with xzcat"},
        {0, "\x28\xb5\x2f\xfd",
         "compressed with zstd; unpack it first, or pipe it in with zstdcat"},
        {0, "\x04\x22\x4d\x18", "compressed with lz4; unpack it first, or pipe it in with lz4cat"},
        {4, "1AY&SY", "compressed with bzip2; unpack it first, or pipe it in with bzcat"},
        {0, "PK\3\4", "a zip archive or an office document; unpack it, or save it as plain text"},
        {0, "{\\rtf", "rich text; save it as plain text"},
        {257, "ustar", "a tar archive; unpack it, and name the files in it"},
    };
    input_begin_text(in);
    const size_t length = input_want(in, READER_HEAD_BYTES);
    const char *head = input_at(in);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (length > others[i].offset && text_starts_with(head + others[i].offset, others[i].magic))
            return error_set(err, ERROR_FORMAT, "it is %s", others[i].advice);
    return !memchr(head, '\0', length < READER_HEAD_BYTES ? length : READER_HEAD_BYTES) ||
           error_set(err, ERROR_FORMAT,
                     "it is not a session, a STAT .dot file, a stack dump or a core file, or its "
                     "first bytes are corrupt; check the name, or copy it again as binary");
}

/* NULL with an error. */
static const struct reader *recognise(struct input *in, struct error *err)
{
    input_want(in, READER_HEAD_BYTES);
    for (size_t i = 0; i < READER_COUNT; i++) {
        if (readers[i]->is_text && !in->is_text && !begin_text(in, err))
            return NULL;
        if (!readers[i]->recognise || readers[i]->recognise(in))
            return readers[i];
    }
    return NULL;
}

static void *state_of(struct opener *opener, const struct reader *reader)
{
    size_t i = 0;
    while (readers[i] != reader)
        i++;
    if (!opener->states[i])
        opener->states[i] = xcalloc(1, reader->state_size);
    return opener->states[i];
}

static void opener_free(struct opener *opener)
{
    for (size_t i = 0; i < READER_COUNT; i++) {
        if (opener->states[i])
            readers[i]->release(opener->states[i]);
        free(opener->states[i]);
    }
    string_list_free(&opener->empty_names);
}

static bool read_input(struct opener *opener, const struct reader *reader, struct input *in,
                       struct error *err)
{
    /* A full disk leaves empty cores, so an empty file may belong with either cores or dumps. */
    if (input_want(in, 1) == 0) {
        array_push(&opener->empty_names, xstrdup(in->name));
        return opener->count > 1
                   ? dump_reader.add(state_of(opener, &dump_reader), in, err)
                   : error_set(err, ERROR_FORMAT, "it is empty; write or copy it again");
    }
    if (opener->reader && (reader != opener->reader || opener->session))
        return error_set(err, ERROR_USAGE,
                         "it is %s, and %s is %s; open one at a time, or compare two with "
                         "`ranktree diff`",
                         reader->name, opener->first_name, opener->reader->name);
    opener->reader = reader;
    opener->first_name = opener->first_name ? opener->first_name : in->name;
    if (reader->add)
        return reader->add(state_of(opener, reader), in, err);
    opener->session = reader->read(in, err);
    return opener->session != NULL;
}

static void add_advice(const struct reader *reader, struct error *err)
{
    if (err && err->code == ERROR_FORMAT && reader && reader->advice &&
        !strchr(err->message, ';')) {
        AUTO_FREE char *cause = xstrdup(err->message);
        error_set(err, ERROR_FORMAT, "%s; %s", cause, reader->advice);
    }
}

static bool read_path(struct opener *opener, const char *path, struct error *err)
{
    struct input in;
    const struct reader *reader = input_open(&in, path, err) ? recognise(&in, err) : NULL;
    bool read = reader && read_input(opener, reader, &in, err);
    if (in.failure.code != ERROR_NONE)
        read = error_set(err, in.failure.code, "%s", in.failure.message);
    input_close(&in);
    if (!read)
        add_advice(opener->reader, err);
    return read || error_prefix(err, "%s", in.name);
}

static bool finish(struct opener *opener, const string_list *names, struct error *err)
{
    const struct reader *reader = opener->reader;
    if (opener->empty_names.count > 0 && (opener->session || !reader))
        return error_set(err, ERROR_FORMAT, "%s: it is empty; write or copy it again",
                         opener->empty_names.items[0]);
    if (reader && reader->want_values)
        reader->want_values(state_of(opener, reader), names);
    if (reader && reader->finish)
        opener->session = reader->finish(state_of(opener, reader), &opener->empty_names, err);
    if (opener->session)
        return true;
    add_advice(reader, err);
    return reader && !reader->finish_names_file && error_prefix(err, "%s", opener->first_name);
}

/* A glob over STAT's results also names the process table, which is read with its graph. */
static bool is_companion(const char *path, size_t count)
{
    return count == 2 && text_ends_with(path, ".ptab");
}

struct session *files_open(const char *const *paths, size_t count, struct error *err)
{
    return files_open_for_values(paths, count, &(string_list){0}, err);
}

struct session *files_open_for_values(const char *const *paths, size_t count,
                                      const string_list *names, struct error *err)
{
    struct opener opener = {.count = count};
    bool read = count > 0 || error_set(err, ERROR_USAGE, "no file was named");
    for (size_t i = 0; read && i < count; i++)
        if (!is_companion(paths[i], count) || is_companion(paths[1 - i], count))
            read = read_path(&opener, paths[i], err);
    read = read && finish(&opener, names, err);
    opener_free(&opener);
    if (read)
        return opener.session;
    session_destroy(opener.session);
    return NULL;
}

bool files_may_replace(const char *path, struct error *err)
{
    struct stat status;
    if (text_equal(path, "-") || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    struct opener opener = {.count = 1};
    struct error ignored;
    struct input in;
    const struct reader *reader = input_open(&in, path, &ignored) ? recognise(&in, &ignored) : NULL;
    const bool is_evidence = reader == &dump_reader ? read_input(&opener, reader, &in, &ignored)
                                                    : reader && reader != &session_reader;
    input_close(&in);
    opener_free(&opener);
    return !is_evidence ||
           error_set(err, ERROR_USAGE,
                     "--save would replace %s, which is %s; give a new name, such as hang.ranktree",
                     path, reader->name);
}
