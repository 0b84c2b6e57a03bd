/* A source file, with the number of ranks on every line where some stand. */
#include "base/deadline.h"
#include "base/text.h"
#include "session/position.h"
#include "tree/label.h"
#include "tui/panels/debugger_command.h"
#include "tui/panels/panels.h"
#include "tui/state/describe.h"
#include "tui/state/source_file.h"

#include <sys/stat.h>

struct source_panel {
    struct pane pane;
    char *name;
    uint32_t line;
    struct module module; /* for the age of the binary; ids do not outlast a generation */
    struct source_file file;
    bool has_cursor;
};

static void load(struct pane *pane, struct ui *ui)
{
    struct source_panel *panel = (struct source_panel *)pane;
    const struct session *session = ui_content(ui)->session;
    struct frame frame = {
        .file = intern_find(&session->pools[POOL_STRING], panel->name, strlen(panel->name)),
        .module = intern_find(&session->pools[POOL_MODULE], &panel->module, sizeof panel->module),
        .line = panel->line};
    source_file_want(&panel->file, pane, ui, &frame);
    if (panel->file.loading)
        return;
    if (!panel->has_cursor && panel->file.text.line_count) {
        pane->list.cursor = panel->line - 1;
        pane->list.top = SIZE_MAX / 2;
        panel->has_cursor = true;
    }
    list_resize(&pane->list, panel->file.text.line_count);
}

static const struct line_mark *mark_on(const struct source_panel *panel, size_t row)
{
    return source_file_mark(&panel->file, (uint32_t)row + 1);
}

static void draw_line(const struct source_panel *panel, const struct content *content, size_t row)
{
    const struct list *list = &panel->pane.list;
    const struct line_mark *mark = mark_on(panel, row);
    const char *line = source_text_line(&panel->file.text, (uint32_t)row + 1);
    int width = count_width(content, 3);
    struct pen pen = list_pen(list, row);
    if (mark) {
        pen_format(&pen, line_style(content, &mark->ranks), "%*u *", width,
                   rankset_size(&mark->ranks));
    } else {
        pen_format(&pen, STYLE_PLAIN, "%*s", width + 2, "");
    }
    pen_format(&pen, STYLE_DIM, " %*zu  ", snprintf(NULL, 0, "%zu", list->count), row + 1);
    pen.skip = list->left;
    if (line)
        pen_source(&pen, search_style(content->search, line, mark ? STYLE_BOLD : STYLE_PLAIN),
                   line);
    else
        pen_text(&pen, STYLE_DIM, "~");
}

/* Draws what the user should know of the text, if anything, and returns the rows that it took. */
static int draw_caveat(const struct source_panel *panel, struct pen pen)
{
    const unsigned warning = STYLE_YELLOW | STYLE_BOLD;
    const struct source_text *text = &panel->file.text;
    if (text->newer_than_binary)
        pen_text(&pen, warning,
                 " Warning: this file is newer than the binary, so the lines may be off.");
    else if (panel->line > text->line_count)
        pen_text(&pen, warning,
                 " Warning: the file ends before the frame's line; it is not the one compiled.");
    else if (text->stored)
        pen_text(&pen, STYLE_DIM,
                 " From the saved session, which keeps only the lines around frames.");
    else
        return 0;
    return 1;
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    struct source_panel *panel = (struct source_panel *)pane;
    const char *path = panel->file.text.path ? panel->file.text.path : panel->name;
    size_t excess =
        strlen(path) > (size_t)box.width - 20 ? strlen(path) - (size_t)box.width + 20 : 0;
    AUTO_FREE char *title =
        xasprintf("%s%s:%u", excess ? canvas_glyph(GLYPH_MORE) : "", path + excess, panel->line);
    draw_rule(box, 0, title);
    box = box_below(box, 1);
    if (panel->file.loading) {
        draw_notice(box, "Reading the file...");
        return;
    }
    if (panel->file.err.code) {
        draw_notice(box, "%s. Press a to name the folder now.", panel->file.err.message);
        return;
    }
    list_place(&pane->list, box_below(box, draw_caveat(panel, pen_at(box, 0))));
    for (size_t row = pane->list.top; row < list_end(&pane->list); row++)
        draw_line(panel, content, row);
}

static void open_editor(struct source_panel *panel, struct ui *ui)
{
    const char *variable = getenv("EDITOR") && *getenv("EDITOR") ? "EDITOR" : "VISUAL";
    const char *editor = getenv(variable) && *getenv(variable) ? getenv(variable) : "vi";
    const char *path = panel->file.text.path;
    string_list words = {0};
    struct stat status;
    struct error err = {0};
    if (!path || !path_answers(path, PROMPT_PATH_WAIT_MS) || stat(path, &status) != 0) {
        ui_complain(ui, "The file is not on this machine, so it cannot be edited here.");
        return;
    }
    if (command_split(variable, editor, &words, &err)) {
        array_push(&words, xasprintf("+%zu", panel->pane.list.cursor + 1));
        array_push(&words, xasprintf("%s%s", *path == '/' ? "" : "./", path));
        array_push(&words, NULL);
        /* Ctrl-Z in the editor stops us too, and we could not hold a pause then. */
        if (ui_content(ui)->feed.paused)
            feed_suspend(ui);
        terminal_run(words.items, NULL, &err);
        feed_continue(ui);
    }
    if (err.code)
        ui_complain(ui, "%s; set $EDITOR to your editor", err.message);
    string_list_free(&words);
    if (!panel->file.loading)
        source_file_free(&panel->file);
}

static void answer_folder(struct ui *ui, struct reply *reply)
{
    AUTO_FREE char *folder = prompt_path(reply->text);
    struct stat status;
    if (!*folder)
        return;
    if (!path_answers(folder, PROMPT_PATH_WAIT_MS)) {
        error_set(&reply->err, ERROR_FAILED, "%s does not answer; try again, or name a copy",
                  folder);
    } else if (stat(folder, &status) != 0) {
        error_errno(&reply->err, "cannot use %s", folder);
    } else {
        if (!S_ISDIR(status.st_mode) && strrchr(folder, '/'))
            *strrchr(folder, '/') = '\0';
        source_folders_add(ui_content(ui)->setup->save.source_path, folder);
    }
}

static void step_mark(struct source_panel *panel, int direction)
{
    const line_marks *marks = &panel->file.marks;
    struct list *list = &panel->pane.list;
    if (!marks->count)
        return;
    size_t index = line_marks_from(marks, (uint32_t)list->cursor + 1 + (direction > 0));
    index = (direction > 0 ? index : index + marks->count - 1) % marks->count;
    list->cursor = marks->items[index].line - 1;
    list_resize(list, list->count);
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    static const struct prompt_type folder = {
        PROMPT_PATH,
        "The folder that has the sources now, or the top of their tree. Tab completes.",
        answer_folder, NULL};
    struct source_panel *panel = (struct source_panel *)pane;
    load(pane, ui);
    if (action == ACTION_EDIT)
        open_editor(panel, ui);
    else if (action == ACTION_SOURCE_PATH)
        ui_ask(ui, &folder, NULL, "Source folder");
    else if (action == ACTION_MARK_NEXT || action == ACTION_MARK_BACK)
        step_mark(panel, action == ACTION_MARK_NEXT ? 1 : -1);
    else if (action == ACTION_SOURCE)
        ui_close_panel(ui);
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

static bool find(struct pane *pane, struct ui *ui, int direction)
{
    struct line_search wanted = {&((struct source_panel *)pane)->file.text, ui_content(ui)->search};
    return list_seek(&pane->list, direction, line_matches, &wanted);
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    const struct line_mark *mark = mark_on((const struct source_panel *)pane, pane->list.cursor);
    if (mark)
        describe_ranks(text, content->session, &mark->ranks, rankset_size(&mark->ranks));
    else if (pane->list.count)
        buffer_puts(text, "A * marks a line where ranks stand, after their number.");
}

static void destroy(struct pane *pane)
{
    struct source_panel *panel = (struct source_panel *)pane;
    free(panel->name);
    source_file_free(&panel->file);
}

static void explain_no_source(struct ui *ui, const struct frame *frame)
{
    AUTO_BUFFER name = {0};
    frame_append_name(&name, ui_content(ui)->session, frame, DETAIL_FUNCTION, true);
    if (frame_needs_debug_option(ui_content(ui)->session, frame))
        ui_complain(ui, "%s has no debug information: compile with -g to see its source.",
                    buffer_text(&name));
    else if (frame->function || frame->offset)
        ui_complain(ui, "%s has no source lines, and nor has any function that led to it.",
                    buffer_text(&name));
    else
        ui_complain(ui, "This row has no frame, and so no source.");
}

static const struct pane_type source_panel = {
    .size = sizeof(struct source_panel),
    .scope = SCOPE_SOURCE,
    .hints = {{ACTION_SEARCH, NULL},
              {ACTION_MARK_NEXT, NULL},
              {ACTION_EDIT, NULL},
              {ACTION_SOURCE_PATH, NULL},
              {ACTION_VARIABLES, NULL}},
    .prepare = load,
    .draw = draw,
    .status = status,
    .act = act,
    .find = find,
    .destroy = destroy,
};

void source_panel_open(struct ui *ui)
{
    const struct session *session = ui_content(ui)->session;
    const struct frame *frame = ui_selection(ui).frame;
    if (!frame->file || !frame->line) {
        explain_no_source(ui, frame);
        return;
    }
    struct source_panel *panel = ui_open_panel(ui, &source_panel);
    panel->name = xstrdup(session_string(session, frame->file));
    panel->line = frame->line;
    panel->module = *session_module(session, frame->module);
    load(&panel->pane, ui);
}
