#include "formats/open.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/container.h"
#include "formats/read/dot/stat.h"
#include "formats/read/dot/syntax.h"
#include "formats/read/dump/lines.h"
#include "sampler/cores.h"
#include "session/request.h"
#include "symbols/naming.h"

#include <sys/stat.h>

enum kind { KIND_NONE, KIND_SESSION, KIND_DOT, KIND_DUMP, KIND_CORE };
enum { HEAD_BYTES = 512 };

static const char *const kind_names[] = {[KIND_SESSION] = "a session",
                                         [KIND_DOT] = "a .dot file",
                                         [KIND_DUMP] = "a text dump",
                                         [KIND_CORE] = "a core file"};

struct opener {
    size_t count;
    enum kind kind;
    const char *first_name;
    struct session *session; /* of a kind that takes one file */
    struct dump dump;
    ARRAY(struct core_input) cores;
    string_list empty_names;
};

static bool refuse_binary(const char *head, size_t length, struct error *err)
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
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (length > others[i].offset && text_starts_with(head + others[i].offset, others[i].magic))
            return error_set(err, ERROR_FORMAT, "it is %s", others[i].advice);
    return !memchr(head, '\0', length < HEAD_BYTES ? length : HEAD_BYTES) ||
           error_set(err, ERROR_FORMAT,
                     "it is not a session, a STAT .dot file, a stack dump or a core file, or its "
                     "first bytes are corrupt; check the name, or copy it again as binary");
}

static enum kind recognise(struct input *in, struct error *err)
{
    const size_t length = input_want(in, HEAD_BYTES);
    if (container_recognise(input_at(in), length))
        return KIND_SESSION;
    if (cores_recognise(input_at(in), length))
        return KIND_CORE;
    input_begin_text(in);
    const size_t text_length = input_want(in, HEAD_BYTES);
    if (!refuse_binary(input_at(in), text_length, err))
        return KIND_NONE;
    return dot_recognise(in) ? KIND_DOT : KIND_DUMP;
}

/* Among a file for each rank, an empty one is a rank whose tool gave nothing. */
static bool read_dump(struct opener *opener, struct input *in, struct error *err)
{
    struct dump *dump = &opener->dump;
    if (!dump->import.session)
        dump->import = import_begin(ORIGIN_DUMP);
    const bool empty = input_want(in, 1) == 0;
    const size_t processes = dump->processes.count;
    const size_t rows = dump->import.rows_left;
    if (!dump_read_lines(dump, in, err))
        return false;
    if (dump->processes.count > processes || dump->import.rows_left < rows)
        return true;
    if (!empty)
        return error_set(
            err, ERROR_FORMAT,
            "no stack was found in it; ranktree reads sessions, STAT .dot files, cores, "
            "and what gdb, pstack, eu-stack and padb print");
    const struct dump_label label = {
        .failure = session_add_string(dump->import.session, "its file is empty")};
    array_push(&dump->processes,
               (struct dump_process){.label = label, .file = (uint32_t)dump->files.count - 1});
    return opener->count > 1 || error_set(err, ERROR_FORMAT, "it is empty; write or copy it again");
}

/* Every core stays open until all are read, and a job may have thousands. */
static bool add_core(struct opener *opener, struct input *in, struct error *err)
{
    if (opener->cores.count == 0)
        file_raise_limit(SIZE_MAX);
    const struct core_input core = {in->name, input_to_file(in, err)};
    array_push(&opener->cores, core);
    return core.fd >= 0;
}

static bool read_input(struct opener *opener, struct input *in, struct error *err)
{
    const enum kind kind = recognise(in, err);
    if (kind == KIND_NONE)
        return false;
    /* A full disk leaves empty cores, so an empty file may belong with either cores or dumps. */
    if (opener->count > 1 && input_want(in, 1) == 0) {
        array_push(&opener->empty_names, xstrdup(in->name));
        return read_dump(opener, in, err);
    }
    if (opener->kind && (kind != opener->kind || opener->session))
        return error_set(err, ERROR_USAGE,
                         "it is %s, and %s is %s; open one at a time, or compare two with "
                         "`ranktree diff`",
                         kind_names[kind], opener->first_name, kind_names[opener->kind]);
    opener->kind = kind;
    opener->first_name = opener->first_name ? opener->first_name : in->name;
    if (kind == KIND_DUMP)
        return read_dump(opener, in, err);
    if (kind == KIND_CORE)
        return add_core(opener, in, err);
    opener->session = kind == KIND_SESSION ? container_read(in, err) : stat_read(in, err);
    if (opener->session && kind == KIND_DOT)
        stat_read_process_table(opener->session, in->name);
    return opener->session != NULL;
}

/* A message gives its way forward after a semicolon. Where the reader had none, the kind does. */
static void add_advice(enum kind kind, struct error *err)
{
    static const char *const advice[] = {
        [KIND_SESSION] = "copy it again, or save a new one",
        [KIND_DOT] = "use the whole file, as STAT or ranktree wrote it",
        [KIND_DUMP] = "cut out and open only the stacks that you need",
        [KIND_CORE] = NULL};
    if (err && err->code == ERROR_FORMAT && advice[kind] && !strchr(err->message, ';')) {
        AUTO_FREE char *cause = xstrdup(err->message);
        error_set(err, ERROR_FORMAT, "%s; %s", cause, advice[kind]);
    }
}

static bool read_path(struct opener *opener, const char *path, struct error *err)
{
    struct input in;
    bool read = input_open(&in, path, err) && read_input(opener, &in, err);
    if (in.failure.code != ERROR_NONE)
        read = error_set(err, in.failure.code, "%s", in.failure.message);
    input_close(&in);
    if (!read)
        add_advice(opener->kind, err);
    return read || error_prefix(err, "%s", in.name);
}

static void note_empty_files(struct session *session, const struct opener *opener)
{
    const string_list *names = &opener->empty_names;
    if (names->count > 0)
        session_add_note(session,
                         "%zu empty file%s left out, such as %s; check for free disk space",
                         names->count, names->count == 1 ? " is" : "s are", names->items[0]);
}

static struct session *finish_cores(const struct opener *opener, struct error *err)
{
    const struct sample_request request = {.contents = SAMPLE_CALLS | SAMPLE_VARIABLES};
    bool from_environment = false;
    struct session *session =
        cores_read(opener->cores.items, opener->cores.count, &request, &from_environment, err);
    if (!session)
        return NULL;
    struct namer *namer = namer_create();
    namer_name(namer, session);
    namer_destroy(namer);
    session->origin = ORIGIN_CORE;
    note_empty_files(session, opener);
    session_add_note(session,
                     from_environment
                         ? "ranks are taken from the environment in the cores"
                         : "the cores' environments do not give each its own rank, so ranks "
                           "are numbered in the order of the files");
    return session;
}

static struct session *finish_dumps(struct opener *opener, struct error *err)
{
    struct dump *dump = &opener->dump;
    struct session *session = dump->import.session;
    if (dump->thread_count == 0 && !dump->has_tree) {
        const string_id failure = dump->processes.items[0].label.failure;
        error_set(
            err, ERROR_FORMAT,
            "%s: no stack was found in it%s%s; take the stacks again, or run ranktree on the job",
            opener->first_name, failure ? ": " : "", session_string(session, failure));
        return NULL;
    }
    if (!dump_import(dump, err)) {
        add_advice(KIND_DUMP, err);
        error_prefix(err, "%s", opener->first_name);
        return NULL;
    }
    dump->import.session = NULL;
    return session;
}

/* A glob over STAT's results also names the process table, which is read with its graph. */
static bool is_companion(const char *path, size_t count)
{
    return count == 2 && text_ends_with(path, ".ptab");
}

struct session *files_open(const char *const *paths, size_t count, struct error *err)
{
    struct opener opener = {.count = count};
    bool read = count > 0 || error_set(err, ERROR_USAGE, "no file was named");
    for (size_t i = 0; read && i < count; i++)
        if (!is_companion(paths[i], count) || is_companion(paths[1 - i], count))
            read = read_path(&opener, paths[i], err);
    if (read && opener.empty_names.count > 0 && (opener.session || !opener.kind))
        read = error_set(err, ERROR_FORMAT, "%s: it is empty; write or copy it again",
                         opener.empty_names.items[0]);
    if (read && opener.kind == KIND_CORE)
        opener.session = finish_cores(&opener, err);
    if (read && opener.kind == KIND_DUMP)
        opener.session = finish_dumps(&opener, err);
    array_each (core, &opener.cores)
        file_close(&core->fd);
    array_free(&opener.cores);
    string_list_free(&opener.empty_names);
    dump_free(&opener.dump);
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
    const enum kind kind = input_open(&in, path, &ignored) ? recognise(&in, &ignored) : KIND_NONE;
    const bool is_evidence =
        kind == KIND_DUMP ? read_dump(&opener, &in, &ignored) : kind && kind != KIND_SESSION;
    input_close(&in);
    dump_free(&opener.dump);
    return !is_evidence ||
           error_set(err, ERROR_USAGE,
                     "--save would replace %s, which is %s; give a new name, such as hang.ranktree",
                     path, kind_names[kind]);
}
