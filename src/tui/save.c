#include "tui/save.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/atomic_file.h"
#include "formats/export.h"
#include "tui/app.h"
#include "tui/files.h"

#include <sys/stat.h>

enum {
    /* Keys that are typed ahead must find the question about overwriting. */
    LOOKUP_WAIT_MS = 40,
    PATIENCE_MS = 10000,
};

/* In this order. The lookup and the write run on the save's thread. */
enum save_step { STEP_LOOK_UP, STEP_ASK, STEP_RENDER, STEP_WRITE, STEP_OVER };

struct save {
    struct task task;
    struct worker *thread;
    enum save_step step;
    int64_t deadline_ms; /* of a step on its thread */
    bool is_overdue;     /* and the user has been told */
    char *path;
    bool exists, is_folder;

    struct scene *scene;
    struct save_options options;
    struct rankset suspects, shown;
    bool narrowed; /* to the shown ranks */
    char *view;

    struct buffer bytes, said;
    struct error err;
};

static void run_on_own_thread(struct save *save, enum save_step step, struct task task)
{
    save->step = step;
    save->task = task;
    save->deadline_ms = clock_ms() + PATIENCE_MS;
    save->is_overdue = false;
    worker_submit(save->thread, &save->task);
}

static void conclude(struct task *task, struct app *app)
{
    struct save *save = (struct save *)task;
    save->step = STEP_OVER;
    if (!app)
        return;
    if (save->err.code) {
        app->saves.quits_afterwards = false;
        app_complain(app, "%s", save->err.message);
        return;
    }
    app_say(app, "%s", buffer_text(&save->said));
    app->unsaved &= export_format_of(save->path) != EXPORT_SESSION;
    if (app->saves.quits_afterwards && !saves_are_under_way(&app->saves)) {
        app->saves.quits_afterwards = false;
        files_quit(app);
    }
}

static void write_file(struct task *task)
{
    struct save *save = (struct save *)task;
    atomic_file_write(save->path, &save->bytes, &save->err);
}

static void render(struct task *task)
{
    struct save *save = (struct save *)task;
    const struct tree *tree = save->scene->tree;
    struct tree_options options = tree->options;
    options.ranks = &save->shown;
    struct tree *narrowed = save->narrowed ? tree_build(tree->session, &options) : NULL;
    struct export_source source = {tree->session, narrowed ? narrowed : tree, &save->suspects,
                                   &save->options};
    export_render(&source, save->path, &save->bytes, &save->said, &save->err);
    tree_destroy(narrowed);
}

/* Also without an app: the screen may close while a save is on its way. */
static void finish_render(struct task *task, struct app *app)
{
    struct save *save = (struct save *)task;
    scene_release(save->scene);
    rankset_free(&save->suspects);
    rankset_free(&save->shown);
    free(save->view);
    if (save->err.code)
        conclude(task, app);
    else
        run_on_own_thread(save, STEP_WRITE, (struct task){.run = write_file, .finish = conclude});
}

static void start_render(struct save *save, struct app *app)
{
    save->step = STEP_RENDER;
    save->task = (struct task){.run = render, .finish = finish_render};
    save->scene = scene_hold(app->scene);
    save->view = view_begin(&app->view);
    save->options = app->setup->save;
    save->options.view = save->view;
    save->suspects = rankset_copy(&app->diagnosis.suspects);
    save->narrowed = export_format_of(save->path) != EXPORT_SESSION &&
                     view_shown_ranks(&app->view, &save->shown);
    worker_submit(app->worker, &save->task);
}

static bool answer_overwrite(struct app *app, const char *text, struct error *err)
{
    (void)err;
    array_each (save, &app->saves.all) {
        if ((*save)->step == STEP_ASK && *text == 'y') {
            app->saves.quits_afterwards = text_equal(app->prompt.earlier.items[0], "quit");
            app_say(app, "Writing %s...", (*save)->path);
            start_render(*save, app);
        }
    }
    if (*text != 'y')
        app_say(app, "Nothing was saved.");
    return true;
}

static const struct question overwrite = {PROMPT_YES_NO, "That file exists.", answer_overwrite,
                                          NULL};

static void look_up(struct task *task)
{
    struct save *save = (struct save *)task;
    struct stat status;
    save->exists = stat(save->path, &status) == 0;
    save->is_folder = save->exists && S_ISDIR(status.st_mode);
}

static void finish_look_up(struct task *task, struct app *app)
{
    struct save *save = (struct save *)task;
    if (save->is_folder) {
        error_set(&save->err, ERROR_USAGE, "%s is a folder; add a file name", save->path);
    } else if (!app || (save->exists && app->prompt.question)) {
        error_set(&save->err, ERROR_FAILED, "%s was not written: its file system answered too late",
                  save->path);
    } else if (save->exists) {
        save->step = STEP_ASK;
        string_list_free(&app->prompt.earlier);
        prompt_keep(app, app->saves.quits_afterwards ? "quit" : "stay");
        app->saves.quits_afterwards = false;
        prompt_ask(app, &overwrite, "Overwrite %s?", text_basename(save->path));
    } else {
        start_render(save, app);
    }
    if (save->err.code)
        conclude(task, app);
}

void save_begin(struct app *app, const char *path, bool quits_afterwards)
{
    struct error err;
    struct worker *thread = worker_create(&err);
    if (!thread) {
        app_complain(app, "%s", err.message);
        return;
    }
    struct save *save = xcalloc(1, sizeof *save);
    save->thread = thread;
    save->path = xstrdup(path);
    array_push(&app->saves.all, save);
    app->saves.quits_afterwards = quits_afterwards;
    app_say(app, "Writing %s...", path);
    run_on_own_thread(save, STEP_LOOK_UP, (struct task){.run = look_up, .finish = finish_look_up});
    worker_finish(thread, app, LOOKUP_WAIT_MS);
}

bool saves_are_under_way(const struct saves *saves)
{
    array_each (save, &saves->all)
        if ((*save)->step != STEP_OVER && (*save)->step != STEP_ASK && !(*save)->is_overdue)
            return true;
    return false;
}

int saves_descriptor(const struct saves *saves)
{
    return saves->all.count ? worker_descriptor((*array_last(&saves->all))->thread) : -1;
}

static void save_free(struct save *save)
{
    worker_destroy(save->thread);
    buffer_free(&save->bytes);
    buffer_free(&save->said);
    free(save->path);
    free(save);
}

static void advance(struct save *save, struct app *app)
{
    worker_collect(save->thread, app);
    if (save->step == STEP_ASK && app->prompt.question != &overwrite)
        save->step = STEP_OVER;
    if (save->is_overdue || !worker_is_busy(save->thread) || clock_ms() < save->deadline_ms)
        return;
    save->is_overdue = true;
    app->saves.quits_afterwards = false;
    app_complain(app, "%s is not written after %d s. Press w to save on another file system.",
                 text_basename(save->path), PATIENCE_MS / 1000);
}

void saves_advance(struct app *app)
{
    struct saves *saves = &app->saves;
    array_each (save, &saves->all)
        advance(*save, app);
    size_t kept = 0;
    array_each (save, &saves->all) {
        if ((*save)->step == STEP_OVER)
            save_free(*save);
        else
            saves->all.items[kept++] = *save;
    }
    saves->all.count = kept;
}

bool saves_finish(struct saves *saves, struct error *err)
{
    bool all_saved = true;
    array_each (item, &saves->all) {
        struct save *save = *item;
        /* A thread that is stuck keeps its save until the process ends. */
        if (!worker_finish(save->thread, NULL, clock_remaining_ms(save->deadline_ms))) {
            all_saved =
                error_set(err, ERROR_FAILED, "%s was not written: its file system does not answer",
                          save->path);
            continue;
        }
        if (save->err.code)
            all_saved = error_set(err, save->err.code, "%s", save->err.message);
        save_free(save);
    }
    array_free(&saves->all);
    return all_saved;
}
