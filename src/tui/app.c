/* The one loop that serves keys, signals, the workers and the job. */
#include "tui/app.h"

#include "tui/panels/panels.h"

#include <malloc.h>
#include <poll.h>

enum { AGE_TICK_MS = 1000, KEYS_PER_FRAME = 64 };

#define DECLARE_VIEW(id, type, ...) extern const struct pane_type type;
#define VIEW_TYPE(id, type, ...) [id] = &type,
VIEWS(DECLARE_VIEW)
static const struct pane_type *const view_types[VIEW_COUNT] = {VIEWS(VIEW_TYPE)};

/* With nothing on screen yet there is nothing to stay for, unless another job can be picked. */
static void take_feed_failure(struct app *app)
{
    struct error *failure = &ui_feed(app->ui)->failure;
    if (!failure->code)
        return;
    if (ui_content(app->ui)->setup->jobs->count > 1) {
        ui_open_panel(app->ui, &picker_panel);
    } else {
        app->failure = *failure;
        ui_quit(app->ui);
    }
    failure->code = ERROR_NONE;
}

bool app_init(struct app *app, const struct tui_setup *setup, struct session *session,
              struct error *err)
{
    struct ui *ui = ui_create(setup, view_types, session, err);
    *app = (struct app){.ui = ui};
    if (!ui)
        return false;
    feed_init(ui_feed(ui), setup);
    if (setup->jobs->count > 1)
        ui_open_panel(ui, &picker_panel);
    else if (setup->jobs->count == 1)
        feed_attach(ui, setup->jobs->items);
    take_feed_failure(app);
    if (setup->notice)
        ui_say(ui, "%s", setup->notice);
    else if (setup->models->warnings.count)
        ui_complain(ui, "%s (x lists all)", setup->models->warnings.items[0]);
    return true;
}

struct session *app_destroy(struct app *app)
{
    feed_free(ui_feed(app->ui));
    files_finish(&app->files, app->ui, &app->failure);
    return ui_destroy(app->ui);
}

void app_key(struct app *app, struct key key)
{
    if (!ui_take_key(app->ui, key.code))
        keys_press(app->ui, &app->files, key);
    take_feed_failure(app);
}

void app_advance(struct app *app)
{
    for (enum worker_id id = 0; id < WORKER_COUNT; id++)
        worker_collect(ui_worker(app->ui, id), app->ui);
    files_advance(&app->files, app->ui);
    feed_advance(app->ui);
    take_feed_failure(app);
}

static void wait_for_events(struct app *app, bool keys_left, bool *hung_up)
{
    struct pollfd waits[] = {
        {.fd = terminal_key_fd(), .events = POLLIN},
        {.fd = terminal_signal_fd(), .events = POLLIN},
        {.fd = worker_descriptor(ui_worker(app->ui, WORKER_SESSION)), .events = POLLIN},
        {.fd = worker_descriptor(ui_worker(app->ui, WORKER_FILES)), .events = POLLIN},
        {.fd = worker_descriptor(ui_worker(app->ui, WORKER_SEARCH)), .events = POLLIN},
        {.fd = files_descriptor(&app->files), .events = POLLIN},
        {.fd = feed_descriptor(ui_feed(app->ui)), .events = POLLIN},
    };
    int timeout = keys_left ? 0 : feed_timeout_ms(ui_feed(app->ui), AGE_TICK_MS);
    if (poll(waits, COUNT_OF(waits), timeout) > 0)
        *hung_up |= (waits[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
}

/* Returns true if it stopped to let a frame be drawn, with keys perhaps still waiting. */
static bool take_keys(struct app *app)
{
    struct key key;
    for (int taken = 0; taken < KEYS_PER_FRAME; taken++) {
        if (ui_dialogue(app->ui)->done || !terminal_read_key(&key))
            return false;
        app_key(app, key);
    }
    return true;
}

/* A stopped ranktree cannot keep its hold on a paused job, and must not seem to. */
static void suspend(struct app *app)
{
    feed_suspend(app->ui);
    terminal_suspend();
    feed_continue(app->ui);
}

static void take_signals(struct app *app, bool *hung_up)
{
    unsigned signals = terminal_take_signals();
    *hung_up |= (signals & TERMINAL_HANGUP) != 0;
    if (*hung_up || (signals & TERMINAL_TERMINATE)) {
        ui_quit(app->ui);
        error_set(&app->failure, ERROR_CANCELLED, "%s",
                  *hung_up ? "the terminal went away" : "ended by a signal");
    } else if (signals & TERMINAL_INTERRUPT) {
        app_key(app, (struct key){.code = KEY_CONTROL('c')});
    } else if (signals & TERMINAL_SUSPEND) {
        suspend(app);
    }
}

static void serve(struct app *app)
{
    struct feed *feed = ui_feed(app->ui);
    bool hung_up = false;
    bool keys_left = false;
    while (!ui_dialogue(app->ui)->done) {
        screen_draw(app->ui);
        wait_for_events(app, keys_left, &hung_up);
        take_signals(app, &hung_up);
        keys_left = take_keys(app);
        app_advance(app);
    }
    /* Closing the connection can take long, and SIGKILL may follow: the samples go first. While our
     * handlers stand, the second SIGHUP that a shell sends cannot cut this short. */
    if (hung_up || (app->failure.code == ERROR_CANCELLED && feed_job_may_be_gone(feed))) {
        if (feed->paused)
            live_set_paused(feed->live, false);
        files_rescue(app->ui);
    }
    feed_close(feed);
}

/* glibc comes to keep blocks of up to 32 MiB in its heaps, and copies one that grows under a lock
 * that the key loop may need. A block with a mapping of its own is moved without either. */
static void keep_large_blocks_apart(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
#endif
}

bool tui_run(const struct tui_setup *setup, struct session **session, struct error *err)
{
    struct app app;
    keep_large_blocks_apart();
    if (!terminal_open(&setup->terminal, err))
        return false;
    bool started = app_init(&app, setup, *session, err);
    if (started)
        serve(&app);
    terminal_close();
    if (!started)
        return false;
    *session = app_destroy(&app);
    *err = app.failure;
    return err->code == ERROR_NONE;
}
