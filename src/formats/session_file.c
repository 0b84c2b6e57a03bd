#include "formats/session_file.h"

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "formats/atomic_file.h"
#include "formats/container.h"
#include "session/encoding.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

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

static void overlay_end(struct session *overlay)
{
    intern_free(&overlay->pools[POOL_STRING]);
    array_free(&overlay->sources);
}

static void add_sources(struct session *overlay, const struct session *session,
                        const struct source_search *moved)
{
    /* The file names in anything but a live job are someone else's word: following them would let
     * a mailed session collect the reader's private files. */
    if (session->origin == ORIGIN_LIVE)
        source_store(overlay, moved);
    else
        array_each (source, &session->sources)
            array_push(&overlay->sources, *source);
}

static bool has_values(const struct session *session)
{
    array_each (sample, &session->samples)
        if (sample->variables.count > 0)
            return true;
    return false;
}

static void describe(struct buffer *said, const struct session *session, const char *path,
                     bool values)
{
    const bool source = session->sources.count > 0;
    buffer_printf(said, "saved %zu sample%s to %s, ", session->samples.count,
                  text_plural(session->samples.count), path);
    if (source && values)
        buffer_puts(said, "with source lines and variables' values (--no-source and --no-values "
                          "leave them out)");
    else if (source)
        buffer_puts(said, "with source lines (--no-source leaves them out)");
    else if (values)
        buffer_puts(said, "with variables' values (--no-values leaves them out)");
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
    if (!options->without_source)
        add_sources(&overlay, session, options->search);
    AUTO_BUFFER encoded = {0};
    session_encode(&overlay, options->without_values ? ENCODE_WITHOUT_VARIABLES : 0, &encoded);
    const bool packed = container_pack(&encoded, path, bytes, err);
    if (packed && said)
        describe(said, &overlay, path, !options->without_values && has_values(session));
    overlay_end(&overlay);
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
