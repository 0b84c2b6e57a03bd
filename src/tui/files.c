#include "tui/files.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/atomic_file.h"
#include "formats/format.h"
#include "formats/open.h"

#include <sys/stat.h>

enum {
    /* Keys that are typed ahead must find the prompt about overwriting. */
    CHECK_WAIT_MS = 40,
    PATIENCE_MS = 10000,
};

/* In this order. The check and the write run on the save's thread. */
enum save_step { STEP_CHECK, STEP_ASK, STEP_RENDER, STEP_WRITE, STEP_OVER };

struct save {
    struct work work;
    struct files *files;
    struct worker *thread;
    enum save_step step;
    int64_t deadline_ms; /* of a step on its thread */
    bool is_overdue;     /* and the user has been told */
    char *path;
    bool exists, is_folder;
    bool quits_afterwards; /* kept here while the user is asked */

    struct tree_model *model;
    struct save_options options;
    struct source_folders source_path;
    struct rankset suspects, shown;
    bool narrowed; /* to the shown ranks */
    char *view;

    struct buffer bytes, said;
    struct error err;
};

static void run_on_own_thread(struct save *save, enum save_step step, struct work work)
{
    save->step = step;
    save->work = work;
    save->deadline_ms = clock_ms() + PATIENCE_MS;
    save->is_overdue = false;
    worker_submit(save->thread, &save->work);
}

static void conclude(struct work *work, struct ui *ui)
{
    struct save *save = (struct save *)work;
    struct files *files = save->files;
    save->step = STEP_OVER;
    if (!ui)
        return;
    if (save->err.code) {
        files->quits_afterwards = false;
        ui_complain(ui, "%s", save->err.message);
        return;
    }
    ui_say(ui, "%s", buffer_text(&save->said));
    ui_feed(ui)->unsaved &= format_of_path(save->path) != NULL;
    if (files->quits_afterwards && !files_are_saving(files)) {
        files->quits_afterwards = false;
        files_quit(files, ui);
    }
}

static void write_file(struct work *work)
{
    struct save *save = (struct save *)work;
    atomic_file_write(save->path, &save->bytes, &save->err);
}

static void render(struct work *work)
{
    struct save *save = (struct save *)work;
    const struct tree *tree = save->model->tree;
    struct tree_options options = tree->options;
    options.ranks = &save->shown;
    struct tree *narrowed = save->narrowed ? tree_build(tree->session, &options) : NULL;
    struct export_source source = {tree->session, narrowed ? narrowed : tree, &save->suspects,
                                   &save->options};
    export_render(&source, save->path, &save->bytes, &save->said, &save->err);
    tree_destroy(narrowed);
}

/* Also without a ui: the screen may close while a save is on its way. */
static void finish_render(struct work *work, struct ui *ui)
{
    struct save *save = (struct save *)work;
    tree_model_release(save->model);
    rankset_free(&save->suspects);
    rankset_free(&save->shown);
    free(save->view);
    source_folders_free(&save->source_path);
    if (save->err.code)
        conclude(work, ui);
    else
        run_on_own_thread(save, STEP_WRITE, (struct work){.run = write_file, .finish = conclude});
}

static void start_render(struct save *save, struct ui *ui)
{
    const struct content *content = ui_content(ui);
    save->step = STEP_RENDER;
    save->work = (struct work){.run = render, .finish = finish_render};
    save->model = ui_hold_model(ui);
    save->view = ui_view_text(ui);
    save->options = content->setup->save;
    save->options.view = save->view;
    save->source_path = source_folders_copy(save->options.source_path);
    save->options.source_path = &save->source_path;
    save->suspects = rankset_copy(&content->diagnosis.suspects);
    save->narrowed =
        format_of_path(save->path) != NULL && view_shown_ranks(&content->view, &save->shown);
    worker_submit(ui_worker(ui, WORKER_SESSION), &save->work);
}

static void answer_overwrite(struct ui *ui, struct reply *reply)
{
    struct save *save = reply->context;
    if (*reply->text != 'y') {
        ui_say(ui, "Nothing was saved.");
        return;
    }
    save->files->quits_afterwards = save->quits_afterwards;
    ui_say(ui, "Writing %s...", save->path);
    start_render(save, ui);
}

static const struct prompt_type overwrite = {PROMPT_YES_NO, "That file exists.", answer_overwrite,
                                             NULL};

static void check_path(struct work *work)
{
    struct save *save = (struct save *)work;
    struct stat status;
    save->exists = stat(save->path, &status) == 0;
    save->is_folder = save->exists && S_ISDIR(status.st_mode);
}

static void finish_check(struct work *work, struct ui *ui)
{
    struct save *save = (struct save *)work;
    if (save->is_folder) {
        error_set(&save->err, ERROR_USAGE, "%s is a folder; add a file name", save->path);
    } else if (!ui || (save->exists && ui_dialogue(ui)->prompt.type)) {
        error_set(&save->err, ERROR_FAILED, "%s was not written: its file system answered too late",
                  save->path);
    } else if (save->exists) {
        save->step = STEP_ASK;
        save->quits_afterwards = save->files->quits_afterwards;
        save->files->quits_afterwards = false;
        ui_ask(ui, &overwrite, save, "Overwrite %s?", text_basename(save->path));
    } else {
        start_render(save, ui);
    }
    if (save->err.code)
        conclude(work, ui);
}

/* Asks before it replaces a file. */
static void save_begin(struct files *files, struct ui *ui, const char *path, bool quits_afterwards)
{
    struct error err;
    struct worker *thread = worker_create(&err);
    if (!thread) {
        ui_complain(ui, "%s", err.message);
        return;
    }
    struct save *save = xcalloc(1, sizeof *save);
    save->files = files;
    save->thread = thread;
    save->path = xstrdup(path);
    array_push(&files->saves, save);
    files->quits_afterwards = quits_afterwards;
    ui_say(ui, "Writing %s...", path);
    run_on_own_thread(save, STEP_CHECK, (struct work){.run = check_path, .finish = finish_check});
    worker_finish(thread, ui, CHECK_WAIT_MS);
}

bool files_are_saving(const struct files *files)
{
    array_each (save, &files->saves)
        if ((*save)->step != STEP_OVER && (*save)->step != STEP_ASK && !(*save)->is_overdue)
            return true;
    return false;
}

int files_descriptor(const struct files *files)
{
    return files->saves.count ? worker_descriptor((*array_last(&files->saves))->thread) : -1;
}

static void save_free(struct save *save)
{
    worker_destroy(save->thread);
    buffer_free(&save->bytes);
    buffer_free(&save->said);
    free(save->path);
    free(save);
}

static void advance(struct save *save, struct ui *ui)
{
    const struct prompt *prompt = &ui_dialogue(ui)->prompt;
    worker_collect(save->thread, ui);
    if (save->step == STEP_ASK && (!prompt->type || prompt->context != save))
        save->step = STEP_OVER;
    if (save->is_overdue || !worker_is_busy(save->thread) || clock_ms() < save->deadline_ms)
        return;
    save->is_overdue = true;
    save->files->quits_afterwards = false;
    ui_complain(ui, "%s is not written after %d s. Press w to save on another file system.",
                text_basename(save->path), PATIENCE_MS / 1000);
}

void files_advance(struct files *files, struct ui *ui)
{
    array_each (save, &files->saves)
        advance(*save, ui);
    size_t kept = 0;
    array_each (save, &files->saves) {
        if ((*save)->step == STEP_OVER)
            save_free(*save);
        else
            files->saves.items[kept++] = *save;
    }
    files->saves.count = kept;
    if (files->opened && !worker_is_busy(ui_worker(ui, WORKER_SESSION))) {
        ui_set_session(ui, files->opened);
        files->opened = NULL;
    }
}

void files_finish(struct files *files, struct ui *ui, struct error *err)
{
    /* A save that is still queued must not be dropped. */
    if (files_are_saving(files))
        worker_finish(ui_worker(ui, WORKER_SESSION), NULL, -1);
    array_each (item, &files->saves) {
        struct save *save = *item;
        /* A thread that is stuck keeps its save until the process ends. */
        if (!worker_finish(save->thread, NULL, clock_remaining_ms(save->deadline_ms))) {
            error_set(err, ERROR_FAILED, "%s was not written: its file system does not answer",
                      save->path);
            continue;
        }
        if (save->err.code)
            error_set(err, save->err.code, "%s", save->err.message);
        save_free(save);
    }
    array_free(&files->saves);
    session_destroy(files->opened);
}

static void answer_save_path(struct ui *ui, struct reply *reply)
{
    struct files *files = reply->context;
    AUTO_FREE char *typed = prompt_path(reply->text);
    AUTO_FREE char *usual = session_file_default_name(ui_content(ui)->session, true);
    save_begin(files, ui, *typed ? typed : usual, files->asks_to_quit);
}

static void ask_save_path(struct files *files, struct ui *ui, bool quits_afterwards)
{
    static const struct prompt_type type = {
        PROMPT_PATH, "A session with its view; or by suffix .txt, .json, .dot or .folded.",
        answer_save_path, NULL};
    AUTO_FREE char *path = session_file_default_name(ui_content(ui)->session, true);
    files->asks_to_quit = quits_afterwards;
    ui_ask(ui, &type, files, "Save as [%s]", path);
}

void files_ask_save(struct files *files, struct ui *ui)
{
    if (ui_content(ui)->session->samples.count)
        ask_save_path(files, ui, false);
    else
        ui_complain(ui, "There is no sample to save yet.");
}

static void answer_save_first(struct ui *ui, struct reply *reply)
{
    if (*reply->text == 'y')
        ask_save_path(reply->context, ui, true);
    else
        ui_quit(ui);
}

void files_quit(struct files *files, struct ui *ui)
{
    static const struct prompt_type ended = {
        PROMPT_YES_NO, "The job has ended, so these samples cannot be taken again. Esc stays.",
        answer_save_first, NULL};
    static const struct prompt_type unseen = {
        PROMPT_YES_NO, "The job may have ended since ranktree detached. Esc stays.",
        answer_save_first, NULL};
    const struct content *content = ui_content(ui);
    const bool is_saving = files_are_saving(files);
    if (is_saving && !files->quits_afterwards) {
        files->quits_afterwards = true;
        ui_say(ui, "Quitting once the file is written. Q again closes the screen now.");
    } else if (!is_saving && content->feed.unsaved && !content->setup->saves_on_exit &&
               feed_job_may_be_gone(&content->feed)) {
        ui_ask(ui, content->feed.state == FEED_ENDED ? &ended : &unseen, files,
               "Save the session before quitting?");
    } else {
        ui_quit(ui);
    }
}

void files_rescue(struct ui *ui)
{
    const struct content *content = ui_content(ui);
    if (!content->feed.unsaved)
        return;
    AUTO_FREE char *view = ui_view_text(ui);
    struct save_options options = content->setup->save;
    options.view = view;
    session_file_rescue(content->session, &options, NULL);
}

struct open_task {
    struct files *files;
    char *path;
    struct session *session;
    struct error err;
};

static void open_file(void *data, const struct tree *tree)
{
    struct open_task *task = data;
    const char *path = task->path;
    (void)tree;
    task->session = files_open(&path, 1, &task->err);
}

static void take_opened(void *data, struct pane *owner, struct ui *ui)
{
    struct open_task *task = data;
    (void)owner;
    if (!task->session) {
        ui_complain(ui, "%s", task->err.message);
        return;
    }
    feed_leave(ui_feed(ui));
    ui_say(ui, "Opened %s.", task->path);
    SWAP(task->files->opened, task->session);
}

static void release_opened(void *data)
{
    struct open_task *task = data;
    session_destroy(task->session);
    free(task->path);
}

static void answer_open_path(struct ui *ui, struct reply *reply)
{
    static const struct task_type type = {sizeof(struct open_task), open_file, take_opened,
                                          release_opened, .kind = TASK_FILES};
    AUTO_FREE char *path = prompt_path(reply->text);
    if (text_equal(path, "-")) {
        error_set(&reply->err, ERROR_USAGE, "standard input is the keyboard here; name a file");
    } else if (*path) {
        ui_say(ui, "Opening %s...", path);
        ui_start_task(ui, &type, NULL,
                      &(struct open_task){.files = reply->context, .path = xstrdup(path)});
    }
}

void files_ask_open(struct files *files, struct ui *ui)
{
    static const struct prompt_type plain = {
        PROMPT_PATH, "A session, a STAT .dot file, a stack dump or a core file. Tab completes.",
        answer_open_path, NULL};
    static const struct prompt_type careful = {
        PROMPT_PATH, "This replaces samples that are not saved; Esc and w would keep them.",
        answer_open_path, NULL};
    const struct content *content = ui_content(ui);
    if (content->setup->saves_on_exit)
        ui_complain(ui, "Opening a file would replace the samples that --save is to write. "
                        "Open it in another ranktree.");
    else
        ui_ask(ui, content->feed.unsaved ? &careful : &plain, files, "Open");
}
