#include "tui/state/loop.h"

enum { WORKER_PATIENCE_MS = 1000 };

struct ui {
    struct content content;
    struct dialogue dialogue;
    struct session *session; /* these four are the content's, but not const */
    struct tree_model *model;
    struct search search, keep;
    struct worker *workers[WORKER_COUNT];

    const struct pane_type *const *view_types;
    struct pane *views[VIEW_COUNT];
    char *initial_state;      /* what a reset returns to */
    char *state_before;       /* of the edit that is under way */
    struct view_state wanted; /* of the last tree that was asked for */
    uint64_t trees_asked;
    uint32_t pending_rank; /* to show once that tree is there, or NO_RANK */

    void (*retry)(struct ui *ui); /* once the search has caught up, or NULL */
    const struct pane_type *retry_pane;
};

const struct content *ui_content(const struct ui *ui)
{
    return &ui->content;
}

const struct dialogue *ui_dialogue(const struct ui *ui)
{
    return &ui->dialogue;
}

struct feed *ui_feed(struct ui *ui)
{
    return &ui->content.feed;
}

char *ui_view_text(struct ui *ui)
{
    return view_begin(&ui->content.view);
}

struct tree_model *ui_hold_model(struct ui *ui)
{
    return tree_model_hold(ui->model);
}

struct worker *ui_worker(const struct ui *ui, enum worker_id id)
{
    return ui->workers[id];
}

static char *format_text(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));

static char *format_text(const char *format, va_list arguments)
{
    struct buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    return buffer_take(&text);
}

static void set_message(struct ui *ui, char *message, bool is_error)
{
    free(ui->dialogue.message);
    ui->dialogue.message = message;
    ui->dialogue.message_is_error = is_error;
}

void ui_say(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(ui, format_text(format, arguments), false);
    va_end(arguments);
}

void ui_complain(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(ui, format_text(format, arguments), true);
    va_end(arguments);
}

void ui_ask(struct ui *ui, const struct prompt_type *type, void *context, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    prompt_open(&ui->dialogue.prompt, type, context, format_text(format, arguments));
    va_end(arguments);
}

void ui_refresh_prompt(struct ui *ui)
{
    prompt_refresh(&ui->dialogue.prompt, ui);
}

void ui_preview(struct ui *ui, const char *line, const char *preview)
{
    prompt_set_preview(&ui->dialogue.prompt, line, preview);
}

bool ui_take_key(struct ui *ui, int key)
{
    struct error err;
    set_message(ui, NULL, false);
    if (!ui->dialogue.prompt.type)
        return false;
    if (!prompt_key(&ui->dialogue.prompt, ui, key, &err))
        ui_complain(ui, "%s", err.message);
    return true;
}

void ui_quit(struct ui *ui)
{
    ui->dialogue.done = true;
}

static struct pane *top_pane(const struct ui *ui)
{
    const struct dialogue *dialogue = &ui->dialogue;
    return dialogue->panels.count ? *array_last(&dialogue->panels) : ui->views[dialogue->view];
}

static struct pane *refreshed(struct ui *ui, struct pane *pane)
{
    if (pane->generation != ui->content.generation ||
        (pane->type->is_stale && pane->type->is_stale(pane, &ui->content))) {
        pane->generation = ui->content.generation;
        if (pane->type->refresh)
            pane->type->refresh(pane, ui);
    }
    return pane;
}

struct pane *ui_pane(struct ui *ui)
{
    return refreshed(ui, top_pane(ui));
}

const struct pane_type *ui_pane_type(const struct ui *ui)
{
    return top_pane(ui)->type;
}

bool ui_pane_act(struct ui *ui, enum action action)
{
    struct pane *pane = ui_pane(ui);
    pane->holders++; /* it may close itself */
    bool handled = pane->type->act && pane->type->act(pane, ui, action);
    if (!handled) {
        handled =
            pane->type->paged ? pager_act(&pane->pager, action) : list_act(&pane->list, action);
        if (handled && pane->type->moved)
            pane->type->moved(pane, ui);
    }
    pane_release(pane);
    return handled;
}

struct selection ui_selection(struct ui *ui)
{
    const struct pane *view = refreshed(ui, ui->views[ui->dialogue.view]);
    const struct pane_type *type = view->type;
    uint32_t rank = type->rank ? type->rank(view) : pager_rank(&view->pager);
    uint32_t node = type->node ? type->node(view) : ui->content.view.cursor;
    return content_select(&ui->content, type->rows, rank, node);
}

void *ui_open_panel(struct ui *ui, const struct pane_type *type)
{
    if (ui_pane_type(ui) == type)
        ui_close_panel(ui);
    return *array_push(&ui->dialogue.panels, pane_create(type));
}

void ui_close_panel(struct ui *ui)
{
    if (ui->dialogue.panels.count)
        pane_release(ui->dialogue.panels.items[--ui->dialogue.panels.count]);
}

void ui_show_view(struct ui *ui, enum view_id view)
{
    while (ui->dialogue.panels.count)
        ui_close_panel(ui);
    ui->dialogue.view = view;
}

static void close_panes(struct ui *ui)
{
    ui_show_view(ui, VIEW_TREE);
    for (size_t i = 0; i < VIEW_COUNT; i++)
        pane_release(ui->views[i]);
}

struct verdict_task {
    uint32_t sample_number;
    int64_t time_ms;
    struct diagnosis diagnosis;
    wait_chain chain;
};

static void judge(void *data, const struct tree *tree)
{
    struct verdict_task *task = data;
    const struct sample *sample = diagnosis_sample(tree->session);
    task->sample_number = sample->number;
    task->time_ms = sample->time_ms;
    task->diagnosis = diagnose(tree->session, sample);
    task->chain = wait_chain_make(&task->diagnosis);
}

static void take_verdict(void *data, struct pane *owner, struct ui *ui)
{
    struct verdict_task *task = data;
    (void)owner;
    SWAP(ui->content.diagnosis, task->diagnosis);
    SWAP(ui->content.chain, task->chain);
    ui->content.diagnosed_sample = task->sample_number;
    ui->content.diagnosed_ms = task->time_ms;
    ui->content.generation++;
    content_follow_verdict(&ui->content);
}

static void release_verdict(void *data)
{
    struct verdict_task *task = data;
    diagnosis_free(&task->diagnosis);
    array_free(&task->chain);
}

static void start_verdict(struct ui *ui)
{
    static const struct task_type type = {sizeof(struct verdict_task), judge, take_verdict,
                                          release_verdict, .kind = TASK_LATEST};
    if (ui->session->samples.count)
        ui_start_task(ui, &type, NULL, &(struct verdict_task){0});
}

struct tree_task {
    struct models models; /* a snapshot */
    struct view_state state;
    uint64_t serial;
    struct tree_model *model;
};

static struct tree_task plan_tree(struct ui *ui)
{
    struct tree_task task = {models_snapshot(ui->content.setup->models),
                             .serial = ++ui->trees_asked};
    view_state_copy(&task.state, &ui->content.view.state);
    view_state_copy(&ui->wanted, &task.state);
    return task;
}

static void build_tree(void *data, const struct tree *old)
{
    struct tree_task *task = data;
    task->model = tree_model_build(old->session, &task->models, &task->state);
}

/* Leaves the old model to the task. */
static void show_tree(struct ui *ui, struct tree_task *task)
{
    struct content *content = &ui->content;
    view_show(&content->view, &task->model->index);
    SWAP(ui->model, task->model);
    content->model = ui->model;
    content->tree = ui->model->tree;
    content->tree_serial = task->serial;
    content->tree_is_stale = task->serial != ui->trees_asked;
    content->generation++;
    if (ui->model->warnings.count)
        ui_complain(ui, "%s", ui->model->warnings.items[0]);
    if (ui->pending_rank != NO_RANK)
        ui_show_rank(ui, ui->pending_rank);
    content_follow_verdict(content);
}

static void take_tree(void *data, struct pane *owner, struct ui *ui)
{
    struct tree_task *task = data;
    (void)owner;
    if (task->serial == ui->trees_asked)
        show_tree(ui, task);
}

static void release_tree(void *data)
{
    struct tree_task *task = data;
    tree_model_release(task->model);
    view_state_free(&task->state);
    models_snapshot_free(&task->models);
}

void ui_rebuild_tree(struct ui *ui)
{
    static const struct task_type type = {sizeof(struct tree_task), build_tree, take_tree,
                                          release_tree, .kind = TASK_LATEST};
    const struct tree_task task = plan_tree(ui);
    ui->content.tree_is_stale = true;
    ui_start_task(ui, &type, NULL, &task);
}

struct intake_task {
    struct arrival *arrival;
    struct session *base;
    struct session *session; /* the new one, and after the exchange the old */
    struct tree_task tree;
};

static void build_next_session(void *data, const struct tree *old)
{
    struct intake_task *task = data;
    (void)old;
    task->session = arrival_add(task->arrival, task->base);
    task->tree.model = tree_model_build(task->session, &task->tree.models, &task->tree.state);
}

/* A tree that was asked for meanwhile is of the old session, and is asked for again. */
static void take_next_session(void *data, struct pane *owner, struct ui *ui)
{
    struct intake_task *task = data;
    (void)owner;
    SWAP(ui->session, task->session);
    ui->content.session = ui->session;
    ui->content.arrival = NULL;
    ui->content.feed.unsaved = true;
    show_tree(ui, &task->tree);
    if (ui->content.tree_is_stale)
        ui_rebuild_tree(ui);
    if (task->arrival->is_observed)
        start_verdict(ui);
}

static void release_intake(void *data)
{
    struct intake_task *task = data;
    release_tree(&task->tree);
    session_destroy(task->session);
    arrival_free(task->arrival);
    free(task->arrival);
}

void ui_take_in(struct ui *ui, struct arrival arrival)
{
    static const struct task_type type = {sizeof(struct intake_task), build_next_session,
                                          take_next_session, release_intake, .kind = TASK_EACH};
    const struct intake_task task = {xmemdup(&arrival, sizeof arrival), ui->session,
                                     .tree = plan_tree(ui)};
    ui->content.arrival = task.arrival;
    ui_start_task(ui, &type, NULL, &task);
}

bool ui_await_search(struct ui *ui, void (*retry)(struct ui *ui))
{
    ui->retry = ui->search.backlog ? retry : NULL;
    ui->retry_pane = ui_pane_type(ui);
    return ui->retry != NULL;
}

static void match_backlog(void *data, const struct tree *tree)
{
    (void)tree;
    search_backlog_match(*(struct search_backlog **)data);
}

static void take_backlog(void *data, struct pane *owner, struct ui *ui)
{
    struct search_backlog *backlog = *(struct search_backlog **)data;
    void (*retry)(struct ui *) = ui->retry;
    (void)owner;
    if (search_catch_up(&ui->keep, backlog)) {
        view_rematch(&ui->content.view);
        if (ui->keep.ran_away)
            ui_complain(ui, SEARCH_RAN_AWAY);
    } else if (search_catch_up(&ui->search, backlog)) {
        ui->retry = NULL;
        if (retry && ui->retry_pane == ui_pane_type(ui))
            retry(ui);
    }
}

static void release_backlog(void *data)
{
    search_backlog_destroy(*(struct search_backlog **)data);
}

void ui_end_frame(struct ui *ui)
{
    static const struct task_type type = {sizeof(struct search_backlog *), match_backlog,
                                          take_backlog, release_backlog, .kind = TASK_SEARCH};
    struct search_backlog *backlogs[] = {search_end_frame(&ui->search),
                                         search_end_frame(&ui->keep)};
    for (size_t i = 0; i < COUNT_OF(backlogs); i++)
        if (backlogs[i])
            ui_start_task(ui, &type, NULL, &backlogs[i]);
    if (!ui->search.backlog)
        ui->retry = NULL;
}

static void follow_view_state(struct ui *ui)
{
    if (!view_state_same_tree(&ui->content.view.state, &ui->wanted))
        ui_rebuild_tree(ui);
}

struct view *ui_edit(struct ui *ui)
{
    free(ui->state_before);
    ui->state_before = view_begin(&ui->content.view);
    return &ui->content.view;
}

void ui_commit(struct ui *ui)
{
    view_commit(&ui->content.view, ui->state_before);
    ui->state_before = NULL;
    follow_view_state(ui);
}

bool ui_step_history(struct ui *ui, bool back)
{
    struct view *view = &ui->content.view;
    bool stepped = back ? view_undo(view) : view_redo(view);
    view->cursor_is_users = true;
    follow_view_state(ui);
    return stepped;
}

void ui_reset_view(struct ui *ui)
{
    struct view *view = ui_edit(ui);
    view_load(view, ui->initial_state);
    view->cursor_is_users = false;
    search_free(&ui->search);
    ui_commit(ui);
    content_follow_verdict(&ui->content);
}

void ui_show_node(struct ui *ui, uint32_t node)
{
    struct view *view = ui_edit(ui);
    view->cursor_is_users = true;
    view_reveal(view, node);
    ui_commit(ui);
    ui_show_view(ui, VIEW_TREE);
}

void ui_show_rank(struct ui *ui, uint32_t rank)
{
    struct content *content = &ui->content;
    ui->pending_rank = content->tree_is_stale ? rank : NO_RANK;
    if (content->tree_is_stale)
        return;
    uint32_t end = content_path_end(content, rank);
    if (!end) {
        ui_complain(ui, "Rank %u is not in this view; 0 resets it.", rank);
        return;
    }
    content->sought.rank = rank;
    content->sought.node = tree_distinguishing_node(content->tree, end);
    content->sought.generation = content->generation;
    ui_show_node(ui, content->sought.node);
}

void ui_set_session(struct ui *ui, struct session *session)
{
    struct content *content = &ui->content;
    worker_finish(ui->workers[WORKER_SESSION], ui, -1);
    close_panes(ui);
    view_free(&content->view);
    diagnosis_free(&content->diagnosis);
    array_free(&content->chain);
    session_destroy(ui->session);
    content->session = ui->session = session;
    content->feed.unsaved = false;
    ui->pending_rank = NO_RANK;
    for (size_t i = 0; i < VIEW_COUNT; i++)
        ui->views[i] = pane_create(ui->view_types[i]);

    struct buffer initial = {0};
    content_choose_view(content, "");
    view_state_format(&content->view.state, &initial);
    free(ui->initial_state);
    ui->initial_state = buffer_take(&initial);
    content_choose_view(content, session_string(session, session->job.view));
    content->view.cursor_is_users = content->view.state.cursor.exact != 0;
    struct tree_task first = plan_tree(ui);
    first.model = tree_model_build(session, &first.models, &first.state);
    show_tree(ui, &first);
    release_tree(&first);
    start_verdict(ui);
    if (session->notes.count)
        ui_say(ui, "%s", session_string(session, session->notes.items[0].text));
}

void ui_refresh_panes(struct ui *ui)
{
    ui->content.generation++;
}

struct ui *ui_create(const struct tui_setup *setup, const struct pane_type *const *views,
                     struct session *session, struct error *err)
{
    struct ui *ui = xmalloc(sizeof *ui);
    *ui = (struct ui){
        .content = {.setup = setup,
                    .search = &ui->search,
                    .keep = &ui->keep,
                    .view = {.matcher = search_tree_for_view, .matcher_context = &ui->keep}},
        .view_types = views,
    };
    for (size_t made = 0; made < WORKER_COUNT; made++) {
        ui->workers[made] = worker_create(err);
        if (ui->workers[made])
            continue;
        while (made > 0)
            worker_destroy(ui->workers[--made]);
        free(ui);
        return NULL;
    }
    ui_set_session(ui, session);
    return ui;
}

struct session *ui_destroy(struct ui *ui)
{
    struct session *session = ui->session;
    search_free(&ui->search);
    search_free(&ui->keep);
    worker_destroy(ui->workers[WORKER_SESSION]);
    /* A thread that is stuck on a file system or in a match is left to the end of the process. */
    for (enum worker_id id = WORKER_SESSION + 1; id < WORKER_COUNT; id++)
        if (worker_finish(ui->workers[id], NULL, WORKER_PATIENCE_MS))
            worker_destroy(ui->workers[id]);
    close_panes(ui);
    array_free(&ui->dialogue.panels);
    prompt_free(&ui->dialogue.prompt);
    free(ui->dialogue.message);
    view_free(&ui->content.view);
    diagnosis_free(&ui->content.diagnosis);
    array_free(&ui->content.chain);
    view_state_free(&ui->wanted);
    tree_model_release(ui->model);
    free(ui->initial_state);
    free(ui->state_before);
    free(ui);
    return session;
}
