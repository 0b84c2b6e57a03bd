#include "tui/widgets/prompt.h"

#include "base/deadline.h"
#include "base/paths.h"
#include "base/text.h"
#include "tui/term/terminal.h"

#include <glob.h>
#include <limits.h>
#include <wchar.h>

enum { LINE_LIMIT = 4096, HISTORY_LIMIT = 100 };

static void splice(struct editor *editor, size_t from, size_t to, const char *insert, size_t length)
{
    AUTO_FREE char *tail = xstrdup(buffer_text(&editor->text) + to);
    buffer_truncate(&editor->text, from);
    buffer_append(&editor->text, insert, length);
    buffer_puts(&editor->text, tail);
    editor->cursor = from + length;
}

static size_t neighbour(const struct editor *editor, int direction)
{
    const char *text = buffer_text(&editor->text);
    size_t at = editor->cursor;
    while (direction < 0 ? at > 0 : at < editor->text.length) {
        at += (size_t)direction;
        if (((unsigned char)text[at] & 0xc0) != 0x80)
            break;
    }
    return at;
}

static size_t word_start(const struct editor *editor)
{
    const char *text = buffer_text(&editor->text);
    size_t at = editor->cursor;
    while (at > 0 && strchr(" /", text[at - 1]))
        at--;
    while (at > 0 && !strchr(" /", text[at - 1]))
        at--;
    return at;
}

static void recall(struct editor *editor, size_t back)
{
    if (back > editor->history.count)
        return;
    const char *line = back ? editor->history.items[editor->history.count - back] : "";
    editor->recalled = back;
    splice(editor, 0, editor->text.length, line, strlen(line));
}

static void insert(struct editor *editor, int key)
{
    char bytes[MB_LEN_MAX];
    mbstate_t state = {0};
    if (key < ' ' || key >= KEY_CODE_UP || editor->text.length >= LINE_LIMIT)
        return;
    size_t length = wcrtomb(bytes, key, &state);
    if (length <= sizeof bytes)
        splice(editor, editor->cursor, editor->cursor, bytes, length);
}

static void editor_key(struct editor *editor, int key)
{
    if (key == KEY_CODE_LEFT || key == KEY_CODE_RIGHT)
        editor->cursor = neighbour(editor, key == KEY_CODE_LEFT ? -1 : 1);
    else if (key == KEY_CODE_HOME || key == KEY_CONTROL('a'))
        editor->cursor = 0;
    else if (key == KEY_CODE_END || key == KEY_CONTROL('e'))
        editor->cursor = editor->text.length;
    else if (key == KEY_CODE_UP || key == KEY_CODE_DOWN)
        recall(editor, key == KEY_CODE_UP ? editor->recalled + 1 : editor->recalled - 1);
    else if (key == KEY_CODE_BACKSPACE)
        splice(editor, neighbour(editor, -1), editor->cursor, "", 0);
    else if (key == KEY_CODE_DELETE || key == KEY_CONTROL('d'))
        splice(editor, editor->cursor, neighbour(editor, 1), "", 0);
    else if (key == KEY_CONTROL('u'))
        splice(editor, 0, editor->cursor, "", 0);
    else if (key == KEY_CONTROL('k'))
        splice(editor, editor->cursor, editor->text.length, "", 0);
    else if (key == KEY_CONTROL('w'))
        splice(editor, word_start(editor), editor->cursor, "", 0);
    else
        insert(editor, key);
}

char *prompt_path(const char *typed)
{
    AUTO_FREE char *copy = xstrdup(typed);
    const char *path = text_trim(copy);
    char *expanded = text_starts_with(path, "~/") ? path_in_home(path + 2) : NULL;
    return expanded ? expanded : xstrdup(path);
}

/* Extends the line as far as the file names that start with it agree. */
static void editor_complete_path(struct editor *editor)
{
    AUTO_FREE char *typed = prompt_path(buffer_text(&editor->text));
    AUTO_BUFFER wanted = {0};
    if (!path_answers(typed, PROMPT_PATH_WAIT_MS))
        return;
    for (const char *at = typed; *at; at++)
        buffer_printf(&wanted, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
    buffer_putc(&wanted, '*');
    glob_t found = {0};
    if (glob(buffer_text(&wanted), GLOB_MARK, NULL, &found) == 0) {
        const char *first = found.gl_pathv[0];
        size_t common = strlen(first);
        for (size_t i = 1; i < found.gl_pathc; i++)
            while (strncmp(first, found.gl_pathv[i], common) != 0)
                common--;
        splice(editor, 0, editor->text.length, first, common);
    }
    globfree(&found);
}

static void editor_clear(struct editor *editor)
{
    buffer_free(&editor->text);
    editor->cursor = editor->recalled = 0;
}

/* Empties the line into the history. The caller frees the result. */
static char *editor_take(struct editor *editor)
{
    string_list *history = &editor->history;
    char *line = buffer_take(&editor->text);
    editor_clear(editor);
    if (history->count == HISTORY_LIMIT) {
        free(history->items[0]);
        memmove(history->items, history->items + 1, --history->count * sizeof *history->items);
    }
    if (*line)
        array_push(history, xstrdup(line));
    return line;
}

static void editor_draw(const struct editor *editor, struct pen *pen)
{
    const char *text = buffer_text(&editor->text);
    AUTO_FREE char *before = xstrndup(text, editor->cursor);
    int overflow = canvas_width(before) - (pen->right - pen->x - 2);
    pen->skip = overflow > 0 ? overflow : 0;
    pen_text(pen, STYLE_PLAIN, before);
    pen_place_cursor(pen);
    pen_text(pen, STYLE_PLAIN, text + editor->cursor);
}

void prompt_open(struct prompt *prompt, const struct prompt_type *type, void *context, char *label)
{
    free(prompt->label);
    prompt->label = label;
    prompt->type = type;
    prompt->context = context;
    prompt->owes_completion = false;
    buffer_free(&prompt->preview);
    editor_clear(&prompt->editors[type->kind]);
}

/* A NULL text cancels. */
static bool conclude(struct prompt *prompt, struct ui *ui, const char *text, struct error *err)
{
    const struct prompt_type *type = prompt->type;
    AUTO_FREE char *first = prompt->first;
    struct reply reply = {.text = text, .first = first ? first : text, .context = prompt->context};
    prompt->type = NULL;
    prompt->first = NULL;
    if (!text)
        return true;
    type->answer(ui, &reply);
    if (prompt->type)
        prompt->first = xstrdup(reply.first);
    *err = reply.err;
    return err->code == ERROR_NONE;
}

static void complete_name(struct prompt *prompt, struct ui *ui)
{
    const struct completer *completer = prompt->context;
    struct editor *editor = &prompt->editors[PROMPT_NAME];
    AUTO_BUFFER rest = {0};
    if (!completer->complete(ui, buffer_text(&editor->text), &prompt->preview, &rest))
        return;
    if (prompt->owes_completion)
        splice(editor, editor->text.length, editor->text.length, buffer_text(&rest), rest.length);
    prompt->owes_completion = false;
}

void prompt_refresh(struct prompt *prompt, struct ui *ui)
{
    const struct prompt_type *type = prompt->type;
    buffer_free(&prompt->preview);
    if (type && type->kind == PROMPT_NAME)
        complete_name(prompt, ui);
    else if (type && type->preview && prompt->editors[type->kind].text.length)
        type->preview(ui, buffer_text(&prompt->editors[type->kind].text));
}

void prompt_set_preview(struct prompt *prompt, const char *line, const char *preview)
{
    const struct prompt_type *type = prompt->type;
    if (!type || !type->preview ||
        strcmp(line, buffer_text(&prompt->editors[type->kind].text)) != 0)
        return;
    buffer_truncate(&prompt->preview, 0);
    buffer_puts(&prompt->preview, preview);
}

bool prompt_key(struct prompt *prompt, struct ui *ui, int key, struct error *err)
{
    const struct prompt_type *type = prompt->type;
    struct editor *editor = &prompt->editors[type->kind];
    if (key == KEY_CODE_ESCAPE || key == KEY_CONTROL('c') || key == KEY_CONTROL('g'))
        return conclude(prompt, ui, NULL, err);
    if (type->kind == PROMPT_YES_NO) {
        bool yes = key == 'y' || key == 'Y';
        bool no = key == 'n' || key == 'N' || key == 'q' || key == 'Q';
        return !(yes || no) || conclude(prompt, ui, yes ? "y" : "n", err);
    }
    if (key == KEY_CODE_ENTER) {
        AUTO_FREE char *line = editor_take(editor);
        return conclude(prompt, ui, line, err);
    }
    prompt->owes_completion = key == '\t';
    if (key == '\t' && type->kind == PROMPT_PATH)
        editor_complete_path(editor);
    else
        editor_key(editor, key);
    prompt_refresh(prompt, ui);
    return true;
}

void prompt_draw(const struct prompt *prompt, struct box box)
{
    const struct prompt_type *type = prompt->type;
    struct pen pen = pen_at(box, 0);
    pen_text(&pen, STYLE_PLAIN, " ");
    if (prompt->preview.length)
        pen_clipped(&pen, STYLE_PLAIN, prompt->preview.data, box.width - 2);
    else
        pen_clipped(&pen, STYLE_DIM, type->advice, box.width - 2);
    pen = pen_at(box, 1);
    pen_text(&pen, STYLE_PLAIN, " ");
    if (type->kind == PROMPT_YES_NO) {
        pen_clipped(&pen, STYLE_BOLD, prompt->label, box.width - 9);
        pen_text(&pen, STYLE_BOLD, " (y/n) ");
    } else {
        pen_clipped(&pen, STYLE_BOLD, prompt->label, box.width * 2 / 3);
        pen_text(&pen, STYLE_BOLD, ": ");
    }
    editor_draw(&prompt->editors[type->kind], &pen);
}

void prompt_free(struct prompt *prompt)
{
    for (size_t i = 0; i < PROMPT_KIND_COUNT; i++) {
        editor_clear(&prompt->editors[i]);
        string_list_free(&prompt->editors[i].history);
    }
    free(prompt->label);
    free(prompt->first);
    buffer_free(&prompt->preview);
}
