/* The one loop that serves keys, signals, the worker and the job. */
#include "tui/tui.h"

#include "base/clock.h"
#include "tui/app.h"
#include "tui/files.h"

#include <poll.h>

enum { AGE_TICK_MS = 1000, KEYS_PER_FRAME = 64 };

static void wait_for_events(struct app *app, bool keys_left, bool *hung_up)
{
    struct pollfd waits[] = {
        {.fd = terminal_key_fd(), .events = POLLIN},
        {.fd = terminal_signal_fd(), .events = POLLIN},
        {.fd = worker_descriptor(app->worker), .events = POLLIN},
        {.fd = worker_descriptor(app->reader), .events = POLLIN},
        {.fd = saves_descriptor(&app->saves), .events = POLLIN},
        {.fd = feed_descriptor(&app->feed), .events = POLLIN},
    };
    int timeout = keys_left ? 0 : feed_timeout_ms(&app->feed, AGE_TICK_MS);
    if (poll(waits, COUNT_OF(waits), timeout) > 0)
        *hung_up |= (waits[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
}

/* Returns true if it stopped to let a frame be drawn, with keys perhaps still waiting. */
static bool take_keys(struct app *app)
{
    struct key key;
    for (int taken = 0; taken < KEYS_PER_FRAME; taken++) {
        if (app->done || !terminal_read_key(&key))
            return false;
        app_key(app, key);
    }
    return true;
}

/* A stopped ranktree cannot keep its hold on a paused job, and must not seem to. */
static void suspend(struct app *app)
{
    feed_suspend(app);
    terminal_suspend();
    feed_continue(app);
}

static void take_signals(struct app *app, bool *hung_up)
{
    unsigned signals = terminal_take_signals();
    *hung_up |= (signals & TERMINAL_HANGUP) != 0;
    if (*hung_up || (signals & TERMINAL_TERMINATE)) {
        app->done = true;
        error_set(&app->failure, ERROR_CANCELLED, "%s",
                  *hung_up ? "the terminal went away" : "ended by a signal");
    } else if (signals & TERMINAL_INTERRUPT) {
        app_key(app, (struct key){.code = KEY_CONTROL('c')});
    } else if (signals & TERMINAL_SUSPEND) {
        suspend(app);
    }
}

/* Closing the connection can take long, and SIGKILL may follow: the samples go first. */
static void rescue(struct app *app)
{
    if (app->feed.paused)
        live_set_paused(app->feed.live, false);
    files_rescue(app);
}

bool tui_run(const struct tui_setup *setup, struct session **session, struct error *err)
{
    if (!terminal_open(&setup->terminal, err))
        return false;
    struct app app;
    bool hung_up = false;
    bool keys_left = false;
    app.done = !app_init(&app, setup, *session, err);
    if (app.done)
        app.failure = *err;
    while (!app.done) {
        app_draw(&app);
        wait_for_events(&app, keys_left, &hung_up);
        take_signals(&app, &hung_up);
        keys_left = take_keys(&app);
        app_advance(&app);
    }
    /* While our handlers stand, the second SIGHUP that a shell sends cannot cut this short. */
    if (hung_up || (app.failure.code == ERROR_CANCELLED && feed_job_may_be_gone(&app.feed)))
        rescue(&app);
    feed_close(&app.feed);
    terminal_close();
    *session = app_destroy(&app);
    *err = app.failure;
    return err->code == ERROR_NONE;
}
