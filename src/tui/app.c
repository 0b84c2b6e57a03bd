#include "tui/app.h"

#include "base/text.h"
#include "tui/panels/panels.h"
#include "tui/views/views.h"
#include "tui/witness.h"

/* Below this many rows and stacks, a task takes a few milliseconds. */
enum { SMALL_SESSION = 20000 };

enum { READER_PATIENCE_MS = 1000 };

struct verdict_task {
    struct task task;
    const struct session *session;
    const struct sample *sample;
    struct diagnosis diagnosis;
};

static bool *match_pattern(const struct tree_index *index, const char *pattern)
{
    struct search search = {0};
    struct error err;
    bool *hits = search_set(&search, pattern, &err) ? search_tree(&search, index) : NULL;
    search_free(&search);
    return hits;
}

/* The saved view if there is one, under whatever the command line chose. */
static void choose_first_view(struct app *app, const char *saved)
{
    const struct view_state *chosen = &app->setup->view;
    struct view_state *state = &app->view.state;
    const struct session *session = app->session;
    uint32_t merged = app->setup->samples ? app->setup->samples : session->job.merged_samples;
    view_state_parse(state, saved);
    state->detail = chosen->detail ? chosen->detail : state->detail;
    state->threads |= chosen->threads;
    if (chosen->ranks || chosen->hosts) {
        view_state_set_text(&state->ranks, chosen->ranks);
        view_state_set_text(&state->hosts, chosen->hosts);
    }
    if (!*saved || app->setup->models_chosen)
        array_each (model, &app->models->list)
            model_set_rule(state, model->name, model->rule);
    if (!*saved && merged > 1 && session->samples.count > 1) {
        size_t count = session->samples.count;
        state->first_sample = session->samples.items[merged < count ? count - merged : 0].number;
    }
}

static void close_panes(struct app *app)
{
    while (app->panels.count)
        app_close_panel(app);
    for (size_t i = 0; i < VIEW_COUNT; i++)
        pane_release(app->views[i]);
}

static void open_views(struct app *app)
{
    app->views[VIEW_TREE] = tree_view_create();
    app->views[VIEW_CLASSES] = classes_view_create();
    app->views[VIEW_PROCESSES] = processes_view_create();
    app->views[VIEW_QUEUES] = queues_view_create();
    app->views[VIEW_TIMELINE] = timeline_view_create();
    app->views[VIEW_DIAGNOSIS] = diagnosis_view_create();
    app->current = VIEW_TREE;
}

void app_set_session(struct app *app, struct session *session)
{
    app_settle(app);
    close_panes(app);
    view_free(&app->view);
    diagnosis_free(&app->diagnosis);
    session_destroy(app->session);
    app->session = session;
    app->unsaved = false;
    app->pending_rank = PAGER_NO_RANK;
    open_views(app);

    struct buffer home = {0};
    choose_first_view(app, "");
    view_state_format(&app->view.state, &home);
    free(app->home);
    app->home = buffer_take(&home);
    choose_first_view(app, session_string(session, session->job.view));
    app->cursor_is_users = app->view.state.cursor.exact != 0;
    scene_rebuild_now(app);
    app_diagnose(app);
    if (session->notes.count)
        app_say(app, "%s", session_string(session, session->notes.items[0].text));
}

bool app_init(struct app *app, const struct tui_setup *setup, struct session *session,
              struct error *err)
{
    *app = (struct app){.setup = setup, .models = setup->models, .view.matcher = match_pattern};
    app->worker = worker_create(err);
    app->reader = app->worker ? worker_create(err) : NULL;
    if (!app->reader) {
        app->session = session;
        return false;
    }
    feed_init(&app->feed, setup);
    app_set_session(app, session);
    if (setup->jobs->count > 1)
        app_open_panel(app, picker_panel_create());
    else if (setup->jobs->count == 1)
        feed_attach(app, setup->jobs->items);
    if (setup->notice)
        app_say(app, "%s", setup->notice);
    else if (app->models->warnings.count)
        app_complain(app, "%s (x lists all)", app->models->warnings.items[0]);
    return true;
}

struct session *app_destroy(struct app *app)
{
    feed_free(&app->feed);
    /* A save that is still queued must not be dropped. */
    if (saves_are_under_way(&app->saves))
        worker_finish(app->worker, NULL, -1);
    saves_finish(&app->saves, &app->failure);
    worker_destroy(app->worker);
    /* A thread that is stuck on a file system is left to the end of the process. */
    if (app->reader && worker_finish(app->reader, NULL, READER_PATIENCE_MS))
        worker_destroy(app->reader);
    close_panes(app);
    array_free(&app->panels);
    view_free(&app->view);
    view_state_free(&app->wanted);
    scene_release(app->scene);
    diagnosis_free(&app->diagnosis);
    prompt_free(&app->prompt);
    search_free(&app->search);
    session_destroy(app->opened);
    free(app->home);
    free(app->message);
    return app->session;
}

void app_advance(struct app *app)
{
    worker_collect(app->worker, app);
    worker_collect(app->reader, app);
    saves_advance(app);
    if (app->opened && !worker_is_busy(app->worker)) {
        struct session *opened = app->opened;
        app->opened = NULL;
        app_set_session(app, opened);
    }
    feed_advance(app);
}

void app_settle(struct app *app)
{
    worker_finish(app->worker, app, -1);
}

void app_run(struct app *app, struct task *task)
{
    size_t size = session_pool_limit(app->session, POOL_STACK);
    array_each (sample, &app->session->samples)
        size += sample->threads.count + sample->processes.count + sample->operations.count;
    if (size > SMALL_SESSION) {
        worker_submit(app->worker, task);
    } else {
        task->run(task);
        task->finish(task, app);
    }
}

static void set_message(struct app *app, bool is_error, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

static void set_message(struct app *app, bool is_error, const char *format, va_list arguments)
{
    struct buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    free(app->message);
    app->message = buffer_take(&text);
    app->message_is_error = is_error;
}

void app_say(struct app *app, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(app, false, format, arguments);
    va_end(arguments);
}

void app_complain(struct app *app, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(app, true, format, arguments);
    va_end(arguments);
}

static struct pane *refreshed(struct app *app, struct pane *pane)
{
    if (pane->generation != app->generation ||
        (pane->type->is_stale && pane->type->is_stale(pane, app))) {
        pane->generation = app->generation;
        if (pane->type->refresh)
            pane->type->refresh(pane, app);
    }
    return pane;
}

struct pane *app_pane(struct app *app)
{
    return refreshed(app, app->panels.count ? *array_last(&app->panels) : app->views[app->current]);
}

void app_open_panel(struct app *app, struct pane *panel)
{
    if (app->panels.count && (*array_last(&app->panels))->type == panel->type)
        app_close_panel(app);
    array_push(&app->panels, panel);
}

void app_close_panel(struct app *app)
{
    if (app->panels.count)
        pane_release(app->panels.items[--app->panels.count]);
}

void app_show_view(struct app *app, enum view_id view)
{
    while (app->panels.count)
        app_close_panel(app);
    app->current = view;
}

void app_commit(struct app *app, char *before)
{
    view_commit(&app->view, before);
    if (!view_state_same_tree(&app->view.state, &app->wanted))
        scene_request(app);
}

void app_show_node(struct app *app, uint32_t node)
{
    char *before = view_begin(&app->view);
    app->cursor_is_users = true;
    view_reveal(&app->view, node);
    app_commit(app, before);
    app_show_view(app, VIEW_TREE);
}

void app_show_rank(struct app *app, uint32_t rank)
{
    bool building = app->scene->serial != app->scenes_asked;
    app->pending_rank = building ? rank : PAGER_NO_RANK;
    uint32_t end = building ? 0 : witness_path_end(app, rank);
    if (end) {
        app->sought_rank = rank;
        app->sought_node = tree_telling_node(app->scene->tree, end);
        app->sought_generation = app->generation;
        app_show_node(app, app->sought_node);
    } else if (!building) {
        app_complain(app, "Rank %u is not in this view; 0 resets it.", rank);
    }
}

uint32_t app_row_rank(struct app *app)
{
    const struct pane *view = refreshed(app, app->views[app->current]);
    return view->type->rank ? view->type->rank(view) : PAGER_NO_RANK;
}

uint32_t app_node(struct app *app)
{
    uint32_t rank = app_row_rank(app);
    struct pane *view = app->views[app->current];
    if (rank != PAGER_NO_RANK)
        return witness_path_end(app, rank);
    return view->type->node ? view->type->node(view, app) : app->view.cursor;
}

void app_follow_verdict(struct app *app)
{
    const struct tree *tree = app->scene->tree;
    const struct rankset *chosen = tree->options.ranks;
    if (app->cursor_is_users || app->scene->serial != app->scenes_asked)
        return;
    AUTO_RANKSET suspects =
        rankset_intersection(&app->diagnosis.suspects, chosen ? chosen : &app->diagnosis.suspects);
    uint32_t node = suspects.count ? witness_path_end(app, rankset_first(&suspects)) : 0;
    if (node)
        view_reveal(&app->view, tree_telling_node(tree, node));
}

static void judge(struct task *task)
{
    struct verdict_task *verdict = (struct verdict_task *)task;
    verdict->diagnosis = diagnose(verdict->session, verdict->sample);
}

static void finish_verdict(struct task *task, struct app *app)
{
    struct verdict_task *verdict = (struct verdict_task *)task;
    diagnosis_free(app ? &app->diagnosis : &verdict->diagnosis);
    if (app) {
        app->diagnosis = verdict->diagnosis;
        app->diagnosed_sample = verdict->sample->number;
        app->generation++;
        app_follow_verdict(app);
    }
    free(verdict);
}

void app_diagnose(struct app *app)
{
    const struct sample *sample = diagnosis_sample(app->session);
    if (!sample)
        return;
    struct verdict_task *verdict = xcalloc(1, sizeof *verdict);
    verdict->task = (struct task){.run = judge, .finish = finish_verdict, .latest_only = true};
    verdict->session = app->session;
    verdict->sample = sample;
    app_run(app, &verdict->task);
}
