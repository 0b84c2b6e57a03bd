#include "tui/state/feed.h"

#include "attach/scan/proc.h"
#include "base/clock.h"
#include "base/hosts.h"
#include "base/text.h"
#include "session/absorb.h"
#include "tui/state/loop.h"

enum { SERIES_LENGTH = 10, SERIES_INTERVAL_MS = 200, WATCH_INTERVAL_MS = 1000 };

/* While watching: from the end of one observation to the start of the next. */
enum { VERDICT_INTERVAL_MS = 3000 };

void feed_init(struct feed *feed, const struct tui_setup *setup)
{
    feed->options = (struct sample_options){
        .request = request_copy(&setup->request),
        .series_length = setup->samples > 1 ? setup->samples : SERIES_LENGTH,
        .interval_ms = setup->interval_ms ? setup->interval_ms : SERIES_INTERVAL_MS,
        .watch_interval_ms = setup->interval_ms ? setup->interval_ms : WATCH_INTERVAL_MS,
    };
    feed->options.request.measure_cpu = true;
    array_each (name, &setup->request.names)
        questions_choose(&feed->questions, *name);
}

void feed_close(struct feed *feed)
{
    live_close(feed->live);
    feed->live = NULL;
    feed->progress = (struct live_progress){0};
    feed->paused = feed->provisional = false;
    feed->asked = ASK_NOTHING;
    feed->series_left = 0;
    rankset_free(&feed->variable_ranks);
    questions_cancel(&feed->questions);
    if (feed->state == FEED_ATTACHED)
        feed->state = FEED_DETACHED;
}

void feed_free(struct feed *feed)
{
    feed_close(feed);
    request_free(&feed->options.request);
    questions_free(&feed->questions);
    if (feed->has_job)
        job_free(&feed->job);
}

void feed_leave(struct feed *feed)
{
    feed_close(feed);
    if (feed->state == FEED_ENDED) {
        job_free(&feed->job);
        feed->has_job = false;
    }
    feed->state = FEED_NONE;
}

bool feed_job_may_be_gone(const struct feed *feed)
{
    const struct job *job = &feed->job;
    if (feed->state != FEED_DETACHED)
        return feed->state == FEED_ENDED;
    if (job->launcher_pid && host_is_local(job->launcher_host))
        return !proc_is_running(job->launcher_pid, job->launcher_start_ticks);
    array_each (rank, &job->ranks)
        if (rank->pid && host_is_local(job->hosts[rank->host]))
            return !proc_is_running(rank->pid, rank->start_ticks);
    return true;
}

static void submit(struct feed *feed, enum request_kind kind)
{
    struct sample_request request = feed->options.request;
    if (kind != ASK_OBSERVATION)
        request_make_quick(&request);
    if (kind == ASK_SERIES)
        request.contents |= SAMPLE_RECORDER;
    if (kind == ASK_VARIABLES) {
        request.contents |= SAMPLE_VARIABLES;
        request.ranks = feed->variable_ranks;
    }
    const struct questions *questions = &feed->questions;
    struct rank_range one = {questions->unfinished_rank, questions->unfinished_rank};
    AUTO_FREE char *pattern =
        kind == ASK_COMPLETIONS ? xasprintf("%s*", questions->unfinished) : NULL;
    if (kind == ASK_VALUES || kind == ASK_COMPLETIONS) {
        request.contents |= SAMPLE_ANSWERS;
        request.ranks = pattern ? (struct rankset){&one, 1, 0} : questions->ranks;
        request.names = pattern ? (string_list){&pattern, 1, 0} : questions->names;
    }
    feed->asked = kind;
    live_submit(feed->live, &request);
}

static uint32_t next_sample_number(const struct content *content)
{
    const struct sample *last = session_last_sample(content->session);
    const struct arrival *arrival = content->arrival;
    const bool adds_one = arrival && arrival->kind == ARRIVAL_SAMPLE && !arrival->replaces_last;
    return (last ? last->number : 0) + adds_one + 1;
}

static void show_samples_from(struct ui *ui, uint32_t first)
{
    struct view_state *state = &ui_edit(ui)->state;
    state->first_sample = first;
    state->last_sample = 0;
    ui_commit(ui);
}

static void start_series(struct ui *ui, uint32_t length)
{
    struct feed *feed = ui_feed(ui);
    feed->series_left = length;
    feed->series_due_ms = clock_ms();
    feed->provisional = false;
    feed->asked = ASK_NOTHING;
    live_cancel(feed->live);
    show_samples_from(ui, length == UINT32_MAX ? 0 : next_sample_number(ui_content(ui)));
}

static void fail(struct ui *ui, const struct error *err)
{
    struct feed *feed = ui_feed(ui);
    feed->series_left = 0;
    ui_complain(ui, "%s", err->message);
    if (ui_content(ui)->session->samples.count)
        return;
    feed_close(feed);
    feed->failure = *err;
}

void feed_attach(struct ui *ui, const struct job *job)
{
    const struct content *content = ui_content(ui);
    struct feed *feed = ui_feed(ui);
    struct error err;
    feed_close(feed);
    if (job) {
        if (feed->has_job)
            job_free(&feed->job);
        job_copy(&feed->job, job);
        feed->has_job = true;
    }
    if (content->session->origin != ORIGIN_LIVE)
        ui_set_session(ui, session_create());
    /* Samples of ranks must not give way to those of the script that goes on after them. */
    struct attach_options options = content->setup->attach;
    options.shows_script &=
        !content->session->samples.count || session_is_of_script(content->session);
    feed->live = live_open(&feed->job, &options, &err);
    feed->state = feed->live ? FEED_ATTACHED : FEED_DETACHED;
    if (!feed->live)
        fail(ui, &err);
    else if (job && content->setup->samples > 1)
        start_series(ui, feed->options.series_length);
    else
        submit(feed, ASK_QUICK);
}

void feed_suspend(struct ui *ui)
{
    struct feed *feed = ui_feed(ui);
    feed->suspended = feed->state == FEED_ATTACHED;
    if (feed->paused)
        ui_say(ui, "The job was resumed: ranktree holds a pause only while it is on screen.");
    feed_close(feed);
}

void feed_continue(struct ui *ui)
{
    struct feed *feed = ui_feed(ui);
    if (feed->suspended)
        feed_attach(ui, NULL);
    feed->suspended = false;
}

int feed_descriptor(const struct feed *feed)
{
    return feed->live ? live_descriptor(feed->live) : -1;
}

int feed_timeout_ms(const struct feed *feed, int limit_ms)
{
    if (!feed->live || !(feed->series_left || feed->samples_for_pane) ||
        feed->asked != ASK_NOTHING || feed->progress.ended)
        return limit_ms;
    int left = clock_remaining_ms(feed->series_due_ms);
    return left < limit_ms ? left : limit_ms;
}

static void take_answer(struct ui *ui, struct session *taken, enum request_kind kind)
{
    struct feed *feed = ui_feed(ui);
    struct arrival arrival = {.taken = taken, .is_observed = kind == ASK_OBSERVATION};
    if (kind == ASK_VARIABLES) {
        arrival.kind = ARRIVAL_VARIABLES;
        SWAP(arrival.ranks, feed->variable_ranks);
        feed->provisional = false;
    } else if (kind == ASK_VALUES) {
        arrival.kind = ARRIVAL_VALUES;
        SWAP(arrival.ranks, feed->questions.ranks);
        SWAP(arrival.names, feed->questions.names);
    } else {
        if (session_is_outdated_by(ui_content(ui)->session, taken))
            ui_set_session(ui, session_create());
        else
            arrival.replaces_last = feed->provisional;
        feed->provisional = kind == ASK_QUICK && !feed->paused;
    }
    if (arrival.is_observed)
        feed->verdict_due_ms = clock_ms() + VERDICT_INTERVAL_MS;
    ui_take_in(ui, arrival);
}

/* Names for a prompt are no part of the session. */
static void collect_completions(struct ui *ui)
{
    struct feed *feed = ui_feed(ui);
    AUTO_SESSION *taken = live_collect(feed->live, NULL);
    feed->asked = ASK_NOTHING;
    feed->progress = live_poll(feed->live);
    if (!taken) {
        questions_cancel(&feed->questions);
        return;
    }
    questions_take_completions(&feed->questions, taken);
    ui_refresh_prompt(ui);
}

static void collect(struct ui *ui)
{
    struct feed *feed = ui_feed(ui);
    struct error err;
    enum request_kind kind = feed->asked;
    struct session *taken = live_collect(feed->live, &err);
    feed->asked = ASK_NOTHING;
    feed->progress = live_poll(feed->live);
    if (!taken) {
        fail(ui, &err);
        feed->provisional = false;
        rankset_free(&feed->variable_ranks);
        questions_cancel(&feed->questions);
        ui_refresh_panes(ui);
        return;
    }
    take_answer(ui, taken, kind);
    if (feed->paused && *feed->progress.pause_problem)
        ui_complain(ui, "Not every rank is paused: %s", feed->progress.pause_problem);
}

/* A series ends with an observed sample, so that the verdict is as fresh as the tree. */
static void start_what_is_due(struct feed *feed)
{
    if (feed->provisional) {
        submit(feed, ASK_OBSERVATION);
    } else if (feed->variable_ranks.count) {
        submit(feed, ASK_VARIABLES);
    } else if (feed->questions.names.count) {
        submit(feed, ASK_VALUES);
    } else if (feed->questions.unfinished) {
        submit(feed, ASK_COMPLETIONS);
    } else if (clock_remaining_ms(feed->series_due_ms) > 0) {
        return;
    } else if (feed->series_left && !feed_is_watching(feed)) {
        feed->series_due_ms = clock_ms() + feed->options.interval_ms;
        feed->series_left--;
        submit(feed, feed->series_left || feed->paused ? ASK_SERIES : ASK_OBSERVATION);
    } else if (feed->series_left || feed->samples_for_pane) {
        feed->series_due_ms = clock_ms() + feed->options.watch_interval_ms;
        const bool renews = !feed->paused && clock_remaining_ms(feed->verdict_due_ms) <= 0;
        submit(feed, renews ? ASK_OBSERVATION : ASK_SERIES);
    }
}

static void follow_pane(struct ui *ui)
{
    struct feed *feed = ui_feed(ui);
    bool shown = ui_pane_type(ui)->keeps_sampling && !feed->paused;
    if (shown && !feed->samples_for_pane && !feed->series_left)
        feed->series_due_ms = clock_ms() + feed->options.watch_interval_ms;
    feed->samples_for_pane = shown;
}

void feed_advance(struct ui *ui)
{
    struct feed *feed = ui_feed(ui);
    if (!feed->live)
        return;
    follow_pane(ui);
    const bool was_held = feed->paused && feed->progress.paused;
    feed->progress = live_poll(feed->live);
    if (was_held && !feed->progress.paused && !feed->progress.ended) {
        feed_set_paused(ui, false);
        ui_complain(ui, "The pause has ended: the agents that held it were lost.");
    }
    if (feed->progress.phase == LIVE_READY && feed->asked == ASK_COMPLETIONS)
        collect_completions(ui);
    else if (feed->progress.phase == LIVE_READY && !worker_is_busy(ui_worker(ui, WORKER_SESSION)))
        collect(ui);
    if (!feed->live || feed->asked != ASK_NOTHING)
        return;
    if (!feed->progress.ended) {
        start_what_is_due(feed);
    } else if (!ui_content(ui)->arrival) {
        feed_close(feed);
        feed->state = FEED_ENDED;
        ui_complain(ui, "The job has ended. Its samples are still here: w saves them.");
    }
}

bool feed_require(struct ui *ui, const char *what)
{
    static const char *const reasons[] = {
        [FEED_NONE] = "this is a saved file",
        [FEED_DETACHED] = "ranktree is detached (A reattaches)",
        [FEED_ENDED] = "the job has ended",
    };
    struct feed *feed = ui_feed(ui);
    if (feed->state != FEED_ATTACHED)
        ui_complain(ui, "%s needs a live job, and %s.", what, reasons[feed->state]);
    return feed->state == FEED_ATTACHED;
}

struct sample_options *feed_options(struct ui *ui)
{
    return &ui_feed(ui)->options;
}

void feed_resample(struct ui *ui)
{
    struct feed *feed = ui_feed(ui);
    feed->provisional = false;
    if (!feed_is_watching(feed))
        feed->series_left = 0;
    show_samples_from(ui, 0);
    submit(feed, ASK_QUICK);
}

void feed_toggle_series(struct ui *ui, bool watch)
{
    struct feed *feed = ui_feed(ui);
    if (feed->series_left) {
        feed->series_left = 1;
        feed->series_due_ms = clock_ms();
        ui_say(ui, "Stopping after one more sample, for the verdict.");
    } else {
        start_series(ui, watch ? UINT32_MAX : feed->options.series_length);
    }
}

/* A paused job shows no sign of life, so an observation of it would be a false alarm. */
void feed_set_paused(struct ui *ui, bool paused)
{
    struct feed *feed = ui_feed(ui);
    feed->paused = paused;
    feed->progress.paused &= paused;
    live_set_paused(feed->live, paused);
    feed_resample(ui);
}

void feed_fetch_variables(struct ui *ui, const struct rankset *ranks)
{
    struct feed *feed = ui_feed(ui);
    rankset_add_set(&feed->variable_ranks, ranks);
    if (feed->asked == ASK_VARIABLES || feed->asked == ASK_NOTHING)
        submit(feed, ASK_VARIABLES);
}

void feed_fetch_value(struct ui *ui, const char *name, const struct rankset *ranks)
{
    struct feed *feed = ui_feed(ui);
    rankset_add_set(&feed->questions.ranks, ranks);
    bool is_new = true;
    array_each (other, &feed->questions.names)
        is_new &= !text_equal(*other, name);
    if (is_new)
        array_push(&feed->questions.names, xstrdup(name));
    if (feed->asked == ASK_VALUES || feed->asked == ASK_NOTHING)
        submit(feed, ASK_VALUES);
}

/* One that is on its way is awaited: its answer may cover this text too. */
void feed_fetch_completions(struct ui *ui, const char *text, uint32_t rank)
{
    struct feed *feed = ui_feed(ui);
    if (feed->asked == ASK_COMPLETIONS)
        return;
    free(feed->questions.unfinished);
    feed->questions.unfinished = xstrdup(text);
    feed->questions.unfinished_rank = rank;
    if (feed->asked == ASK_NOTHING)
        submit(feed, ASK_COMPLETIONS);
}

struct questions *feed_questions(struct ui *ui)
{
    return &ui_feed(ui)->questions;
}
