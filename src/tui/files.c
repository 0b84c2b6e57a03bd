#include "tui/files.h"

#include "base/text.h"
#include "formats/open.h"
#include "tui/app.h"

#include <ctype.h>

struct open_task {
    struct task task;
    char *path;
    struct session *session;
    struct error err;
};

static char *default_path(const struct session *session)
{
    const char *name = text_basename(session_string(session, session->job.name));
    const char *id = session_string(session, session->job.id);
    char *path = xasprintf("%.20s%s%.16s.ranktree", *name ? name : "session", *id ? "-" : "", id);
    for (char *at = path; *at; at++)
        if (!isalnum((unsigned char)*at) && !(at > path && strchr(".-", *at)))
            *at = '_';
    return path;
}

static bool answer_save_path(struct app *app, const char *text, struct error *err)
{
    (void)err;
    AUTO_FREE char *typed = editor_path(text);
    AUTO_FREE char *path = *typed ? xstrdup(typed) : default_path(app->session);
    save_begin(app, path, text_equal(app->prompt.earlier.items[0], "quit"));
    return true;
}

static void ask_save_path(struct app *app, const char *afterwards)
{
    static const struct question question = {
        PROMPT_PATH, "A session with its view; or by suffix .txt, .json, .dot or .folded.",
        answer_save_path, NULL};
    AUTO_FREE char *path = default_path(app->session);
    prompt_keep(app, afterwards);
    prompt_ask(app, &question, "Save as [%s]", path);
}

void files_ask_save(struct app *app)
{
    if (app->session->samples.count)
        ask_save_path(app, "stay");
    else
        app_complain(app, "There is no sample to save yet.");
}

static bool answer_save_first(struct app *app, const char *text, struct error *err)
{
    (void)err;
    if (*text == 'y')
        ask_save_path(app, "quit");
    else
        app->done = true;
    return true;
}

void files_quit(struct app *app)
{
    static const struct question ended = {
        PROMPT_YES_NO, "The job has ended, so these samples cannot be taken again. Esc stays.",
        answer_save_first, NULL};
    static const struct question unseen = {
        PROMPT_YES_NO, "The job may have ended since ranktree detached. Esc stays.",
        answer_save_first, NULL};
    const bool is_saving = saves_are_under_way(&app->saves);
    if (is_saving && !app->saves.quits_afterwards) {
        app->saves.quits_afterwards = true;
        app_say(app, "Quitting once the file is written. Q again closes the screen now.");
    } else if (!is_saving && app->unsaved && !app->setup->saves_on_exit &&
               feed_job_may_be_gone(&app->feed)) {
        prompt_ask(app, app->feed.state == FEED_ENDED ? &ended : &unseen,
                   "Save the session before quitting?");
    } else {
        app->done = true;
    }
}

void files_rescue(struct app *app)
{
    if (!app->unsaved)
        return;
    AUTO_FREE char *view = view_begin(&app->view);
    struct save_options options = app->setup->save;
    options.view = view;
    session_file_rescue(app->session, &options, NULL);
}

static void open_file(struct task *task)
{
    struct open_task *opening = (struct open_task *)task;
    const char *path = opening->path;
    opening->session = files_open(&path, 1, &opening->err);
}

static void finish_open(struct task *task, struct app *app)
{
    struct open_task *opening = (struct open_task *)task;
    if (app && opening->session) {
        feed_leave(&app->feed);
        app_say(app, "Opened %s.", opening->path);
        session_destroy(app->opened);
        app->opened = opening->session;
    } else {
        session_destroy(opening->session);
        if (app)
            app_complain(app, "%s", opening->err.message);
    }
    free(opening->path);
    free(opening);
}

static bool answer_open_path(struct app *app, const char *text, struct error *err)
{
    AUTO_FREE char *path = editor_path(text);
    if (!*path)
        return true;
    if (text_equal(path, "-"))
        return error_set(err, ERROR_USAGE, "standard input is the keyboard here; name a file");
    struct open_task *opening = xcalloc(1, sizeof *opening);
    opening->task = (struct task){.run = open_file, .finish = finish_open};
    opening->path = xstrdup(path);
    app_say(app, "Opening %s...", path);
    worker_submit(app->reader, &opening->task);
    return true;
}

void files_ask_open(struct app *app)
{
    static const struct question plain = {
        PROMPT_PATH, "A session, a STAT .dot file, a stack dump or a core file. Tab completes.",
        answer_open_path, NULL};
    static const struct question careful = {
        PROMPT_PATH, "This replaces samples that are not saved; Esc and w would keep them.",
        answer_open_path, NULL};
    if (app->setup->saves_on_exit)
        app_complain(app, "Opening a file would replace the samples that --save is to write. "
                          "Open it in another ranktree.");
    else
        prompt_ask(app, app->unsaved ? &careful : &plain, "Open");
}
