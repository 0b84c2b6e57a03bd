/* From a key to its action, and the actions that mean the same in every view. */
#include "base/text.h"
#include "session/session.h"
#include "tui/app.h"
#include "tui/panels/panels.h"

enum { WHEEL_ROWS = 3 };

static bool find_in_pane(struct ui *ui, int direction)
{
    struct pane *pane = ui_pane(ui);
    if (pane->type->find)
        return pane->type->find(pane, ui, direction);
    return pane->type->paged && pager_find(&pane->pager, ui_content(ui)->search, direction);
}

static void find(struct ui *ui, int direction, void (*again)(struct ui *ui))
{
    const struct content *content = ui_content(ui);
    if (!content->search->pattern) {
        ui_say(ui, "There is no search yet; / starts one.");
        return;
    }
    const bool found = find_in_pane(ui, direction);
    if (ui_await_search(ui, again) || found)
        return;
    if (content->search->ran_away) {
        ui_complain(ui, SEARCH_RAN_AWAY);
    } else {
        bool cut = ui_pane_type(ui)->rows == ROWS_FRAMES && content->view.state.models;
        ui_complain(ui, "No match for %s.%s", pattern_text(content->search->pattern),
                    cut ? " Frames that are cut or hidden are not searched; x shows them." : "");
    }
}

static void find_next(struct ui *ui)
{
    find(ui, 1, find_next);
}

static void find_previous(struct ui *ui)
{
    find(ui, -1, find_previous);
}

static void answer_search(struct ui *ui, struct reply *reply)
{
    if (!*reply->text || search_set(ui_content(ui)->search, reply->text, &reply->err))
        find_next(ui);
}

/* The view takes the search over once that has an answer for every frame. */
static void keep_matches(struct ui *ui)
{
    const struct content *content = ui_content(ui);
    struct search *search = content->search;
    AUTO_FREE char *text = xstrdup(search->pattern ? pattern_text(search->pattern) : "");
    free(search_tree(search, content->view.index));
    if (ui_await_search(ui, keep_matches))
        return;
    if (search->ran_away) {
        ui_complain(ui, SEARCH_RAN_AWAY);
        return;
    }
    SWAP(*content->keep, *search);
    search_set(search, text, NULL);
    struct view *view = ui_edit(ui);
    view->cursor_is_users = true;
    view_state_set_text(&view->state.keep, text);
    view_rematch(view);
    ui_commit(ui);
    if (*text && !view->outline.rows.count) {
        view_undo(view);
        string_list_free(&view->history.future);
        ui_complain(ui, "No match for %s; the view is as it was.", text);
    }
}

static void answer_keep(struct ui *ui, struct reply *reply)
{
    if (!search_set(ui_content(ui)->search, reply->text, &reply->err))
        return;
    ui_show_view(ui, VIEW_TREE);
    keep_matches(ui);
}

struct choice_task {
    char *ranks, *hosts;
    struct error err;
};

static void check_choice(void *data, const struct tree *tree)
{
    struct choice_task *choice = data;
    AUTO_RANKSET chosen = {0};
    if ((!choice->ranks && !choice->hosts) ||
        !session_filter_ranks_by_text(tree->session, choice->ranks, choice->hosts, &chosen,
                                      &choice->err))
        return;
    if (rankset_is_empty(&chosen))
        error_set(&choice->err, ERROR_USAGE,
                  "No rank matches %s%s%s; view 3 lists ranks and hosts.",
                  choice->ranks ? choice->ranks : "", choice->ranks && choice->hosts ? " on " : "",
                  choice->hosts ? choice->hosts : "");
}

/* A list that would leave nothing is refused: an empty screen is no answer. */
static void take_choice(void *data, struct pane *owner, struct ui *ui)
{
    struct choice_task *choice = data;
    (void)owner;
    if (choice->err.code) {
        ui_complain(ui, "%s", choice->err.message);
        return;
    }
    struct view_state *state = &ui_edit(ui)->state;
    SWAP(state->ranks, choice->ranks);
    SWAP(state->hosts, choice->hosts);
    ui_commit(ui);
}

static void release_choice(void *data)
{
    struct choice_task *choice = data;
    free(choice->ranks);
    free(choice->hosts);
}

static void choose_ranks(struct ui *ui, const char *ranks, const char *hosts)
{
    static const struct task_type type = {sizeof(struct choice_task), check_choice, take_choice,
                                          release_choice, .kind = TASK_EACH};
    struct choice_task choice = {0};
    view_state_set_text(&choice.ranks, ranks);
    view_state_set_text(&choice.hosts, hosts);
    ui_start_task(ui, &type, NULL, &choice);
}

static void answer_ranks(struct ui *ui, struct reply *reply)
{
    choose_ranks(ui, reply->text + strspn(reply->text, " "), ui_content(ui)->view.state.hosts);
}

static void answer_hosts(struct ui *ui, struct reply *reply)
{
    choose_ranks(ui, ui_content(ui)->view.state.ranks, reply->text + strspn(reply->text, " "));
}

static bool search_or_filter(struct ui *ui, enum action action)
{
    static const struct prompt_type search = {
        PROMPT_PATTERN, "A regular expression. Case counts only if it has a capital.",
        answer_search, NULL};
    static const struct prompt_type keep = {
        PROMPT_PATTERN, "A regular expression for a frame. Nothing shows all paths again.",
        answer_keep, NULL};
    static const struct prompt_type ranks = {PROMPT_WORD, "Such as 0-3,7. Nothing shows all ranks.",
                                             answer_ranks, NULL};
    static const struct prompt_type hosts = {
        PROMPT_WORD, "Such as node[01-04],login. Nothing shows all hosts.", answer_hosts, NULL};
    if (action == ACTION_SEARCH)
        ui_ask(ui, &search, NULL, "Search");
    else if (action == ACTION_KEEP)
        ui_ask(ui, &keep, NULL, "Keep paths that match");
    else if (action == ACTION_RANKS)
        ui_ask(ui, &ranks, NULL, "Show ranks");
    else if (action == ACTION_HOSTS)
        ui_ask(ui, &hosts, NULL, "Show hosts");
    else if (action == ACTION_SEARCH_NEXT)
        find_next(ui);
    else if (action == ACTION_SEARCH_BACK)
        find_previous(ui);
    else
        return false;
    return true;
}

static void step_sample(struct ui *ui, struct view_state *state, int direction)
{
    const struct session *session = ui_content(ui)->session;
    size_t shown = sample_index_of(session, state->last_sample);
    bool merged = sample_index_of(session, state->first_sample) < shown;
    size_t wanted = merged ? shown : shown + (size_t)direction;
    if (wanted >= session->samples.count) {
        ui_say(ui, "This is the %s sample.", direction < 0 ? "earliest" : "latest");
        return;
    }
    bool latest = wanted + 1 == session->samples.count;
    state->first_sample = state->last_sample = latest ? 0 : session->samples.items[wanted].number;
}

static void toggle_merge(struct ui *ui, struct view_state *state)
{
    const struct session *session = ui_content(ui)->session;
    if (session->samples.count < 2) {
        ui_say(ui, "There is only one sample; R takes many.");
        return;
    }
    bool merged = state->first_sample != state->last_sample;
    state->first_sample = merged ? 0 : session->samples.items[0].number;
    state->last_sample = 0;
}

static bool choose_tree(struct ui *ui, enum action action)
{
    struct view_state *state = &ui_edit(ui)->state;
    if (action == ACTION_DETAIL) {
        state->detail = (state->detail + 1) % DETAIL_COUNT;
    } else if (action == ACTION_THREADS) {
        state->threads = !state->threads;
    } else if (action == ACTION_IDLE_THREADS) {
        state->idle_threads = !state->idle_threads || !state->threads;
        state->threads = true;
    } else if (action == ACTION_EARLIER || action == ACTION_LATER) {
        step_sample(ui, state, action == ACTION_LATER ? 1 : -1);
    } else if (action == ACTION_MERGE) {
        toggle_merge(ui, state);
    } else {
        return false;
    }
    ui_commit(ui);
    return true;
}

static bool go_back(struct ui *ui, enum action action)
{
    if (action == ACTION_RESET)
        ui_reset_view(ui);
    else if (action != ACTION_UNDO && action != ACTION_REDO)
        return false;
    else if (!ui_step_history(ui, action == ACTION_UNDO))
        ui_say(ui, "There is nothing to %s.", action == ACTION_UNDO ? "undo" : "redo");
    return true;
}

static void answer_pause(struct ui *ui, struct reply *reply)
{
    if (*reply->text == 'y' && feed_require(ui, "Pausing"))
        feed_set_paused(ui, true);
}

static void toggle_pause(struct ui *ui)
{
    static const struct prompt_type confirm = {
        PROMPT_YES_NO, "Every rank stops until you resume or quit. The job's time limit runs on.",
        answer_pause, NULL};
    if (!feed_require(ui, "Pausing"))
        return;
    if (ui_content(ui)->feed.paused)
        feed_set_paused(ui, false);
    else
        ui_ask(ui, &confirm, NULL, "Pause the job?");
}

static void toggle_attachment(struct ui *ui)
{
    struct feed *feed = ui_feed(ui);
    if (feed->state == FEED_ATTACHED) {
        feed_close(feed);
        ui_say(ui, "Detached; the job runs on. A reattaches.");
    } else if (feed->has_job && feed->state != FEED_ENDED) {
        feed_attach(ui, NULL);
    } else {
        feed_require(ui, "Attaching");
    }
}

static bool act_on_job(struct ui *ui, struct files *files, enum action action)
{
    switch (action) {
    case ACTION_RESAMPLE:
        if (feed_require(ui, "Sampling"))
            feed_resample(ui);
        return true;
    case ACTION_SAMPLE_MANY:
    case ACTION_WATCH:
        if (feed_require(ui, "Sampling"))
            feed_toggle_series(ui, action == ACTION_WATCH);
        return true;
    case ACTION_PAUSE:
        toggle_pause(ui);
        return true;
    case ACTION_DETACH:
        toggle_attachment(ui);
        return true;
    case ACTION_SAVE:
        files_ask_save(files, ui);
        return true;
    case ACTION_OPEN:
        files_ask_open(files, ui);
        return true;
    default:
        return false;
    }
}

static bool open_panel(struct ui *ui, enum action action)
{
    if (action == ACTION_HELP)
        ui_open_panel(ui, &help_panel);
    else if (action == ACTION_MODELS)
        ui_open_panel(ui, &models_panel);
    else if (action == ACTION_SAMPLE_OPTIONS)
        ui_open_panel(ui, &options_panel);
    else if (action == ACTION_SOURCE)
        source_panel_open(ui);
    else if (action == ACTION_VARIABLES)
        variables_panel_open(ui);
    else if (action == ACTION_VARIABLE_NAME)
        variable_ask_name(ui);
    else if (action == ACTION_PROGRESS || action == ACTION_PROGRESS_BACK)
        variable_traverse(ui, action == ACTION_PROGRESS_BACK);
    else if (action == ACTION_DEBUGGER)
        debugger_panel_open(ui);
    else if (action == ACTION_ADD_MODEL)
        models_ask_new(ui);
    else
        return false;
    return true;
}

static bool change_screen(struct ui *ui, struct files *files, enum action action)
{
    const struct dialogue *dialogue = ui_dialogue(ui);
    if (action >= ACTION_VIEW_TREE && action < ACTION_VIEW_TREE + VIEW_COUNT)
        ui_show_view(ui, (enum view_id)(action - ACTION_VIEW_TREE));
    else if (action == ACTION_VIEW_NEXT)
        ui_show_view(ui, (dialogue->view + 1) % VIEW_COUNT);
    else if (action == ACTION_VIEW_BACK)
        ui_show_view(ui, (dialogue->view + VIEW_COUNT - 1) % VIEW_COUNT);
    else if ((action == ACTION_LEAVE || action == ACTION_CLOSE) && dialogue->panels.count)
        ui_close_panel(ui);
    else if (action == ACTION_LEAVE)
        search_free(ui_content(ui)->search);
    else if (action == ACTION_CLOSE || action == ACTION_QUIT)
        files_quit(files, ui);
    else if (action == ACTION_REDRAW)
        terminal_invalidate();
    else
        return false;
    return true;
}

/* A line of the verdict leads to the thread that it speaks of. */
static void show_row_in_tree(struct ui *ui)
{
    const struct content *content = ui_content(ui);
    struct selection row = ui_selection(ui);
    if (ui_pane_type(ui)->rows == ROWS_FINDINGS && content_leaves_out_thread(content, row.row_rank))
        choose_tree(ui, ACTION_THREADS);
    if (row.row_rank != NO_RANK)
        ui_show_rank(ui, row.row_rank);
    else if (row.node)
        ui_show_node(ui, tree_distinguishing_node(content->tree, row.node));
}

static void act(struct ui *ui, struct files *files, enum action action)
{
    if (ui_pane_act(ui, action) || change_screen(ui, files, action) || open_panel(ui, action) ||
        act_on_job(ui, files, action) || search_or_filter(ui, action) || go_back(ui, action) ||
        choose_tree(ui, action))
        return;
    if (action != ACTION_ENTER) {
        /* Keys of the tree and of the timeline work from anywhere, and bring their view up. */
        ui_show_view(ui, action == ACTION_LAYOUT ? VIEW_TIMELINE : VIEW_TREE);
        ui_pane_act(ui, action);
    } else if (!ui_dialogue(ui)->panels.count) {
        show_row_in_tree(ui);
    }
}

/* Returns the action that the click stands for, if any: on the row that has the cursor, Enter. */
static enum action click(struct ui *ui, int x, int y)
{
    struct pane *pane = ui_pane(ui);
    size_t before = pane_list(pane)->cursor;
    enum action tab = screen_tab_at(ui, x, y);
    if (tab != ACTION_NONE)
        return tab;
    if (!(pane->type->paged ? pager_click(&pane->pager, x, y) : list_click(&pane->list, x, y)))
        return ACTION_NONE;
    if (pane->type->moved)
        pane->type->moved(pane, ui);
    return pane_list(pane)->cursor == before ? ACTION_ENTER : ACTION_NONE;
}

void keys_press(struct ui *ui, struct files *files, struct key key)
{
    enum action action = key.code == KEY_CODE_CLICK
                             ? click(ui, key.x, key.y)
                             : action_for_key(ui_pane_type(ui)->scope, key.code);
    if (key.code == KEY_CODE_WHEEL_UP || key.code == KEY_CODE_WHEEL_DOWN) {
        for (int i = 0; i < WHEEL_ROWS; i++)
            act(ui, files, key.code == KEY_CODE_WHEEL_UP ? ACTION_UP : ACTION_DOWN);
    } else if (action != ACTION_NONE) {
        act(ui, files, action);
    } else if (key.code != KEY_CODE_CLICK) {
        ui_say(ui, "That key does nothing here; ? lists the keys.");
    }
}
