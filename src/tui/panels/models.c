/* The programming models, each shown, cut or hidden; and the prompts that add one. */
#include "base/text.h"
#include "tui/panels/panels.h"

enum { NAME_WIDTH = 14, WARNING_ROWS = 6 };

static const char default_name[] = "Mine";

static void set_rule(struct ui *ui, const char *name, enum frame_rule rule)
{
    view_state_set_rule(&ui_edit(ui)->state, name, rule);
    ui_commit(ui);
}

static void refresh(struct pane *pane, struct ui *ui)
{
    list_resize(&pane->list, ui_content(ui)->setup->models->list.count);
}

static void draw_row(const struct content *content, struct pen pen, const struct model *model)
{
    static const char *const words[] = {
        [RULE_SHOW] = "show", [RULE_CUT] = "CUT", [RULE_HIDE] = "HIDE"};
    enum frame_rule rule = view_state_rule(&content->view.state, model->name);
    unsigned style = rule == RULE_SHOW ? STYLE_PLAIN : STYLE_CYAN | STYLE_BOLD;
    AUTO_BUFFER patterns = {0};
    array_each (pattern, &model->patterns)
        buffer_printf(&patterns, "  %s", pattern_text(*pattern));
    pen_format(&pen, style, " [%-4s] ", words[rule]);
    pen_cell(&pen, style, model->name, NAME_WIDTH);
    pen_clipped(&pen, STYLE_DIM, buffer_text(&patterns), pen.right - pen.x);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    const string_list *warnings = &content->setup->models->warnings;
    if (warnings->count) {
        struct box below = box_take_bottom(&box, WARNING_ROWS);
        draw_rule(below, 0, "Lines that were left out");
        below = box_inside(below);
        for (size_t i = 0; i < warnings->count && below.height > 0; i++)
            below = box_below(below, wrap_draw(below, STYLE_RED, warnings->items[i], 2));
    }
    list_place(&pane->list, box);
    for (size_t row = pane->list.top; row < list_end(&pane->list); row++)
        draw_row(content, list_pen(&pane->list, row), &content->setup->models->list.items[row]);
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    const struct content *content = ui_content(ui);
    if (action == ACTION_MODELS)
        ui_close_panel(ui);
    bool cycles = action == ACTION_MODEL_NEXT || action == ACTION_ENTER;
    if (!pane->list.count ||
        (!cycles && (action < ACTION_MODEL_SHOW || action > ACTION_MODEL_HIDE)))
        return action == ACTION_MODELS;
    const char *name = content->setup->models->list.items[pane->list.cursor].name;
    enum frame_rule next = (view_state_rule(&content->view.state, name) + 1) % (RULE_HIDE + 1);
    set_rule(ui, name, cycles ? next : RULE_SHOW + (action - ACTION_MODEL_SHOW));
    return true;
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    (void)pane;
    size_t classes = content->tree->classes.count;
    buffer_printf(text, "%zu class%s. Cut drops what a frame calls; hide drops the frame.", classes,
                  classes == 1 ? "" : "es");
}

const struct pane_type models_panel = {
    .size = sizeof(struct pane),
    .title = "Programming models",
    .scope = SCOPE_MODELS,
    .hints = {{ACTION_MODEL_NEXT, NULL},
              {ACTION_MODEL_SHOW, NULL},
              {ACTION_MODEL_CUT, NULL},
              {ACTION_MODEL_HIDE, NULL},
              {ACTION_ADD_MODEL, NULL},
              {ACTION_UNDO, NULL}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
    .act = act,
};

/* The first reply was the pattern, and the context is the model's name. */
static void answer_save(struct ui *ui, struct reply *reply)
{
    if (*reply->text != 'y')
        return;
    AUTO_FREE char *path =
        models_save(reply->context, reply->first, pattern_has_capital(reply->first), &reply->err);
    if (path)
        ui_say(ui, "Saved the model in %s.", path);
}

static void answer_name(struct ui *ui, struct reply *reply)
{
    static const struct prompt_type type = {
        PROMPT_YES_NO, "The model is cut now. Saved, it is there in later runs too.", answer_save,
        NULL};
    const struct content *content = ui_content(ui);
    const char *pattern = reply->first;
    AUTO_FREE char *copy = xstrdup(reply->text);
    const char *name = text_trim(copy);
    const struct model *model = models_add(content->setup->models, *name ? name : default_name,
                                           pattern, pattern_has_capital(pattern), &reply->err);
    if (!model)
        return;
    bool was_cut = view_state_rule(&content->view.state, model->name) == RULE_CUT;
    set_rule(ui, model->name, RULE_CUT);
    if (was_cut)
        ui_rebuild_tree(ui);
    ui_ask(ui, &type, model->name, "Save the model %s in your models.conf?", model->name);
}

static void answer_pattern(struct ui *ui, struct reply *reply)
{
    static const struct prompt_type type = {
        PROMPT_WORD, "The name of a model that exists adds the pattern to it.", answer_name, NULL};
    struct search trial = {0};
    if (!*reply->text || !search_set(&trial, reply->text, &reply->err))
        return;
    search_free(&trial);
    ui_ask(ui, &type, NULL, "Name of the model [%s]", default_name);
}

struct count_task {
    struct search trial;
    size_t count;
};

static void count_frames(void *data, const struct tree *tree)
{
    struct count_task *task = data;
    task->trial.ran_away = !models_count_matches(task->trial.pattern, tree, &task->count);
}

static void show_count(void *data, struct pane *owner, struct ui *ui)
{
    const struct count_task *task = data;
    AUTO_FREE char *text = xasprintf("%zu frame%s of the tree match%s", task->count,
                                     text_plural(task->count), task->count == 1 ? "es" : "");
    (void)owner;
    ui_preview(ui, pattern_text(task->trial.pattern),
               task->trial.ran_away ? SEARCH_RAN_AWAY : text);
}

static void release_count(void *data)
{
    search_free(&((struct count_task *)data)->trial);
}

static void count_matches(struct ui *ui, const char *text)
{
    static const struct task_type type = {
        sizeof(struct count_task), count_frames, show_count, release_count, TASK_LATEST,
        .may_be_slow = true};
    struct count_task task = {0};
    struct error err;
    if (search_set(&task.trial, text, &err))
        ui_start_task(ui, &type, NULL, &task);
    else
        ui_preview(ui, text, err.message);
}

void models_ask_new(struct ui *ui)
{
    static const struct prompt_type type = {
        PROMPT_PATTERN, "A regular expression for function names, such as ^hypre_", answer_pattern,
        count_matches};
    ui_ask(ui, &type, NULL, "Pattern of the new model");
}
