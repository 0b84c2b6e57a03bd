/* A task's way from the key loop to a worker and back, and to the worker again to be freed. */
#include "tui/state/loop.h"

/* Below this many rows and stacks, a task takes a few milliseconds. */
enum { SMALL_SESSION = 20000 };

/* Keys that are typed ahead should find the result of a task that turns out to be quick. */
enum { SLOW_TASK_WAIT_MS = 25 };

struct task {
    struct work work;
    const struct task_type *type;
    struct pane *owner;
    struct tree_model *model;
    void *data; /* NULL once it is released */
};

static bool is_small(const struct session *session)
{
    size_t size = session_pool_limit(session, POOL_STACK);
    array_each (sample, &session->samples)
        size += sample->threads.count + sample->processes.count + sample->operations.count;
    return size <= SMALL_SESSION;
}

/* Never while the worker is busy: a session is freed after the tasks that read it. */
static bool may_run_here(const struct ui *ui)
{
    const struct content *content = ui_content(ui);
    return !worker_is_busy(ui_worker(ui, WORKER_SESSION)) && is_small(content->session) &&
           (!content->arrival || is_small(content->arrival->taken));
}

static enum worker_id worker_of(const struct task_type *type)
{
    return type->kind == TASK_FILES    ? WORKER_FILES
           : type->kind == TASK_SEARCH ? WORKER_SEARCH
                                       : WORKER_SESSION;
}

static void run(struct work *work)
{
    struct task *task = (struct task *)work;
    task->type->run(task->data, task->model ? task->model->tree : NULL);
}

static void release_data(struct work *work)
{
    struct task *task = (struct task *)work;
    if (!task->data)
        return;
    tree_model_release(task->model);
    task->type->release(task->data);
    free(task->data);
    task->data = NULL;
}

static void destroy(struct work *work, struct ui *ui)
{
    (void)ui;
    release_data(work);
    free(work);
}

/* What a result has replaced may be a whole session, whose pages take long to give back. */
static void finish(struct work *work, struct ui *ui)
{
    struct task *task = (struct task *)work;
    if (ui)
        task->type->take(task->data, task->owner, ui);
    pane_release(task->owner);
    *work = (struct work){.run = release_data, .finish = destroy};
    if (ui && worker_of(task->type) == WORKER_SESSION && !may_run_here(ui))
        worker_submit(ui_worker(ui, WORKER_SESSION), work);
    else
        destroy(work, ui);
}

void ui_start_task(struct ui *ui, const struct task_type *type, struct pane *owner,
                   const void *data)
{
    const bool reads_session = worker_of(type) == WORKER_SESSION;
    const bool is_quick = reads_session && may_run_here(ui);
    struct worker *worker = ui_worker(ui, worker_of(type));
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){
        .work = {.run = run, .finish = finish, .series = type->kind == TASK_LATEST ? type : NULL},
        .type = type,
        .owner = owner,
        .model = reads_session ? ui_hold_model(ui) : NULL,
        .data = xmemdup(data, type->size),
    };
    if (owner)
        owner->holders++;
    if (is_quick && !type->may_be_slow) {
        run(&task->work);
        finish(&task->work, ui);
        return;
    }
    worker_submit(worker, &task->work);
    if (is_quick)
        worker_finish(worker, ui, SLOW_TASK_WAIT_MS);
}

bool ui_settle(struct ui *ui)
{
    bool was_busy = false;
    for (enum worker_id id = 0; id < WORKER_COUNT; id++) {
        was_busy |= worker_is_busy(ui_worker(ui, id));
        worker_finish(ui_worker(ui, id), ui, -1);
    }
    return was_busy;
}
