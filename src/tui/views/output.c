/* View 7: the files that the job prints to, and the last lines of one of them. */
#include "base/text.h"
#include "session/logs.h"
#include "tui/state/describe.h"
#include "tui/state/ui.h"

#include <sys/param.h>

enum { LISTED_FILES = 4 };

struct output_view {
    struct pane pane; /* its pager has the lines of the chosen file */
    log_list logs;
    size_t chosen;
    char *chosen_path; /* once the user has chosen; it outlasts a new sample */
    uint32_t first_rank;
};

/* The end stays in sight as the file grows, unless the user has left it. */
static void show_chosen(struct output_view *view, const struct session *session, bool to_end)
{
    struct pager *pager = &view->pane.pager;
    to_end |= pager->list.cursor + 1 >= pager->lines.count;
    pager_clear(pager);
    view->first_rank = NO_RANK;
    if (view->logs.count == 0)
        return;
    const struct log_row *log = view->logs.items[view->chosen];
    AUTO_STRING_LIST lines = log_lines(session, log);
    array_each (line, &lines) {
        AUTO_BUFFER safe = {0};
        text_append_safe(&safe, *line);
        pager_add(pager, STYLE_PLAIN, "%s", buffer_text(&safe));
    }
    if (log->ranks && !log->is_launchers)
        view->first_rank = log->rank;
    list_resize(&pager->list, lines.count);
    if (to_end)
        list_act(&pager->list, ACTION_LAST);
}

/* The file with a traceback that may be the suspects', or NULL. */
static const char *path_of_traceback(const struct content *content)
{
    if (rankset_is_empty(&content->diagnosis.suspects))
        return NULL;
    struct traceback found = logs_find_traceback(content->session, &content->diagnosis.suspects);
    string_list_free(&found.lines);
    return found.log ? session_string(content->session, found.log->path) : NULL;
}

static void refresh(struct pane *pane, struct ui *ui)
{
    struct output_view *view = (struct output_view *)pane;
    const struct content *content = ui_content(ui);
    const struct session *session = content->session;
    array_free(&view->logs);
    view->logs = logs_choose(session, content->tree->options.ranks, &content->diagnosis.suspects);
    view->chosen = 0;
    const char *wanted = view->chosen_path ? view->chosen_path : path_of_traceback(content);
    for (size_t i = 0; wanted && i < view->logs.count; i++)
        if (text_equal(wanted, session_string(session, view->logs.items[i]->path)))
            view->chosen = i;
    show_chosen(view, session, false);
}

/* A long path loses its start, since the file's name and its age are at the end. */
static void draw_file(struct pen pen, const struct session *session, const struct log_row *log,
                      bool is_chosen)
{
    AUTO_BUFFER text = {0};
    log_describe(&text, session, log);
    const char *path = session_string(session, log->path), *start = text.data;
    const char *last_slash = text.data + (text_basename(path) - path) - 1;
    pen_text(&pen, STYLE_BOLD, is_chosen ? " * " : "   ");
    while (start < last_slash && canvas_width(start) >= pen.right - pen.x)
        start = strchr(start + 1, '/');
    const unsigned style = is_chosen ? STYLE_BOLD : STYLE_PLAIN;
    pen_text(&pen, style, start > text.data ? canvas_glyph(GLYPH_MORE) : "");
    pen_clipped(&pen, style, start, pen.right - pen.x);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    const struct output_view *view = (const struct output_view *)pane;
    if (draw_waiting(content, box))
        return;
    if (view->logs.count == 0) {
        AUTO_BUFFER reason = {0};
        logs_describe_absence(&reason, content->session);
        const bool is_coming = !logs_sample(content->session) && content->feed.asked != ASK_NOTHING;
        draw_notice(box, "%s", is_coming ? "Looking for the job's output..." : reason.data);
        return;
    }
    const size_t rows = MIN(view->logs.count, LISTED_FILES);
    const size_t first = view->chosen < rows ? 0 : view->chosen + 1 - rows;
    for (size_t i = first; i < first + rows; i++)
        draw_file(pen_at(box, (int)(i - first)), content->session, view->logs.items[i],
                  i == view->chosen);
    draw_rule(box, (int)rows, "last lines");
    pane_draw_pager(pane, content, box_below(box, (int)rows + 1));
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    const struct output_view *view = (const struct output_view *)pane;
    if (view->logs.count)
        buffer_printf(text, "file %zu of %zu, on %s, as of sample %u", view->chosen + 1,
                      view->logs.count,
                      session_string(content->session, view->logs.items[view->chosen]->host),
                      logs_sample(content->session)->number);
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    struct output_view *view = (struct output_view *)pane;
    const struct session *session = ui_content(ui)->session;
    const size_t count = view->logs.count;
    if (action != ACTION_NEXT_FILE && action != ACTION_PREVIOUS_FILE)
        return false;
    if (count == 0)
        return true;
    view->chosen = (view->chosen + (action == ACTION_NEXT_FILE ? 1 : count - 1)) % count;
    free(view->chosen_path);
    view->chosen_path = xstrdup(session_string(session, view->logs.items[view->chosen]->path));
    show_chosen(view, session, true);
    return true;
}

static uint32_t rank(const struct pane *pane)
{
    return ((const struct output_view *)pane)->first_rank;
}

static void destroy(struct pane *pane)
{
    struct output_view *view = (struct output_view *)pane;
    array_free(&view->logs);
    free(view->chosen_path);
}

const struct pane_type output_view = {
    .size = sizeof(struct output_view),
    .scope = SCOPE_OUTPUT,
    .paged = true,
    .hints = {{ACTION_NEXT_FILE, NULL},
              {ACTION_SEARCH, NULL},
              {ACTION_RANKS, NULL},
              {ACTION_RESAMPLE, "read again"}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
    .act = act,
    .rank = rank,
    .destroy = destroy,
};
