#include "formats/source.h"

#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

/* A folder may be a whole home directory on a slow file system. */
enum { WALK_MAX_ENTRIES = 20000, WALK_MAX_DEPTH = 8 };

enum { ANSWER_WAIT_MS = 2000, SOURCE_MAX_BYTES = 32 << 20, SOURCE_MAX_LINES = 1 << 21 };

void source_folders_add(struct source_folders *moved, const char *folders)
{
    while (*folders) {
        const size_t length = strcspn(folders, ":");
        if (length > 0) {
            moved->folders =
                (char **)xreallocarray((void *)moved->folders, moved->count + 1, sizeof(char *));
            moved->folders[moved->count++] = xstrndup(folders, length);
        }
        folders += length + (folders[length] == ':');
    }
}

struct source_folders source_folders_copy(const struct source_folders *moved)
{
    struct source_folders copy = {0};
    for (size_t i = 0; i < moved->count; i++)
        source_folders_add(&copy, moved->folders[i]);
    return copy;
}

void source_folders_free(struct source_folders *moved)
{
    for (size_t i = 0; i < moved->count; i++)
        free(moved->folders[i]);
    free((void *)moved->folders);
    *moved = (struct source_folders){0};
}

static bool is_regular(const char *path)
{
    struct stat status;
    return path_answers(path, ANSWER_WAIT_MS) && stat(path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static char *find_tail(const struct source_folders *moved, const char *recorded)
{
    for (const char *tail = recorded; *tail; tail += strcspn(tail, "/")) {
        tail += strspn(tail, "/");
        for (size_t i = 0; i < moved->count; i++) {
            char *path = xasprintf("%s/%s", moved->folders[i], tail);
            if (is_regular(path))
                return path;
            free(path);
        }
    }
    return NULL;
}

static char *find_only(char *folder, const char *name)
{
    FTS *walk =
        fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return NULL;
    char *found = NULL;
    size_t matches = 0;
    FTSENT *entry = NULL;
    for (size_t seen = 0; seen < WALK_MAX_ENTRIES && (entry = fts_read(walk)); seen++) {
        if (entry->fts_level >= WALK_MAX_DEPTH || (entry->fts_level > 0 && *entry->fts_name == '.'))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F && text_equal(entry->fts_name, name) && matches++ == 0)
            found = xstrdup(entry->fts_path);
    }
    fts_close(walk);
    if (matches == 1)
        return found;
    free(found);
    return NULL;
}

/* The path of a regular file: `recorded` itself, else the longest tail of it under one of the
 * folders, else the only file of that name below one. NULL if there is none. */
static char *find_source(const struct source_folders *moved, const char *recorded)
{
    if (is_regular(recorded))
        return xstrdup(recorded);
    if (!moved)
        return NULL;
    char *found = find_tail(moved, recorded);
    for (size_t i = 0; !found && i < moved->count; i++)
        found = find_only(moved->folders[i], text_basename(recorded));
    return found;
}

/* A relative name is relative to where the job runs, not to where we do. NULL if it is not there.
 */
static char *find_in_ranks_folder(const struct session *session, const char *recorded)
{
    const string_id folder = session->ranks.count ? session->ranks.items[0].folder : 0;
    if (!folder || *recorded == '/')
        return NULL;
    char *path = xasprintf("%s/%s", session_string(session, folder), recorded);
    if (is_regular(path))
        return path;
    free(path);
    return NULL;
}

/* Cuts `length` bytes into lines in place, and lists them from line `first` on. */
static void add_lines(struct source_text *text, uint32_t first, char *at, size_t length)
{
    char *const end = at + length;
    uint64_t last = (uint64_t)first - 1;
    for (const char *c = at; c < end; c++)
        last += *c == '\n' || c + 1 == end;
    if (first == 0 || last > SOURCE_MAX_LINES)
        return;
    if (last > text->line_count) {
        text->lines = (char **)xreallocarray((void *)text->lines, last, sizeof(char *));
        while (text->line_count < last)
            text->lines[text->line_count++] = NULL;
    }
    for (uint32_t number = first; number <= last; number++) {
        char *stop = strchrnul(at, '\n');
        *stop = '\0';
        if (stop > at && stop[-1] == '\r')
            stop[-1] = '\0';
        text->lines[number - 1] = at;
        at = stop + 1;
    }
}

static bool load_stored(struct source_text *text, const struct session *session, string_id file)
{
    struct buffer bytes = {0};
    array_each (row, &session->sources)
        if (row->file == file && bytes.length < SOURCE_MAX_BYTES)
            buffer_printf(&bytes, "%s\n", session_string(session, row->text));
    size_t used = 0;
    array_each (row, &session->sources) {
        if (row->file != file || used == bytes.length)
            continue;
        const size_t length = strlen(session_string(session, row->text)) + 1;
        add_lines(text, row->first_line, bytes.data + used, length);
        used += length;
        text->newer_than_binary = row->newer_than_binary;
    }
    text->bytes = bytes.data;
    text->stored = true;
    text->path = xstrdup(session_string(session, file));
    return text->line_count > 0;
}

static bool read_source(const char *path, struct buffer *bytes, struct stat *status,
                        struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0 || fstat(fd, status) != 0)
        return error_errno(err, "cannot open %s", path);
    /* The files of /proc are regular and say that they are empty; reading some has effects. */
    if (!S_ISREG(status->st_mode) || status->st_size == 0 || status->st_size > SOURCE_MAX_BYTES)
        return error_set(err, ERROR_FORMAT, "%s is empty, or too large to be a source file", path);
    if (!file_read_fd(fd, SOURCE_MAX_BYTES, bytes, err))
        return error_prefix(err, "cannot read %s", path);
    return strlen(buffer_text(bytes)) == bytes->length ||
           error_set(err, ERROR_FORMAT, "%s is not a text file", path);
}

static bool load_file(struct source_text *text, const struct session *session,
                      const struct frame *frame, const struct source_folders *moved,
                      struct error *err)
{
    const char *recorded = session_string(session, frame->file);
    /* A system library's poll.c is not the user's. */
    const bool is_system = frame->flags & FRAME_SYSTEM;
    text->path = is_system ? NULL : find_in_ranks_folder(session, recorded);
    if (!text->path)
        text->path = find_source(is_system ? NULL : moved, recorded);
    if (!text->path)
        return error_set(err, ERROR_NOT_FOUND,
                         "cannot find %s; name the folder that holds it with --source-path DIR",
                         recorded);
    AUTO_BUFFER bytes = {0};
    struct stat status = {0};
    if (!read_source(text->path, &bytes, &status, err))
        return false;
    const size_t length = bytes.length;
    text->bytes = buffer_take(&bytes);
    const size_t mark = text_starts_with(text->bytes, "\xef\xbb\xbf") ? 3 : 0;
    add_lines(text, 1, text->bytes + mark, length - mark);
    const int64_t built = session_module(session, frame->module)->modified;
    text->newer_than_binary = built && !(frame->flags & FRAME_PYTHON) && status.st_mtime > built;
    return true;
}

static bool agrees_with(const struct source_text *whole, const struct source_text *stored)
{
    for (uint32_t number = 1; number <= stored->line_count; number++) {
        const char *kept = source_text_line(stored, number);
        const char *line = source_text_line(whole, number);
        if (kept && !(line && text_equal(kept, line)))
            return false;
    }
    return true;
}

bool source_text_load(struct source_text *text, const struct session *session,
                      const struct frame *frame, const struct source_folders *moved,
                      struct error *err)
{
    *text = (struct source_text){0};
    if (!frame->file)
        return error_set(err, ERROR_NOT_FOUND,
                         "no source is known for this frame; compile with -g to see it");
    struct source_text stored = {0};
    const bool has_stored = load_stored(&stored, session, frame->file);
    const bool has_file = load_file(text, session, frame, moved, err);
    if (has_file && (!has_stored || agrees_with(text, &stored))) {
        if (has_stored)
            text->newer_than_binary = stored.newer_than_binary;
        source_text_free(&stored);
        return true;
    }
    source_text_free(text);
    if (has_stored)
        *text = stored;
    else
        source_text_free(&stored);
    return has_stored;
}

void source_text_free(struct source_text *text)
{
    free(text->path);
    free((void *)text->lines);
    free(text->bytes);
    *text = (struct source_text){0};
}

const char *source_text_line(const struct source_text *text, uint32_t number)
{
    return number >= 1 && number <= text->line_count ? text->lines[number - 1] : NULL;
}

/* Enough to fill a tall screen on either side of the line. */
enum { CONTEXT_LINES = 30 };

static int by_file_and_line(const void *a, const void *b)
{
    const struct frame *x = a;
    const struct frame *y = b;
    return x->file != y->file ? COMPARE(x->file, y->file) : COMPARE(x->line, y->line);
}

static void store_run(struct session *session, string_id file, const struct source_text *text,
                      struct rank_range lines)
{
    AUTO_BUFFER joined = {0};
    for (uint32_t number = lines.first; number <= lines.last; number++)
        buffer_printf(&joined, number > lines.first ? "\n%s" : "%s",
                      source_text_line(text, number));
    const string_id id = session_add_string(session, joined.data);
    array_push(&session->sources,
               (struct source_row){file, lines.first, id, text->newer_than_binary});
}

static void store_file(struct session *session, const struct frame *frames, size_t count,
                       const struct source_folders *moved)
{
    struct source_text text;
    if (!source_text_load(&text, session, frames, moved, NULL))
        return;
    AUTO_RANKSET lines = {0};
    for (size_t i = 0; i < count && frames[i].line <= text.line_count; i++) {
        const uint32_t line = frames[i].line;
        rankset_add_range(&lines, line > CONTEXT_LINES ? line - CONTEXT_LINES : 1,
                          text.line_count - line > CONTEXT_LINES ? line + CONTEXT_LINES
                                                                 : text.line_count);
    }
    array_each (run, &lines)
        store_run(session, frames->file, &text, *run);
    source_text_free(&text);
}

void source_store(struct session *session, const struct source_folders *moved)
{
    AUTO_ARRAY ARRAY(struct frame) frames = {0};
    for (frame_id id = 1; id < session_pool_limit(session, POOL_FRAME); id++)
        if (session_frame(session, id)->file && session_frame(session, id)->line)
            array_push(&frames, *session_frame(session, id));
    array_sort(&frames, by_file_and_line);
    for (size_t first = 0, end = 0; first < frames.count; first = end) {
        while (end < frames.count && frames.items[end].file == frames.items[first].file)
            end++;
        store_file(session, &frames.items[first], end - first, moved);
    }
}
