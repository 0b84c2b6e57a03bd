/* A source file, with the number of ranks on every line where some stand. */
#include "base/probe.h"
#include "base/text.h"
#include "tree/label.h"
#include "tree/view/line_marks.h"
#include "tui/app.h"
#include "tui/debugger.h"
#include "tui/describe.h"
#include "tui/panels/panels.h"
#include "tui/source_file.h"
#include "tui/witness.h"

#include <sys/stat.h>

struct source_panel {
    struct pane pane;
    char *name;
    uint32_t line;
    struct module module; /* for the age of the binary; ids do not outlast a generation */
    struct source_file file;
    bool placed;
    line_marks marks;
};

struct marks_task {
    struct task task;
    struct source_panel *panel;
    struct scene *scene;
    line_marks marks;
};

static void find_marks(struct task *task)
{
    struct marks_task *finding = (struct marks_task *)task;
    finding->marks = line_marks_find(finding->scene->tree, finding->panel->name);
}

static void finish_marks(struct task *task, struct app *app)
{
    struct marks_task *finding = (struct marks_task *)task;
    line_marks_free(app ? &finding->panel->marks : &finding->marks);
    if (app)
        finding->panel->marks = finding->marks;
    scene_release(finding->scene);
    pane_release(&finding->panel->pane);
    free(finding);
}

static void refresh(struct pane *pane, struct app *app)
{
    struct marks_task *finding = xmalloc(sizeof *finding);
    *finding = (struct marks_task){
        .task = {.run = find_marks, .finish = finish_marks, .latest_only = true},
        .panel = pane_hold(pane),
        .scene = scene_hold(app->scene)};
    app_run(app, &finding->task);
}

/* Returns whether the text, or the reason that there is none, has come. */
static bool load(struct source_panel *panel, struct app *app)
{
    const struct session *session = app->session;
    struct frame frame = {
        .file = intern_find(&session->pools[POOL_STRING], panel->name, strlen(panel->name)),
        .module = intern_find(&session->pools[POOL_MODULE], &panel->module, sizeof panel->module),
        .line = panel->line};
    if (!source_file_want(&panel->file, &panel->pane, app, &frame))
        return false;
    if (!panel->placed && panel->file.text.line_count) {
        panel->pane.list.cursor = panel->line - 1;
        panel->pane.list.top = SIZE_MAX / 2;
        panel->placed = true;
    }
    list_resize(&panel->pane.list, panel->file.text.line_count);
    return true;
}

static const struct line_mark *mark_on(const struct source_panel *panel, size_t row)
{
    size_t index = line_marks_from(&panel->marks, (uint32_t)row + 1);
    return index < panel->marks.count && panel->marks.items[index].line == row + 1
               ? &panel->marks.items[index]
               : NULL;
}

static void draw_line(const struct source_panel *panel, struct app *app, size_t row)
{
    const struct list *list = &panel->pane.list;
    const struct line_mark *mark = mark_on(panel, row);
    const char *line = source_text_line(&panel->file.text, (uint32_t)row + 1);
    int width = count_width(app, 3);
    struct pen pen = list_pen(list, row);
    if (mark) {
        bool suspect = rankset_overlaps(&mark->ranks, &app->diagnosis.suspects);
        pen_format(&pen, suspect ? STYLE_ALERT : STYLE_CYAN | STYLE_BOLD, "%*u *", width,
                   rankset_size(&mark->ranks));
    } else {
        pen_format(&pen, STYLE_PLAIN, "%*s", width + 2, "");
    }
    pen_format(&pen, STYLE_DIM, " %*zu  ", snprintf(NULL, 0, "%zu", list->count), row + 1);
    pen.skip = list->left;
    if (line)
        pen_source(&pen, search_style(&app->search, line, mark ? STYLE_BOLD : STYLE_PLAIN), line);
    else
        pen_text(&pen, STYLE_DIM, "~");
}

static const char *warning_of(const struct source_panel *panel)
{
    const struct source_text *text = &panel->file.text;
    if (text->newer_than_binary)
        return "Warning: this file is newer than the binary, so the lines may be off.";
    if (panel->line > text->line_count)
        return "Warning: the file ends before the frame's line; it is not the one compiled.";
    return text->stored ? "From the saved session, which keeps only the lines around frames."
                        : NULL;
}

static void draw(struct pane *pane, struct app *app, struct box box)
{
    struct source_panel *panel = (struct source_panel *)pane;
    bool loaded = load(panel, app);
    const char *path = panel->file.text.path ? panel->file.text.path : panel->name;
    size_t excess =
        strlen(path) > (size_t)box.width - 20 ? strlen(path) - (size_t)box.width + 20 : 0;
    AUTO_FREE char *title =
        xasprintf("%s%s:%u", excess ? canvas_glyph(GLYPH_MORE) : "", path + excess, panel->line);
    draw_rule(box, 0, title);
    box = box_below(box, 1);
    if (!loaded) {
        draw_notice(box, "Reading the file...");
        return;
    }
    if (panel->file.err.code) {
        draw_notice(box, "%s. Press a to name the folder now.", panel->file.err.message);
        return;
    }
    if (warning_of(panel)) {
        struct pen pen = pen_at(box, 0);
        pen_format(&pen, *warning_of(panel) == 'W' ? STYLE_YELLOW | STYLE_BOLD : STYLE_DIM, " %s",
                   warning_of(panel));
        box = box_below(box, 1);
    }
    list_place(&pane->list, box);
    for (size_t row = pane->list.top; row < list_end(&pane->list); row++)
        draw_line(panel, app, row);
}

static void open_editor(struct source_panel *panel, struct app *app)
{
    const char *variable = getenv("EDITOR") && *getenv("EDITOR") ? "EDITOR" : "VISUAL";
    const char *editor = getenv(variable) && *getenv(variable) ? getenv(variable) : "vi";
    const char *path = panel->file.text.path;
    string_list words = {0};
    struct stat status;
    struct error err = {0};
    if (!path || !path_answers(path, EDITOR_PATH_WAIT_MS) || stat(path, &status) != 0) {
        app_complain(app, "The file is not on this machine, so it cannot be edited here.");
        return;
    }
    if (command_split(variable, editor, &words, &err)) {
        array_push(&words, xasprintf("+%zu", panel->pane.list.cursor + 1));
        array_push(&words, xasprintf("%s%s", *path == '/' ? "" : "./", path));
        array_push(&words, NULL);
        /* Ctrl-Z in the editor stops us too, and we could not hold a pause then. */
        if (app->feed.paused)
            feed_suspend(app);
        terminal_run(words.items, NULL, &err);
        feed_continue(app);
    }
    if (err.code)
        app_complain(app, "%s; set $EDITOR to your editor", err.message);
    string_list_free(&words);
    if (!panel->file.loading)
        source_file_free(&panel->file);
}

static bool answer_folder(struct app *app, const char *text, struct error *err)
{
    AUTO_FREE char *folder = editor_path(text);
    struct stat status;
    if (!*folder)
        return true;
    if (!path_answers(folder, EDITOR_PATH_WAIT_MS))
        return error_set(err, ERROR_FAILED, "%s does not answer; try again, or name a copy",
                         folder);
    if (stat(folder, &status) != 0)
        return error_errno(err, "cannot use %s", folder);
    if (!S_ISDIR(status.st_mode) && strrchr(folder, '/'))
        *strrchr(folder, '/') = '\0';
    /* No task may be reading the folders while they grow. */
    app_settle(app);
    source_search_add(app->setup->save.search, folder);
    return true;
}

static void step_mark(struct source_panel *panel, int direction)
{
    const line_marks *marks = &panel->marks;
    struct list *list = &panel->pane.list;
    if (!marks->count)
        return;
    size_t index = line_marks_from(marks, (uint32_t)list->cursor + 1 + (direction > 0));
    index = (direction > 0 ? index : index + marks->count - 1) % marks->count;
    list->cursor = marks->items[index].line - 1;
    list_resize(list, list->count);
}

static bool act(struct pane *pane, struct app *app, enum action action)
{
    static const struct question folder = {
        PROMPT_PATH,
        "The folder that has the sources now, or the top of their tree. Tab completes.",
        answer_folder, NULL};
    struct source_panel *panel = (struct source_panel *)pane;
    load(panel, app);
    if (action == ACTION_EDIT)
        open_editor(panel, app);
    else if (action == ACTION_SOURCE_PATH)
        prompt_ask(app, &folder, "Source folder");
    else if (action == ACTION_MARK_NEXT || action == ACTION_MARK_BACK)
        step_mark(panel, action == ACTION_MARK_NEXT ? 1 : -1);
    else if (action == ACTION_SOURCE)
        app_close_panel(app);
    else
        return false;
    return true;
}

struct line_search {
    const struct source_text *text;
    struct search *search;
};

static bool line_matches(size_t row, void *context)
{
    const struct line_search *wanted = context;
    const char *line = source_text_line(wanted->text, (uint32_t)row + 1);
    return line && search_matches(wanted->search, line);
}

static bool find(struct pane *pane, struct app *app, int direction)
{
    struct line_search wanted = {&((struct source_panel *)pane)->file.text, &app->search};
    return list_seek(&pane->list, direction, line_matches, &wanted);
}

static void status(struct pane *pane, struct app *app, struct buffer *text)
{
    const struct line_mark *mark = mark_on((struct source_panel *)pane, pane->list.cursor);
    if (mark)
        describe_ranks(text, app->session, &mark->ranks, rankset_size(&mark->ranks));
    else if (pane->list.count)
        buffer_puts(text, "A * marks a line where ranks stand, after their number.");
}

static void destroy(struct pane *pane)
{
    struct source_panel *panel = (struct source_panel *)pane;
    free(panel->name);
    source_file_free(&panel->file);
    line_marks_free(&panel->marks);
}

static void explain_no_source(struct app *app, const struct frame *frame)
{
    AUTO_BUFFER name = {0};
    frame_append_name(&name, app->session, frame, DETAIL_FUNCTION, true);
    if (frame->function || frame->offset)
        app_complain(app, "%s has no debug information: compile with -g to see its source.",
                     buffer_text(&name));
    else
        app_complain(app, "This row has no frame, and so no source.");
}

struct pane *source_panel_create(struct app *app)
{
    static const struct hint hints[] = {
        {ACTION_SEARCH, NULL},      {ACTION_MARK_NEXT, NULL}, {ACTION_EDIT, NULL},
        {ACTION_SOURCE_PATH, NULL}, {ACTION_VARIABLES, NULL}, {ACTION_NONE, NULL},
    };
    static const struct pane_type type = {
        .scope = SCOPE_SOURCE,
        .hints = hints,
        .refresh = refresh,
        .draw = draw,
        .act = act,
        .find = find,
        .status = status,
        .destroy = destroy,
    };
    const struct frame *frame = witness_frame(app);
    if (!frame->file || !frame->line) {
        explain_no_source(app, frame);
        return NULL;
    }
    struct source_panel *panel = pane_create(&type, sizeof *panel);
    panel->name = xstrdup(session_string(app->session, frame->file));
    panel->line = frame->line;
    panel->module = *session_module(app->session, frame->module);
    load(panel, app);
    return &panel->pane;
}
