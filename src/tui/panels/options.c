/* The options of later samples. */
#include "base/clock.h"
#include "base/text.h"
#include "session/absorb.h"
#include "tui/panels/panels.h"

enum setting {
    SETTING_SERIES,
    SETTING_INTERVAL,
    SETTING_WATCH_INTERVAL,
    SETTING_OBSERVE,
    SETTING_NO_STOP,
    SETTING_VARIABLES,
    SETTING_SYSTEM_LINES,
    SETTING_STARTUP,
    SETTING_COUNT,
};

enum { LONGEST_TIME_MS = 24 * 3600 * 1000, LABEL_WIDTH = 50 };

static const char *const labels[SETTING_COUNT] = {
    [SETTING_SERIES] = "Samples that R takes",
    [SETTING_INTERVAL] = "Interval between them",
    [SETTING_WATCH_INTERVAL] = "Interval while watching",
    [SETTING_OBSERVE] = "Time to observe for a verdict",
    [SETTING_NO_STOP] = "Never stop a thread (fewer stacks)",
    [SETTING_VARIABLES] = "Take variables with every verdict",
    [SETTING_SYSTEM_LINES] = "Read source lines of system libraries",
    [SETTING_STARTUP] = "Show start-up frames above main",
};

static void append_value(struct buffer *out, const struct content *content, enum setting setting)
{
    const struct sample_options *options = &content->feed.options;
    const bool switches[SETTING_COUNT] = {
        [SETTING_NO_STOP] = options->request.no_stop,
        [SETTING_VARIABLES] = options->request.contents & SAMPLE_VARIABLES,
        [SETTING_SYSTEM_LINES] = options->request.contents & SAMPLE_SYSTEM_LINES,
        [SETTING_STARTUP] = content->view.state.startup,
    };
    const int64_t times[SETTING_COUNT] = {
        [SETTING_INTERVAL] = options->interval_ms,
        [SETTING_WATCH_INTERVAL] = options->watch_interval_ms,
        [SETTING_OBSERVE] = options->request.observe_ms,
    };
    if (setting == SETTING_SERIES)
        buffer_printf(out, "%u", options->series_length);
    else if (setting <= SETTING_OBSERVE)
        duration_format(out, times[setting]);
    else
        buffer_puts(out, switches[setting] ? "yes" : "no");
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    list_place(&pane->list, box);
    for (size_t row = pane->list.top; row < list_end(&pane->list); row++) {
        struct pen pen = list_pen(&pane->list, row);
        AUTO_BUFFER value = {0};
        append_value(&value, content, row);
        pen_format(&pen, STYLE_PLAIN, " %-*s", LABEL_WIDTH, labels[row]);
        pen_text(&pen, STYLE_BOLD, value.data);
    }
}

static void answer_count(struct ui *ui, struct reply *reply)
{
    AUTO_FREE char *copy = xstrdup(reply->text);
    uint64_t count = 0;
    if (text_to_number(text_trim(copy), SESSION_MAX_SAMPLES, &count) && count >= 2)
        feed_options(ui)->series_length = (uint32_t)count;
    else if (*reply->text)
        error_set(&reply->err, ERROR_USAGE, "Give a number from 2 to %d.", SESSION_MAX_SAMPLES);
}

static void answer_time(struct ui *ui, struct reply *reply)
{
    struct sample_options *options = feed_options(ui);
    enum setting setting = ui_pane(ui)->list.cursor;
    int64_t ms = 0;
    if (!*reply->text || !duration_parse(reply->text, &ms, &reply->err))
        return;
    if (ms < 1 || ms > LONGEST_TIME_MS)
        error_set(&reply->err, ERROR_USAGE, "Give a time from 1ms to 24h.");
    else if (setting == SETTING_INTERVAL)
        options->interval_ms = ms;
    else if (setting == SETTING_WATCH_INTERVAL)
        options->watch_interval_ms = ms;
    else
        options->request.observe_ms = (uint32_t)ms;
}

static void change(struct ui *ui, enum setting setting)
{
    static const struct prompt_type count = {PROMPT_WORD, "Nothing keeps the number.", answer_count,
                                             NULL};
    static const struct prompt_type time = {PROMPT_WORD, "Such as 500ms, 3s or 5m.", answer_time,
                                            NULL};
    struct sample_request *request = &feed_options(ui)->request;
    if (setting <= SETTING_OBSERVE) {
        ui_ask(ui, setting == SETTING_SERIES ? &count : &time, NULL, "%s", labels[setting]);
    } else if (setting == SETTING_NO_STOP) {
        request->no_stop = !request->no_stop;
    } else if (setting == SETTING_STARTUP) {
        struct view_state *state = &ui_edit(ui)->state;
        state->startup = !state->startup;
        ui_commit(ui);
    } else {
        request->contents ^= setting == SETTING_VARIABLES ? SAMPLE_VARIABLES : SAMPLE_SYSTEM_LINES;
    }
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    if (action == ACTION_ENTER)
        change(ui, pane->list.cursor);
    else if (action == ACTION_RESAMPLE || action == ACTION_SAMPLE_MANY || action == ACTION_WATCH)
        ui_close_panel(ui);
    return action == ACTION_ENTER;
}

static void refresh(struct pane *pane, struct ui *ui)
{
    (void)ui;
    list_resize(&pane->list, SETTING_COUNT);
}

const struct pane_type options_panel = {
    .size = sizeof(struct pane),
    .title = "Sample options",
    .hints = {{ACTION_ENTER, "change"},
              {ACTION_RESAMPLE, NULL},
              {ACTION_SAMPLE_MANY, "sample many"},
              {ACTION_WATCH, NULL}},
    .refresh = refresh,
    .draw = draw,
    .act = act,
};
