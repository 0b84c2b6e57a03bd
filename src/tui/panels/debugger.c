/* The hand-off: choose ranks class by class, see the command, and run it. */
#include "base/text.h"
#include "tui/panels/debugger_command.h"
#include "tui/panels/panels.h"
#include "tui/state/describe.h"

enum choice { CHOICE_NONE, CHOICE_ONE, CHOICE_ALL, CHOICE_COUNT };
enum { COMMAND_ROWS = 7, RANKS_WIDTH = 16 };

struct debugger_panel {
    struct pane pane;
    id_array nodes;
    ARRAY(uint8_t) choices;
    uint64_t tree_serial;
    struct rankset carried; /* the chosen ranks, so that a new tree keeps the choice */
    uint32_t favourite;     /* stands for its class; NO_RANK for the usual representative */
    enum debugger debugger;
    ARRAY(string_list) queue; /* commands still to run, the next one last */
};

static struct rankset ranks_of_row(const struct debugger_panel *panel,
                                   const struct content *content, size_t row)
{
    const struct tree *tree = content->tree;
    return tree_ranks(tree, tree_class_at(tree, panel->nodes.items[row])->ranks);
}

static uint32_t representative(const struct debugger_panel *panel, const struct content *content,
                               const struct rankset *ranks)
{
    return rankset_contains(ranks, panel->favourite) ? panel->favourite
                                                     : content_representative(content, ranks);
}

/* Stops a little past the limit, which is enough to refuse. */
static void gather_choice(struct debugger_panel *panel, const struct content *content)
{
    id_array chosen = {0};
    for (size_t row = 0; row < panel->nodes.count && chosen.count <= DEBUGGER_RANK_LIMIT; row++) {
        if (panel->choices.items[row] == CHOICE_NONE)
            continue;
        struct rankset ranks = ranks_of_row(panel, content, row);
        if (panel->choices.items[row] == CHOICE_ONE) {
            array_push(&chosen, representative(panel, content, &ranks));
            continue;
        }
        rankset_each (rank, &ranks)
            if (chosen.count <= DEBUGGER_RANK_LIMIT)
                array_push(&chosen, rank);
    }
    rankset_free(&panel->carried);
    panel->carried = rankset_from_ranks(chosen.items, chosen.count);
    array_free(&chosen);
}

static void refresh(struct pane *pane, struct ui *ui)
{
    const struct content *content = ui_content(ui);
    struct debugger_panel *panel = (struct debugger_panel *)pane;
    bool opening = !panel->tree_serial;
    if (panel->tree_serial == content->tree_serial)
        return;
    panel->tree_serial = content->tree_serial;
    tree_model_list_classes(content->model, &panel->nodes);
    list_resize(&pane->list, panel->nodes.count);
    panel->choices.count = 0;
    for (size_t row = 0; row < panel->nodes.count; row++) {
        struct rankset ranks = ranks_of_row(panel, content, row);
        enum choice choice = CHOICE_NONE;
        if (rankset_overlaps(&ranks, &panel->carried)) {
            AUTO_RANKSET both = rankset_intersection(&ranks, &panel->carried);
            choice = rankset_size(&both) > 1 ? CHOICE_ALL : CHOICE_ONE;
            pane->list.cursor = opening ? row : pane->list.cursor;
        }
        array_push(&panel->choices, choice);
    }
    gather_choice(panel, content);
}

/* The words to run here: through ssh or srun if the command belongs on another host. */
static bool make_words(string_list *words, const struct content *content, enum debugger debugger,
                       struct rankset *remaining, struct error *err)
{
    struct debugger_command command;
    bool made = debugger_command_make(&command, debugger, content->session, &content->feed.job,
                                      remaining, err);
    if (made) {
        char **routed = command.host ? live_host_command(content->feed.live, command.host,
                                                         (const char *const *)command.words.items)
                                     : NULL;
        for (char **word = routed ? routed : command.words.items; *word; word++)
            array_push(words, xstrdup(*word));
        array_push(words, NULL);
        if (routed)
            live_command_free(routed);
        struct rankset rest = rankset_difference(remaining, &command.ranks);
        rankset_free(remaining);
        *remaining = rest;
    }
    debugger_command_free(&command);
    return made;
}

static void draw_command(const struct debugger_panel *panel, const struct content *content,
                         struct box box)
{
    const char *advice = debugger_advice(panel->debugger, &content->feed.job);
    AUTO_RANKSET remaining = rankset_copy(&panel->carried);
    AUTO_BUFFER text = {0};
    string_list words = {0};
    struct error err = {.message = "ranktree is not attached; A attaches"};
    buffer_printf(&text, "%s on rank%s ", debugger_name(panel->debugger),
                  text_plural(rankset_size(&remaining)));
    rankset_format(&text, &remaining, (size_t)box.width / 2);
    draw_rule(box, 0, remaining.count ? text.data : debugger_name(panel->debugger));
    box = box_inside(box);
    buffer_truncate(&text, 0);
    if (content->feed.live && make_words(&words, content, panel->debugger, &remaining, &err)) {
        command_format(&text, words.items);
        box = box_below(box, wrap_draw(box, STYLE_BOLD, text.data, 2));
        if (remaining.count)
            box = box_below(box, wrap_draw(box, STYLE_PLAIN, "Then each other rank in turn.", 0));
    } else {
        box = box_below(box, wrap_draw(box, STYLE_RED, err.message, 0));
    }
    string_list_free(&words);
    if (advice)
        wrap_draw(box, STYLE_YELLOW, advice, 0);
}

static void draw(struct pane *pane, const struct content *content, struct box box)
{
    static const char *const words[CHOICE_COUNT] = {"none", "one", "all"};
    const struct debugger_panel *panel = (struct debugger_panel *)pane;
    int width = count_width(content, sizeof "TASKS" - 1);
    struct pen pen = pen_at(box, 0);
    pen_format(&pen, STYLE_BOLD, "  CHOSEN %*s  %-*s  WHERE", width, "TASKS", RANKS_WIDTH, "RANKS");
    draw_command(panel, content, box_take_bottom(&box, COMMAND_ROWS));
    list_place(&pane->list, box_below(box, 1));
    for (size_t row = pane->list.top; row < list_end(&pane->list); row++) {
        struct rankset ranks = ranks_of_row(panel, content, row);
        enum choice choice = panel->choices.items[row];
        AUTO_FREE char *rank_text = rankset_text(&ranks, RANKS_WIDTH);
        AUTO_BUFFER position = {0};
        describe_position(&position, content->tree,
                          tree_class_at(content->tree, panel->nodes.items[row]));
        pen = list_pen(&pane->list, row);
        pen_format(&pen, choice ? STYLE_CYAN | STYLE_BOLD : STYLE_PLAIN, " [%-4s] %*u  %-*s  ",
                   words[choice], width, rankset_size(&ranks), RANKS_WIDTH, rank_text);
        pen_clipped(&pen, STYLE_PLAIN, buffer_text(&position), pen.right - pen.x);
    }
}

static void clear_queue(struct debugger_panel *panel)
{
    array_each (words, &panel->queue)
        string_list_free(words);
    array_free(&panel->queue);
}

static void run_next(struct debugger_panel *panel, struct ui *ui);

static void answer_next(struct ui *ui, struct reply *reply)
{
    if (*reply->text == 'y')
        run_next((struct debugger_panel *)ui_pane(ui), ui);
    else
        ui_close_panel(ui);
}

/* A process has one tracer at a time, so ranktree lets go of the job first. */
static void run_next(struct debugger_panel *panel, struct ui *ui)
{
    static const struct prompt_type confirm = {PROMPT_YES_NO, "More ranks were chosen.",
                                               answer_next, NULL};
    string_list words = panel->queue.items[--panel->queue.count];
    AUTO_BUFFER banner = {0};
    AUTO_BUFFER line = {0};
    struct error err;
    command_format(&line, words.items);
    buffer_puts(&banner, "ranktree has let go of the job, and comes back when this ends:\n  ");
    text_append_safe(&banner, line.data);
    feed_suspend(ui);
    bool succeeded = terminal_run(words.items, banner.data, &err);
    feed_continue(ui);
    string_list_free(&words);
    if (!succeeded) {
        ui_complain(ui, "%s; $%s sets the command.", err.message,
                    debugger_variable(panel->debugger));
    } else if (panel->queue.count) {
        buffer_truncate(&line, 0);
        command_format(&line, array_last(&panel->queue)->items);
        ui_ask(ui, &confirm, NULL, "Run %s?", line.data);
    } else {
        ui_say(ui, "%s has ended, and ranktree is back on the job.",
               debugger_name(panel->debugger));
        ui_close_panel(ui);
    }
}

/* Every command is made while the connection still knows the way to each host. */
static void start(struct debugger_panel *panel, struct ui *ui)
{
    AUTO_RANKSET remaining = rankset_copy(&panel->carried);
    struct error err;
    clear_queue(panel);
    do {
        string_list words = {0};
        if (!make_words(&words, ui_content(ui), panel->debugger, &remaining, &err)) {
            ui_complain(ui, "%s", err.message);
            return;
        }
        array_push(&panel->queue, words);
        memmove(panel->queue.items + 1, panel->queue.items,
                (panel->queue.count - 1) * sizeof words);
        panel->queue.items[0] = words;
    } while (remaining.count);
    run_next(panel, ui);
}

static bool act(struct pane *pane, struct ui *ui, enum action action)
{
    static const enum choice choices[ACTION_COUNT] = {
        [ACTION_CHOOSE_ONE] = CHOICE_ONE, [ACTION_CHOOSE_ALL] = CHOICE_ALL};
    struct debugger_panel *panel = (struct debugger_panel *)pane;
    if (action == ACTION_ENTER) {
        if (feed_require(ui, "A debugger"))
            start(panel, ui);
        return true;
    }
    if (action == ACTION_DEBUGGER_NEXT) {
        panel->debugger = (panel->debugger + 1) % DEBUGGER_COUNT;
        return true;
    }
    if (action < ACTION_CHOOSE || action > ACTION_CHOOSE_NONE || !panel->choices.count)
        return false;
    uint8_t *choice = &panel->choices.items[pane->list.cursor];
    if (action == ACTION_CHOOSE)
        *choice = (*choice + 1) % CHOICE_COUNT;
    else
        memset(panel->choices.items, (int)choices[action], panel->choices.count);
    gather_choice(panel, ui_content(ui));
    return true;
}

static void status(const struct pane *pane, const struct content *content, struct buffer *text)
{
    (void)pane;
    buffer_puts(text, content->feed.paused
                          ? "The job resumes when the debugger starts."
                          : "ranktree lets go, and reattaches when the debugger ends.");
}

static void destroy(struct pane *pane)
{
    struct debugger_panel *panel = (struct debugger_panel *)pane;
    clear_queue(panel);
    array_free(&panel->nodes);
    array_free(&panel->choices);
    rankset_free(&panel->carried);
}

static const struct pane_type debugger_panel = {
    .size = sizeof(struct debugger_panel),
    .title = "Debugger",
    .scope = SCOPE_DEBUGGER,
    .hints = {{ACTION_ENTER, "run"},
              {ACTION_CHOOSE, NULL},
              {ACTION_DEBUGGER_NEXT, NULL},
              {ACTION_CHOOSE_ONE, NULL},
              {ACTION_CHOOSE_ALL, NULL},
              {ACTION_CHOOSE_NONE, NULL}},
    .refresh = refresh,
    .draw = draw,
    .status = status,
    .act = act,
    .destroy = destroy,
};

void debugger_panel_open(struct ui *ui)
{
    const struct content *content = ui_content(ui);
    if (!feed_require(ui, "A debugger"))
        return;
    struct selection selection = ui_selection(ui);
    struct rankset ranks =
        tree_ranks(content->tree, content->tree->nodes.items[selection.node].ranks);
    struct debugger_panel *panel = ui_open_panel(ui, &debugger_panel);
    panel->favourite = selection.row_rank;
    if (ranks.count)
        rankset_add(&panel->carried, representative(panel, content, &ranks));
}
