/* What surrounds every pane: the header, tabs and banner above; the status and keys below. */
#include "base/clock.h"
#include "base/text.h"
#include "models/models.h"
#include "tui/app.h"
#include "tui/state/describe.h"

#include <ctype.h>

/* A little under 80x24, which leaves room for tmux's status line and borders. */
enum { LEAST_COLUMNS = 70, LEAST_LINES = 20 };
enum { FRESH_VERDICT_MS = 10000 };
enum { TAB_ROW = 1, BANNER_ROWS = 3, MESSAGE_ROWS = 4, NAME_WIDTH = 20 };

static const char *state_word(const struct content *content, unsigned *style)
{
    static const char *const origins[] = {
        [ORIGIN_LIVE] = "",     [ORIGIN_SAVED] = "SAVED", [ORIGIN_DOT] = "STAT FILE",
        [ORIGIN_DUMP] = "DUMP", [ORIGIN_CORE] = "CORE",
    };
    const struct feed *feed = &content->feed;
    *style = STYLE_BOLD;
    if (feed->state == FEED_NONE)
        return origins[content->session->origin];
    if (feed->state != FEED_ATTACHED)
        return feed->state == FEED_ENDED ? "ENDED" : "DETACHED";
    if (feed->paused && feed->progress.paused) {
        *style = STYLE_ALERT | STYLE_REVERSE;
        return " PAUSED ";
    }
    *style = STYLE_GREEN | STYLE_BOLD;
    if (feed->paused && feed->asked != ASK_NOTHING)
        return "PAUSING";
    return content->session->samples.count ? "RUNNING" : "ATTACHING";
}

/* Appends `before` and "12s ago", unless the time is not known. */
static void describe_age(struct buffer *out, const char *before, int64_t time_ms)
{
    int64_t seconds = (clock_wall_ms() - time_ms) / 1000;
    if (!time_ms || seconds < 0)
        return;
    buffer_puts(out, before);
    if (seconds < 60)
        buffer_printf(out, "%ds ago", (int)seconds);
    else if (seconds < 3600)
        buffer_printf(out, "%dm ago", (int)(seconds / 60));
    else if (seconds < 172800)
        buffer_printf(out, "%dh ago", (int)(seconds / 3600));
    else
        buffer_printf(out, "%dd ago", (int)(seconds / 86400));
}

static void describe_samples(struct buffer *out, const struct content *content)
{
    const struct tree *tree = content->tree;
    const struct sample *shown = tree_last_sample(tree);
    const struct sample *latest = session_last_sample(content->session);
    if (!shown)
        return;
    if (tree->options.sample_count > 1)
        buffer_printf(out, "samples %u-%u",
                      content->session->samples.items[tree->options.first_sample].number,
                      shown->number);
    else
        buffer_printf(out, "sample %u", shown->number);
    if (shown != latest)
        buffer_printf(out, " of %u", latest->number);
    describe_age(out, ", ", shown->time_ms);
}

static void describe_job(struct buffer *out, const struct content *content, int width)
{
    const struct session *session = content->session;
    const char *name = session_string(session, session->job.name);
    const char *id = session_string(session, session->job.id);
    if (content->feed.state != FEED_NONE) {
        name = *name ? name : content->feed.job.name;
        id = *id ? id : content->feed.job.id;
    }
    uint32_t size = session_job_size(session);
    uint32_t hosts = content->model->host_count;
    AUTO_BUFFER counts = {0};
    if (size)
        buffer_printf(&counts, "  %u rank%s", size, text_plural(size));
    if (size && hosts)
        buffer_printf(&counts, ", %u host%s", hosts, text_plural(hosts));
    width -= (int)counts.length;
    if (*name && width > 6)
        buffer_printf(out, "  %.*s",
                      (int)canvas_fit(name, width - 2 < NAME_WIDTH ? width - 2 : NAME_WIDTH), name);
    if (*id && canvas_width(buffer_text(out)) + canvas_width(id) + 6 <= width)
        buffer_printf(out, "  job %s", id);
    buffer_puts(out, buffer_text(&counts));
}

static void draw_header(const struct content *content, struct box box)
{
    AUTO_BUFFER samples = {0};
    AUTO_BUFFER job = {0};
    unsigned style = 0;
    const char *state = state_word(content, &style);
    describe_samples(&samples, content);
    /* Room for the age to grow keeps the rest of the row still. */
    int right = (int)(strlen(state) + (samples.length < 17 ? 17 : samples.length)) + 3;
    struct pen pen = pen_at(box, 0);
    pen_text(&pen, STYLE_BOLD, " ranktree");
    describe_job(&job, content, box.width - right - pen.x - 1);
    pen_text(&pen, STYLE_PLAIN, buffer_text(&job));
    pen.x = box.width - right;
    pen_text(&pen, style, state);
    pen_format(&pen, STYLE_PLAIN, "  %s", buffer_text(&samples));
}

/* With its key, and the brackets of the current one. */
static int tab_width(enum view_id view, enum view_id current)
{
    return (int)strlen(action_binding(ACTION_VIEW_TREE + view)->hint) + (view == current ? 4 : 2);
}

static int tab_gap(void)
{
    int width = 0;
    for (enum view_id view = 0; view < VIEW_COUNT; view++)
        width += tab_width(view, VIEW_TREE) + 2;
    return width <= canvas_columns() ? 2 : 1;
}

enum action screen_tab_at(const struct ui *ui, int x, int y)
{
    int end = 0;
    for (enum view_id view = 0; y == TAB_ROW && view < VIEW_COUNT; view++) {
        end += tab_width(view, ui_dialogue(ui)->view) + tab_gap();
        if (x < end)
            return ACTION_VIEW_TREE + view;
    }
    return ACTION_NONE;
}

static void draw_tabs(enum view_id current, struct box box)
{
    struct pen pen = pen_at(box, TAB_ROW);
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        const struct binding *binding = action_binding(ACTION_VIEW_TREE + view);
        pen.x += view ? tab_gap() : 1;
        if (view == current) {
            pen_format(&pen, STYLE_BOLD | STYLE_CYAN, "[%c %s]", binding->keys[0], binding->hint);
        } else {
            pen_format(&pen, STYLE_BOLD, "%c ", binding->keys[0]);
            pen_text(&pen, STYLE_PLAIN, binding->hint);
        }
    }
}

static void describe_activity(struct buffer *out, const struct content *content)
{
    const struct feed *feed = &content->feed;
    const struct live_progress *progress = &feed->progress;
    if (content->search->backlog || content->keep->backlog) {
        buffer_puts(out, "searching");
        return;
    }
    if (feed_is_watching(feed))
        buffer_puts(out, "watching (W stops)");
    else if (feed->series_left)
        buffer_printf(out, "sampling, %u to go (R stops)", feed->series_left);
    else if (feed->asked == ASK_OBSERVATION)
        buffer_puts(out, "observing");
    else if (feed->live && feed->samples_for_pane)
        buffer_puts(out, "watching");
    else if (feed->asked != ASK_NOTHING)
        buffer_puts(out, progress->phase == LIVE_IDLE || progress->phase == LIVE_READY
                             ? "sampling"
                             : live_phase_name(progress->phase));
    else if (content->tree_is_stale || content->arrival)
        buffer_puts(out, "building the tree");
    if (feed->asked != ASK_NOTHING && progress->hosts_asked > 1 && feed->asked != ASK_SERIES)
        buffer_printf(out, ": %u of %u hosts", progress->hosts_answered, progress->hosts_asked);
    if (feed->asked != ASK_NOTHING && progress->hosts_slow)
        buffer_printf(out, ", %u slow", progress->hosts_slow);
}

static unsigned describe_verdict(struct buffer *out, const struct ui *ui)
{
    const struct content *content = ui_content(ui);
    const struct diagnosis *diagnosis = &content->diagnosis;
    const struct sample *latest = session_last_sample(content->session);
    if (content->feed.paused && content->feed.progress.paused) {
        buffer_puts(out, "! The job is PAUSED. P resumes it, and so does quitting.");
        return STYLE_ALERT;
    }
    if (!diagnosis->summary) {
        if (latest &&
            (content->feed.asked != ASK_NOTHING || worker_is_busy(ui_worker(ui, WORKER_SESSION))))
            buffer_puts(out, "Watching the job for signs of life; the verdict follows.");
        return STYLE_DIM;
    }
    buffer_puts(out, verdict_is_hang(diagnosis->verdict) ? "! " : "");
    for (const char *letter = verdict_name(diagnosis->verdict); *letter; letter++)
        buffer_putc(out, (char)toupper((unsigned char)*letter));
    if (content->feed.state == FEED_NONE && latest && latest->number > content->diagnosed_sample)
        buffer_printf(out, " at sample %u", content->diagnosed_sample);
    size_t length = strlen(diagnosis->summary);
    length -= length && diagnosis->summary[length - 1] == '.';
    buffer_printf(out, ": %.*s", (int)length, diagnosis->summary);
    return verdict_style(diagnosis->verdict);
}

/* An old verdict on a live job says so. Else, if its last row has room, where the details are. */
static void append_banner_note(struct buffer *text, const struct content *content, int width)
{
    const size_t length = text->length;
    const int rows = wrap_rows(text->data, width, 2);
    if (content->feed.state != FEED_NONE && content->diagnosed_ms &&
        clock_wall_ms() - content->diagnosed_ms >= FRESH_VERDICT_MS) {
        describe_age(text, " (as of ", content->diagnosed_ms);
        buffer_puts(text, content->feed.state == FEED_ATTACHED ? "; r renews it)" : ")");
        return;
    }
    buffer_puts(text, " (6 for details)");
    if (wrap_rows(text->data, width, 2) > rows)
        buffer_truncate(text, length);
}

/* Drops words from the end until the longest note has room too. */
static void shorten_banner(struct buffer *text, int width)
{
    size_t length = canvas_fit(text->data, width * BANNER_ROWS);
    for (;;) {
        AUTO_FREE char *trial =
            xasprintf("%.*s... (as of 59m ago; r renews it)", (int)length, text->data);
        const char *blank = memrchr(text->data, ' ', length);
        if (!blank || wrap_rows(trial, width, 2) <= BANNER_ROWS)
            break;
        length = (size_t)(blank - text->data);
    }
    if (length < text->length) {
        buffer_truncate(text, length);
        buffer_puts(text, canvas_glyph(GLYPH_MORE));
    }
}

/* Returns the rows that it took. */
static int draw_banner(const struct ui *ui, struct box box)
{
    AUTO_BUFFER text = {0};
    const struct content *content = ui_content(ui);
    unsigned style = describe_verdict(&text, ui);
    struct box inner = {1, box.y, box.width - 1, BANNER_ROWS};
    if (content->diagnosis.summary && !content->feed.paused) {
        if (ui_pane_type(ui)->rows == ROWS_FINDINGS)
            return 0;
        shorten_banner(&text, inner.width);
        append_banner_note(&text, content, inner.width);
    }
    int rows = wrap_draw(inner, style, buffer_text(&text), 2);
    return rows < BANNER_ROWS ? rows : BANNER_ROWS;
}

static void add_part(struct buffer *out, const char *label, const char *text)
{
    if (text && *text)
        buffer_printf(out, "%s%s%.*s%s", out->length ? "   " : "", label,
                      (int)canvas_fit(text, NAME_WIDTH), text,
                      text[canvas_fit(text, NAME_WIDTH)] ? canvas_glyph(GLYPH_MORE) : "");
}

static void describe_filters(struct buffer *out, const struct session *session,
                             const struct view_state *state)
{
    AUTO_BUFFER cut = {0};
    AUTO_BUFFER hidden = {0};
    view_state_append_models(&cut, state, RULE_CUT, models_unused_default(session));
    view_state_append_models(&hidden, state, RULE_HIDE, "");
    add_part(out, "ranks: ", state->ranks);
    add_part(out, "hosts: ", state->hosts);
    add_part(out, "detail: ", state->detail ? detail_name(state->detail % DETAIL_COUNT) : NULL);
    if (state->threads)
        add_part(out, "threads", state->idle_threads ? ": all" : " (T adds idle ones)");
    add_part(out, "cut: ", cut.data);
    add_part(out, "hide: ", hidden.data);
}

static void draw_status(const struct ui *ui, const struct pane *pane, struct box box)
{
    const struct content *content = ui_content(ui);
    const struct list *list = pane_list(pane);
    AUTO_BUFFER left = {0};
    AUTO_BUFFER right = {0};
    if (pane->type->status)
        pane->type->status(pane, content, &left);
    if (!ui_dialogue(ui)->panels.count && pane->type->rows != ROWS_FINDINGS)
        describe_filters(&left, content->session, &content->view.state);
    describe_activity(&right, content);
    if (list->count && !right.length)
        buffer_printf(&right, "row %zu/%zu", list->cursor + 1, list->count);
    struct pen pen = pen_at(box, 0);
    pen_text(&pen, STYLE_PLAIN, " ");
    pen_cell(&pen, STYLE_PLAIN, buffer_text(&left), box.width - (int)right.length - 4);
    pen_format(&pen, STYLE_PLAIN, "  %s", buffer_text(&right));
}

static int draw_hint(struct pen *pen, enum action action, const char *word)
{
    char keys[ACTION_KEYS_TEXT];
    word = word ? word : action_binding(action)->hint;
    action_keys(action, 1, keys);
    if (pen) {
        pen_format(pen, STYLE_BOLD, " %s", keys);
        pen_format(pen, STYLE_PLAIN, " %s ", word);
    }
    return (int)(strlen(keys) + strlen(word)) + 3;
}

/* Help comes first and the way out last, whatever else has to go. */
static void draw_footer(const struct ui *ui, const struct pane *pane, struct box box)
{
    const struct content *content = ui_content(ui);
    const bool has_panel = ui_dialogue(ui)->panels.count;
    const struct hint *hints = pane->type->hints;
    struct pen pen = pen_at(box, 0);
    const char *way_out = has_panel && content->session->samples.count ? NULL : "quit";
    int reserved = draw_hint(NULL, ACTION_CLOSE, way_out) - 1;
    draw_hint(&pen, ACTION_HELP, NULL);
    if (content->feed.paused)
        draw_hint(&pen, ACTION_PAUSE, "resume");
    if (content->feed.state == FEED_DETACHED && !has_panel)
        draw_hint(&pen, ACTION_DETACH, "reattach");
    for (const struct hint *hint = hints; hint < hints + HINT_LIMIT && hint->action; hint++)
        if (pen.x + draw_hint(NULL, hint->action, hint->word) + reserved <= pen.right)
            draw_hint(&pen, hint->action, hint->word);
    draw_hint(&pen, ACTION_CLOSE, way_out);
}

/* A message replaces the status line, and grows upward over the pane. */
static int message_rows(const struct dialogue *dialogue, int width)
{
    int rows = dialogue->message && !dialogue->prompt.type
                   ? wrap_rows(dialogue->message, width - 2, 0)
                   : 1;
    return rows < MESSAGE_ROWS ? rows : MESSAGE_ROWS;
}

static void draw_all(struct ui *ui, struct box screen)
{
    const struct content *content = ui_content(ui);
    const struct dialogue *dialogue = ui_dialogue(ui);
    struct pane *pane = ui_pane(ui);
    if (pane->type->prepare)
        pane->type->prepare(pane, ui);
    draw_header(content, screen);
    draw_tabs(dialogue->view, screen);
    struct box body = box_below(screen, TAB_ROW + 1);
    body = box_below(body, draw_banner(ui, body));
    if (pane->type->title) {
        draw_rule(body, 0, pane->type->title);
        body = box_below(body, 1);
    }
    int rows = message_rows(dialogue, screen.width);
    body.height -= rows + 1;
    pane->type->draw(pane, content, body);

    struct box bottom = box_below(screen, screen.height - rows - 1);
    if (dialogue->prompt.type) {
        prompt_draw(&dialogue->prompt, bottom);
        return;
    }
    if (dialogue->message)
        wrap_draw((struct box){1, bottom.y, bottom.width - 2, rows},
                  dialogue->message_is_error ? STYLE_ALERT : STYLE_BOLD, dialogue->message, 0);
    else
        draw_status(ui, pane, bottom);
    draw_footer(ui, pane, box_below(bottom, rows));
}

void screen_draw(struct ui *ui)
{
    struct box screen = canvas_begin();
    if (screen.width >= LEAST_COLUMNS && screen.height >= LEAST_LINES) {
        draw_all(ui, screen);
    } else {
        AUTO_FREE char *text = xasprintf(
            "Terminal too small (%dx%d). Enlarge it to 80x24, or press Q to quit.%s", screen.width,
            screen.height, ui_content(ui)->feed.paused ? " The job is PAUSED." : "");
        wrap_draw(screen, STYLE_BOLD, text, 0);
    }
    canvas_end();
    ui_end_frame(ui);
}
