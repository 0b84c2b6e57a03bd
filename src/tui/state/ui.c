#include "tui/state/loop.h"

/* Below this many rows and stacks, a task takes a few milliseconds. */
enum { SMALL_SESSION = 20000 };

enum { READER_PATIENCE_MS = 1000 };

struct ui {
    struct content content;
    struct dialogue dialogue;
    struct session *session; /* these three are the content's, but not const */
    struct tree_model *model;
    struct search search;
    struct worker *worker, *reader;

    const struct pane_type *const *view_types;
    struct pane *views[VIEW_COUNT];
    char *initial_state;      /* what a reset returns to */
    char *state_before;       /* of the edit that is under way */
    struct view_state wanted; /* of the last tree that was asked for */
    uint64_t trees_asked;
    uint32_t pending_rank; /* to show once that tree is there, or NO_RANK */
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

struct worker *ui_worker(const struct ui *ui)
{
    return ui->worker;
}

struct worker *ui_reader(const struct ui *ui)
{
    return ui->reader;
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

static struct pane *pane_create(const struct pane_type *type)
{
    struct pane *pane = xcalloc(1, type->size);
    pane->type = type;
    pane->holders = 1;
    return pane;
}

static void pane_release(struct pane *pane)
{
    if (!pane || --pane->holders > 0)
        return;
    if (pane->type->destroy)
        pane->type->destroy(pane);
    pager_clear(&pane->pager);
    free(pane);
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

struct task {
    struct work work;
    const struct task_type *type;
    struct pane *owner;
    struct tree_model *model;
    void *data;
};

static void run_task(struct work *work)
{
    struct task *task = (struct task *)work;
    task->type->run(task->data, task->model ? task->model->tree : NULL);
}

static void finish_task(struct work *work, struct ui *ui)
{
    struct task *task = (struct task *)work;
    if (ui)
        task->type->take(task->data, task->owner, ui);
    task->type->release(task->data);
    tree_model_release(task->model);
    pane_release(task->owner);
    free(task->data);
    free(task);
}

static bool is_small(const struct session *session)
{
    size_t size = session_pool_limit(session, POOL_STACK);
    array_each (sample, &session->samples)
        size += sample->threads.count + sample->processes.count + sample->operations.count;
    return size <= SMALL_SESSION;
}

void ui_start_task(struct ui *ui, const struct task_type *type, struct pane *owner,
                   const void *data)
{
    const bool reads_files = type->kind == TASK_FILES;
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){
        .work = {.run = run_task,
                 .finish = finish_task,
                 .series = type->kind == TASK_LATEST ? type : NULL},
        .type = type,
        .owner = owner,
        .model = reads_files ? NULL : tree_model_hold(ui->model),
        .data = xmemdup(data, type->size),
    };
    if (owner)
        owner->holders++;
    if (reads_files || !is_small(ui->session)) {
        worker_submit(reads_files ? ui->reader : ui->worker, &task->work);
    } else {
        run_task(&task->work);
        finish_task(&task->work, ui);
    }
}

void ui_settle(struct ui *ui)
{
    worker_finish(ui->worker, ui, -1);
}

struct verdict_task {
    const struct sample *sample;
    struct diagnosis diagnosis;
};

static void judge(void *data, const struct tree *tree)
{
    struct verdict_task *task = data;
    task->diagnosis = diagnose(tree->session, task->sample);
}

static void take_verdict(void *data, struct pane *owner, struct ui *ui)
{
    struct verdict_task *task = data;
    (void)owner;
    SWAP(ui->content.diagnosis, task->diagnosis);
    ui->content.diagnosed_sample = task->sample->number;
    ui->content.diagnosed_ms = task->sample->time_ms;
    ui->content.generation++;
    content_follow_verdict(&ui->content);
}

static void release_verdict(void *data)
{
    diagnosis_free(&((struct verdict_task *)data)->diagnosis);
}

void ui_diagnose(struct ui *ui)
{
    static const struct task_type type = {sizeof(struct verdict_task), judge, take_verdict,
                                          release_verdict, TASK_LATEST};
    const struct verdict_task task = {.sample = diagnosis_sample(ui->session)};
    if (task.sample)
        ui_start_task(ui, &type, NULL, &task);
}

static void show_model(struct ui *ui, struct tree_model *model)
{
    struct content *content = &ui->content;
    view_show(&content->view, &model->index);
    tree_model_release(ui->model);
    content->model = ui->model = model;
    content->tree = model->tree;
    content->tree_serial = ui->trees_asked;
    content->tree_is_stale = false;
    content->generation++;
    if (model->warnings.count)
        ui_complain(ui, "%s", model->warnings.items[0]);
    if (ui->pending_rank != NO_RANK)
        ui_show_rank(ui, ui->pending_rank);
    content_follow_verdict(content);
}

struct tree_task {
    const struct models *models;
    struct view_state state;
    uint64_t serial;
    struct tree_model *model;
};

static void build_tree(void *data, const struct tree *old)
{
    struct tree_task *task = data;
    task->model = tree_model_build(old->session, task->models, &task->state);
}

static void take_tree(void *data, struct pane *owner, struct ui *ui)
{
    struct tree_task *task = data;
    (void)owner;
    if (task->serial == ui->trees_asked)
        show_model(ui, tree_model_hold(task->model));
}

static void release_tree(void *data)
{
    struct tree_task *task = data;
    tree_model_release(task->model);
    view_state_free(&task->state);
}

void ui_rebuild_tree(struct ui *ui)
{
    static const struct task_type type = {sizeof(struct tree_task), build_tree, take_tree,
                                          release_tree, TASK_LATEST};
    struct tree_task task = {.models = ui->content.setup->models, .serial = ++ui->trees_asked};
    view_state_copy(&task.state, &ui->content.view.state);
    view_state_copy(&ui->wanted, &task.state);
    ui->content.tree_is_stale = true;
    ui_start_task(ui, &type, NULL, &task);
}

void ui_rebuild_tree_now(struct ui *ui)
{
    ui->trees_asked++;
    view_state_copy(&ui->wanted, &ui->content.view.state);
    show_model(ui, tree_model_build(ui->session, ui->content.setup->models, &ui->wanted));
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
    ui_settle(ui);
    close_panes(ui);
    view_free(&content->view);
    diagnosis_free(&content->diagnosis);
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
    ui_rebuild_tree_now(ui);
    ui_diagnose(ui);
    if (session->notes.count)
        ui_say(ui, "%s", session_string(session, session->notes.items[0].text));
}

struct session *ui_change_session(struct ui *ui)
{
    ui->content.generation++;
    return ui->session;
}

struct ui *ui_create(const struct tui_setup *setup, const struct pane_type *const *views,
                     struct session *session, struct error *err)
{
    struct worker *worker = worker_create(err);
    struct worker *reader = worker ? worker_create(err) : NULL;
    if (!reader) {
        worker_destroy(worker);
        return NULL;
    }
    struct ui *ui = xmalloc(sizeof *ui);
    *ui = (struct ui){
        .content = {.setup = setup, .search = &ui->search, .view.matcher = search_tree_once},
        .worker = worker,
        .reader = reader,
        .view_types = views,
    };
    ui_set_session(ui, session);
    return ui;
}

struct session *ui_destroy(struct ui *ui)
{
    struct session *session = ui->session;
    worker_destroy(ui->worker);
    /* A thread that is stuck on a file system is left to the end of the process. */
    if (worker_finish(ui->reader, NULL, READER_PATIENCE_MS))
        worker_destroy(ui->reader);
    close_panes(ui);
    array_free(&ui->dialogue.panels);
    prompt_free(&ui->dialogue.prompt);
    free(ui->dialogue.message);
    view_free(&ui->content.view);
    diagnosis_free(&ui->content.diagnosis);
    view_state_free(&ui->wanted);
    tree_model_release(ui->model);
    search_free(&ui->search);
    free(ui->initial_state);
    free(ui->state_before);
    free(ui);
    return session;
}
